//! The histories that editors keep and the exports of chat services, as what people and models said in them.

mod chatgpt;
mod claude_ai;
mod claude_code;
mod codex;
mod copilot;
mod cursor;
mod reading;
mod records;
pub mod redaction;
mod slack;
mod source;
mod tree;
mod windsurf;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ai_memory_core::model::{Time, fence, one_line};
use serde_json::Value;

pub use claude_code::typed;
pub use reading::Reading;
pub use source::Source;

pub const USER: &str = "user";
const ASSISTANT: &str = "assistant";
const TITLE_BYTES: usize = 80;

#[derive(Default)]
pub struct Turn {
    /// Files only grow, so this stays the same when earlier turns are taken back.
    pub line: usize,
    /// Where the source has one. A fork's copy has the same.
    pub id: Option<String>,
    pub role: &'static str,
    pub speaker: Option<String>,
    pub text: String,
    pub said_at: Option<Time>,
}

#[derive(Default)]
pub struct Chat {
    /// Empty if its records do not say.
    pub id: String,
    pub title: String,
    /// The folder that the agent worked in.
    pub cwd: Option<PathBuf>,
    /// The same, where only a lossy form of it is kept.
    slug: Option<String>,
    pub started_at: Option<Time>,
    /// As a closed channel is, whatever its reader would share.
    pub is_private: bool,
    pub turns: Vec<Turn>,
    /// Such as the last one of a file that is still being written.
    pub unreadable_lines: usize,
}

impl Chat {
    fn named(id: &Value, title: &Value, started_at: &Value) -> Self {
        Self { id: text_of(id), title: text_of(title), started_at: time_of(started_at), ..Self::default() }
    }

    /// Says whether there was any text.
    fn add(&mut self, turn: Turn, texts: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        let texts = texts.into_iter().map(|text| fence::without_injected(text.as_ref()).trim().to_owned());
        let text = Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n\n");
        let has_text = !text.is_empty();
        self.turns.extend(has_text.then_some(Turn { text, ..turn }));
        has_text
    }

    /// A reply that was interrupted by tools is one turn. Two bots in a channel are two.
    fn join_replies(&mut self) {
        self.turns.dedup_by(|next, last| {
            let is_one = last.role == ASSISTANT && next.role == ASSISTANT && next.speaker.is_none();
            if is_one {
                last.text.extend(["\n\n", &next.text]);
            }
            is_one
        });
    }

    fn entitle(&mut self) {
        let first = self.turns.iter().find(|turn| turn.role == USER).or(self.turns.first());
        self.title = match first.filter(|_| self.title.trim().is_empty()) {
            Some(turn) => opening(&turn.text),
            None => one_line(&self.title, 3 * TITLE_BYTES),
        };
    }

    pub fn last_active(&self) -> Option<Time> {
        self.turns.iter().filter_map(|turn| turn.said_at).max().or(self.started_at)
    }

    pub fn was_held_in(&self, root: &Path) -> bool {
        let is_below = |cwd: &PathBuf| cwd.canonicalize().as_ref().unwrap_or(cwd).starts_with(root);
        let letters = |path: &str| path.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_lowercase();
        self.cwd.iter().any(is_below)
            || self.slug.iter().any(|it| letters(it) == letters(&root.to_string_lossy()))
    }
}

impl Turn {
    fn new(line: usize, role: &'static str, id: &Value, said_at: &Value) -> Self {
        Self { line, role, id: id.as_str().map(Into::into), said_at: time_of(said_at), ..Self::default() }
    }
}

/// For a title. It is never cut within a word, since half a secret has no shape to be redacted by.
fn opening(text: &str) -> String {
    let line = one_line(
        &ai_memory_core::model::secrets::cleaned(ai_memory_core::model::cut(text, 1 << 16)),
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

/// The first that is a text, and not blank.
fn first_text<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<&'a str> {
    values.into_iter().filter_map(Value::as_str).find(|text| !text.trim().is_empty())
}

/// The texts of a message's content, which is one or else blocks of these types.
fn texts_in<'a>(content: &'a Value, types: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let blocks = items(content).filter(|block| types.iter().any(|it| is_of_type(block, it)));
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()))
}

fn is_of_type(block: &Value, r#type: &str) -> bool {
    block["type"].as_str().is_some_and(|own| own.trim().eq_ignore_ascii_case(r#type))
}

fn has_block(content: &Value, r#type: &str) -> bool {
    items(content).any(|block| is_of_type(block, r#type))
}

fn number_of(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// RFC 3339, which is UTC if it has no offset, or Unix seconds or milliseconds.
fn time_of(value: &Value) -> Option<Time> {
    let Some(number) = number_of(value) else {
        let text = value.as_str()?;
        return text.parse().or_else(|_| format!("{text}Z").parse()).ok();
    };
    let seconds = if number < 1e11 { number } else { number / 1000.0 };
    (1.0..1e11).contains(&seconds).then(|| Time::from_micros((seconds * 1e6).round() as i64))
}

/// From the root to `leaf`. A cycle ends where it closes.
fn branch<'a>(leaf: Option<&'a str>, parent_of: impl Fn(&'a str) -> Option<&'a str>) -> Vec<&'a str> {
    let mut met = HashSet::new();
    let mut ids =
        Vec::from_iter(std::iter::successors(leaf, |id| parent_of(id)).take_while(|id| met.insert(*id)));
    ids.reverse();
    ids
}
