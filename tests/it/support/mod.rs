pub mod agent;
pub mod certificates;
pub mod coordination;
mod daemon;
pub mod events;
pub mod examples;
pub mod governance;
pub mod issuer;
pub mod llm;
pub mod mcp;
pub mod mesh;
pub mod models;
pub mod postgres;
pub mod probe;
pub mod proxy;
pub mod sessions;
mod site;
pub mod tables;
mod tenant;

use std::io::Write;
use std::time::{Duration, Instant};

pub use daemon::{Answer, Api, Daemon};
use serde_json::Value;
pub use site::{Run, Site, run_sql};
pub use tenant::{OPERATOR_TOKEN, Tenant};

/// A test that cannot run here says so past the harness's capture, and fails in CI.
pub fn skip(why: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    assert!(std::env::var_os("AI_MEMORY_TEST_NO_SKIPS").is_none(), "{test} cannot run: {why}");
    std::io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

/// One text field of each row.
#[track_caller]
pub fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array()
        .unwrap_or_else(|| panic!("{rows} is no array"))
        .iter()
        .map(|row| text(&row[field]))
        .collect()
}

#[track_caller]
pub fn titles(answer: &Value) -> Vec<String> {
    column(&answer["memories"], "title")
}

pub fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts
}

/// `base` with the members of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Every member of `expected` must be in `actual`.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[field], value, "`{field}` of {actual:#}");
    }
}

pub fn seconds_from_now(time: &Value) -> i64 {
    text(time).parse::<jiff::Timestamp>().unwrap().as_second() - jiff::Timestamp::now().as_second()
}

pub fn time_in(seconds: i64) -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).to_string()
}

/// The hash that docs/design/storage.md describes.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_be_bytes()).update(part);
    }
    hasher.finalize().into()
}

/// A port that was free a moment ago, for servers that cannot pick their own.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Kills the process when dropped.
pub struct Process(pub std::process::Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
