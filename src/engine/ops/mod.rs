//! The operations on memories. Each module has its requests, responses and handlers.

pub mod archive;
pub mod bulk;
pub mod conflicts;
pub mod delete;
pub mod duplicates;
pub mod families;
pub mod gc;
pub mod history;
pub mod lasting;
pub mod links;
pub mod list;
pub mod observations;
mod oversight;
pub mod promote;
pub mod purge;
pub mod recall;
pub mod redating;
pub mod reembed;
pub mod search;
pub mod sharing;
pub mod stats;
pub mod store;
pub mod undo;
pub mod update;

/// Drops a member that REST repeats for older clients, and that would cost a model tokens.
pub fn without(repeat: &str, mut answer: serde_json::Value) -> serde_json::Value {
    if let Some(members) = answer.as_object_mut() {
        members.remove(repeat);
    }
    answer
}
