//! Parses ChatGPT's export. Each conversation is a tree of messages, and only its current branch is read.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{ASSISTANT, Chat, Turn, USER, first_text, items, parse_time, path_from_root};

pub(super) fn parse_conversation(record: &Value) -> Option<Chat> {
    let mapping = record.get("mapping")?;
    let id = first_text([&record["conversation_id"], &record["id"]]);
    let mut chat = Chat::new(&id.into(), &record["title"], &record["create_time"]);
    let Some(nodes) = mapping.as_object() else { return mapping.is_null().then_some(chat) };
    let parent_of = |id: &str| mapping[id]["parent"].as_str();
    let newest_leaf = || {
        let parents = HashSet::<&str>::from_iter(nodes.keys().filter_map(|id| parent_of(id)));
        let rank = |id: &&str| (!parents.contains(id), parse_time(&mapping[id]["message"]["create_time"]));
        nodes.keys().map(String::as_str).max_by_key(rank)
    };
    let leaf = record["current_node"].as_str().filter(|id| nodes.contains_key(*id)).or_else(newest_leaf);
    for (number, id) in path_from_root(leaf, parent_of).into_iter().enumerate() {
        let (message, content) = (&mapping[id]["message"], &mapping[id]["message"]["content"]);
        let is_shown = message["recipient"].as_str().is_none_or(|it| it == "all")
            && message["metadata"]["is_visually_hidden_from_conversation"] != true
            && matches!(content["content_type"].as_str(), Some("text" | "multimodal_text"));
        if let Some(role) =
            [USER, ASSISTANT].into_iter().find(|role| is_shown && message["author"]["role"] == *role)
        {
            let turn = Turn::new(number, role, &id.into(), &message["create_time"]);
            chat.add_turn(turn, items(&content["parts"]).filter_map(part_text).map(strip_annotations));
        }
    }
    Some(chat)
}

fn part_text(part: &Value) -> Option<&str> {
    if part["content_type"] == "audio_transcription" { part["text"].as_str() } else { part.as_str() }
}

/// Removes ChatGPT's inline citation markers, and replaces each entity marker with the entity's name.
fn strip_annotations(text: &str) -> String {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("\u{e200}([^\u{e200}\u{e201}]*)\u{e201}|【[0-9:]+†[^】]*】").expect("it is valid")
    });
    let name = |found: &Captures| {
        let entity: Value =
            serde_json::from_str(found.get(1)?.as_str().strip_prefix("entity\u{e202}")?).ok()?;
        entity[1].as_str().map(String::from)
    };
    MARK.replace_all(text, |found: &Captures| name(found).unwrap_or_default()).into_owned()
}
