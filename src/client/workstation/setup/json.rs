//! Edits JSON with comments, and leaves every other byte.

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::{NAME, Purpose};

/// An entry with one of these is the user's, and may hold their only copy of a key.
pub const REMOTE_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];
pub const IS_REMOTE: &str = "its server `ai-memory` is a remote one; remove that, or keep it with --no-mcp";

fn is_remote(servers: &CstObject) -> bool {
    servers.object_value(NAME).is_some_and(|own| REMOTE_KEYS.iter().any(|key| own.get(key).is_some()))
}

fn edited(text: &str, edit: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let root = CstRootNode::parse(text, &options).context("it is not valid JSON")?;
    let before = root.to_serde_value().unwrap_or_else(|| Value::Object(Default::default()));
    edit(&root.object_value_or_create().context("it is not a JSON object")?)?;
    Ok(if root.to_serde_value() == Some(before) { text.to_owned() } else { root.to_string() })
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            let mut members = Vec::from_iter(members.iter().map(|(key, value)| (key.clone(), input(value))));
            members.sort_by_key(|(key, _)| {
                ["type", "matcher", "command"].iter().position(|first| first == key).unwrap_or(usize::MAX)
            });
            CstInputValue::Object(members)
        }
    }
}

fn object_in(parent: &CstObject, key: &str) -> Result<CstObject> {
    match parent.get(key).and_then(|member| member.to_serde_value()) {
        Some(Value::Null) => Ok(parent.object_value_or_set(key)),
        _ => parent.object_value_or_create(key).with_context(|| format!("its `{key}` is not an object")),
    }
}

/// One that holds a comment stays.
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
    edited(text, |root| match entry {
        Some(entry) => {
            put_server(&keys.iter().try_fold(root.clone(), |parent, key| object_in(&parent, key))?, entry)
        }
        None => {
            remove_server(root, keys);
            Ok(())
        }
    })
}

/// What the user has added to our entry, such as its `env`, stays.
fn put_server(servers: &CstObject, entry: &Value) -> Result<()> {
    ensure!(!is_remote(servers), IS_REMOTE);
    match (servers.get(NAME), servers.object_value(NAME)) {
        (_, Some(own)) => {
            for (key, value) in entry.as_object().into_iter().flatten() {
                match own.get(key) {
                    Some(member) if member.to_serde_value().as_ref() == Some(value) => {}
                    Some(member) => member.set_value(input(value)),
                    None => drop(own.append(key, input(value))),
                }
            }
        }
        (Some(other), None) => other.set_value(input(entry)),
        (None, _) => drop(servers.append(NAME, input(entry))),
    }
    Ok(())
}

/// Says whether it was there.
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
    (is_bare, version): (bool, Option<u8>),
    entries: &[(&str, Value)],
    purpose: Purpose,
) -> Result<String> {
    edited(text, |root| {
        if let Some(version) = version.filter(|_| !entries.is_empty() && root.get("version").is_none()) {
            root.insert(0, "version", version.into());
        }
        let events = match root.object_value("hooks") {
            _ if is_bare => root.clone(),
            None if entries.is_empty() => return Ok(()),
            _ => object_in(root, "hooks")?,
        };
        let mut has_removed = false;
        for event in events.properties().into_iter().filter_map(|member| member.decoded_name()) {
            if entries.iter().all(|(wanted, _)| *wanted != event)
                && events.array_value(&event).is_some_and(|list| put_hook(&list, None, purpose))
            {
                drop_if_empty(&events, &event);
                has_removed = true;
            }
        }
        for (event, entry) in entries {
            let list = events
                .array_value_or_create(event)
                .with_context(|| format!("its `{event}` is not an array"))?;
            put_hook(&list, Some(entry), purpose);
        }
        if has_removed && !is_bare {
            drop_if_empty(root, "hooks");
        }
        Ok(())
    })
}

/// Ours keeps its place, since Codex trusts a hook by that. Says whether ours was there.
fn put_hook(list: &CstArray, mut wanted: Option<&Value>, purpose: Purpose) -> bool {
    let is_ours = |hook: &CstNode| {
        hook.to_serde_value()
            .is_some_and(|hook| hook["command"].as_str().is_some_and(|it| purpose.is_served_by(it)))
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
                Some(wanted) => drop(whole.replace_with(input(wanted))),
                None => whole.remove(),
            },
            _ => ours.into_iter().for_each(CstNode::remove),
        }
    }
    wanted.into_iter().for_each(|wanted| drop(list.append(input(wanted))));
    was_there
}
