//! Chats in, and Markdown out.

mod exchange;
mod extraction;
mod instructions;
mod readers;
mod wiki;

use std::path::{Path, PathBuf};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::sessions::{KEY, assert_says, member, shop};
use crate::support::*;

/// What trips parsers of JSON, YAML and Markdown.
const AWKWARD: [&str; 30] = [
    "plain", "words", "\"", "\\", "\\\"", "{", "}", "[", "],", "\n", "\n\n", "\n---\n", "# ", ": ", "- ",
    "'", "null", "1e3", "yes", "零下", "🦀", "\u{2028}", "\t", " ", "é", "&a", "*b", "%", "\\ud83d", "|",
];

fn awkward(dice: &mut StdRng) -> String {
    let length = dice.random_range(1..12);
    (0..length).map(|_| *AWKWARD.choose(dice).unwrap()).collect()
}

fn sample(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/chats").join(path).display().to_string()
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn read(site: &Site, path: &str) -> String {
    std::fs::read_to_string(site.path(path)).unwrap()
}

/// A session of Claude Code in the site's checkout, in which the user says these.
pub fn converse(site: &Site, id: &str, prompts: &[&str]) -> PathBuf {
    let said = prompts.iter().flat_map(|prompt| {
        [("user", *prompt), ("assistant", "Decision: a model's word settles nothing at all.")]
    });
    let line = |(number, (role, text)): (usize, _)| {
        json!({
            "type": role, "sessionId": id, "uuid": format!("{id}-{}", number + 1), "parentUuid": format!("{id}-{number}"),
            "cwd": site.path("project"), "timestamp": format!("2026-03-02T09:{number:02}:00Z"), "message": { "content": text },
        })
    };
    site.write(&format!(".claude/projects/shop/{id}.jsonl"), lines(said.enumerate().map(line))).into()
}

fn note(site: &Site, r#type: &str, title: &str, content: &str) -> String {
    text(&site.json(&["notes", "add", title, "--type", r#type, "--content", content])["id"])
}

fn notes(site: &Site, flags: &[&str]) -> Value {
    site.json(&[&["notes", "list"], flags].concat())["notes"].take()
}

pub fn git(site: &Site, arguments: &[&str]) -> String {
    let author = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"];
    Run::of(&mut site.program(Path::new("git"), &[&author, arguments].concat()), b"").ok()
}
