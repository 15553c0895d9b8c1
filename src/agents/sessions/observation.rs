//! Observations: the events of an agent's session, in one format for all agents.

use ai_memory_core::model::{Time, fence, one_line, secrets, truncate_bytes, truncate_with_ellipsis};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::record::RecordLabel;

const MAX_PROMPT_BYTES: usize = 16 << 10;
const MAX_EXCERPT_BYTES: usize = 2000;
/// How much of the end of a last reply a handoff keeps.
pub const MAX_REPLY_END_BYTES: usize = 900;
const MAX_LINE_BYTES: usize = 400;
const MAX_NAME_BYTES: usize = 100;
const MAX_ITEMS: usize = 30;
/// How much of each end of a long text is screened for secrets. The middle is discarded.
const MAX_SCREENED_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ObservationKind {
    SessionStart,
    UserPrompt,
    PreToolUse,
    PostToolUse,
    PreCompact,
    PostCompaction,
    Notification,
    Stop,
    SessionEnd,
    Other,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Observation {
    /// An idempotency key. A session stores one observation for each key.
    pub key: String,
    pub kind: ObservationKind,
    /// When the event happened. The default is now.
    pub at: Option<Time>,
    /// The prompt, the reply, or the tool's output.
    #[serde(default)]
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
}

/// Where a session's work stands when it is handed over.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    /// The end of the agent's last reply.
    pub last_reply: Option<String>,
    /// The branch, the last commit and the uncommitted files.
    pub git_state: Option<String>,
}

/// A change to one task of the agent's task list.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct TaskChange {
    pub id: String,
    /// What the task is, if the change says so.
    pub subject: Option<String>,
    /// Whether the task is now done or dropped. Absent if its state is unchanged.
    pub is_closed: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct ToolUse {
    pub name: String,
    /// The tool's input, such as a command line.
    #[serde(default)]
    pub input: String,
    #[serde(default)]
    pub failed: bool,
    /// The files that the tool changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The remaining steps, if the tool set the agent's plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskChange>,
}

impl ToolUse {
    /// Whether the tool runs a command line, which `input` then holds.
    pub fn is_shell(&self) -> bool {
        let name = self.name.to_lowercase();
        ["bash", "powershell", "exec"].contains(&&*name)
            || ["shell", "exec_command", "terminal", "execute_bash"].iter().any(|part| name.contains(part))
    }
}

impl Observation {
    pub fn new(key: String, kind: ObservationKind, at: Option<Time>) -> Self {
        Self { key, kind, at, text: String::new(), tool: None, progress: None }
    }

    /// Redacts secrets and then truncates long texts. The order matters, because a truncated secret would no
    /// longer match its pattern.
    pub fn sanitized(mut self) -> Self {
        let is_prose = matches!(self.kind, ObservationKind::UserPrompt | ObservationKind::PostCompaction);
        self.text = if is_prose {
            sanitize_text(&self.text)
        } else {
            truncate_middle(&redacted(&self.text), MAX_EXCERPT_BYTES)
        };
        if let Some(Progress { last_reply, git_state }) = &mut self.progress {
            *last_reply =
                last_reply.as_ref().map(|reply| truncate_start(&redacted(reply), MAX_REPLY_END_BYTES));
            *git_state = git_state.as_ref().map(|state| one_line(&redacted(state), MAX_EXCERPT_BYTES));
        }
        if let Some(ToolUse { name, input, files, plan, task, .. }) = &mut self.tool {
            if let Some(TaskChange { id, subject, .. }) = task {
                *id = one_line(&redacted(id), MAX_NAME_BYTES);
                *subject = subject.as_deref().map(sanitize_line);
            }
            *name = one_line(&redacted(name), MAX_NAME_BYTES);
            *input = sanitize_line(input);
            for list in plan.iter_mut().chain([files]) {
                *list = sanitize_lines(list);
            }
        }
        self
    }
}

fn redacted(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    // ANSI escapes are stripped first, because a colour code directly before a secret would stop the secret's
    // pattern from matching.
    let plain = anstream::adapter::strip_str(text).to_string();
    let text = fence::without_injected(&plain);
    secrets::sanitize(&truncate_middle(&fence::without_element(&text, "private"), 2 * MAX_SCREENED_BYTES))
        .trim()
        .to_owned()
}

/// Redacts a multi-line text, and truncates it to the size limit of a prompt.
pub fn sanitize_text(text: &str) -> String {
    truncate_with_ellipsis(&redacted(text), MAX_PROMPT_BYTES)
}

/// Redacts a text, and reduces it to one short line.
pub fn sanitize_line(text: &str) -> String {
    one_line(&redacted(text), MAX_LINE_BYTES)
}

fn sanitize_lines(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| sanitize_line(text)).filter(|line| !line.is_empty()).take(MAX_ITEMS).collect()
}

/// Shortens a text to `max_bytes` by cutting out its middle. Both ends are kept because a program's output
/// starts with what it is doing and ends with what went wrong.
pub fn truncate_middle(text: &str, max_bytes: usize) -> String {
    const GAP: &str = "\n…\n";
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let half = max_bytes.saturating_sub(GAP.len()) / 2;
    format!("{}{GAP}{}", truncate_bytes(text, half), &text[text.ceil_char_boundary(text.len() - half)..])
}

/// Reduces a text to one line, and to its last `max_bytes`.
pub(crate) fn truncate_start(text: &str, max_bytes: usize) -> String {
    let line = one_line(text, usize::MAX);
    if line.len() <= max_bytes {
        return line;
    }
    let end = &line[line.ceil_char_boundary(line.len() - max_bytes + "… ".len())..];
    format!("… {}", end.split_once(' ').map_or(end, |(_, whole_words)| whole_words))
}

/// The label of a stored observation. The observation's text is the memory's content.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ObservationLabel {
    /// The record id of the session that the observation belongs to.
    pub session: String,
    pub kind: ObservationKind,
    pub at: Time,
    /// Whether the observation had any text. If not, the memory's content only repeats its title.
    pub has_text: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
}

impl RecordLabel for ObservationLabel {
    const KIND: &str = "log";
    const PRIORITY: u8 = 1;

    fn bucket(&self) -> &str {
        &self.session
    }
}

impl super::record::Record<ObservationLabel> {
    pub fn text(&self) -> &str {
        if self.label.has_text { &self.memory.fields().content } else { "" }
    }

    /// Whether the observation matters to a summary: it is a tool call, or a prompt, reply or compaction
    /// summary with text.
    pub fn has_content(&self) -> bool {
        use ObservationKind::{PostCompaction, Stop, UserPrompt};
        self.label.tool.is_some()
            || (self.label.has_text && matches!(self.label.kind, UserPrompt | Stop | PostCompaction))
    }
}
