//! From the index's hits to the memories themselves.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::Memory;
use ai_memory_search::{Filter, Hit, Query};
use ai_memory_store::tables::memories;

use crate::app::Call;

pub struct Found {
    pub memory: Memory,
    pub hit: Hit,
}

/// To three decimals.
pub fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1000.0).round() / 1000.0
}

/// The best memories, best first.
pub async fn best(call: &Call, query: &Query, filter: &Filter, limit: usize) -> Result<Vec<Found>> {
    let view = call.app.indexes.current(call.caller.tenant).await?;
    load_hits(call, filter, ai_memory_search::rank(&view, query, filter, limit), Some).await
}

/// The database has the last word: a hit that has since been hidden or removed is left out.
/// `state_of` may give an earlier state in place of a memory's present one.
pub(crate) async fn load_hits(
    call: &Call,
    filter: &Filter,
    mut hits: Vec<Hit>,
    state_of: impl FnMut(Memory) -> Option<Memory>,
) -> Result<Vec<Found>> {
    // The index names only the successors that pass the filter, and a memory is superseded by any other too.
    let doubtful = hits.iter().filter(|hit| hit.may_be_superseded && hit.superseded_by.is_empty());
    let doubtful = Vec::from_iter(doubtful.filter(|_| filter.as_of.is_none()).map(|hit| hit.id.clone()));
    let mut successors = super::succession::successors(call, &filter.viewer, &doubtful).await?;
    hits.iter_mut().for_each(|hit| hit.superseded_by.extend(successors.remove(&hit.id).unwrap_or_default()));
    let ids: Vec<String> = hits.iter().map(|hit| hit.id.clone()).collect();
    let visible = load_visible(call, filter, &ids).await?.into_iter().filter_map(state_of);
    let admitted = visible.filter(|memory| filter.lifetime.admits(memory.is_live(filter.now)));
    let mut by_id: HashMap<String, Memory> = admitted.map(|memory| (memory.id.clone(), memory)).collect();
    Ok(hits.into_iter().filter_map(|hit| Some(Found { memory: by_id.remove(&hit.id)?, hit })).collect())
}

/// Those that exist and that the filter's viewer sees now, in no order.
pub(crate) async fn load_visible(call: &Call, filter: &Filter, ids: &[String]) -> Result<Vec<Memory>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut loaded = memories::load(&mut call.read().await?, ids).await?;
    loaded.retain(|memory| filter.viewer.sees(memory));
    Ok(loaded)
}
