//! Moves the flat keys of older `config.toml` files into their sections, and keeps the comments.

use anyhow::{Context, Result, anyhow};
use toml_edit::{DocumentMut, Item, Key, table, value};

const VERSION: i64 = 2;
/// Each flat key, its section, and its name there.
const MOVES: [(&str, &str, &str); 6] = [
    ("llm_model", "llm", "model"),
    ("ollama_url", "llm", "base_url"),
    ("embedding_model", "embeddings", "model"),
    ("default_namespace", "storage", "default_namespace"),
    ("archive_on_gc", "storage", "archive_on_gc"),
    ("archive_max_days", "storage", "archive_max_days"),
];

/// Returns the upgraded text and a list of the changes. The list quotes no setting's value.
pub fn upgrade(text: &str) -> Result<(String, Vec<String>)> {
    let mut document: DocumentMut = text
        .parse()
        .map_err(|error: toml_edit::TomlError| anyhow!(super::blame(text, error.span(), error.message())))?;
    let mut changes = Vec::new();
    for (flat, section, name) in MOVES {
        let Some((key, item)) = document.remove_entry(flat) else { continue };
        let home = document.entry(section).or_insert_with(table);
        let is_inline = home.is_inline_table();
        let home = home.as_table_like_mut().with_context(|| format!("`{section}` is no section"))?;
        if home.contains_key(name) {
            changes.push(format!("dropped {flat}, which {section}.{name} overrides"));
            continue;
        }
        // A comment would break an inline table.
        let (key, item) = match item {
            Item::Value(plain) if is_inline => (Key::new(name), Item::Value(plain.decorated(" ", " "))),
            item => (Key::new(name).with_leaf_decor(key.leaf_decor().clone()), item),
        };
        home.entry_format(&key).or_insert(item);
        changes.push(format!("moved {flat} to {section}.{name}"));
    }
    if document.get("schema_version").and_then(Item::as_integer).is_none_or(|version| version < VERSION) {
        document["schema_version"] = value(VERSION);
        changes.push(format!("set schema_version to {VERSION}"));
    }
    let upgraded = document.to_string();
    Ok((
        if text.contains("\r\n") { upgraded.replace("\r\n", "\n").replace('\n', "\r\n") } else { upgraded },
        changes,
    ))
}
