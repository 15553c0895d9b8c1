//! Cursor's transcripts, as lines of JSON or, in older versions, as text.

use std::collections::HashMap;

use ai_memory_core::model::Time;
use anyhow::Result;
use serde_json::Value;

use super::tree::{Tree, ends_in, file_name, stem};
use super::{ASSISTANT, Chat, Reading, Turn, USER, items, records, text_of, texts_in, windsurf};

const NO_PROSE: [&str; 3] = ["[Thinking]", "[Tool call]", "[Tool result]"];

pub(super) fn read(reading: &mut Reading, tree: &mut Tree, names: &[String]) -> Result<()> {
    let (mut names, titles) = (Vec::from_iter(names), titles());
    // Of two files with one id, the first counts.
    names.sort_by_key(|name| ends_in(name, ".txt"));
    for name in names {
        let read = match ends_in(name, ".txt") {
            true => {
                tree.whole(name).and_then(|bytes| Ok(of_text(&ai_memory_core::files::decode_text(&bytes)?)))
            }
            false => tree.open(name).map(|input| of_lines(records::lines(input))),
        };
        let Some(mut chat) = reading.or_warn(read) else { continue };
        chat.title = titles.get(stem(name)).cloned().unwrap_or_default();
        chat.slug = name.split_once("/agent-transcripts/").map(|(folder, _)| file_name(folder).into());
        reading.hand_over_file(chat, tree, name)?;
    }
    Ok(())
}

fn titles() -> HashMap<String, String> {
    let file = dirs::config_dir().unwrap_or_default().join("Cursor/User/globalStorage/state.vscdb");
    let query = "SELECT CAST(value AS TEXT) AS value FROM ItemTable WHERE key = 'composer.composerHeaders'";
    let headers =
        file.is_file().then(|| windsurf::values(&file, query).ok()?.pop()?).flatten().unwrap_or_default();
    items(&headers["allComposers"]).map(|it| (text_of(&it["composerId"]), text_of(&it["name"]))).collect()
}

fn of_lines(lines: impl Iterator<Item = records::Record>) -> Chat {
    let mut chat = Chat::default();
    for (number, line) in lines.enumerate() {
        chat.unreadable_lines += usize::from(line.is_none());
        let line = line.unwrap_or_default();
        if let Some(role) = [USER, ASSISTANT].into_iter().find(|role| line["role"] == *role) {
            add(&mut chat, number, role, texts_in(&line["message"]["content"], &["text"]).collect());
        }
    }
    chat
}

fn of_text(text: &str) -> Chat {
    let (mut messages, mut is_skipping) = (Vec::<(usize, &str, String)>::new(), false);
    for (number, line) in text.lines().enumerate() {
        let opened =
            [USER, ASSISTANT].into_iter().find(|role| line.trim_end().strip_suffix(':') == Some(role));
        is_skipping = NO_PROSE.iter().any(|it| line.starts_with(it))
            || (is_skipping && line.chars().next().is_none_or(char::is_whitespace));
        match (opened, messages.last_mut()) {
            (Some(role), _) => messages.push((number, role, String::new())),
            (None, Some((.., said))) if !is_skipping => said.extend([line, "\n"]),
            _ => {}
        }
    }
    let mut chat = Chat::default();
    messages.into_iter().for_each(|(number, role, said)| add(&mut chat, number, role, vec![&said]));
    chat
}

fn add(chat: &mut Chat, number: usize, role: &'static str, texts: Vec<&str>) {
    let turn = Turn::new(number, role, &Value::Null, &Value::Null);
    if role == ASSISTANT {
        chat.add(turn, texts.iter().map(|text| text.trim_end().trim_end_matches("[REDACTED]")));
        return;
    }
    let whole = texts.join("\n\n");
    let queries = Vec::from_iter(
        whole.split("<user_query>").skip(1).filter_map(|it| Some(it.rsplit_once("</user_query>")?.0)),
    );
    chat.add(
        Turn { said_at: time_in(&whole), ..turn },
        if queries.is_empty() { vec![&*whole] } else { queries },
    );
}

/// Such as `Monday, Mar 2, 2026, 9:00 AM (UTC+1)`.
fn time_in(text: &str) -> Option<Time> {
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
