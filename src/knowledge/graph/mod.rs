//! Graph operations: traversing links, entities, and consolidating several memories into one.

pub mod compaction;
pub mod consolidate;
pub mod entities;
pub mod lineage;
pub mod paths;
pub mod query;
pub mod resolve;
mod subgraph;
pub mod taxonomy;
pub mod validity;

use ai_memory_core::error::Result;
use ai_memory_core::model::rules;

const MAX_ROWS: usize = 1000;

fn validate_depth(asked: Option<usize>, default: usize, max: usize) -> Result<usize> {
    let depth = asked.unwrap_or(default);
    rules::require((1..=max).contains(&depth), "max_depth", format_args!("must be from 1 to {max}"))?;
    Ok(depth)
}
