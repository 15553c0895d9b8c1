//! Updates a Markdown file that a person may have written, and changes as few of its lines as possible.

use ai_memory_agents::notes::document::{self, Document, OTHER_KEYS};
use ai_memory_core::model::{Object, Time, front_matter};
use anyhow::Result;
use serde_json::{Value, json};

/// Fields that the store sets for every file. They are not added to a file that omits them.
const DEFAULTED_FIELDS: [&str; 4] = ["scope", "memory_kind", "created_at", "source"];

/// Returns `old`, updated wherever it differs in meaning from `rendered`. Comments, key order, quoting and
/// line endings are preserved.
pub fn apply(old: &str, rendered: &str, path: &str) -> Result<String> {
    let before = Document::parse(old)?;
    let after = Document::parse(rendered)?;
    let (old_keys, _) = document::split(old)?;
    let (new_keys, new_body) = document::split(rendered)?;
    let is_the_same = |key: &str| match key {
        "links" if before.links != after.links => false,
        "links" if !before.links.is_empty() => true,
        "revision" => before.revision == after.revision,
        "metadata" if !old_keys.contains_key(key) => {
            new_keys.get(key).is_none_or(|metadata| document::user_metadata(metadata).is_empty())
        }
        "metadata" => own_metadata(&before) == own_metadata(&after),
        "title" if !old_keys.contains_key(key) => {
            after.text("title") == Some(&document::title_of(&Value::Null, &new_body, path))
        }
        // The store accepts no expiry in the past, so the memory has none. A past date in the file is kept as
        // its author wrote it.
        "expires_at" if after.text(key).is_none() => {
            before.text(key).is_none_or(|time| time.parse().is_ok_and(|time: Time| time <= Time::now()))
        }
        "tier" if !old_keys.contains_key(key) => after.text("tier") == Some("long"),
        _ if DEFAULTED_FIELDS.contains(&key) && !old_keys.contains_key(key) => true,
        _ if document::is_memory_field(key) => before.fields.get(key) == after.fields.get(key),
        _ => old_keys.get(key) == new_keys.get(key),
    };
    let changed = Vec::from_iter(old_keys.keys().chain(new_keys.keys()).filter(|key| !is_the_same(key)));

    let plain = old.replace("\r\n", "\n");
    let (yaml, old_body) = split_raw(&plain);
    let mut text = "---\n".to_owned();
    let mut written = Object::new();
    for (key, lines) in yaml_entries(yaml) {
        match key.filter(|key| changed.contains(&key)) {
            None => text += &lines,
            Some(key) => text += &preserve_style(&lines, render_entry(&key, &new_keys, &mut written)?),
        }
    }
    for key in &changed {
        text += &render_entry(key, &new_keys, &mut written)?;
    }
    let has_same_text = before.text("content") == after.text("content");
    text += &if has_same_text { format!("---\n{old_body}") } else { format!("---\n\n{new_body}\n") };

    // Line-based editing needs one key per line, and can break YAML such as `{a: 1}` or anchors. The result
    // is therefore parsed again, and `rendered` is used if it is wrong.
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

/// Returns the `metadata` field that the file states, without the unknown front matter keys that parsing
/// moved there.
fn own_metadata(document: &Document) -> Object {
    let mut metadata =
        ai_memory_core::model::into_object(document.fields.get("metadata").cloned().unwrap_or_default());
    metadata.remove(OTHER_KEYS);
    metadata
}

/// Splits a file into the raw YAML between its `---` fences and everything after them.
fn split_raw(text: &str) -> (&str, &str) {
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

/// Splits YAML into its top-level keys, each with its lines. An unindented comment or a blank line becomes an
/// entry with no key.
fn yaml_entries(yaml: &str) -> Vec<(Option<String>, String)> {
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

/// Restyles a changed YAML entry to match the old one. It keeps the old comments and indentation, and the
/// original lines of unchanged list items.
fn preserve_style(old: &str, new: String) -> String {
    let mut old_lines = old.split_inclusive('\n');
    let mut new_lines = new.split_inclusive('\n');
    let (Some(old_head), Some(new_head)) = (old_lines.next(), new_lines.next()) else { return new };
    let old_lines = Vec::from_iter(old_lines);
    let new_lines = Vec::from_iter(new_lines);
    let is_an_item = |line: &&str| line.trim_start().starts_with("- ");
    let indent =
        old_lines.iter().copied().find(is_an_item).and_then(|line| line.split_once('-')).map(|it| it.0);

    let mut styled = format!("{}{}\n", new_head.trim_end(), trailing_comment(old_head));
    styled.extend(old_lines.iter().copied().filter(|line| line.trim_start().starts_with('#')));
    for line in new_lines {
        let stays = |old: &&&str| parse_line(old).is_some() && parse_line(old) == parse_line(line);
        match (old_lines.iter().find(stays), indent.filter(|_| is_an_item(&line))) {
            (Some(old), _) => styled += old,
            (None, Some(indent)) => styled += &format!("{indent}{}", line.trim_start()),
            (None, None) => styled += line,
        }
    }
    if parse_yaml(&styled) == parse_yaml(&new) { styled } else { new }
}

fn parse_yaml(yaml: &str) -> Option<Object> {
    document::split(&format!("---\n{}\n---\n", yaml.trim_end())).ok().map(|(keys, _)| keys)
}

/// Parses one line of YAML in isolation, whether it is a key or a list item.
fn parse_line(line: &str) -> Option<Object> {
    parse_yaml(&format!("line:\n  {}", line.trim()))
}

/// Returns a line's trailing comment, with the space before it. A `#` inside quotes does not start a comment.
fn trailing_comment(line: &str) -> &str {
    let start =
        line.match_indices(" #").map(|(at, _)| at).find(|at| parse_line(&line[..*at]) == parse_line(line));
    start.map_or("", |at| line[at..].trim_end())
}

/// Renders a key and its new value as YAML. Returns an empty string if the key has no new value or is already
/// in `written`.
fn render_entry(key: &str, new_keys: &Object, written: &mut Object) -> Result<String> {
    match new_keys.get(key).filter(|_| written.insert(key.to_owned(), Value::Null).is_none()) {
        Some(value) => Ok(front_matter::yaml(&json!({ key: value }))?),
        None => Ok(String::new()),
    }
}
