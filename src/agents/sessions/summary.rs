//! Summarises a session from its observations, without an LLM.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use ai_memory_core::model::{Time, one_line};

use super::observation::{ObservationKind, ObservationLabel, ToolUse, truncate_middle};
use super::record::Record;
use super::session::Session;

const MAX_PROMPTS: usize = 40;
const PROMPTS_IN_HANDOFF: usize = 4;
const MAX_FAILURES: usize = 8;
const FAILURES_IN_HANDOFF: usize = 3;
const MAX_FILES: usize = 40;
const MAX_TOOLS: usize = 20;
const PROMPT_BYTES: usize = 600;
const ERROR_BYTES: usize = 300;
const REPLY_BYTES: usize = 1200;

struct Failure {
    tool_call: String,
    error: String,
    /// Whether the same tool call succeeded later in the session.
    succeeded_later: bool,
}

/// The prompts, tool calls, failures and changed files of a session, from which its page and handoff are
/// rendered.
#[derive(Default)]
pub struct Summary {
    pub goal: Option<String>,
    prompts: Vec<String>,
    /// For each tool's name, the number of calls and the number that failed.
    tools: BTreeMap<String, (usize, usize)>,
    failures: Vec<Failure>,
    pub files: Vec<String>,
    pub plan: Vec<String>,
    last_reply: Option<String>,
    is_mid_turn: bool,
}

impl Summary {
    /// Builds a session's summary. Returns `None` if the session has no prompt and no tool call.
    pub fn from_observations(session: &Session, observations: &[Record<ObservationLabel>]) -> Option<Self> {
        let mut summary = Self::default();
        let mut files = BTreeSet::new();
        for observation in observations {
            match (observation.label.kind, &observation.label.tool) {
                (ObservationKind::UserPrompt, _) if observation.label.has_text => {
                    summary.prompts.push(one_line(observation.text(), PROMPT_BYTES));
                    summary.is_mid_turn = true;
                }
                (ObservationKind::PostToolUse, Some(tool)) => {
                    summary.record_tool_use(tool, observation);
                    files.extend(tool.files.iter().filter(|_| !tool.failed));
                }
                (kind @ (ObservationKind::Stop | ObservationKind::PostCompaction), _) => {
                    summary.is_mid_turn &= kind != ObservationKind::Stop;
                    if observation.label.has_text {
                        summary.last_reply = Some(one_line(observation.text(), REPLY_BYTES));
                    }
                }
                _ => {}
            }
        }
        summary.files = files.into_iter().take(MAX_FILES).cloned().collect();
        summary.goal = session.goal.clone().or(summary.prompts.first().cloned());
        (!summary.prompts.is_empty() || !summary.tools.is_empty()).then_some(summary)
    }

    fn record_tool_use(&mut self, tool: &ToolUse, observation: &Record<ObservationLabel>) {
        let (calls, failed) = self.tools.entry(tool.name.clone()).or_default();
        *calls += 1;
        *failed += usize::from(tool.failed);
        let tool_call = &observation.memory.fields().title;
        if tool.failed {
            self.failures.retain(|earlier| earlier.tool_call != *tool_call);
            let error =
                truncate_middle(&one_line(observation.text(), usize::MAX), ERROR_BYTES).replace('\n', " ");
            self.failures.push(Failure { tool_call: tool_call.clone(), error, succeeded_later: false });
        } else {
            for earlier in self.failures.iter_mut() {
                earlier.succeeded_later |= earlier.tool_call == *tool_call;
            }
            self.plan = tool.plan.clone().unwrap_or(std::mem::take(&mut self.plan));
        }
    }

    /// Lists the work that remains: the request that was interrupted, if any, and then the unfinished steps
    /// of the agent's plan.
    pub fn next_steps(&self) -> Vec<String> {
        let cut_off = self.prompts.last().filter(|_| self.is_mid_turn);
        cut_off
            .map(|prompt| format!("Finish the request that was cut off: {prompt}"))
            .into_iter()
            .chain(self.plan.clone())
            .collect()
    }

    fn failures(&self, limit: usize) -> Vec<String> {
        let describe = |Failure { tool_call, error, succeeded_later }: &Failure| {
            let error = if error.is_empty() { String::new() } else { format!(" → {error}") };
            format!("{tool_call}{error}{}", if *succeeded_later { " (it worked later)" } else { "" })
        };
        last_n(&self.failures, limit).iter().map(describe).collect()
    }

    pub fn render_page(&self, session: &Session, ended_at: Time) -> String {
        let location =
            session.whereabouts.folder.as_ref().map(|folder| format!(" in {folder}")).unwrap_or_default();
        let mut page = format!(
            "A session of {}{location}, from {} to {}.\n",
            session.agent,
            format_minute(session.started_at),
            format_minute(ended_at)
        );
        let mut tools = Vec::from_iter(&self.tools);
        tools.sort_by_key(|(_, (calls, _))| std::cmp::Reverse(*calls));
        let count = |(name, (calls, failed)): (&String, &(usize, usize))| match failed {
            0 => format!("{name}: {calls}"),
            _ => format!("{name}: {calls}, of which {failed} failed"),
        };
        for (heading, items) in [
            ("Asked", last_n(&self.prompts, MAX_PROMPTS).to_vec()),
            ("Failed", self.failures(MAX_FAILURES)),
            ("Files changed", self.files.clone()),
            ("Tools", tools.into_iter().take(MAX_TOOLS).map(count).collect()),
            ("Last reply", Vec::from_iter(self.last_reply.clone())),
            ("Next", self.next_steps()),
        ] {
            page += &bullet_list(&format!("\n## {heading}"), &items);
        }
        page
    }

    pub fn render_handoff(&self) -> String {
        let mut text = self.goal.iter().fold(String::new(), |_, goal| format!("The task: {goal}\n"));
        let later = self.prompts.strip_prefix(self.goal.as_slice()).unwrap_or(&self.prompts);
        text += &bullet_list("Then asked:", last_n(later, PROMPTS_IN_HANDOFF));
        text += &bullet_list("Failed:", &self.failures(FAILURES_IN_HANDOFF));
        self.last_reply.iter().for_each(|reply| _ = writeln!(text, "Last reply: {reply}"));
        text + &format!("Tool calls: {}", self.tools.values().map(|(calls, _)| calls).sum::<usize>())
    }
}

fn last_n<T>(items: &[T], limit: usize) -> &[T] {
    &items[items.len().saturating_sub(limit)..]
}

/// Formats a heading and a Markdown list. Returns an empty string if there are no items.
pub fn bullet_list(heading: &str, items: &[String]) -> String {
    let start = if items.is_empty() { String::new() } else { format!("{heading}\n") };
    items.iter().fold(start, |list, item| list + "- " + item + "\n")
}

pub fn format_minute(time: Time) -> String {
    format!("{:.16} UTC", time.to_string().replace('T', " "))
}
