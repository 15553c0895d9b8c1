//! Under default settings, what is stored stays, and what is asked is what is done.

mod answers;
mod files;
mod flag_effects;
mod flags;
mod input;
mod lifetimes;
mod repositories;
mod titles;
mod views;

use serde_json::Value;

use crate::support::column;

#[track_caller]
fn contents(answer: &Value) -> Vec<String> {
    column(&answer["memories"], "content")
}
