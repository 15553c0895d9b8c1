//! Notes: memories that record a project's decisions, conventions and open work.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Fields, Kind, Page, PageKind, Signal, Time, metadata, one_line};
use crate::string_enum;

/// The family of the turns that `mine` stores.
pub const MINED_FAMILY: &str = "_chat";
/// The family of the notes that are learnt from a conversation without an LLM.
pub const LEARNT_FAMILY: &str = "_learnt";
/// The tag of a note that nobody asked to keep, and that has been neither confirmed nor repeated.
pub const INFERRED_TAG: &str = "inferred";
/// The archive reason of a note that has been resolved.
pub const RESOLVED: &str = "resolved";
/// The labels of a note's sections, each with the Chinese label that ai-memory-cli writes by default.
const LABELS: [[&str; 2]; 5] = [
    ["Content", "内容"],
    ["Context", "上下文"],
    ["Reasoning", "理由"],
    ["Alternatives", "排除方案"],
    ["Impact", "影响"],
];

string_enum! {
    NoteType { Decision, Architecture, Convention, Todo, Issue }
}

impl NoteType {
    /// Returns a memory's note type from its `type` metadata, or else from its page kind.
    pub fn from_fields(fields: &Fields) -> Option<Self> {
        let named = metadata::NOTE_TYPE.get(&fields.metadata);
        named.or(match Page::from_fields(fields).kind(fields) {
            PageKind::Decision => Some(Self::Decision),
            PageKind::Concept => Some(Self::Architecture),
            PageKind::Rule => Some(Self::Convention),
            PageKind::Gotcha => Some(Self::Issue),
            _ => None,
        })
    }

    pub fn folder(self) -> String {
        if self == Self::Architecture { self.to_string() } else { format!("{self}s") }
    }

    pub fn from_folder(name: &str) -> Option<Self> {
        <Self as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .find(|it| name.eq_ignore_ascii_case(&it.folder()))
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Decision => "Decisions",
            Self::Architecture => "Architecture",
            Self::Convention => "Conventions",
            Self::Todo => "To do",
            Self::Issue => "Issues",
        }
    }

    pub fn as_memory_kind(self) -> Kind {
        match self {
            Self::Decision => Kind::Decision,
            Self::Architecture => Kind::Concept,
            Self::Convention => Kind::Instruction,
            Self::Todo => Kind::Goal,
            Self::Issue => Kind::Observation,
        }
    }
}

/// The parts of a note's text. They are joined into the memory's content, so that all can be searched and
/// edited.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct NoteText {
    pub content: String,
    /// The situation in which the note arose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Why this was chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// What else was considered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alternatives: Option<String>,
    /// What follows from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
}

impl From<String> for NoteText {
    fn from(content: String) -> Self {
        Self { content, ..Self::default() }
    }
}

impl NoteText {
    pub fn joined(&self) -> String {
        let others =
            LABELS[1..].iter().zip([&self.context, &self.reasoning, &self.alternatives, &self.impact]);
        let others = others.filter_map(|([label, _], text)| {
            text.as_deref()
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(|text| format!("\n\n**{label}**: {text}"))
        });
        self.content.trim().to_owned() + &String::from_iter(others)
    }

    /// Splits a note's text into its sections. A section starts at a label on the first line or after a blank
    /// line.
    pub fn split(text: &str) -> Self {
        let mut parts = <[String; 5]>::default();
        let mut current = 0;
        let mut may_start = true;
        for line in text.lines() {
            let mut labels = LABELS.iter().enumerate().filter(|_| may_start);
            let started = labels.find_map(|(part, names)| Some((part, strip_label(line, names)?)));
            let rest;
            (current, rest) = started.unwrap_or((current, line));
            parts[current].extend([rest, "\n"]);
            may_start = line.trim().is_empty();
        }
        let [content, context, reasoning, alternatives, impact] =
            parts.map(|part| Some(part.trim().to_owned()).filter(|it| !it.is_empty()));
        Self { content: content.unwrap_or_default(), context, reasoning, alternatives, impact }
    }
}

/// Returns the rest of a line that starts with `**Name**:` or `**Name:**`, where `Name` is one of `names`.
pub fn strip_label<'a>(line: &'a str, names: &[&str]) -> Option<&'a str> {
    let (name, rest) = line.strip_prefix("**")?.split_once("**")?;
    let (name, rest) = match name.strip_suffix([':', '：']) {
        Some(name) => (name, rest),
        None => (name, rest.strip_prefix([':', '：'])?),
    };
    names.iter().any(|known| known.eq_ignore_ascii_case(name)).then_some(rest.trim_start())
}

/// The conversation that a memory is from.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Provenance {
    /// The source of the conversation, such as `claude-code`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mined_from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
    /// The conversation's title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// The number of the turn within the conversation, counting from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
}

impl Provenance {
    pub fn from_fields(fields: &Fields) -> Self {
        let [mined_from, conversation_id, conversation] = ["mined_from", "conversation_id", "conversation"]
            .map(|key| fields.metadata_text(key).map(Into::into));
        let turn = fields.metadata.get("turn").and_then(serde_json::Value::as_u64);
        Self { mined_from, conversation_id, conversation, turn }
    }

