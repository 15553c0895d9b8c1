//! Summarises a session from its observations, without an LLM.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use ai_memory_core::model::{Time, one_line};

use super::failures::Failures;
use super::observation::{ObservationKind, ObservationLabel, Progress, TaskChange, ToolUse};
use super::record::Record;
use super::session::Session;
use ai_memory_search::content_terms;

const MAX_PROMPTS: usize = 40;
const PROMPTS_IN_HANDOFF: usize = 4;
const MAX_FAILURES: usize = 8;
const FAILURES_IN_HANDOFF: usize = 3;
const MAX_FILES: usize = 40;
const MAX_STEPS: usize = 30;
const COMMANDS_IN_HANDOFF: usize = 3;
const COMMAND_BYTES: usize = 160;
const MAX_TOOLS: usize = 20;
const PROMPT_BYTES: usize = 600;
const REPLY_BYTES: usize = 1200;
/// Words that only steer a session, and say nothing of its task.
const STEERING_WORDS: &str = "hi hello hey yes yeah yep no ok okay sure go ahead continue proceed keep going thanks thank \
    please pls good great nice perfect cool looks sounds lgtm try again retry done let lets now next all commit push \
    changes change pr create open merge merged option fix run";

/// The prompts, tool calls, failures and changed files of a session, from which its page and handoff are
/// rendered.
#[derive(Default)]
pub struct Summary {
    pub goal: Option<String>,
    prompts: Vec<String>,
    /// For each tool's name, the number of calls and the number that failed.
    tools: BTreeMap<String, (usize, usize)>,
    failures: Failures,
    pub files: Vec<String>,
    plan: Vec<String>,
    /// The agent's task list, with the latest state of each task.
    tasks: Vec<TaskChange>,
    /// The commands of the last turn.
    commands: Vec<String>,
    last_reply: Option<String>,
    progress: Progress,
    is_mid_turn: bool,
}

impl Summary {
    /// Builds a session's summary. Returns `None` if the session has no prompt and no tool call.
    pub fn from_observations(session: &Session, observations: &[Record<ObservationLabel>]) -> Option<Self> {
        let mut summary = Self::default();
        let mut files = BTreeSet::new();
        for observation in observations {
            if let Some(progress) = &observation.label.progress {
                summary.progress = progress.clone();
            }
            match (observation.label.kind, &observation.label.tool) {
                (ObservationKind::UserPrompt, _) if observation.label.has_text => {
                    summary.prompts.push(one_line(observation.text(), PROMPT_BYTES));
                    summary.is_mid_turn = true;
                    summary.commands.clear();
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
        let mut prompts = session.goal.iter().chain(&summary.prompts);
        summary.goal = prompts.clone().find(|prompt| states_a_task(prompt)).or(prompts.next()).cloned();
        (!summary.prompts.is_empty() || !summary.tools.is_empty()).then_some(summary)
    }

    fn record_tool_use(&mut self, tool: &ToolUse, observation: &Record<ObservationLabel>) {
        let (calls, failed) = self.tools.entry(tool.name.clone()).or_default();
        *calls += 1;
        *failed += usize::from(tool.failed);
        self.failures.record(tool, &observation.memory.fields().title, observation.text());
        if !tool.failed {
            self.commands.extend(tool.is_shell().then(|| one_line(&tool.input, COMMAND_BYTES)));
            self.plan = tool.plan.clone().unwrap_or(std::mem::take(&mut self.plan));
            tool.task.iter().for_each(|change| self.apply(change));
        }
    }

    fn apply(&mut self, change: &TaskChange) {
        match self.tasks.iter_mut().find(|task| task.id == change.id) {
            Some(task) => {
                task.subject = change.subject.clone().or(task.subject.take());
                task.is_closed = change.is_closed.or(task.is_closed);
            }
            None => self.tasks.push(change.clone()),
        }
    }

    /// Returns the prompts that state a task, or all of them if none does.
    fn requests(&self) -> Vec<String> {
        let requests = Vec::from_iter(self.prompts.iter().filter(|prompt| states_a_task(prompt)).cloned());
        if requests.is_empty() { self.prompts.clone() } else { requests }
    }

    /// The unfinished steps of the agent's plan and task list.
    pub fn open_steps(&self) -> Vec<String> {
        let open = self.tasks.iter().filter(|task| task.is_closed != Some(true));
        self.plan
            .iter()
            .cloned()
            .chain(open.filter_map(|task| task.subject.clone()))
            .take(MAX_STEPS)
            .collect()
    }

    /// Lists the work that remains: the request that was interrupted, if any, and then the open steps.
    pub fn next_steps(&self) -> Vec<String> {
        let cut_off = self.prompts.last().filter(|_| self.is_mid_turn);
        let cut_off = cut_off.map(|prompt| format!("Finish the request that was cut off: {prompt}"));
        cut_off.into_iter().chain(self.open_steps()).collect()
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
            ("Failed", last_n(&self.failures.all(), MAX_FAILURES).to_vec()),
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
        let requests = self.requests();
        let later = requests.strip_prefix(self.goal.as_slice()).unwrap_or(&requests);
        // After several requests, the first one is probably long done.
        let [first, rest] = if later.len() > 1 {
            ["It began with", "The latest requests, newest last:"]
        } else {
            ["The task", "Then asked:"]
        };
        let mut text = self.goal.iter().fold(String::new(), |_, goal| format!("{first}: {goal}\n"));
        text += &bullet_list(rest, last_n(later, PROMPTS_IN_HANDOFF));
        if let Some(reply) = self.progress.last_reply.as_ref().or(self.last_reply.as_ref()) {
            _ = writeln!(text, "Last reply: {reply}");
        }
        if self.is_mid_turn {
            text += &bullet_list("Last ran:", last_n(&self.commands, COMMANDS_IN_HANDOFF));
        }
        text += &bullet_list("Failed:", last_n(&self.failures.unmended(), FAILURES_IN_HANDOFF));
        self.progress.git_state.iter().for_each(|state| _ = writeln!(text, "{state}"));
        text + &format!("Tool calls: {}", self.tools.values().map(|(calls, _)| calls).sum::<usize>())
    }
}

/// Whether a prompt says what to work on, unlike "hi", "yes, go on" or "commit and push".
pub(super) fn states_a_task(prompt: &str) -> bool {
    let is_steering = |word: &&str| STEERING_WORDS.split_whitespace().any(|it| it.eq_ignore_ascii_case(word));
    let words = prompt.split(|c: char| !c.is_alphanumeric()).filter(|word| !is_steering(word));
    content_terms(&Vec::from_iter(words).join(" ")).iter().any(|term| term.len() > 2)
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
