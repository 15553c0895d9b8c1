//! Reads the notes of ai-memory-cli from its `.ai-memory` folder, and reads and writes its JSON bundles.

use std::path::{Path, PathBuf};

use ai_memory_core::model::{Note, NoteText, NoteType, Provenance, Time, strip_label};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::workstation::chats::Source;

const FOLDER: &str = ".ai-memory";
/// The sources that ai-memory-cli knows. It rejects a bundle that names any other.
const SOURCES: [Source; 5] =
    [Source::ClaudeCode, Source::Codex, Source::Cursor, Source::Copilot, Source::Windsurf];

/// Returns the folder of ai-memory-cli notes, if `path` is such a folder or contains one.
pub fn find_folder(path: &Path) -> Option<PathBuf> {
    let is_one = |file: &String| read_note(path, file, "").is_some_and(|note| note.is_ok());
    let has_notes = || super::list_files(path).is_ok_and(|files| files.iter().take(200).any(is_one));
    let inner = path.join(FOLDER);
    if inner.is_dir() {
        Some(inner)
    } else {
        (path.ends_with(FOLDER) || has_notes()).then(|| path.to_owned())
    }
}

/// Reads one note, and the list of commits that are linked to it. Returns `None` if the file is not in a note
/// type's folder.
pub fn read_note(root: &Path, path: &str, default_author: &str) -> Option<Result<(Note, Value)>> {
    let mut parts = path.rsplit('/');
    let name = parts.next()?;
    let r#type = NoteType::from_folder(parts.next()?)?;
    let author = parts.next().unwrap_or(default_author);
    Some(
        super::read(&root.join(path))
            .and_then(|text| parse(&text.replace("\r\n", "\n"), name, r#type, author)),
    )
}

fn parse(text: &str, name: &str, r#type: NoteType, author: &str) -> Result<(Note, Value)> {
    let (links, text) =
        match text.trim_start().strip_prefix("<!--links").and_then(|it| it.split_once("\n-->")) {
            Some((links, text)) => {
                (serde_json::from_str(links).context("its `<!--links` are no JSON")?, text)
            }
            None => (Value::Null, text),
        };
    let mut lines = text.trim_start().lines();
    let title = lines
        .next()
        .and_then(|line| line.strip_prefix('#')?.strip_prefix(char::is_whitespace))
        .context("it does not start with `# title`")?;
    let length = lines.clone().take_while(|line| line.trim().is_empty() || line.starts_with('>')).count();
    let head = Vec::from_iter(lines.by_ref().take(length));
    let field = |names: [&str; 2]| {
        let found = head.iter().find_map(|line| strip_label(line.strip_prefix('>')?.trim(), &names));
        found.filter(|it| !it.is_empty())
    };
    ensure!(
        head.iter().any(|line| line.trim_start_matches(['>', ' ']).starts_with("**")),
        "it has no `> **Date**:`"
    );
    let date = field(["Date", "日期"]).or(name.get(..10)).and_then(|date| date.parse().ok());
    let text = NoteText::split(&Vec::from_iter(lines.skip_while(|line| line.trim() == "---")).join("\n"));
    ensure!(!text.content.is_empty(), "it has no `**Content**:`");
    let source = field(["Source", "来源"]).map(|source| source.split_once(':').unwrap_or((source, "")));
    let note = Note {
        r#type: Some(r#type),
        title: title.trim().to_owned(),
        text,
        author: field(["Author", "作者"]).unwrap_or(author).to_owned(),
        date: date.context("its date is not YYYY-MM-DD")?,
        provenance: Provenance {
            mined_from: source.map(|(source, _)| source.to_owned()),
            conversation_id: source.map(|(_, id)| id.to_owned()).filter(|id| !id.is_empty()),
            conversation: field(["Conversation", "对话"]).map(Into::into),
            turn: None,
        },
        resolved: field(["Status", "状态"]).is_some_and(|it| it.eq_ignore_ascii_case("resolved")),
        inferred: false,
        superseded_by: Vec::new(),
        in_conflict: false,
        has_newer_namesake: false,
        feedback: None,
    };
    Ok((note, links["implementations"].clone()))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BundleEntry {
    r#type: NoteType,
    title: String,
    date: String,
    #[serde(flatten)]
    text: NoteText,
    source_id: String,
    source_type: String,
    /// Our extension of the format: the note's real source, when `source_type` cannot express it. An empty
    /// string means that the note has no source.
    #[serde(skip_serializing_if = "Option::is_none")]
    mined_from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_title: Option<String>,
    author: Option<String>,
    status: Option<String>,
}

pub fn parse_bundle_entry(entry: Value, default_author: &str) -> Result<Note> {
    let entry: BundleEntry = serde_path_to_error::deserialize(entry)?;
    let required = [
        ("title", &entry.title),
        ("content", &entry.text.content),
        ("sourceId", &entry.source_id),
        ("sourceType", &entry.source_type),
    ];
    for (field, text) in required {
        ensure!(!text.trim().is_empty(), "its `{field}` is empty");
    }
    let mined_from = Some(entry.mined_from.unwrap_or(entry.source_type)).filter(|it| !it.is_empty());
    Ok(Note {
        r#type: Some(entry.r#type),
        title: entry.title,
        text: entry.text,
        author: entry.author.filter(|it| !it.trim().is_empty()).unwrap_or_else(|| default_author.to_owned()),
        date: entry.date.parse().ok().context("its `date` is not YYYY-MM-DD")?,
        provenance: Provenance {
            conversation_id: mined_from.as_ref().map(|_| entry.source_id),
            mined_from,
            conversation: entry.source_title,
            turn: None,
        },
        resolved: entry.status.is_some_and(|it| it == "resolved"),
        inferred: false,
        superseded_by: Vec::new(),
        in_conflict: false,
        has_newer_namesake: false,
        feedback: None,
    })
}

/// Builds an ai-memory-cli bundle from pairs of memory id and note. Notes without a type are left out.
pub fn to_bundle(notes: impl Iterator<Item = (String, Note)>) -> Value {
    let entry = |(id, note): (String, Note)| {
        let date = note.day();
        let source = note.provenance.mined_from.unwrap_or_default();
        let is_known = SOURCES.iter().any(|known| known.to_string() == source);
        Some(BundleEntry {
            r#type: note.r#type?,
            title: note.title,
            date,
            text: note.text,
            source_id: note.provenance.conversation_id.unwrap_or(id),
            source_type: if is_known { source.clone() } else { SOURCES[0].to_string() },
            mined_from: (!is_known).then_some(source),
            source_title: note.provenance.conversation,
            author: Some(note.author),
            status: Some(if note.resolved { "resolved" } else { "active" }.to_owned()),
        })
    };
    let memories = Vec::from_iter(notes.filter_map(entry));
    let producer = format!("ai-memory {}", ai_memory_core::VERSION);
    json!({ "version": 1, "exportedAt": Time::now(), "memoryCount": memories.len(), "producer": producer, "memories": memories })
}
