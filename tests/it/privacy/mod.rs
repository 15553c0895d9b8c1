//! Who sees what within one tenant, and what leaves the machine.

mod admins;
mod authority;
mod captured;
mod derived;
mod secrets;
mod single_sign_on;

use serde_json::{Value, json};

use crate::support::*;

/// Stores a memory for the members of the project `shop`.
#[track_caller]
fn share(api: &Api, title: &str, content: &str, more: Value) -> String {
    api.store_with(title, content, with(json!({ "namespace": "shop" }), more))
}

fn sees(api: &Api, id: &str) -> bool {
    api.get(&format!("/memories/{id}")).status == 200
}
