//! Reads the database file of ai-memory 0.10 as if it were an export.

use std::path::Path;

use ai_memory_core::model::Object;
use ai_memory_store::db::ForeignDb;
use anyhow::{Result, ensure};
use serde_json::Value;

use super::document::Section;
use super::spool::SpooledExport;

const JSON_COLUMNS: [&str; 5] = ["tags", "metadata", "citations", "source_span", "confidence_signals"];

/// The source table, export section and query of each part to read. The old archive also holds versions that
/// edits replaced. Those are read first, so that they become earlier revisions.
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

/// The tables of user data that are not imported. Their rows are counted and reported, so that nobody deletes
/// the old file believing that everything was imported.
const UNIMPORTED_TABLES: [(&str, &str); 7] = [
    ("skills", "SELECT 1 FROM skills"),
    ("offloaded_blobs", "SELECT 1 FROM offloaded_blobs"),
    ("memory_transcripts", "SELECT 1 FROM memory_transcripts"),
    ("namespace_meta", "SELECT 1 FROM namespace_meta"),
    ("actions", "SELECT 1 FROM actions"),
    ("routines", "SELECT 1 FROM routines"),
    ("subscriptions", "SELECT 1 FROM subscriptions"),
];

pub async fn read(file: &Path, spool: &mut SpooledExport) -> Result<()> {
    let mut store = ForeignDb::open(file).await?;
    ensure!(
        !store.has_table("revisions").await?,
        "it is a store of ours, so `sync` merges it and `restore` adopts it"
    );
    ensure!(store.has_table("memory_links").await?, "it is another program's database");
    for table in UNIMPORTED_TABLES {
        if store.has_table(table.0).await? {
            let mut count = 0;
            let note = |_| {
                count += 1;
                Ok(())
            };
            store.each_row(table.1, note).await?;
            spool.unimported.extend((count > 0).then(|| format!("{count} in `{}`", table.0)));
        }
    }
    let aliases = load_aliases(&mut store).await?;
    for (table, section, query) in TABLES {
        if store.has_table(table).await? {
            store.each_row(query, |row| spool.add(section, &to_export_row(row, &aliases)?.into())).await?;
        }
    }
    Ok(())
}

/// Loads the aliases of all entities, keyed by entity id.
async fn load_aliases(store: &mut ForeignDb) -> Result<Object> {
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

fn to_export_row(mut row: Object, aliases: &Object) -> Result<Object> {
    ensure!(
        !row.contains_key("encrypted_envelope"),
        "its memories are encrypted; import what ai-memory 0.10 exports instead"
    );
    for column in JSON_COLUMNS {
        // A value that is not valid JSON is left unchanged, so that the import rejects it and reports the
        // row's id.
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
