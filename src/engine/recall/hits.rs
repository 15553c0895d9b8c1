//! Loads the memories for the search index's hits.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Marks, Memory};
pub use ai_memory_search::LoadedHit;
use ai_memory_search::{Filter, Hit, Query};
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::RequestContext;

/// How far a hit can be relied on as an answer to the question.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Assessment {
    /// How likely the memory is to answer the question, from 0 to 1. Unlike `score`, it can be compared across
    /// queries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relevance: Option<f64>,
    /// Present if `relevance` is too low to rely on the memory as an answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub weak: bool,
    /// The ids of newer memories that seem to replace this one, newest first. This is a guess from their texts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub possibly_outdated_by: Vec<String>,
    /// The ids of up to 16 memories with the same text. They rank after all other hits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub copies: Vec<String>,
}

impl From<&Hit> for Assessment {
    fn from(hit: &Hit) -> Self {
        Self {
            relevance: hit.relevance.map(|relevance| round_score(relevance.probability)),
            weak: hit.is_weak(),
            possibly_outdated_by: hit.possibly_outdated_by.clone(),
            copies: hit.copies.clone(),
        }
    }
}

impl Assessment {
    pub fn add_to<'a>(&'a self, marks: Marks<'a>) -> Marks<'a> {
        Marks { possibly_outdated_by: &self.possibly_outdated_by, ..marks }
    }
}

/// Rounds a score to three decimals.
pub fn round_score(score: f32) -> f64 {
    (f64::from(score) * 1000.0).round() / 1000.0
}

/// Searches the index and loads up to `limit` memories, best first.
pub async fn top_hits(
    ctx: &RequestContext,
    query: &Query,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<LoadedHit>> {
    let view = ctx.app.indexes.current_for(ctx.caller.tenant, &filter.viewer).await?;
    load_hits(ctx, filter, ai_memory_search::rank(&view, query, filter, limit).hits, Some).await
}

/// Loads the memory for each hit. The database is authoritative, so a hit that has since been hidden or
/// removed is dropped. `state_of` may replace a memory with an earlier state, or drop it.
pub(crate) async fn load_hits(
    ctx: &RequestContext,
    filter: &Filter,
    mut hits: Vec<Hit>,
    state_of: impl FnMut(Memory) -> Option<Memory>,
) -> Result<Vec<LoadedHit>> {
    // The index reports only the successors that pass the filter. Any other successor supersedes a memory
    // too, so look those up in the database.
    let doubtful = hits.iter().filter(|hit| hit.may_be_superseded && hit.superseded_by.is_empty());
    let doubtful = Vec::from_iter(doubtful.filter(|_| filter.as_of.is_none()).map(|hit| hit.id.clone()));
    let mut successors = super::supersession::successors(ctx, &filter.viewer, &doubtful).await?;
    for hit in hits.iter_mut() {
        hit.superseded_by.extend(successors.remove(&hit.id).unwrap_or_default());
    }
    let ids: Vec<String> = hits.iter().map(|hit| hit.id.clone()).collect();
    let visible = load_visible(ctx, filter, &ids).await?.into_iter().filter_map(state_of);
    let admitted = visible.filter(|memory| filter.lifetime.allows(memory.is_live(filter.now)));
    let mut by_id: HashMap<String, Memory> = admitted.map(|memory| (memory.id.clone(), memory)).collect();
    Ok(hits.into_iter().filter_map(|hit| Some(LoadedHit { memory: by_id.remove(&hit.id)?, hit })).collect())
}

/// Loads the memories with these ids that the filter's viewer can see now, in no particular order.
pub(crate) async fn load_visible(
    ctx: &RequestContext,
    filter: &Filter,
    ids: &[String],
) -> Result<Vec<Memory>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut loaded = memories::load(&mut ctx.read().await?, ids).await?;
    loaded.retain(|memory| filter.viewer.sees(memory));
    Ok(loaded)
}
