//! Edits TOML settings files, and preserves their comments and line endings.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike};

use super::json::{REMOTE_KEYS, REMOTE_SERVER_ERROR};
use super::{HookPurpose, NAME};

const SERVERS: &str = "mcp_servers";
const HOOKS: &str = "hooks";

fn edit_toml(text: &str, edit: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    // Only the parse error's message is reported. The full error quotes the offending line, which may contain
    // an API key.
    let parsed = text.replace("\r\n", "\n").parse::<DocumentMut>();
    let mut document = parsed.map_err(|error| anyhow!("it is not valid TOML: {}", error.message()))?;
    let before = document.to_string();
    edit(&mut document)?;
    let after = document.to_string();
    Ok(if after == before {
        text.to_owned()
    } else if text.contains("\r\n") {
        after.replace('\n', "\r\n")
    } else {
        after
    })
}

/// Converts JSON to TOML. It supports only the types that our entries use: arrays, integers and strings.
fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Number(number) => number.as_i64().unwrap_or_default().into(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn fill_table(table: &mut dyn TableLike, entry: &Value) {
    let plain = |value: &toml_edit::Value| value.clone().decorated("", "").to_string();
    let mut members = Vec::from_iter(entry.as_object().into_iter().flatten());
    members.sort_by_key(|(key, _)| (*key != "event", *key != "command"));
    for (key, value) in members {
        // An existing `env_vars` list is kept, because the user may have changed it.
        let is_theirs = key == "env_vars" && table.contains_key(key);
        if !is_theirs && table.get(key).and_then(Item::as_value).map(plain) != Some(plain(&to_toml(value))) {
            table.insert(key, Item::Value(to_toml(value)));
        }
    }
}

pub fn with_server(text: &str, entry: Option<&Value>) -> Result<String> {
    edit_toml(text, |document| {
        let own = document.get(SERVERS).and_then(|servers| servers.get(NAME));
        if own.is_some_and(|own| REMOTE_KEYS.iter().any(|key| own.get(key).is_some())) {
            return entry.map_or(Ok(()), |_| Err(anyhow!(REMOTE_SERVER_ERROR)));
        }
        let Some(entry) = entry else {
            document.get_mut(SERVERS).and_then(Item::as_table_like_mut).map(|servers| servers.remove(NAME));
            return Ok(());
        };
        let mut unnamed = Table::new();
        unnamed.set_implicit(true);
        let servers = document
            .entry(SERVERS)
            .or_insert(unnamed.into())
            .as_table_like_mut()
            .context("its `mcp_servers` is not a table")?;
        if !servers.get(NAME).is_some_and(Item::is_table_like) {
            servers.insert(NAME, Table::new().into());
        }
        if let Some(own) = servers.get_mut(NAME).and_then(Item::as_table_like_mut) {
            fill_table(own, entry);
        }
        Ok(())
    })
}

pub fn with_hooks(text: &str, entries: &[Value]) -> Result<String> {
    edit_toml(text, |document| {
        if entries.is_empty() && !document.get(HOOKS).is_some_and(Item::is_array_of_tables) {
            return Ok(());
        }
        if document.get(HOOKS).and_then(Item::as_array).is_some_and(|none| none.is_empty()) {
            document.remove(HOOKS);
        }
        let hooks = document.entry(HOOKS).or_insert(ArrayOfTables::new().into());
        let hooks = hooks.as_array_of_tables_mut().context("its `hooks` are not `[[hooks]]` tables")?;
        let is_ours = |hook: &Table| {
            hook.get("command")
                .and_then(Item::as_str)
                .is_some_and(|it| HookPurpose::Capture.matches_command(it))
        };
        let is_for = |hook: &Table, entry: &Value| {
            is_ours(hook) && hook.get("event").and_then(Item::as_str) == entry["event"].as_str()
        };
        hooks.retain(|hook| !is_ours(hook) || entries.iter().any(|entry| is_for(hook, entry)));
        for entry in entries {
            if !hooks.iter().any(|hook| is_for(hook, entry)) {
                let mut new = Table::new();
                fill_table(&mut new, entry);
                hooks.push(new);
            }
            for hook in hooks.iter_mut().filter(|hook| is_for(hook, entry)) {
                fill_table(hook, entry);
            }
        }
        Ok(())
    })
}
