//! Brings a file that a person may have written up to date, and changes only the lines that must change.

use anyhow::Result;
use serde_json::{Value, json};

use super::document::{self, Document, OTHER_KEYS};
use crate::model::{Object, front_matter};

/// The store fills these in for any file, so one that does not state them is not made to.
const FILLED_IN: [&str; 4] = ["scope", "memory_kind", "created_at", "source"];

/// `old` with what `rendered` says differently. Comments, the order of keys, quoting and line ends stay.
pub fn revised(old: &str, rendered: &str, path: &str) -> Result<String> {
    let (before, after) = (Document::parse(old)?, Document::parse(rendered)?);
    let ((old_keys, _), (new_keys, new_body)) = (document::split(old)?, document::split(rendered)?);
    let is_the_same = |key: &str| match key {
        "links" if before.links != after.links => false,
        "links" if !before.links.is_empty() => true,
        "revision" => before.revision == after.revision,
        "metadata" if !old_keys.contains_key(key) => {
            new_keys.get(key).is_none_or(|metadata| document::written_metadata(metadata).is_empty())
        }
        "metadata" => own_metadata(&before) == own_metadata(&after),
        "title" if !old_keys.contains_key(key) => {
            after.text("title") == Some(&document::title_of(&Value::Null, &new_body, path))
        }
        "tier" if !old_keys.contains_key(key) => after.text("tier") == Some("long"),
        _ if FILLED_IN.contains(&key) && !old_keys.contains_key(key) => true,
        _ if document::is_ours(key) => before.fields.get(key) == after.fields.get(key),
        _ => old_keys.get(key) == new_keys.get(key),
    };
    let changed = Vec::from_iter(old_keys.keys().chain(new_keys.keys()).filter(|key| !is_the_same(key)));

    let plain = old.replace("\r\n", "\n");
    let (yaml, old_body) = parts(&plain);
    let (mut text, mut written) = ("---\n".to_owned(), Object::new());
    for (key, lines) in entries(yaml) {
        match key.filter(|key| changed.contains(&key)) {
            None => text += &lines,
            Some(key) => text += &entry(&key, &new_keys, &mut written)?,
        }
    }
    for key in &changed {
        text += &entry(key, &new_keys, &mut written)?;
    }
    let has_same_text = before.text("content") == after.text("content");
    text += &if has_same_text { format!("---\n{old_body}") } else { format!("---\n\n{new_body}\n") };

    // YAML that is not a key to a line, such as `{a: 1}` or anchors, cannot be edited so, and is written anew.
    let says_the_same = |new: Document| {
        let keys = document::split(&text).map(|(keys, _)| keys).unwrap_or_default();
        let is_as_due = |key: &String| {
            keys.get(key) == if changed.contains(&key) { &new_keys } else { &old_keys }.get(key)
        };
        new.text("content") == after.text("content") && old_keys.keys().chain(new_keys.keys()).all(is_as_due)
    };
    let text = if Document::parse(&text).is_ok_and(says_the_same) { &text } else { rendered };
    Ok(if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text.to_owned() })
}

/// What a file has under `metadata` itself.
fn own_metadata(document: &Document) -> Object {
    let mut metadata = crate::model::members(document.fields.get("metadata").cloned().unwrap_or_default());
    metadata.remove(OTHER_KEYS);
    metadata
}

/// The YAML between the fences, and all that follows them.
fn parts(text: &str) -> (&str, &str) {
    let start = text.len() - text.trim_start().len();
    let mut ends = text[start..].split_inclusive('\n').scan(start, |at, line| {
        *at += line.len();
        Some((*at - line.len(), *at, line.trim_end() == "---"))
    });
    match (ends.next(), ends.find(|(.., is_a_fence)| *is_a_fence)) {
        (Some((_, opened, true)), Some((closing, closed, _))) => (&text[opened..closing], &text[closed..]),
        _ => ("", text),
    }
}

/// Each top-level key with its lines. Comments and blank lines at the margin are entries of their own, with no key.
fn entries(yaml: &str) -> Vec<(Option<String>, String)> {
    let mut entries = Vec::<(Option<String>, String)>::new();
    for line in yaml.split_inclusive('\n') {
        match entries.last_mut() {
            Some((_, lines)) if line.starts_with([' ', '\t', '-']) => *lines += line,
            _ => {
                let key = line.split_once(':').filter(|_| !line.starts_with('#'));
                entries.push((
                    key.map(|(key, _)| key.trim().trim_matches(['"', '\'']).to_owned()),
                    line.to_owned(),
                ));
            }
        }
    }
    entries
}

/// A key and its new value as YAML. Empty if it has none, or has been written already.
fn entry(key: &str, new_keys: &Object, written: &mut Object) -> Result<String> {
    match new_keys.get(key).filter(|_| written.insert(key.to_owned(), Value::Null).is_none()) {
        Some(value) => Ok(front_matter::yaml(&json!({ key: value }))?),
        None => Ok(String::new()),
    }
}
