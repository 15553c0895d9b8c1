//! Brings a file that a person may have written up to date, and changes only the lines that must change.

use ai_memory_agents::notes::document::{self, Document, OTHER_KEYS};
use ai_memory_core::model::{Object, Time, front_matter};
use anyhow::Result;
use serde_json::{Value, json};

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
        // The store takes no expiry that has passed, and the file's is its author's note.
        "expires_at" if after.text(key).is_none() => {
            before.text(key).is_none_or(|time| time.parse().is_ok_and(|time: Time| time <= Time::now()))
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
            Some(key) => text += &in_the_style_of(&lines, entry(&key, &new_keys, &mut written)?),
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
    let mut metadata =
        ai_memory_core::model::members(document.fields.get("metadata").cloned().unwrap_or_default());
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

/// A changed entry with the old one's comments, and the lines of those items of a list that stay.
fn in_the_style_of(old: &str, new: String) -> String {
    let (mut old_lines, mut new_lines) = (old.split_inclusive('\n'), new.split_inclusive('\n'));
    let (Some(old_head), Some(new_head)) = (old_lines.next(), new_lines.next()) else { return new };
    let (old_lines, new_lines) = (Vec::from_iter(old_lines), Vec::from_iter(new_lines));
    let is_an_item = |line: &&str| line.trim_start().starts_with("- ");
    let indent =
        old_lines.iter().copied().find(is_an_item).and_then(|line| line.split_once('-')).map(|it| it.0);

    let mut styled = format!("{}{}\n", new_head.trim_end(), comment_in(old_head));
    styled.extend(old_lines.iter().copied().filter(|line| line.trim_start().starts_with('#')));
    for line in new_lines {
        let stays = |old: &&&str| value_of(old).is_some() && value_of(old) == value_of(line);
        match (old_lines.iter().find(stays), indent.filter(|_| is_an_item(&line))) {
            (Some(old), _) => styled += old,
            (None, Some(indent)) => styled += &format!("{indent}{}", line.trim_start()),
            (None, None) => styled += line,
        }
    }
    if keys_in(&styled) == keys_in(&new) { styled } else { new }
}

fn keys_in(yaml: &str) -> Option<Object> {
    document::split(&format!("---\n{}\n---\n", yaml.trim_end())).ok().map(|(keys, _)| keys)
}

/// What one line says by itself, be it a key or an item.
fn value_of(line: &str) -> Option<Object> {
    keys_in(&format!("line:\n  {}", line.trim()))
}

/// The comment at a line's end, with the blank before it. A `#` within quotes starts none.
fn comment_in(line: &str) -> &str {
    let start =
        line.match_indices(" #").map(|(at, _)| at).find(|at| value_of(&line[..*at]) == value_of(line));
    start.map_or("", |at| line[at..].trim_end())
}

/// A key and its new value as YAML. Empty if it has none, or has been written already.
fn entry(key: &str, new_keys: &Object, written: &mut Object) -> Result<String> {
    match new_keys.get(key).filter(|_| written.insert(key.to_owned(), Value::Null).is_none()) {
        Some(value) => Ok(front_matter::yaml(&json!({ key: value }))?),
        None => Ok(String::new()),
    }
}
