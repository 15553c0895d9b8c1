//! Knowledge derived from memories, with or without an LLM, and memories that have attached files.

pub mod attachments;
pub mod curator;
pub mod derive;
pub mod documents;
pub mod graph;
mod redaction;
pub mod skills;
pub mod users;

use ai_memory_core::model::{Fields, Kind, Memory, Page, Time, is_internal};
use ai_memory_store::auth::Caller;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use attachments::turns;

/// The minimum length of a text that is worth sending to the LLM. A shorter one gives it too little to work
/// with.
const MIN_CONTENT_BYTES: usize = 50;

#[derive(Deserialize, Serialize, ToSchema)]
pub struct MemoryIdRequest {
    /// The memory's id, or a unique prefix of it.
    pub memory_id: String,
}

/// Whether a memory is an ordinary note, which may be tagged, reworded or replaced automatically. Other
/// memories are left alone because they record what was said or are referenced by id.
pub fn is_plain_note(caller: &Caller, memory: &Memory) -> bool {
    use Kind::{Conversation, Entity, Goal, Persona, Plan, Reflection, Step};
    let fields = memory.fields();
    memory.is_live(Time::now())
        && memory.rivals.is_none()
        && !is_internal(&fields.namespace)
        && fields.attachment_kind().is_none()
        && !fields.metadata.contains_key(Page::KEY)
        && fields.source != turns::SOURCE
        && !fields.is_an_entity()
        && !fields.is_part_of_a_document()
        && !matches!(fields.memory_kind, Reflection | Persona | Entity | Conversation | Goal | Plan | Step)
        && !is_standard(caller, memory)
}

fn is_standard(caller: &Caller, memory: &Memory) -> bool {
    caller.acl.standards.0.values().any(|standard| standard.memory_id == memory.id)
}

/// Appends `item` to the metadata array under `key`, unless it is there already.
fn add_to_metadata_list(fields: &mut Fields, key: &str, item: &str) {
    let list = fields.metadata.entry(key).or_insert_with(|| json!([]));
    if let Some(items) = list.as_array_mut().filter(|items| !items.contains(&json!(item))) {
        items.push(item.into());
    }
}
