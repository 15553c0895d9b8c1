//! Lets higher layers add tags and facts to a memory as it is stored.

use ai_memory_core::error::Result;
use ai_memory_core::model::{AtomiseMode, Kind, Memory, is_internal};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::draft::Draft;
use crate::app::RequestContext;
use crate::assistant::LlmOutcome;

/// The steps that a higher layer runs before and after a `store`.
pub trait Enricher: Sized + Send + 'static {
    /// Runs before the write, and may refuse it. With `force`, the new memory is not compared with existing
    /// ones.
    fn prepare(ctx: &RequestContext, draft: &Draft, force: bool)
    -> impl Future<Output = Result<Self>> + Send;

    /// Runs after the write has committed, so it cannot fail the store. If it edits the memory, it updates
    /// `memory` to match.
    fn enrich(
        self,
        ctx: &RequestContext,
        memory: &mut Memory,
    ) -> impl Future<Output = EnrichmentReport> + Send;
}

/// What the LLM did while a memory was stored. Fields with nothing to report are absent.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Enriched)]
pub struct EnrichmentReport {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_tags: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classified_as: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmed_contradictions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synthesis: Option<SynthesisReport>,
    /// Present if synthesis failed, so the memory was stored and no other memory was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synthesis_failed: Option<bool>,
    /// The ids of the atoms that replace the memory, which is now archived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atom_ids: Option<Vec<String>>,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

/// The ids of the similar memories that were updated or archived because of the new memory.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Synthesised)]
pub struct SynthesisReport {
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
