//! Generates the files from which coding agents read a project's rules: `AGENTS.md`, Cursor rules and Claude
//! Code skills.

use std::path::{Path, PathBuf};

use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::{Note, NoteType, front_matter, one_line};
use anyhow::{Context, Result};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use serde_json::json;

pub(super) const START_MARKER: &str = "<!-- ai-memory:managed-section start -->";
pub(super) const END_MARKER: &str = "<!-- ai-memory:managed-section end -->";
const NOTICE: &str = "<!-- `ai-memory rules` writes this, and undoes edits to it. -->";
const RULES: [NoteType; 2] = [NoteType::Convention, NoteType::Decision];
const SKILLS: [(NoteType, &str, &str); 3] = [
    (
        NoteType::Convention,
        "ai-memory-coding-conventions",
        "This project's conventions. Load it before you write or review code.",
    ),
    (
        NoteType::Decision,
        "ai-memory-decision-log",
        "This project's decisions. Load it before you propose another library or approach.",
    ),
    (
        NoteType::Architecture,
        "ai-memory-system-architecture",
        "How this system is laid out. Load it before you change its structure.",
    ),
];

/// A generated file and its intended content. If `bytes` is `None`, the file is to be removed.
pub struct RulesFile {
    pub file: PathBuf,
    bytes: Option<Vec<u8>>,
}

impl RulesFile {
    /// Whether the generated section of the file on disk lists any note.
    pub fn has_rules(&self) -> bool {
        let text = files::read_text(&self.file).unwrap_or_default();
        let ours = text.split_once(NOTICE).and_then(|(_, rest)| rest.split(END_MARKER).next());
        ours.is_some_and(|ours| ours.contains("\n### "))
    }
    /// Writes or removes the file, and returns a word for what happened. Returns `None` if the file does not
    /// exist and should not.
    pub fn write(&self, is_dry_run: bool) -> Result<Option<&'static str>> {
        let outcome = match (std::fs::read(&self.file).ok(), &self.bytes) {
            (None, None) => return Ok(None),
            (old, new) if old == *new => return Ok(Some("unchanged")),
            (None, _) => "created",
            (_, None) => "removed",
            _ => "updated",
        };
        let written = match &self.bytes {
            _ if is_dry_run => Ok(()),
            Some(bytes) => files::replace(&self.file, bytes, false),
            None => std::fs::remove_file(&self.file),
        };
        written.with_context(|| format!("cannot write {}", self.file.display()))?;
        Ok(Some(outcome))
    }
}

fn render_notes(notes: &[Note], types: &[NoteType]) -> String {
    let group = |it: &NoteType| {
        let entries = Vec::from_iter(
            notes.iter().filter(|note| note.r#type == Some(*it)).map(|note| note.as_markdown(3)),
        );
        (!entries.is_empty()).then(|| format!("\n## {}\n\n{}", it.heading(), entries.join("\n")))
    };
    let text = String::from_iter(types.iter().filter_map(group));
    text.replace("ai-memory:managed-section", "ai-memory managed-section")
}

pub fn cursor_rules(root: &Path, notes: &[Note]) -> Result<RulesFile> {
    let front = json!({ "description": "This project's conventions and decisions", "alwaysApply": true });
    let text = front_matter::join(&front, &format!("{NOTICE}\n{}", render_notes(notes, &RULES)))?;
    Ok(RulesFile { file: root.join(".cursor/rules/ai-memory-conventions.mdc"), bytes: Some(text.into()) })
}

pub fn skill_files(root: &Path, notes: &[Note]) -> Result<Vec<RulesFile>> {
    let skill = |(r#type, name, purpose): (NoteType, &str, &str)| {
        let titles =
            Vec::from_iter(notes.iter().filter(|it| it.r#type == Some(r#type)).map(|it| it.title.as_str()));
        let front = json!({ "name": name, "description": one_line(&format!("{purpose} It covers: {}", titles.join("; ")), 300) });
        let text = front_matter::join(&front, &format!("{NOTICE}\n{}", render_notes(notes, &[r#type])))?;
        let file = root.join(format!(".claude/skills/{name}/SKILL.md"));
        Ok(RulesFile { file, bytes: (!titles.is_empty()).then(|| text.into()) })
    };
    SKILLS.into_iter().map(skill).collect()
}

/// Updates the generated section of an `AGENTS.md` file. It works on bytes, so that everything outside the
/// markers is preserved in any encoding.
pub fn agents_md(file: PathBuf, notes: &[Note]) -> Result<RulesFile> {
    let old = match std::fs::read(&file) {
        Err(failure) if failure.kind() == std::io::ErrorKind::NotFound => {
            b"# Instructions for agents\n".to_vec()
        }
        read => read.with_context(|| format!("cannot read {}", file.display()))?,
    };
    let section = format!("{START_MARKER}\n{NOTICE}\n{}\n{END_MARKER}", render_notes(notes, &RULES));
    let conflict = || {
        let problem = format!(
            "{} has a lone, repeated or reversed ai-memory marker, so nothing was written",
            file.display()
        );
        Error::new(Code::Conflict, problem)
    };
    let utf16: Option<fn(u16) -> [u8; 2]> = match Encoding::for_bom(&old) {
        Some((encoding, _)) if encoding == UTF_16LE => Some(u16::to_le_bytes),
        Some((encoding, _)) if encoding == UTF_16BE => Some(u16::to_be_bytes),
        _ => None,
    };
    let plain =
        if utf16.is_some() { format!("\u{feff}{}", files::decode_text(&old)?).into_bytes() } else { old };
    let mut bytes = with_section(&plain, &section).ok_or_else(conflict)?;
    if let Some(encode) = utf16 {
        bytes = String::from_utf8(bytes)?.encode_utf16().flat_map(encode).collect();
    }
    Ok(RulesFile { file, bytes: Some(bytes) })
}

/// Replaces the section between the markers, or appends it if there are none. Returns `None` if the markers
/// are unpaired, repeated or reversed.
fn with_section(old: &[u8], section: &str) -> Option<Vec<u8>> {
    let mut markers = Vec::new();
    let mut at = files::bom_len(old);
    let text = &old[at..];
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        markers.extend(
            [START_MARKER, END_MARKER]
                .into_iter()
                .find(|it| line.trim_ascii_end() == it.as_bytes())
                .map(|it| (it, at)),
        );
        at += line.len();
    }
    let is_crlf = text.split_inclusive(|byte| *byte == b'\n').next().is_some_and(|it| it.ends_with(b"\r\n"));
    let as_saved =
        |text: &str| if is_crlf { text.replace('\n', "\r\n") } else { text.to_owned() }.into_bytes();
    let gap = match text {
        [] | [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n'] => "",
        [.., b'\n'] => "\n",
        _ => "\n\n",
    };
    match markers[..] {
        [] => Some([old, &as_saved(&format!("{gap}{section}\n"))].concat()),
        [(START_MARKER, start), (END_MARKER, end)] => {
            Some([&old[..start], &as_saved(section), &old[end + END_MARKER.len()..]].concat())
        }
        _ => None,
    }
}
