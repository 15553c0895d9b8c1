//! Computes memories from their stored revisions, reading only the texts that the merge needs.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{self, Memory, RevisionNode, Time};

use super::{revisions, usage};
use crate::db::Conn;

/// Computes the memories with these histories, by id. Those without a leaf that has its text are omitted.
pub async fn resolve(
    conn: &mut Conn,
    histories: &HashMap<String, Vec<RevisionNode>>,
) -> Result<HashMap<String, Memory>> {
    let leaves = histories
        .iter()
        .flat_map(|(id, history)| model::leaves(history).into_iter().map(move |leaf| (id, leaf)));
    let mut texts = load_revisions(conn, &leaves.collect::<Vec<_>>()).await?;
    let bases = histories.iter().flat_map(|(id, history)| {
        model::merge_bases(history, &texts).into_iter().map(move |base| (id, base))
    });
    let bases = Vec::from_iter(bases);
    texts.extend(load_revisions(conn, &Vec::from_iter(bases.iter().map(|(id, base)| (*id, base)))).await?);

    let usage = usage::totals(conn, &histories.keys().cloned().collect::<Vec<_>>()).await?;
    let settle = |(id, history): (&String, &Vec<RevisionNode>)| {
        model::resolve_memory(id, history, &texts, usage.get(id).copied().unwrap_or_default())
    };
    Ok(histories.iter().filter_map(settle).map(|memory| (memory.id.clone(), memory)).collect())
}

/// Computes the memories as they were at `time`, by id. Their usage is the current one.
pub async fn resolve_at(conn: &mut Conn, ids: &[String], time: Time) -> Result<HashMap<String, Memory>> {
    let histories = revisions::load_nodes_until(conn, ids, time).await?;
    resolve(conn, &histories).await
}

async fn load_revisions(conn: &mut Conn, wanted: &[(&String, &String)]) -> Result<model::RevisionsById> {
    Ok(revisions::load_decoded(conn, wanted)
        .await?
        .into_iter()
        .map(|shown| (shown.id, shown.revision))
        .collect())
}
