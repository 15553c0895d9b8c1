//! Parses Cursor's transcripts, which are JSON Lines, or plain text in older versions.

use std::collections::HashMap;

use ai_memory_core::model::Time;
use anyhow::Result;
use serde_json::Value;

use super::file_tree::{FileTree, file_name, has_suffix, stem};
use super::{ASSISTANT, Chat, ChatReader, Turn, USER, content_texts, items, records, text_of, windsurf};

const SKIPPED_BLOCKS: [&str; 3] = ["[Thinking]", "[Tool call]", "[Tool result]"];

pub(super) fn read(reader: &mut ChatReader, tree: &mut FileTree, names: &[String]) -> Result<()> {
    let mut names = Vec::from_iter(names);
    let titles = load_titles();
    // When two files have the same id, only the first is used, so the JSON files are sorted before the text
    // files.
    names.sort_by_key(|name| has_suffix(name, ".txt"));
    for name in names {
        let read = if has_suffix(name, ".txt") {
            tree.read_all(name).and_then(|bytes| Ok(parse_text(&ai_memory_core::files::decode_text(&bytes)?)))
        } else {
            tree.open(name).map(|input| parse_json_lines(records::lines(input)))
        };
        let Some(mut chat) = reader.ok_or_warn(read) else { continue };
        chat.title = titles.get(stem(name)).cloned().unwrap_or_default();
        chat.cwd_slug = name.split_once("/agent-transcripts/").map(|(folder, _)| file_name(folder).into());
        reader.emit_file(chat, tree, name)?;
    }
    Ok(())
}

fn load_titles() -> HashMap<String, String> {
    let file = dirs::config_dir().unwrap_or_default().join("Cursor/User/globalStorage/state.vscdb");
    let query = "SELECT CAST(value AS TEXT) AS value FROM ItemTable WHERE key = 'composer.composerHeaders'";
    let headers =
        file.is_file().then(|| windsurf::query_json(&file, query).ok()?.pop()?).flatten().unwrap_or_default();
    items(&headers["allComposers"]).map(|it| (text_of(&it["composerId"]), text_of(&it["name"]))).collect()
}

fn parse_json_lines(lines: impl Iterator<Item = records::Record>) -> Chat {
    let mut chat = Chat::default();
    for (number, line) in lines.enumerate() {
        chat.unreadable_lines += usize::from(line.is_none());
        let line = line.unwrap_or_default();
        if let Some(role) = [USER, ASSISTANT].into_iter().find(|role| line["role"] == *role) {
            add_message(
                &mut chat,
                number,
                role,
                content_texts(&line["message"]["content"], &["text"]).collect(),
            );
        }
    }
    chat
}

fn parse_text(text: &str) -> Chat {
    let mut messages = Vec::<(usize, &str, String)>::new();
    let mut is_skipping = false;
    for (number, line) in text.lines().enumerate() {
        let opened =
            [USER, ASSISTANT].into_iter().find(|role| line.trim_end().strip_suffix(':') == Some(role));
        is_skipping = SKIPPED_BLOCKS.iter().any(|it| line.starts_with(it))
            || (is_skipping && line.chars().next().is_none_or(char::is_whitespace));
        match (opened, messages.last_mut()) {
            (Some(role), _) => messages.push((number, role, String::new())),
            (None, Some((.., said))) if !is_skipping => said.extend([line, "\n"]),
            _ => {}
        }
    }
    let mut chat = Chat::default();
    for (number, role, said) in messages {
        add_message(&mut chat, number, role, vec![&said]);
    }
    chat
}

fn add_message(chat: &mut Chat, number: usize, role: &'static str, texts: Vec<&str>) {
    let turn = Turn::new(number, role, &Value::Null, &Value::Null);
    if role == ASSISTANT {
        chat.add_turn(turn, texts.iter().map(|text| text.trim_end().trim_end_matches("[REDACTED]")));
        return;
    }
    let whole = texts.join("\n\n");
    let queries = Vec::from_iter(
        whole.split("<user_query>").skip(1).filter_map(|it| Some(it.rsplit_once("</user_query>")?.0)),
    );
    chat.add_turn(
        Turn { said_at: parse_timestamp(&whole), ..turn },
        if queries.is_empty() { vec![&*whole] } else { queries },
    );
}

/// Parses the `<timestamp>` element of a prompt, such as `Monday, Mar 2, 2026, 9:00 AM (UTC+1)`.
fn parse_timestamp(text: &str) -> Option<Time> {
    let written = text.split_once("<timestamp>")?.1.split_once(")</timestamp>")?.0;
    let (local, offset) = written.split_once(", ")?.1.split_once(" (UTC")?;
    let local = jiff::civil::DateTime::strptime("%b %d, %Y, %I:%M %p", local).ok()?;
    let mut parts =
        offset.trim_start_matches(['+', '-']).split(':').map(|it| it.parse::<i64>().unwrap_or(0) % 60);
    let ahead = parts.next()? * 3600 + parts.next().unwrap_or(0) * 60;
    Some(format!("{local}Z").parse::<Time>().ok()?.plus_seconds(if offset.starts_with('-') {
        ahead
    } else {
        -ahead
    }))
}
