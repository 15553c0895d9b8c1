//! Reads the chats that older versions of Windsurf stored in SQLite files. Current versions encrypt their
//! chats.

use std::path::Path;

use ai_memory_core::files;
use ai_memory_core::model::lenient_json;
use ai_memory_store::db::ForeignDb;
use anyhow::{Context, Result};
use serde_json::Value;

use super::file_tree::FileTree;
use super::records::Record;
use super::{ASSISTANT, Chat, ChatReader, Turn, USER, content_texts, copilot, first_text, items};

const CHATS_QUERY: &str = "SELECT CAST(value AS TEXT) AS value FROM ItemTable WHERE key IN \
                     ('workbench.panel.aichat.view.aichat.chatdata', 'aiChat.chatdata', 'cascade.chatdata', \
                     'cascade.sessionData') ORDER BY rowid";

pub(super) fn read(reader: &mut ChatReader, tree: &mut FileTree, names: &[String]) -> Result<()> {
    for name in names {
        let read = tree
            .disk_path(name)
            .context("a database cannot be read inside a zip; unpack it")
            .and_then(read_chats);
        let read = read.with_context(|| format!("cannot read {name} as Windsurf's database"));
        let values = if tree.is_single_file { Some(read?) } else { reader.ok_or_warn(read) };
        let cwd =
            name.strip_suffix("state.vscdb").and_then(|storage| copilot::workspace_folder(tree, storage));
        for value in values.into_iter().flatten() {
            reader.problems.unreadable += usize::from(value.is_none());
            let value = value.unwrap_or_default();
            let lists =
                [&value, &value["tabs"], &value["conversations"], &value["sessions"], &value["chats"]];
            for record in lists.into_iter().flat_map(items) {
                reader.emit(Chat { cwd: cwd.clone(), ..parse_conversation(record) })?;
            }
        }
    }
    Ok(())
}

/// Reads the chats in a database. If it has a write-ahead log, a temporary copy is read instead, because the
/// editor may have it open and even a reader would write files beside it.
fn read_chats(file: &Path) -> Result<Vec<Record>> {
    let log = files::with_suffix(file, "-wal");
    if !log.exists() {
        return query_json(file, CHATS_QUERY);
    }
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("state");
    std::fs::copy(file, &copy)?;
    std::fs::copy(log, files::with_suffix(&copy, "-wal"))?;
    query_json(&copy, CHATS_QUERY)
}

/// Runs a query on a SQLite file, and parses the `value` column of each row as JSON. This blocks the thread.
pub(super) fn query_json(file: &Path, query: &'static str) -> Result<Vec<Record>> {
    let mut values = Vec::new();
    let take = |row: ai_memory_core::model::Object| {
        values.push(
            row.get("value").and_then(Value::as_str).and_then(|text| lenient_json::parse(text.as_bytes())),
        );
        Ok(())
    };
    tokio::runtime::Handle::current()
        .block_on(async { ForeignDb::open(file).await?.each_row(query, take).await })?;
    Ok(values)
}

fn parse_conversation(record: &Value) -> Chat {
    let [id, title] =
        [["tabId", "id"], ["chatTitle", "title"]].map(|keys| first_text(keys.map(|key| &record[key])));
    let mut chat = Chat::new(&id.into(), &title.into(), &record["createdAt"]);
    for (number, message) in items(&record["bubbles"]).chain(items(&record["messages"])).enumerate() {
        let who = message.get("role").unwrap_or(&message["type"]);
        let role = match (who.as_str(), who.as_u64()) {
            (Some("user" | "human"), _) | (_, Some(1)) => USER,
            (Some("assistant" | "ai" | "bot" | "cascade"), _) | (_, Some(2)) => ASSISTANT,
            _ => continue,
        };
        let texts = content_texts(&message["content"], &["text"])
            .chain(first_text([&message["text"], &message["rawText"]]));
        chat.add_turn(Turn::new(number, role, &Value::Null, &message["timestamp"]), texts);
    }
    chat
}

/// Returns a warning for the user if Windsurf has encrypted chats on this machine.
pub(super) fn encrypted_chats_warning() -> Option<String> {
    let files = std::fs::read_dir(files::expand_home("~/.codeium/windsurf/cascade")).ok()?.flatten();
    let count = files.filter(|file| file.path().extension().is_some_and(|it| it == "pb")).count();
    (count > 0).then(|| {
        format!(
            "Windsurf has {count} encrypted chats, which cannot be read. `ai-memory install` sets up hooks or MCP, \
             which keep what is said from now on"
        )
    })
}
