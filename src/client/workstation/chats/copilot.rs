//! VS Code's chat sessions: a snapshot, or a log of the changes to one.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::tree::{Tree, ends_in, file_name};
use super::{ASSISTANT, Chat, Reading, Turn, USER, first_text, items, records};

pub(super) fn read(reading: &mut Reading, tree: &mut Tree, names: &[String]) -> Result<()> {
    for name in names {
        if tree.has(&format!("{name}l")) {
            continue;
        }
        let read = match ends_in(name, ".jsonl") {
            true => tree.open(name).map(|input| replayed(records::lines(input))),
            false => Ok(tree.record(name).map_or((Value::Null, 1), |session| (session, 0))),
        };
        let Some((session, unreadable_lines)) = reading.or_warn(read) else { continue };
        let cwd = name.rsplit_once("chatSessions/").and_then(|(storage, _)| workspace(tree, storage));
        reading.hand_over_file(Chat { unreadable_lines, cwd, ..conversation(&session) }, tree, name)?;
    }
    Ok(())
}

/// Of the editor's storage for one folder.
pub(super) fn workspace(tree: &mut Tree, storage: &str) -> Option<PathBuf> {
    let record = tree.record(&format!("{storage}workspace.json"))?;
    url::Url::parse(record["folder"].as_str()?).ok()?.to_file_path().ok()
}

/// With the number of lines that could not be applied.
fn replayed(log: impl Iterator<Item = records::Record>) -> (Value, usize) {
    let mut session = Value::Null;
    let failed = log
        .filter_map(|line| line.and_then(|line| apply(&mut session, line)).is_none().then_some(()))
        .count();
    (session, failed)
}

fn apply(session: &mut Value, mut change: Value) -> Option<()> {
    let Some(kind @ 0..=3) = change["kind"].as_u64() else { return Some(()) };
    let (value, path) = (change["v"].take(), Vec::from_iter(items(&change["k"]).filter(|_| kind != 0)));
    let target = path.into_iter().try_fold(session, |within, step| match (within, step) {
        (Value::Array(items), Value::Number(index)) => {
            let index = usize::try_from(index.as_u64()?).ok()?;
            items.extend((index == items.len()).then_some(Value::Null));
            items.get_mut(index)
        }
        (within @ (Value::Object(_) | Value::Null), Value::String(key)) => Some(&mut within[key]),
        _ => None,
    })?;
    *target = match kind {
        2 => {
            let mut kept = if let Value::Array(items) = target.take() { items } else { Vec::new() };
            kept.truncate(change["i"].as_u64().map_or(usize::MAX, |length| length as usize));
            kept.into_iter().chain(items(&value).cloned()).collect()
        }
        3 => Value::Null,
        _ => value,
    };
    Some(())
}

fn conversation(session: &Value) -> Chat {
    let mut chat = Chat::named(&session["sessionId"], &session["customTitle"], &session["creationDate"]);
    for (number, request) in items(&session["requests"]).enumerate() {
        let turn = |line, role| Turn::new(line, role, &Value::Null, &request["timestamp"]);
        chat.add(turn(2 * number, USER), first_text([&request["message"]["text"], &request["message"]]));
        chat.add(
            turn(2 * number + 1, ASSISTANT),
            [String::from_iter(items(&request["response"]).filter_map(prose))],
        );
    }
    chat
}

fn prose(part: &Value) -> Option<&str> {
    let reference = &part["inlineReference"];
    match part["kind"].as_str() {
        None => part["value"].as_str(),
        Some("inlineReference") => first_text([&part["name"], &reference["name"]]).or(first_text([
            &reference["path"],
            &reference["uri"]["path"],
        ])
        .map(file_name)),
        Some(_) => None,
    }
}
