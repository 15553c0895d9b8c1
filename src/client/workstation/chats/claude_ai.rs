//! Parses Claude.ai's export, which includes every branch of a conversation and does not say which is
//! current.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{ASSISTANT, Chat, Turn, USER, content_texts, items, parse_time, path_from_root, text_of};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:```\s*)?This block is not supported on your current device yet\.(?:\s*```)?")
        .expect("it is valid")
});

pub(super) fn parse_conversation(record: &Value) -> Option<Chat> {
    let all = record.get("chat_messages").filter(|all| all.is_array() || all.is_null())?;
    let mut chat = Chat::new(&record["uuid"], &record["name"], &record["created_at"]);
    for (number, message) in newest_branch(Vec::from_iter(items(all))).into_iter().enumerate() {
        let role = match text_of(&message["sender"]).trim().to_lowercase().as_str() {
            "human" | "user" => USER,
            "assistant" => ASSISTANT,
            _ => continue,
        };
        let turn = Turn::new(number, role, &message["uuid"], &message["created_at"]);
        // The `content` blocks are preferred, because the flat `text` field has the model's reasoning mixed
        // in.
        match items(&message["content"]).next() {
            Some(_) => chat.add_turn(turn, content_texts(&message["content"], &["text"])),
            None => {
                chat.add_turn(turn, message["text"].as_str().map(|text| PLACEHOLDER.replace_all(text, "")))
            }
        };
    }
    Some(chat)
}

/// Returns the messages on the branch that ends in the newest message.
fn newest_branch(messages: Vec<&Value>) -> Vec<&Value> {
    if !messages.iter().any(|message| message["parent_message_uuid"].is_string()) {
        return messages;
    }
    let by_id = HashMap::<&str, &Value>::from_iter(
        messages.iter().filter_map(|it| Some((it["uuid"].as_str()?, *it))),
    );
    let parent_of = |id: &str| by_id.get(id)?["parent_message_uuid"].as_str();
    // Leaves are preferred to other messages, because a reply can have the same timestamp as its prompt.
    let parents = std::collections::HashSet::<&str>::from_iter(by_id.keys().filter_map(|id| parent_of(id)));
    let is_a_leaf = |message: &Value| message["uuid"].as_str().is_some_and(|id| !parents.contains(id));
    let newest = messages.iter().max_by_key(|it| (is_a_leaf(it), parse_time(&it["created_at"])));
    path_from_root(newest.and_then(|it| it["uuid"].as_str()), parent_of)
        .iter()
        .filter_map(|id| by_id.get(id).copied())
        .collect()
}
