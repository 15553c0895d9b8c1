//! The operations on memories. Each module has its requests, responses and handlers.

pub mod archive;
pub mod bulk;
pub mod conflicts;
pub mod delete;
pub mod duplicates;
pub mod families;
pub mod gc;
pub mod history;
pub mod links;
pub mod list;
pub mod make_lasting;
mod private_access;
pub mod promote;
pub mod purge;
pub mod recall;
pub mod recall_log;
pub mod redate;
pub mod reembed;
pub mod search;
pub mod sharing;
pub mod stats;
pub mod store;
pub mod undo;
pub mod update;
pub mod warnings;

/// Removes a field from a tool's response. REST keeps some duplicate fields for older clients, but they would
/// cost a model tokens.
pub fn remove_field(repeat: &str, mut answer: serde_json::Value) -> serde_json::Value {
    if let Some(members) = answer.as_object_mut() {
        members.remove(repeat);
    }
    answer
}
