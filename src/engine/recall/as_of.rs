//! Rebuilds the search index as it was at an earlier time, for recalls with `as_of`. Memories deleted since
//! then stay gone, and those that the caller cannot see now stay hidden.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Time, rules};
use ai_memory_ml::inference::JobPriority;
use ai_memory_search::{Filter, Indexable, View};
use ai_memory_store::db::Conn;
use ai_memory_store::tables::{histories, memories};

use crate::app::RequestContext;
use crate::embedding::{TenantEmbedder, passages_of};

const MAX_CHANGED: usize = 10_000;
/// The most passages of past text that one recall embeds. Their vectors are not stored, and memories beyond
/// this limit match by keywords only.
const MAX_PASSAGES: usize = 256;

/// A view of the search index at an earlier time.
pub struct PastIndex {
    pub view: View,
    /// By id, the past state of each memory that has changed since the requested time.
    pub memories: HashMap<String, Memory>,
    pub unembedded: usize,
}

/// Builds the index as of `time`, by replacing each memory that has changed since with its earlier state.
pub async fn index_as_of(
    ctx: &RequestContext,
    view: std::sync::Arc<View>,
    filter: &Filter,
    time: Time,
    embedding: Option<&TenantEmbedder<'_>>,
) -> Result<PastIndex> {
    let mut rows =
        changed_since(&mut ctx.app.db.read_consistently(ctx.caller.tenant).await?, filter, time).await?;
    rows.retain(|row| filter.covers_memory(&row.memory));
    let unembedded = match embedding {
        Some(embedding) => embed_missing(embedding, &mut rows).await,
        None => 0,
    };
    let past = tokio::task::spawn_blocking(move || PastIndex {
        view: view.as_of(time, &rows),
        memories: rows.into_iter().map(|row| (row.memory.id.clone(), row.memory)).collect(),
        unembedded,
    });
    Ok(past.await?)
}

/// Loads the state at `time` of each memory that existed then and has changed since.
async fn changed_since(conn: &mut Conn, filter: &Filter, time: Time) -> Result<Vec<Indexable>> {
    let query = filter.viewer.restrict(memories::select()).push(
        " AND updated_at > ? AND EXISTS (SELECT 1 FROM revisions \
         WHERE tenant_id = @tenant AND memory_id = memories.id AND stamp <= ?) LIMIT ?",
    );
    let present = conn.map(query.bind(time).bind(time).bind(MAX_CHANGED + 1), memories::decode).await?;
    let too_many = format!("more than {MAX_CHANGED} memories have changed since; choose a later time");
    rules::require(present.len() <= MAX_CHANGED, "as_of", too_many)?;

    let ids: Vec<String> = present.iter().map(|memory| memory.id.clone()).collect();
    let mut heads = histories::resolve_at(conn, &ids, time).await?;
    let rewound = Indexable::load_all(conn, present).await?.into_iter().filter_map(|mut row| {
        let then = heads.remove(&row.memory.id)?;
        if !then.state.fields.has_same_text(row.memory.fields()) {
            row.vectors.clear();
        }
        // Keep the memory's current rivals, because its current conflicts decide who may read it.
        row.memory = Memory { rivals: row.memory.rivals, ..then };
        Some(row)
    });
    Ok(rewound.collect())
}

/// Embeds the rows that have no vectors, newest first, and returns how many still have none.
async fn embed_missing(embedding: &TenantEmbedder<'_>, rows: &mut [Indexable]) -> usize {
    let space = embedding.space();
    let mut unembedded: Vec<&mut Indexable> =
        rows.iter_mut().filter(|row| row.vectors.iter().all(|(other, _)| *other != space)).collect();
    unembedded.sort_unstable_by_key(|row| std::cmp::Reverse(row.memory.updated_at));
    let count = unembedded.len();
    let mut remaining = MAX_PASSAGES;
    let mut texts = Vec::new();
    unembedded.retain(|row| {
        let own = passages_of(row.memory.fields());
        let Some(left) = remaining.checked_sub(own.len()).filter(|_| embedding.may_read(&row.memory)) else {
            return false;
        };
        remaining = left;
        texts.push(own);
        true
    });
    let vectors = embedding.embed_texts(&texts, JobPriority::Write).await.unwrap_or_default();
    let left = count - vectors.iter().flatten().count();
    for (row, vectors) in unembedded.into_iter().zip(vectors) {
        row.vectors.extend(vectors.map(|it| (space, it.bytes)));
    }
    left
}
