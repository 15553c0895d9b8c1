//! Parses VS Code's Copilot chat sessions. A file is either a JSON snapshot of a session or a log of changes
//! that builds one.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::file_tree::{FileTree, file_name, has_suffix};
use super::{ASSISTANT, Chat, ChatReader, Turn, USER, first_text, items, records};

pub(super) fn read(reader: &mut ChatReader, tree: &mut FileTree, names: &[String]) -> Result<()> {
    for name in names {
        if tree.contains(&format!("{name}l")) {
            continue;
        }
        let read = if has_suffix(name, ".jsonl") {
            tree.open(name).map(|input| replay_log(records::lines(input)))
        } else {
            Ok(tree.read_record(name).map_or((Value::Null, 1), |session| (session, 0)))
        };
        let Some((session, unreadable_lines)) = reader.ok_or_warn(read) else { continue };
        let cwd = name.rsplit_once("chatSessions/").and_then(|(storage, _)| workspace_folder(tree, storage));
        reader.emit_file(Chat { unreadable_lines, cwd, ..parse_conversation(&session) }, tree, name)?;
    }
    Ok(())
}

/// Returns the folder that one of the editor's workspace storage directories belongs to.
pub(super) fn workspace_folder(tree: &mut FileTree, storage: &str) -> Option<PathBuf> {
    let record = tree.read_record(&format!("{storage}workspace.json"))?;
    url::Url::parse(record["folder"].as_str()?).ok()?.to_file_path().ok()
}

/// Rebuilds a session from its change log. Also returns the number of lines that could not be applied.
fn replay_log(log: impl Iterator<Item = records::Record>) -> (Value, usize) {
    let mut session = Value::Null;
    let failed = log
        .filter_map(|line| line.and_then(|line| apply_change(&mut session, line)).is_none().then_some(()))
        .count();
    (session, failed)
}

fn apply_change(session: &mut Value, mut change: Value) -> Option<()> {
    let Some(kind @ 0..=3) = change["kind"].as_u64() else { return Some(()) };
    let value = change["v"].take();
    let path = Vec::from_iter(items(&change["k"]).filter(|_| kind != 0));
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

fn parse_conversation(session: &Value) -> Chat {
    let mut chat = Chat::new(&session["sessionId"], &session["customTitle"], &session["creationDate"]);
    for (number, request) in items(&session["requests"]).enumerate() {
        let turn = |line, role| Turn::new(line, role, &Value::Null, &request["timestamp"]);
        chat.add_turn(turn(2 * number, USER), first_text([&request["message"]["text"], &request["message"]]));
        chat.add_turn(
            turn(2 * number + 1, ASSISTANT),
            [String::from_iter(items(&request["response"]).filter_map(part_text))],
        );
    }
    chat
}

fn part_text(part: &Value) -> Option<&str> {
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
