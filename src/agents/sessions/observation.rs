//! One event of a session, in the same words whichever agent had it.

use ai_memory_core::model::{Time, cut, fence, one_line, secrets, shortened};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::record::Label;

const MAX_PROMPT_BYTES: usize = 16 << 10;
const MAX_EXCERPT_BYTES: usize = 2000;
const MAX_LINE_BYTES: usize = 400;
const MAX_NAME_BYTES: usize = 100;
const MAX_ITEMS: usize = 30;
/// Of a longer text only so much of each end is searched for secrets, and nothing else of it is kept.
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
    /// Within its session, an observation with this key is stored once.
    pub key: String,
    pub kind: ObservationKind,
    /// When it happened. By default, now.
    pub at: Option<Time>,
    /// The prompt, the reply, or what the tool answered.
    #[serde(default)]
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct ToolUse {
    pub name: String,
    /// Such as its command line.
    #[serde(default)]
    pub input: String,
    #[serde(default)]
    pub failed: bool,
    /// Those that it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// If it set the agent's plan, the steps that are still to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Vec<String>>,
}

impl Observation {
    /// Redacted, and only then cut, since half a secret has no shape to be known by.
    pub fn made_safe(mut self) -> Self {
        let is_prose = matches!(self.kind, ObservationKind::UserPrompt | ObservationKind::PostCompaction);
        self.text =
            if is_prose { prose(&self.text) } else { both_ends(&redacted(&self.text), MAX_EXCERPT_BYTES) };
        if let Some(ToolUse { name, input, files, plan, .. }) = &mut self.tool {
            (*name, *input) = (one_line(&redacted(name), MAX_NAME_BYTES), line(input));
            for list in plan.iter_mut().chain([files]) {
                *list = lines(list);
            }
        }
        self
    }
}

fn redacted(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    // A colour code would run into the secret after it, and hide its shape.
    let plain = anstream::adapter::strip_str(text).to_string();
    let text = fence::without_injected(&plain);
    secrets::cleaned(&both_ends(&fence::without_element(&text, "private"), 2 * MAX_SCREENED_BYTES))
        .trim()
        .to_owned()
}

pub fn prose(text: &str) -> String {
    shortened(&redacted(text), MAX_PROMPT_BYTES)
}

pub fn line(text: &str) -> String {
    one_line(&redacted(text), MAX_LINE_BYTES)
}

fn lines(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| line(text)).filter(|line| !line.is_empty()).take(MAX_ITEMS).collect()
}

/// A program says what it is doing first, and what went wrong last.
pub fn both_ends(text: &str, max_bytes: usize) -> String {
    const GAP: &str = "\n…\n";
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let half = max_bytes.saturating_sub(GAP.len()) / 2;
    format!("{}{GAP}{}", cut(text, half), &text[text.ceil_char_boundary(text.len() - half)..])
}

/// The label of a stored one, whose text is the memory's.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    /// The id of its session's record.
    pub session: String,
    pub kind: ObservationKind,
    pub at: Time,
    /// If not, the memory's content only repeats its title.
    pub has_text: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
}

impl Label for Seen {
    const SORT: &str = "log";
    const PRIORITY: u8 = 1;

    fn shelf(&self) -> &str {
        &self.session
    }
}

impl super::record::Record<Seen> {
    pub fn text(&self) -> &str {
        if self.label.has_text { &self.memory.fields().content } else { "" }
    }

    /// Whether a summary could make anything of it.
    pub fn is_of_substance(&self) -> bool {
        use ObservationKind::{PostCompaction, Stop, UserPrompt};
        self.label.tool.is_some()
            || (self.label.has_text && matches!(self.label.kind, UserPrompt | Stop | PostCompaction))
    }
}