    pub fn uri(&self) -> Option<String> {
        Some(format!("doc:chat/{}/{}", self.mined_from.as_ref()?, self.conversation_id.as_ref()?))
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Note {
    /// The note's type, or null if the memory has none of the note types.
    pub r#type: Option<NoteType>,
    pub title: String,
    #[serde(flatten)]
    pub text: NoteText,
    pub author: String,
    pub date: Time,
    #[serde(flatten)]
    pub provenance: Provenance,
    pub resolved: bool,
    /// Whether the note was inferred from a conversation, and has been neither confirmed nor repeated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    /// The ids of the memories that supersede this note.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded_by: Vec<String>,
    /// Whether another site has made a conflicting edit to the note. `conflicts` shows both versions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_conflict: bool,
    /// Whether a newer note in this response has the same title but different text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_newer_namesake: bool,
    /// Present if someone has reported the note as `stale` or `wrong`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<Signal>,
}

/// The reasons to take a memory with care. As text, they are the warnings that follow its title.
#[derive(Clone, Copy, Default)]
pub struct Marks<'a> {
    pub superseded_by: &'a [String],
    pub possibly_outdated_by: &'a [String],
    pub has_newer_namesake: bool,
    pub feedback: Option<Signal>,
    pub is_in_conflict: bool,
    pub is_inferred: bool,
}

impl fmt::Display for Marks<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(id) = self.superseded_by.first() {
            write!(out, " [superseded by {id:.8}]")?;
        } else if let Some(id) = self.possibly_outdated_by.first() {
            write!(out, " [possibly outdated by {id:.8}]")?;
        } else if self.has_newer_namesake {
            write!(out, " [a newer one has this title]")?;
        }
        if let Some(signal @ (Signal::Stale | Signal::Wrong)) = self.feedback {
            write!(out, " [reported {signal}]")?;
        }
        if self.is_inferred {
            write!(out, " [{INFERRED_TAG}]")?;
        }
        if self.is_in_conflict {
            write!(out, " [in conflict: another site edited it differently]")?;
        }
        Ok(())
    }
}

impl Fields {
    pub fn is_inferred(&self) -> bool {
        self.tags.iter().any(|tag| tag == INFERRED_TAG)
    }

    /// Records that `principal` typed or confirmed the memory's present text. Any edit of the text undoes this.
    pub fn endorse(&mut self, principal: &str) {
        let digest = self.endorsement(principal);
        metadata::ENDORSED.set(&mut self.metadata, digest);
    }

    pub fn is_endorsed_by(&self, principal: &str) -> bool {
        metadata::ENDORSED.text(&self.metadata).is_some_and(|digest| digest == self.endorsement(principal))
    }

    fn endorsement(&self, principal: &str) -> String {
        super::digest("ai-memory/endorsed/v1", &[principal.as_bytes(), self.content.as_bytes()]).to_hex()
            [..32]
            .to_owned()
    }
}

impl Note {
    pub fn new(r#type: Option<NoteType>, title: String, text: NoteText, author: String, date: Time) -> Self {
        Self {
            r#type,
            title,
            text,
            author,
            date,
            provenance: Provenance::default(),
            resolved: false,
            inferred: false,
            superseded_by: Vec::new(),
            in_conflict: false,
            has_newer_namesake: false,
            feedback: None,
        }
    }

    pub fn marks(&self) -> Marks<'_> {
        Marks {
            superseded_by: &self.superseded_by,
            has_newer_namesake: self.has_newer_namesake,
            feedback: self.feedback,
            is_in_conflict: self.in_conflict,
            is_inferred: self.inferred,
            ..Marks::default()
        }
    }

    pub fn day(&self) -> String {
        self.date.to_string()[..10].to_owned()
    }

    /// Returns [`Self::key`] with a digest of the text, to distinguish notes that have the same key.
    pub fn key_with_text(&self) -> String {
        let text = super::digest("ai-memory/note-text/v1", &[self.text.joined().as_bytes()]);
        format!("{} {:.16}", self.key(), text.to_hex().as_str())
    }

    /// Returns the note's deduplication key: its author, type, day and title. Extracting from a conversation
    /// again gives the same key, although the wording may differ.
    pub fn key(&self) -> String {
        json!([
            self.author.to_lowercase(),
            self.r#type,
            self.day(),
            one_line(&self.title, usize::MAX).to_lowercase()
        ])
        .to_string()
    }

    /// Renders the note as Markdown under a heading of this level. Lines of its text that would look like
    /// headings are escaped.
    pub fn as_markdown(&self, level: usize) -> String {
        let NoteText { content, context, reasoning, alternatives, impact } = &self.text;
        let more = [("Context", context), ("Why", reasoning), ("Rejected", alternatives), ("Impact", impact)];
        let more =
            more.into_iter().filter_map(|(label, text)| Some(format!("\n\n{label}: {}", text.as_ref()?)));
        // A page's content starts with its own title, which would repeat the heading.
        let content = content.strip_prefix(&format!("# {}\n", self.title)).unwrap_or(content).trim_start();
        let title = one_line(&self.title, 400) + &self.marks().to_string();
        let mut text = format!("{} {title}\n\n", "#".repeat(level));
        let mut is_code = false;
        for line in (content.to_owned() + &String::from_iter(more)).lines() {
            is_code ^= line.trim_start().starts_with("```");
            text.extend([if !is_code && line.starts_with('#') { "\\" } else { "" }, line, "\n"]);
        }
        text + if is_code { "```\n" } else { "" }
    }
}
