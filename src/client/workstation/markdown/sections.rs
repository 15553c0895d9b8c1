//! Reads an agent's instruction file, such as CLAUDE.md, as one memory for each section.

use std::path::Path;

use ai_memory_agents::notes::keyed::KeyedRow;
use ai_memory_core::model::{DEFAULT_PRIORITY, one_line};
use anyhow::Result;

use super::instructions::{END_MARKER, START_MARKER};
use crate::workstation::chats::extraction::split_into_parts;

pub const INSTRUCTION_FILES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"];

/// Returns a row for each section of the file that has text. The rows are plain memories of low priority, and not
/// rules: the agent that owns the file already reads it, and `write-rules` must not copy it into itself.
pub fn rows(root: &Path, name: &str) -> Result<Vec<KeyedRow>> {
    let text = super::read(&root.join(name))?;
    let text = match text.split_once(START_MARKER) {
        Some((before, rest)) => {
            format!("{before}{}", rest.split_once(END_MARKER).map_or("", |(_, after)| after))
        }
        None => text,
    };
    let mut sections = vec![(Vec::<(usize, &str)>::new(), String::new())];
    let mut is_code = false;
    for line in text.lines() {
        is_code ^= line.trim_start().starts_with("```");
        let level = line.len() - line.trim_start_matches('#').len();
        let (path, body) = sections.last_mut().expect("there is a first section");
        if !is_code && level > 0 && line[level..].starts_with(' ') {
            let above = path.iter().copied().filter(|(own, _)| *own < level);
            let path = above.chain([(level, line[level..].trim())]).collect();
            sections.push((path, String::new()));
        } else if is_code || !is_an_import(line) {
            body.extend([line, "\n"]);
        }
    }
    let mut rows = Vec::<KeyedRow>::new();
    for (path, body) in sections.iter().filter(|(_, body)| body.contains(char::is_alphanumeric)) {
        let headings =
            Vec::from_iter(path.iter().filter(|(level, _)| *level > 1).map(|(_, heading)| *heading));
        let title = match path.last() {
            Some((1, heading)) => format!("{name}: {heading}"),
            Some(_) => format!("{name}: {}", headings.join(": ")),
            None => name.to_owned(),
        };
        for part in split_into_parts(body) {
            // A newer memory with the same title would count as replacing the older, so namesakes are numbered.
            let numbered = |number| {
                one_line(&title, 200) + &if number > 1 { format!(" ({number})") } else { String::new() }
            };
            let is_free = |title: &String| rows.iter().all(|row| row.title.as_ref() != Some(title));
            let title = (1..=rows.len() + 1).map(numbered).find(is_free).unwrap_or_default();
            rows.push(KeyedRow {
                key: format!("instructions:{title}"),
                title: Some(title),
                content: part.trim().to_owned(),
                priority: Some(i64::from(DEFAULT_PRIORITY) - 1),
                source_uri: Some(format!("file:{name}")),
                ..KeyedRow::default()
            });
        }
    }
    Ok(rows)
}

/// Whether a line only includes another file, as `@AGENTS.md` does.
fn is_an_import(line: &str) -> bool {
    line.starts_with('@') && !line.trim().contains(' ')
}
