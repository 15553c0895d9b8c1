//! Real daemons, over real mTLS. Where a test runs on both databases, that is the first site's.

mod checker;
mod conflicts;
mod coordination;
mod faults;
mod governance;
mod histories;
mod laws;
mod merges;
mod quorum;
mod set_up;
mod tenants;
mod trust;

use serde_json::{Value, json};

use crate::support::{Api, column};

fn path(id: &str) -> String {
    format!("/memories/{id}")
}

fn has(api: &Api, id: &str) -> bool {
    api.get(&path(id)).status == 200
}

#[track_caller]
fn edit(api: &Api, id: &str, content: &str) -> Value {
    api.put(&path(id), json!({ "content": content })).ok()
}

/// What a memory has said, newest first.
#[track_caller]
fn past(api: &Api, id: &str) -> Vec<String> {
    column(&api.get(&format!("/memories/{id}/history?limit=1000")).ok()["revisions"], "content")
}
