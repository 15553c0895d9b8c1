//! Coding agents' hooks, and what their sessions leave for the next.

mod capture;
mod handoffs;
mod install;
mod learning;
mod lessons;
mod pages;
pub mod payloads;
mod progress;
mod relay;
mod reminders;
mod setup;
mod workstreams;

use serde_json::{Value, json};

use crate::support::*;

pub const KEY: &str = concat!("sk-ant-", "api03-Zq8Zq8Zq8Zq8Zq8Zq8Zq8Zq8Zq8");

/// A machine whose hooks wait as long as a busy test needs.
pub fn laptop(site: Site) -> Site {
    site.configure("[capture]\nstart_timeout_ms = 60000\nremind_timeout_ms = 60000\nretry_secs = 60\n");
    site
}

/// Logged in, with a clone of the project `shop` in a folder of its own.
pub fn member(url: &str, key: &Value) -> Site {
    let site = laptop(Site::on_sqlite());
    site.run_with_input(&["login", "--url", url], text(&key["key"])).ok();
    site.write("project/.ai-memory.toml", "project = 'shop'\n");
    site
}

/// A tenant whose project `shop` has the members ana and bo.
pub fn shop(daemon: &Api) -> Tenant {
    let acme = Tenant::create(daemon, "acme");
    acme.admin.post("/projects", json!({ "name": "shop", "members": ["ana", "bo"] })).expect(201);
    acme
}

/// For a session whose owner shows it to the project.
fn shared() -> Value {
    json!({ "shared": true })
}

fn in_shop(more: Value) -> Value {
    with(json!({ "project": "shop" }), more)
}

/// What the hook prints.
#[track_caller]
fn hook(site: &Site, agent: &str, payload: &Value) -> String {
    let run = site.run_with_input(&["hook", agent], payload.to_string());
    assert_eq!((run.code, run.stderr.as_str()), (0, ""), "{payload}");
    run.stdout
}

#[track_caller]
pub fn flush(site: &Site) {
    assert_has(&site.json(&["spool", "--flush"]), json!({ "waiting": 0, "refused": 0 }));
}

fn begin(api: &Api, session: &str, more: Value) -> Value {
    api.post("/sessions/begin", with(in_shop(json!({ "agent": "gemini-cli", "session_id": session })), more))
        .body
}

#[track_caller]
fn write(api: &Api, path: &str, body: &str, more: Value) -> Value {
    api.put("/page", with(in_shop(json!({ "path": path, "body": body })), more)).ok()
}

fn read(api: &Api, path: &str) -> Answer {
    api.get(&format!("/page?project=shop&path={path}"))
}

#[track_caller]
fn paths_for(api: &Api, query: &str, more: Value) -> Vec<String> {
    let hits = api.post("/query", with(in_shop(json!({ "query": query })), more)).ok()["hits"].take();
    hits.as_array()
        .unwrap()
        .iter()
        .map(|hit| text(if hit["path"].is_null() { &hit["title"] } else { &hit["path"] }))
        .collect()
}

#[track_caller]
pub fn assert_says(said: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(said.contains(part), "`{part}` is not in: {said}"));
}
