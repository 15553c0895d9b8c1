//! What a session comes to, with no model.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use ai_memory_core::model::{Time, one_line};

use super::observation::{ObservationKind, Seen, ToolUse, both_ends};
use super::record::Record;
use super::session::Session;

const MAX_PROMPTS: usize = 40;
const PROMPTS_HANDED_OVER: usize = 4;
const MAX_FAILURES: usize = 8;
const FAILURES_HANDED_OVER: usize = 3;
const MAX_FILES: usize = 40;
const MAX_TOOLS: usize = 20;
const PROMPT_BYTES: usize = 600;
const ERROR_BYTES: usize = 300;
const REPLY_BYTES: usize = 1200;

struct Failure {
    call: String,
    error: String,
    /// Whether the same call worked later.
    was_mended: bool,
}

#[derive(Default)]
pub struct Summary {
    pub goal: Option<String>,
    prompts: Vec<String>,
    /// By name, the calls and how many of them failed.
    tools: BTreeMap<String, (usize, usize)>,
    failures: Vec<Failure>,
    pub files: Vec<String>,
    pub plan: Vec<String>,
    last_reply: Option<String>,
    is_mid_turn: bool,
}

impl Summary {
    /// `None` for a session with no prompt and no use of a tool.
    pub fn of(session: &Session, observations: &[Record<Seen>]) -> Option<Self> {
        let (mut summary, mut files) = (Self::default(), BTreeSet::new());
        for seen in observations {
            match (seen.label.kind, &seen.label.tool) {
                (ObservationKind::UserPrompt, _) if seen.label.has_text => {
                    summary.prompts.push(one_line(seen.text(), PROMPT_BYTES));
                    summary.is_mid_turn = true;
                }
                (ObservationKind::PostToolUse, Some(tool)) => {
                    summary.note(tool, seen);
                    files.extend(tool.files.iter().filter(|_| !tool.failed));
                }
                (kind @ (ObservationKind::Stop | ObservationKind::PostCompaction), _) => {
                    summary.is_mid_turn &= kind != ObservationKind::Stop;
                    if seen.label.has_text {
                        summary.last_reply = Some(one_line(seen.text(), REPLY_BYTES));
                    }
                }
                _ => {}
            }
        }
        summary.files = files.into_iter().take(MAX_FILES).cloned().collect();
        summary.goal = session.goal.clone().or(summary.prompts.first().cloned());
        (!summary.prompts.is_empty() || !summary.tools.is_empty()).then_some(summary)
    }

    fn note(&mut self, tool: &ToolUse, seen: &Record<Seen>) {
        let (calls, failed) = self.tools.entry(tool.name.clone()).or_default();
        (*calls, *failed) = (*calls + 1, *failed + usize::from(tool.failed));
        let call = &seen.memory.fields().title;
        if tool.failed {
            self.failures.retain(|earlier| earlier.call != *call);
            let error = both_ends(&one_line(seen.text(), usize::MAX), ERROR_BYTES).replace('\n', " ");
            self.failures.push(Failure { call: call.clone(), error, was_mended: false });
        } else {
            self.failures.iter_mut().for_each(|earlier| earlier.was_mended |= earlier.call == *call);
            self.plan = tool.plan.clone().unwrap_or(std::mem::take(&mut self.plan));
        }
    }

    /// What its own plan had left, after any request that it was still working on.
    pub fn next_steps(&self) -> Vec<String> {
        let cut_off = self.prompts.last().filter(|_| self.is_mid_turn);
        cut_off
            .map(|prompt| format!("Finish the request that was cut off: {prompt}"))
            .into_iter()
            .chain(self.plan.clone())
            .collect()
    }

    fn failures(&self, most: usize) -> Vec<String> {
        let describe = |Failure { call, error, was_mended }: &Failure| {
            let error = if error.is_empty() { String::new() } else { format!(" → {error}") };
            format!("{call}{error}{}", if *was_mended { " (it worked later)" } else { "" })
        };
        last(&self.failures, most).iter().map(describe).collect()
    }

    pub fn page(&self, session: &Session, ended_at: Time) -> String {
        let place =
            session.whereabouts.folder.as_ref().map(|folder| format!(" in {folder}")).unwrap_or_default();
        let mut page = format!(
            "A session of {}{place}, from {} to {}.\n",
            session.agent,
            minute(session.started_at),
            minute(ended_at)
        );
        let mut tools = Vec::from_iter(&self.tools);
        tools.sort_by_key(|(_, (calls, _))| std::cmp::Reverse(*calls));
        let count = |(name, (calls, failed)): (&String, &(usize, usize))| match failed {
            0 => format!("{name}: {calls}"),
            _ => format!("{name}: {calls}, of which {failed} failed"),
        };
        for (heading, items) in [
            ("Asked", last(&self.prompts, MAX_PROMPTS).to_vec()),
            ("Failed", self.failures(MAX_FAILURES)),
            ("Files changed", self.files.clone()),
            ("Tools", tools.into_iter().take(MAX_TOOLS).map(count).collect()),
            ("Last reply", Vec::from_iter(self.last_reply.clone())),
            ("Next", self.next_steps()),
        ] {
            page += &list(&format!("\n## {heading}"), &items);
        }
        page
    }

    pub fn handoff(&self) -> String {
        let mut text = self.goal.iter().fold(String::new(), |_, goal| format!("The task: {goal}\n"));
        let later = self.prompts.strip_prefix(self.goal.as_slice()).unwrap_or(&self.prompts);
        text += &list("Then asked:", last(later, PROMPTS_HANDED_OVER));
        text += &list("Failed:", &self.failures(FAILURES_HANDED_OVER));
        self.last_reply.iter().for_each(|reply| _ = writeln!(text, "Last reply: {reply}"));
        text + &format!("Tool calls: {}", self.tools.values().map(|(calls, _)| calls).sum::<usize>())
    }
}

fn last<T>(items: &[T], most: usize) -> &[T] {
    &items[items.len().saturating_sub(most)..]
}

/// Empty if there are no items.
pub fn list(heading: &str, items: &[String]) -> String {
    let start = if items.is_empty() { String::new() } else { format!("{heading}\n") };
    items.iter().fold(start, |list, item| list + "- " + item + "\n")
}

pub fn minute(time: Time) -> String {
    format!("{:.16} UTC", time.to_string().replace('T', " "))
}
