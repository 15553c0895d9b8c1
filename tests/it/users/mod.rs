//! Memory for an application's end users.

mod documents;
mod erasure;
mod filters;
mod messages;
mod scope;

use serde_json::{Value, json};

use crate::support::*;

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

fn path(user: &str, rest: &str) -> String {
    format!("/users/{}{rest}", encoded(user))
}

#[track_caller]
fn say_with(api: &Api, user: &str, content: &str, more: Value) -> Value {
    let messages = json!({ "messages": [{ "role": "user", "content": content }] });
    api.post(&path(user, "/messages"), with(messages, more)).expect(201)
}

#[track_caller]
fn say(api: &Api, user: &str, content: &str) -> Value {
    say_with(api, user, content, json!({}))
}

#[track_caller]
fn context(api: &Api, user: &str, query: &str) -> String {
    text(&api.post(&path(user, "/context"), json!({ "query": query })).ok()["context"])
}

/// The texts of all that is held about a user, oldest first.
#[track_caller]
fn held(api: &Api, user: &str) -> Vec<String> {
    column(&api.get(&path(user, "/export")).ok()["memories"], "content")
}
