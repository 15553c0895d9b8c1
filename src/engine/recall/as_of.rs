//! The index as it would have been at an earlier time. What has been deleted since stays gone, and
//! what the caller may not see now stays hidden.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Time, rules};
use ai_memory_ml::inference::Urgency;
use ai_memory_search::{Filter, Indexable, View};
use ai_memory_store::db::Conn;
use ai_memory_store::tables::{histories, memories};

use crate::app::Call;
use crate::embedding::{Embedding, texts_of};

const MAX_CHANGED: usize = 10_000;
/// Past texts are embedded anew for each recall. Those beyond this many passages match by words.
const MAX_PASSAGES: usize = 256;

pub struct Past {
    pub view: View,
    /// The states that the memories had which have changed since, by id.
    pub memories: HashMap<String, Memory>,
    pub unembedded: usize,
}

pub async fn rewind(
    call: &Call,
    view: std::sync::Arc<View>,
    filter: &Filter,
    time: Time,
    embedding: Option<&Embedding<'_>>,
) -> Result<Past> {
    let mut rows =
        changed_since(&mut call.app.db.read_consistently(call.caller.tenant).await?, filter, time).await?;
    rows.retain(|row| filter.reaches(&row.memory));
    let unembedded = match embedding {
        Some(embedding) => embed(embedding, &mut rows).await,
        None => 0,
    };
    let past = tokio::task::spawn_blocking(move || Past {
        view: view.rewound(time, &rows),
        memories: rows.into_iter().map(|row| (row.memory.id.clone(), row.memory)).collect(),
        unembedded,
    });
    Ok(past.await?)
}

/// The states at `time` of the memories that existed then and are different now.
async fn changed_since(conn: &mut Conn, filter: &Filter, time: Time) -> Result<Vec<Indexable>> {
    let query = filter.viewer.restrict(memories::select()).push(
        " AND updated_at > ? AND EXISTS (SELECT 1 FROM revisions \
         WHERE tenant_id = @tenant AND memory_id = memories.id AND stamp <= ?) LIMIT ?",
    );
    let present = conn.map(query.bind(time).bind(time).bind(MAX_CHANGED + 1), memories::decode).await?;
    let too_many = format!("more than {MAX_CHANGED} memories have changed since; choose a later time");
    rules::require(present.len() <= MAX_CHANGED, "as_of", too_many)?;

    let ids: Vec<String> = present.iter().map(|memory| memory.id.clone()).collect();
    let mut heads = histories::settled_at(conn, &ids, time).await?;
    let rewound = Indexable::complete(conn, present).await?.into_iter().filter_map(|mut row| {
        let then = heads.remove(&row.memory.id)?;
        if !then.state.fields.has_text_of(row.memory.fields()) {
            row.vectors.clear();
        }
        // Who may read it is decided by the conflicts that it has now.
        row.memory = Memory { rivals: row.memory.rivals, ..then };
        Some(row)
    });
    Ok(rewound.collect())
}

/// Gives the rows the vectors that they lack, newest first, and says how many still have none.
async fn embed(embedding: &Embedding<'_>, rows: &mut [Indexable]) -> usize {
    let space = embedding.space();
    let mut bare: Vec<&mut Indexable> =
        rows.iter_mut().filter(|row| row.vectors.iter().all(|(other, _)| *other != space)).collect();
    bare.sort_unstable_by_key(|row| std::cmp::Reverse(row.memory.updated_at));
    let (count, mut room, mut texts) = (bare.len(), MAX_PASSAGES, Vec::new());
    bare.retain(|row| {
        let own = texts_of(row.memory.fields());
        let Some(left) = room.checked_sub(own.len()).filter(|_| embedding.may_read(&row.memory)) else {
            return false;
        };
        room = left;
        texts.push(own);
        true
    });
    let vectors = embedding.of_texts(&texts, Urgency::Write).await.unwrap_or_default();
    let left = count - vectors.iter().flatten().count();
    bare.into_iter()
        .zip(vectors)
        .for_each(|(row, vectors)| row.vectors.extend(vectors.map(|it| (space, it.bytes))));
    left
}
