//! Lets higher layers add tags and facts to a memory as it is stored.

use ai_memory_core::error::Result;
use ai_memory_core::model::{AtomiseMode, Kind, Memory, is_internal};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::draft::Draft;
use crate::app::RequestContext;
use crate::assistant::Setback;

/// The steps that a higher layer runs before and after a `store`.
pub trait Enricher: Sized + Send + 'static {
    /// Runs before the write, and may refuse it. With `force`, the new memory is not compared with existing
    /// ones.
    fn prepare(ctx: &RequestContext, draft: &Draft, force: bool)
    -> impl Future<Output = Result<Self>> + Send;

    /// Runs after the write has committed, so it cannot fail the store. If it edits the memory, it updates
    /// `memory` to match.
    fn enrich(self, ctx: &RequestContext, memory: &mut Memory) -> impl Future<Output = Enriched> + Send;
}

/// What the LLM did for a store. Each is absent if there is nothing.
#[derive(Default, Serialize, Deserialize, ToSchema)]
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
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Synthesised {
    pub updated: Vec<String>,
    pub archived: Vec<String>,
}

/// How the namespace's policy wants this memory split into atoms. `Off` if there is no LLM, the namespace is
/// internal, or the text is certainly too short.
pub fn atomise_mode(ctx: &RequestContext, memory: &Memory) -> AtomiseMode {
    let fields = memory.fields();
    if ctx.app.llm.is_none() || is_internal(&fields.namespace) {
        return AtomiseMode::Off;
    }
    let features = ctx.caller.acl.standards.features(&fields.namespace);
    // The threshold is in tokens. A token has at least one byte, so the byte length is a cheap upper bound.
    if fields.content.len() > features.auto_atomise_threshold_cl100k {
        features.atomise_mode()
    } else {
        AtomiseMode::Off
    }
}
