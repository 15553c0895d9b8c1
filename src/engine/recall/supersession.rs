//! Looks up which memories have been superseded, so that no response shows one as current.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Memory, MemoryView, Time};
use ai_memory_store::auth::Viewer;
use ai_memory_store::db::{IDS_PER_QUERY, Sql};
use ai_memory_store::tables::{links, memories};

use crate::app::RequestContext;

/// Maps the id of each superseded memory to the ids of its successors.
pub type Successors = HashMap<String, Vec<String>>;

/// Finds the successors of the memories with these ids. Only live successors that `viewer` can see count.
pub async fn successors(ctx: &RequestContext, viewer: &Viewer, ids: &[String]) -> Result<Successors> {
    let now = Time::now();
    let mut found = Successors::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let query = links::valid_now(Sql::new(links::SELECT).push(" AND target_id").in_list(ids), now).push(
            " AND relation = 'supersedes' \
             AND EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = source_id",
        );
        let query = viewer.restrict(memories::live(query, now)).push(")");
        let mut conn = ctx.read().await?;
        let mut supersessions = conn.map(query, links::decode).await?;
        // Imports, peers and earlier releases can add links whose author had no permission to change the
        // superseded memory. A project's memory is superseded only by one with authority in that project.
        if let Some(authority) = viewer.authority.as_ref().filter(|_| !supersessions.is_empty()) {
            let ends = Vec::from_iter(
                supersessions.iter().flat_map(|it| [it.source_id.clone(), it.target_id.clone()]),
            );
            let ends = memories::load(&mut conn, &ends).await?;
            let audiences: HashMap<_, _> =
                ends.iter().map(|it| (&it.id, Audience::from_memory(it))).collect();
            supersessions.retain(|link| {
                let ends = audiences.get(&link.source_id).zip(audiences.get(&link.target_id));
                ends.is_none_or(|(new, old)| {
                    !authority.is_shared_in_relevant_project(old, None)
                        || authority.is_trusted(new, Some(&old.namespace))
                })
            });
        }
        for link in supersessions {
            found.entry(link.target_id).or_default().push(link.source_id);
        }
    }
    for ids in found.values_mut() {
        ids.sort();
    }
    Ok(found)
}

pub async fn successors_of<'a>(
    ctx: &RequestContext,
    all: impl IntoIterator<Item = &'a Memory>,
) -> Result<Successors> {
    let ids = Vec::from_iter(all.into_iter().map(|memory| memory.id.clone()));
    successors(ctx, &ctx.caller.viewer(), &ids).await
}

/// Converts memories to their response form, with `superseded_by` filled in.
pub async fn with_successors(ctx: &RequestContext, all: Vec<Memory>) -> Result<Vec<MemoryView>> {
    let mut successors = successors_of(ctx, &all).await?;
    let mark = |memory: Memory| MemoryView {
        superseded_by: successors.remove(&memory.id).unwrap_or_default(),
        ..memory.into()
    };
    Ok(all.into_iter().map(mark).collect())
}
