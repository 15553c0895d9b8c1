//! The chats that older builds of Windsurf kept in their SQLite files. Current builds encrypt theirs.

use std::path::Path;

use ai_memory_core::files;
use ai_memory_core::model::lenient_json;
use ai_memory_store::db::Foreign;
use anyhow::{Context, Result};
use serde_json::Value;

use super::records::Record;
use super::tree::Tree;
use super::{ASSISTANT, Chat, Reading, Turn, USER, copilot, first_text, items, texts_in};

const CHATS: &str = "SELECT CAST(value AS TEXT) AS value FROM ItemTable WHERE key IN \
                     ('workbench.panel.aichat.view.aichat.chatdata', 'aiChat.chatdata', 'cascade.chatdata', \
                     'cascade.sessionData') ORDER BY rowid";

pub(super) fn read(reading: &mut Reading, tree: &mut Tree, names: &[String]) -> Result<()> {
    for name in names {
        let read =
            tree.on_disk(name).context("a database cannot be read inside a zip; unpack it").and_then(copied);
        let read = read.with_context(|| format!("cannot read {name} as Windsurf's database"));
        let values = if tree.is_one_file { Some(read?) } else { reading.or_warn(read) };
        let cwd = name.strip_suffix("state.vscdb").and_then(|storage| copilot::workspace(tree, storage));
        for value in values.into_iter().flatten() {
            reading.tally.unreadable += usize::from(value.is_none());
            let value = value.unwrap_or_default();
            let lists =
                [&value, &value["tabs"], &value["conversations"], &value["sessions"], &value["chats"]];
            for record in lists.into_iter().flat_map(items) {
                reading.hand_over(Chat { cwd: cwd.clone(), ..conversation(record) })?;
            }
        }
    }
    Ok(())
}

/// The editor holds it open, and even a reader leaves marks beside a file that has a log.
fn copied(file: &Path) -> Result<Vec<Record>> {
    let log = files::beside(file, "-wal");
    if !log.exists() {
        return values(file, CHATS);
    }
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("state");
    std::fs::copy(file, &copy)?;
    std::fs::copy(log, files::beside(&copy, "-wal"))?;
    values(&copy, CHATS)
}

/// The JSON in a query's column `value`. It blocks.
pub(super) fn values(file: &Path, query: &'static str) -> Result<Vec<Record>> {
    let mut values = Vec::new();
    let take = |row: ai_memory_core::model::Object| {
        values.push(
            row.get("value").and_then(Value::as_str).and_then(|text| lenient_json::parse(text.as_bytes())),
        );
        Ok(())
    };
    tokio::runtime::Handle::current()
        .block_on(async { Foreign::open(file).await?.each_row(query, take).await })?;
    Ok(values)
}

fn conversation(record: &Value) -> Chat {
    let [id, title] =
        [["tabId", "id"], ["chatTitle", "title"]].map(|keys| first_text(keys.map(|key| &record[key])));
    let mut chat = Chat::named(&id.into(), &title.into(), &record["createdAt"]);
    for (number, message) in items(&record["bubbles"]).chain(items(&record["messages"])).enumerate() {
        let who = message.get("role").unwrap_or(&message["type"]);
        let role = match (who.as_str(), who.as_u64()) {
            (Some("user" | "human"), _) | (_, Some(1)) => USER,
            (Some("assistant" | "ai" | "bot" | "cascade"), _) | (_, Some(2)) => ASSISTANT,
            _ => continue,
        };
        let texts = texts_in(&message["content"], &["text"])
            .chain(first_text([&message["text"], &message["rawText"]]));
        chat.add(Turn::new(number, role, &Value::Null, &message["timestamp"]), texts);
    }
    chat
}

/// What to tell a user who has such chats.
pub(super) fn encrypted() -> Option<String> {
    let files = std::fs::read_dir(files::expand_home("~/.codeium/windsurf/cascade")).ok()?.flatten();
    let count = files.filter(|file| file.path().extension().is_some_and(|it| it == "pb")).count();
    (count > 0).then(|| {
        format!(
            "Windsurf has {count} encrypted chats, which cannot be read. `ai-memory install` sets up hooks or MCP, \
             which keep what is said from now on"
        )
    })
}
