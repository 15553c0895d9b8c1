//! What is made from memories, with an LLM or without, and the memories that carry files.

pub mod attachments;
pub mod curator;
pub mod derive;
pub mod graph;
pub mod skills;

use ai_memory_core::model::{Fields, Kind, Memory, Page, Time, is_internal};
use ai_memory_store::auth::Caller;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use attachments::turns;

/// Shorter texts give a model nothing to go on.
const MIN_CONTENT_BYTES: usize = 50;

#[derive(Deserialize, ToSchema)]
struct ByMemoryId {
    /// The memory's id, or a unique prefix of it.
    memory_id: String,
}

/// Whether it is a plain note, which may be tagged, reworded or replaced with nobody asking. Others are
/// records of what was said, or are referred to by their id.
pub fn is_a_plain_note(caller: &Caller, memory: &Memory) -> bool {
    use Kind::{Conversation, Entity, Goal, Persona, Plan, Reflection, Step};
    let fields = memory.fields();
    memory.is_live(Time::now())
        && memory.rivals.is_none()
        && !is_internal(&fields.namespace)
        && fields.carrier().is_none()
        && !fields.metadata.contains_key(Page::KEY)
        && fields.source != turns::SOURCE
        && !fields.is_an_entity()
        && !matches!(fields.memory_kind, Reflection | Persona | Entity | Conversation | Goal | Plan | Step)
        && !is_a_standard(caller, memory)
}

fn is_a_standard(caller: &Caller, memory: &Memory) -> bool {
    caller.roster.standards.0.values().any(|standard| standard.memory_id == memory.id)
}

/// Adds to a list in the metadata.
fn note_in(fields: &mut Fields, key: &str, item: &str) {
    let list = fields.metadata.entry(key).or_insert_with(|| json!([]));
    if let Some(items) = list.as_array_mut().filter(|items| !items.contains(&json!(item))) {
        items.push(item.into());
    }
}
