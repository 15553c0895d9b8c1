//! Which memories have been superseded, so that no answer shows one as if it were current.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Memory, MemoryView, Time};
use ai_memory_store::auth::Viewer;
use ai_memory_store::db::{IDS_PER_QUERY, Sql};
use ai_memory_store::tables::{links, memories};

use crate::app::Call;

/// By the ids of superseded memories, those of their successors.
pub type Successors = HashMap<String, Vec<String>>;

/// Only a successor that is live, and that the viewer sees, counts.
pub async fn successors(call: &Call, viewer: &Viewer, ids: &[String]) -> Result<Successors> {
    let (now, mut found) = (Time::now(), Successors::new());
    for ids in ids.chunks(IDS_PER_QUERY) {
        let query = links::holding(Sql::new(links::SELECT).push(" AND target_id").within(ids), now).push(
            " AND relation = 'supersedes' \
             AND EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = source_id",
        );
        let query = viewer.restrict(memories::live(query, now)).push(")");
        let mut conn = call.read().await?;
        let mut successions = conn.map(query, links::decode).await?;
        // Imports, peers and earlier releases have links from those who could not change what they supersede.
        if let Some(authority) = viewer.authority.as_ref().filter(|_| !successions.is_empty()) {
            let ends = Vec::from_iter(
                successions.iter().flat_map(|it| [it.source_id.clone(), it.target_id.clone()]),
            );
            let ends = memories::load(&mut conn, &ends).await?;
            let audiences: HashMap<_, _> = ends.iter().map(|it| (&it.id, Audience::of(it))).collect();
            successions.retain(|link| {
                let ends = audiences.get(&link.source_id).zip(audiences.get(&link.target_id));
                ends.is_none_or(|(new, old)| {
                    !authority.is_a_projects(old, None) || authority.has_standing(new, Some(&old.namespace))
                })
            });
        }
        for link in successions {
            found.entry(link.target_id).or_default().push(link.source_id);
        }
    }
    found.values_mut().for_each(|ids| ids.sort());
    Ok(found)
}

pub async fn successors_of<'a>(call: &Call, all: impl IntoIterator<Item = &'a Memory>) -> Result<Successors> {
    let ids = Vec::from_iter(all.into_iter().map(|memory| memory.id.clone()));
    successors(call, &call.caller.viewer(), &ids).await
}

/// The memories as answers show them, each with its successors.
pub async fn marked(call: &Call, all: Vec<Memory>) -> Result<Vec<MemoryView>> {
    let mut successors = successors_of(call, &all).await?;
    let mark = |memory: Memory| MemoryView {
        superseded_by: successors.remove(&memory.id).unwrap_or_default(),
        ..memory.into()
    };
    Ok(all.into_iter().map(mark).collect())
}
