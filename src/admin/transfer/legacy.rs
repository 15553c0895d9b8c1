//! Reads the database file of ai-memory 0.10 as if it were an export.

use std::path::Path;

use ai_memory_core::model::Object;
use ai_memory_store::db::Foreign;
use anyhow::{Result, ensure};
use serde_json::Value;

use super::document::Section;
use super::spool::Spool;

const JSON_COLUMNS: [&str; 5] = ["tags", "metadata", "citations", "source_span", "confidence_signals"];

/// The archive also keeps what an edit replaced. That comes first, and so becomes an earlier revision.
const TABLES: [(&str, Section, &str); 5] = [
    (
        "archived_memories",
        Section::Memories,
        "SELECT *, TRUE AS is_replaced FROM archived_memories AS old \
         WHERE EXISTS (SELECT 1 FROM memories WHERE id = old.id AND updated_at > old.updated_at) ORDER BY updated_at",
    ),
    ("memories", Section::Memories, "SELECT * FROM memories"),
    (
        "archived_memories",
        Section::Archived,
        "SELECT * FROM archived_memories WHERE id NOT IN (SELECT id FROM memories) ORDER BY updated_at",
    ),
    ("memory_links", Section::Links, "SELECT * FROM memory_links"),
    (
        "archived_memory_links",
        Section::Links,
        "WITH known AS (SELECT id FROM memories UNION SELECT id FROM archived_memories) \
         SELECT * FROM archived_memory_links WHERE source_id IN known AND target_id IN known",
    ),
];

/// What users made in that database besides memories and links. It is counted, so that nobody deletes the file
/// in the belief that all of it has come along.
const LEFT_BEHIND: [(&str, &str); 7] = [
    ("skills", "SELECT 1 FROM skills"),
    ("offloaded_blobs", "SELECT 1 FROM offloaded_blobs"),
    ("memory_transcripts", "SELECT 1 FROM memory_transcripts"),
    ("namespace_meta", "SELECT 1 FROM namespace_meta"),
    ("actions", "SELECT 1 FROM actions"),
    ("routines", "SELECT 1 FROM routines"),
    ("subscriptions", "SELECT 1 FROM subscriptions"),
];

pub async fn read(file: &Path, spool: &mut Spool) -> Result<()> {
    let mut store = Foreign::open(file).await?;
    ensure!(
        !store.has_table("revisions").await?,
        "it is a store of ours, so `sync` merges it and `restore` adopts it"
    );
    ensure!(store.has_table("memory_links").await?, "it is another program's database");
    for table in LEFT_BEHIND {
        if store.has_table(table.0).await? {
            let mut count = 0;
            let note = |_| {
                count += 1;
                Ok(())
            };
            store.each_row(table.1, note).await?;
            spool.left_behind.extend((count > 0).then(|| format!("{count} in `{}`", table.0)));
        }
    }
    let aliases = aliases(&mut store).await?;
    for (table, section, query) in TABLES {
        if store.has_table(table).await? {
            store.each_row(query, |row| spool.add(section, &as_exported(row, &aliases)?.into())).await?;
        }
    }
    Ok(())
}

/// By the id of their entity.
async fn aliases(store: &mut Foreign) -> Result<Object> {
    let mut aliases = Object::new();
    if store.has_table("entity_aliases").await? {
        let query =
            "SELECT entity_id, json_group_array(alias) AS aliases FROM entity_aliases GROUP BY entity_id";
        let take = |row: Object| {
            let text = |column| row.get(column).and_then(Value::as_str).unwrap_or_default();
            aliases.insert(text("entity_id").to_owned(), text("aliases").parse()?);
            Ok(())
        };
        store.each_row(query, take).await?;
    }
    Ok(aliases)
}

fn as_exported(mut row: Object, aliases: &Object) -> Result<Object> {
    ensure!(
        !row.contains_key("encrypted_envelope"),
        "its memories are encrypted; import what ai-memory 0.10 exports instead"
    );
    for column in JSON_COLUMNS {
        // What cannot be parsed is left for the import to refuse, with its row's id.
        let parsed = row.get(column).and_then(|text| serde_json::from_str(text.as_str()?).ok());
        row.extend(parsed.map(|value| (column.to_owned(), value)));
    }
    if let Some(aliases) = row.get("id").and_then(|id| aliases.get(id.as_str()?))
        && let Some(Value::Object(metadata)) = row.get_mut("metadata")
    {
        metadata.insert("aliases".to_owned(), aliases.clone());
    }
    if let Some(tier) = row.remove("original_tier") {
        row.insert("tier".to_owned(), tier);
    }
    if row.contains_key("is_replaced") {
        row.retain(|column, _| !column.starts_with("archive"));
    }
    Ok(row)
}
