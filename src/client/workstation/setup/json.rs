//! Edits JSON settings files, which may have comments, and preserves everything that it does not change.

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::{HookPurpose, NAME};

/// Keys that mark a server entry as remote. The user wrote such an entry, and it may hold their only copy of
/// an API key, so it is never changed.
pub const REMOTE_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];
pub const REMOTE_SERVER_ERROR: &str =
    "its server `ai-memory` is a remote one; remove that, or keep it with --no-mcp";

fn is_remote(servers: &CstObject) -> bool {
    servers.object_value(NAME).is_some_and(|own| REMOTE_KEYS.iter().any(|key| own.get(key).is_some()))
}

fn edit_json(text: &str, edit: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let root = CstRootNode::parse(text, &options).context("it is not valid JSON")?;
    let before = root.to_serde_value().unwrap_or_else(|| Value::Object(Default::default()));
    edit(&root.object_value_or_create().context("it is not a JSON object")?)?;
    Ok(if root.to_serde_value() == Some(before) { text.to_owned() } else { root.to_string() })
}

fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(members) => {
            let mut members = Vec::from_iter(members.iter().map(|(key, value)| (key.clone(), to_cst(value))));
            members.sort_by_key(|(key, _)| {
                ["type", "matcher", "command"].iter().position(|first| first == key).unwrap_or(usize::MAX)
            });
            CstInputValue::Object(members)
        }
    }
}

fn get_or_create_object(parent: &CstObject, key: &str) -> Result<CstObject> {
    match parent.get(key).and_then(|member| member.to_serde_value()) {
        Some(Value::Null) => Ok(parent.object_value_or_set(key)),
        _ => parent.object_value_or_create(key).with_context(|| format!("its `{key}` is not an object")),
    }
}

/// Removes a member whose value is an empty object or array. One that contains a comment is kept.
fn drop_if_empty(parent: &CstObject, key: &str) {
    let Some(member) = parent.get(key) else { return };
    if member
        .value()
        .is_some_and(|value| value.to_string().chars().all(|c| c.is_whitespace() || "{}[],".contains(c)))
    {
        member.remove();
    }
}

pub fn with_server(text: &str, keys: &[&str], entry: Option<&Value>) -> Result<String> {
    edit_json(text, |root| match entry {
        Some(entry) => upsert_server(
            &keys.iter().try_fold(root.clone(), |parent, key| get_or_create_object(&parent, key))?,
            entry,
        ),
        None => {
            remove_server(root, keys);
            Ok(())
        }
    })
}

/// Adds or updates our server's entry. Keys that the user added to it, such as `env`, are kept.
fn upsert_server(servers: &CstObject, entry: &Value) -> Result<()> {
    ensure!(!is_remote(servers), REMOTE_SERVER_ERROR);
    match (servers.get(NAME), servers.object_value(NAME)) {
        (_, Some(own)) => {
            for (key, value) in entry.as_object().into_iter().flatten() {
                match own.get(key) {
                    Some(member) if member.to_serde_value().as_ref() == Some(value) => {}
                    Some(member) => member.set_value(to_cst(value)),
                    None => drop(own.append(key, to_cst(value))),
                }
            }
        }
        (Some(other), None) => other.set_value(to_cst(entry)),
        (None, _) => drop(servers.append(NAME, to_cst(entry))),
    }
    Ok(())
}

/// Removes our server's entry, and any parent objects that become empty. Returns whether it removed the
/// entry.
fn remove_server(parent: &CstObject, keys: &[&str]) -> bool {
    let [key, below @ ..] = keys else {
        return parent.get(NAME).filter(|_| !is_remote(parent)).map(|entry| entry.remove()).is_some();
    };
    let was_there = parent.object_value(key).is_some_and(|inner| remove_server(&inner, below));
    if was_there {
        drop_if_empty(parent, key);
    }
    was_there
}

pub fn with_hooks(
    text: &str,
    is_bare: bool,
    version: Option<u8>,
    entries: &[(&str, Value)],
    purpose: HookPurpose,
) -> Result<String> {
    edit_json(text, |root| {
        if let Some(version) = version.filter(|_| !entries.is_empty() && root.get("version").is_none()) {
            root.insert(0, "version", version.into());
        }
        let events = match root.object_value("hooks") {
            _ if is_bare => root.clone(),
            None if entries.is_empty() => return Ok(()),
            _ => get_or_create_object(root, "hooks")?,
        };
        let mut has_removed = false;
        for event in events.properties().into_iter().filter_map(|member| member.decoded_name()) {
            if entries.iter().all(|(wanted, _)| *wanted != event)
                && events.array_value(&event).is_some_and(|list| replace_hook(&list, None, purpose))
            {
                drop_if_empty(&events, &event);
                has_removed = true;
            }
        }
        for (event, entry) in entries {
            let list = events
                .array_value_or_create(event)
                .with_context(|| format!("its `{event}` is not an array"))?;
            replace_hook(&list, Some(entry), purpose);
        }
        if has_removed && !is_bare {
            drop_if_empty(root, "hooks");
        }
        Ok(())
    })
}

/// Replaces our hook in a list with `wanted`, or removes it if that is `None`, and returns whether it was
/// present. The hook keeps its position, because Codex records its trust in a hook by position.
fn replace_hook(list: &CstArray, mut wanted: Option<&Value>, purpose: HookPurpose) -> bool {
    let is_ours = |hook: &CstNode| {
        hook.to_serde_value()
            .is_some_and(|hook| hook["command"].as_str().is_some_and(|it| purpose.matches_command(it)))
    };
    let mut was_there = false;
    for entry in list.elements() {
        let group = entry
            .as_object()
            .and_then(|group| group.array_value("hooks"))
            .map_or_else(|| vec![entry.clone()], |hooks| hooks.elements());
        let (ours, others): (Vec<_>, Vec<_>) = group.into_iter().partition(is_ours);
        was_there |= !ours.is_empty();
        match entry.as_object() {
            Some(whole) if !ours.is_empty() && others.is_empty() => match wanted.take() {
                Some(wanted) if whole.to_serde_value().as_ref() == Some(wanted) => {}
                Some(wanted) => drop(whole.replace_with(to_cst(wanted))),
                None => whole.remove(),
            },
            _ => ours.into_iter().for_each(CstNode::remove),
        }
    }
    if let Some(wanted) = wanted {
        list.append(to_cst(wanted));
    }
    was_there
}
