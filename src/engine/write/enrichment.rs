//! Where the layer above has its say in a store.

use ai_memory_core::error::Result;
use ai_memory_core::model::{AtomiseMode, Kind, Memory, is_internal};
use serde::Serialize;
use utoipa::ToSchema;

use super::draft::Draft;
use crate::app::Call;
use crate::assistant::Setback;

pub trait Enricher: Sized + Send + 'static {
    /// Before the write, which it may refuse. With `force`, the memory is compared with no other.
    fn prepare(call: &Call, draft: &Draft, force: bool) -> impl Future<Output = Result<Self>> + Send;

    /// After the write, which stands whatever happens. It keeps `memory` current.
    fn enrich(self, call: &Call, memory: &mut Memory) -> impl Future<Output = Enriched> + Send;
}

/// What the LLM did for a store. Each is absent if there is nothing.
#[derive(Default, Serialize, ToSchema)]
pub struct Enriched {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_tags: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classified_as: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed_contradictions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synthesis: Option<Synthesised>,
    /// Present if the memory was only stored, and no other was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synthesis_failed: Option<bool>,
    /// They replace the memory, which is in the archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atom_ids: Option<Vec<String>>,
    #[serde(flatten)]
    pub setback: Setback,
}

/// The ids of the similar memories that the new one has changed.
#[derive(Default, Serialize, ToSchema)]
pub struct Synthesised {
    pub updated: Vec<String>,
    pub archived: Vec<String>,
}

/// How its namespace's policy would have it atomised, if it may be long enough.
pub fn atomise_mode(call: &Call, memory: &Memory) -> AtomiseMode {
    let fields = memory.fields();
    if call.app.llm.is_none() || is_internal(&fields.namespace) {
        return AtomiseMode::Off;
    }
    let features = call.caller.roster.standards.features(&fields.namespace);
    // No token is shorter than a byte.
    if fields.content.len() > features.auto_atomise_threshold_cl100k {
        features.atomise_mode()
    } else {
        AtomiseMode::Off
    }
}
