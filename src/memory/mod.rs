//! Memories: the one path by which they are written, and the operations on them.

pub mod adoption;
pub mod archive;
mod as_of;
pub mod asking;
pub mod authorship;
pub mod bulk;
pub mod change;
pub mod confidence;
pub mod conflicts;
pub mod cursor;
mod decision;
pub mod delete;
pub mod derivation;
pub mod draft;
pub mod duplicates;
pub mod embedding;
pub mod enrichment;
pub mod families;
pub mod files;
pub mod filters;
pub mod foreign;
pub mod gc;
pub mod history;
pub mod hits;
mod hooked;
pub mod intake;
pub mod invalidation;
pub mod kinds;
pub mod lasting;
mod ledger;
pub mod links;
pub mod list;
pub mod namesakes;
pub mod observations;
pub mod oversight;
pub mod patch;
pub mod promote;
pub mod purge;
pub mod recall;
mod redaction;
pub mod redating;
pub mod reembed;
mod rerank;
pub mod retrieval;
pub mod rewording;
pub mod search;
pub mod sharing;
pub mod stats;
pub mod store;
pub mod succession;
pub mod undo;
pub mod update;
pub mod writing;

use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::Call;
use crate::error::{Code, Result};
use crate::model::Memory;
use crate::records::memories;

/// The id in the examples of operations.
pub const EXAMPLE_ID: &str = "0b7e5c1a-52d4-4c6e-9a31-7f2d8c4b6e10";

pub const OTHER_EXAMPLE_ID: &str = "7c1d9e42-08b3-4f5a-b6d7-2e9a1c3f5b80";

#[derive(Deserialize, ToSchema)]
pub struct ById {
    /// The memory's id, or a unique prefix of it.
    id: String,
}

impl ById {
    /// Live or archived.
    pub async fn find(&self, call: &Call) -> Result<Memory> {
        find(call, "id", &self.id).await
    }

    pub async fn find_live(&self, call: &Call) -> Result<Memory> {
        find_live(call, "id", &self.id).await
    }
}

/// The live or archived memory that a field of the input names.
pub async fn find(call: &Call, field: &str, id: &str) -> Result<Memory> {
    memories::find(&mut call.read().await?, &call.caller.viewer(), field, id).await
}

/// The live memory that a field of the input names.
pub async fn find_live(call: &Call, field: &str, id: &str) -> Result<Memory> {
    memories::find_live(&mut call.read().await?, &call.caller.viewer(), field, id).await
}

/// Says how many changes landed. Only a memory that was deleted meanwhile may refuse its change.
async fn commit_to_those_left(call: &Call, changes: Vec<change::MemoryChange>) -> Result<usize> {
    let mut outcomes = writing::commit_all(call, changes).await?;
    outcomes.retain(|outcome| !outcome.as_ref().is_err_and(|error| error.code == Code::NotFound));
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.len())
}

/// Drops a member that REST repeats for older clients, and that would cost a model tokens.
pub fn without(repeat: &str, mut answer: serde_json::Value) -> serde_json::Value {
    if let Some(members) = answer.as_object_mut() {
        members.remove(repeat);
    }
    answer
}
