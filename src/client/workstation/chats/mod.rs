//! Reads editors' chat histories and chat services' exports, and converts them into conversations of user and
//! assistant turns.

mod chatgpt;
mod claude_ai;
mod claude_code;
mod codex;
mod copilot;
mod cursor;
pub mod extraction;
mod file_tree;
mod reader;
mod records;
pub mod redaction;
mod slack;
mod source;
mod specstory;
mod windsurf;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ai_memory_agents::notes::learning::fixes::CommandRun;
use ai_memory_core::model::{Time, fence, one_line};
use serde_json::Value;

pub use ai_memory_agents::notes::learning::USER;
pub use claude_code::{SCRIPTED_ENTRY_POINT, answers_text, user_text};
pub use reader::ChatReader;
pub use source::Source;

pub const ASSISTANT: &str = "assistant";
const TITLE_BYTES: usize = 80;

/// One message of a conversation.
#[derive(Default)]
pub struct Turn {
    /// The turn's position in its file. Files are append-only, so it stays the same when earlier turns are
    /// rewound.
    pub line: usize,
    /// The source's id for the turn, if it has one. A copy of the turn in a forked session has the same id.
    pub id: Option<String>,
    pub role: &'static str,
    pub speaker: Option<String>,
    pub text: String,
    pub said_at: Option<Time>,
    pub occasion: Occasion,
}

/// How a user came to say something.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Occasion {
    #[default]
    Message,
    /// Typed while rejecting a tool call.
    Rejection,
    /// Answers to the agent's questions, each on a line as `QUESTION → ANSWER`.
    Answer,
}

/// A conversation, in one format for all sources.
#[derive(Default)]
pub struct Chat {
    /// The source's id for the conversation. It is empty if the records have none.
    pub id: String,
    pub title: String,
    /// The folder that the agent worked in.
    pub cwd: Option<PathBuf>,
    /// The working folder, for a source that keeps only a lossy encoding of its path.
    cwd_slug: Option<String>,
    pub started_at: Option<Time>,
    /// Whether the source marks the chat as private, as with a closed Slack channel. This overrides the
    /// importing user's choice to share.
    pub is_private: bool,
    pub turns: Vec<Turn>,
    /// The shell commands that the agent ran, each with its line in the file. Only Claude Code's are read.
    pub commands: Vec<(usize, CommandRun)>,
    /// Whether a script ran the agent, as with `codex exec`.
    pub is_scripted: bool,
    /// How many lines could not be parsed, such as the last line of a file that is still being written.
    pub unreadable_lines: usize,
}

impl Chat {
    pub fn from_turns(turns: Vec<Turn>) -> Self {
        Self { turns, ..Self::default() }
    }

    fn new(id: &Value, title: &Value, started_at: &Value) -> Self {
        Self { id: text_of(id), title: text_of(title), started_at: parse_time(started_at), ..Self::default() }
    }

    /// Adds a turn made of `texts`, without any injected context. If no text remains, this adds nothing and
    /// returns false.
    fn add_turn(&mut self, turn: Turn, texts: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        let texts = texts.into_iter().map(|text| fence::without_injected(text.as_ref()).trim().to_owned());
        let text = Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n\n");
        let has_text = !text.is_empty();
        self.turns.extend(has_text.then_some(Turn { text, ..turn }));
        has_text
    }

    /// Merges consecutive assistant turns, since a reply that tool calls interrupted is one turn. Turns with
    /// a named speaker, such as two bots in a channel, stay separate.
    pub fn join_replies(&mut self) {
        self.turns.dedup_by(|next, last| {
            let is_one = last.role == ASSISTANT && next.role == ASSISTANT && next.speaker.is_none();
            if is_one {
                last.text.extend(["\n\n", &next.text]);
            }
            is_one
        });
    }

    fn ensure_title(&mut self) {
        let first = self.turns.iter().find(|turn| turn.role == USER).or(self.turns.first());
        self.title = match first.filter(|_| self.title.trim().is_empty()) {
            Some(turn) => title_from_text(&turn.text),
            None => one_line(&self.title, 3 * TITLE_BYTES),
        };
    }

    pub fn last_active(&self) -> Option<Time> {
        self.turns.iter().filter_map(|turn| turn.said_at).max().or(self.started_at)
    }

    /// Whether the chat's working folder is `root` or lies below it.
    pub fn is_in_folder(&self, root: &Path) -> bool {
        let is_below = |cwd: &PathBuf| cwd.canonicalize().as_ref().unwrap_or(cwd).starts_with(root);
        let letters = |path: &str| path.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_lowercase();
        self.cwd.iter().any(is_below)
            || self.cwd_slug.iter().any(|it| letters(it) == letters(&root.to_string_lossy()))
    }
}

impl Turn {
    fn new(line: usize, role: &'static str, id: &Value, said_at: &Value) -> Self {
        Self { line, role, id: id.as_str().map(Into::into), said_at: parse_time(said_at), ..Self::default() }
    }
}

/// Makes a title from the start of a text. It never cuts within a word, because a truncated secret would no
/// longer match a redaction pattern.
fn title_from_text(text: &str) -> String {
    let line = one_line(
        &ai_memory_core::model::secrets::sanitize(ai_memory_core::model::truncate_bytes(text, 1 << 16)),
        TITLE_BYTES,
    );
    let whole_words =
        |start: &str| format!("{}…", start.trim_end_matches(|c: char| c.is_ascii_graphic()).trim_end());
    line.strip_suffix('…').map_or_else(|| line.clone(), whole_words)
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Returns the first value that is a non-blank string.
fn first_text<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<&'a str> {
    values.into_iter().filter_map(Value::as_str).find(|text| !text.trim().is_empty())
}

/// Returns the texts of a message's content, which is either one string or a list of blocks. Only blocks of
/// the given types count.
fn content_texts<'a>(content: &'a Value, types: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let blocks = items(content).filter(|block| types.iter().any(|it| is_of_type(block, it)));
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()))
}

fn is_of_type(block: &Value, r#type: &str) -> bool {
    block["type"].as_str().is_some_and(|own| own.trim().eq_ignore_ascii_case(r#type))
}

fn has_block(content: &Value, r#type: &str) -> bool {
    items(content).any(|block| is_of_type(block, r#type))
}

fn parse_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Parses an RFC 3339 time (taken as UTC if it has no offset), or Unix seconds or milliseconds.
fn parse_time(value: &Value) -> Option<Time> {
    let Some(number) = parse_number(value) else {
        let text = value.as_str()?;
        return text.parse().or_else(|_| format!("{text}Z").parse()).ok();
    };
    let seconds = if number < 1e11 { number } else { number / 1000.0 };
    (1.0..1e11).contains(&seconds).then(|| Time::from_micros((seconds * 1e6).round() as i64))
}

/// Returns the ids on the path from a tree's root to `leaf`. If the parents form a cycle, the walk stops at
/// the first repeated id.
fn path_from_root<'a>(leaf: Option<&'a str>, parent_of: impl Fn(&'a str) -> Option<&'a str>) -> Vec<&'a str> {
    let mut visited = HashSet::new();
    let mut ids =
        Vec::from_iter(std::iter::successors(leaf, |id| parent_of(id)).take_while(|id| visited.insert(*id)));
    ids.reverse();
    ids
}
