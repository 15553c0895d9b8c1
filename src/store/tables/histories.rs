//! Computes memories from their stored revisions, reading only the texts that the merge needs.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{self, Memory, Outline, Time};

use super::{revisions, usage};
use crate::db::Conn;

/// By id, the memories that have a leaf with its text.
pub async fn settle(
    conn: &mut Conn,
    histories: &HashMap<String, Vec<Outline>>,
) -> Result<HashMap<String, Memory>> {
    let leaves = histories
        .iter()
        .flat_map(|(id, history)| model::leaves(history).into_iter().map(move |leaf| (id, leaf)));
    let mut texts = texts_of(conn, &leaves.collect::<Vec<_>>()).await?;
    let bases = histories.iter().flat_map(|(id, history)| {
        model::merge_bases(history, &texts).into_iter().map(move |base| (id, base))
    });
    let bases = Vec::from_iter(bases);
    texts.extend(texts_of(conn, &Vec::from_iter(bases.iter().map(|(id, base)| (*id, base)))).await?);

    let usage = usage::totals(conn, &histories.keys().cloned().collect::<Vec<_>>()).await?;
    let settle = |(id, history): (&String, &Vec<Outline>)| {
        model::settle(id, history, &texts, usage.get(id).copied().unwrap_or_default())
    };
    Ok(histories.iter().filter_map(settle).map(|memory| (memory.id.clone(), memory)).collect())
}

/// By id, what the revisions that were made by `time` merge to. Their usage is today's.
pub async fn settled_at(conn: &mut Conn, ids: &[String], time: Time) -> Result<HashMap<String, Memory>> {
    let histories = revisions::outlines_until(conn, ids, time).await?;
    settle(conn, &histories).await
}

async fn texts_of(conn: &mut Conn, wanted: &[(&String, &String)]) -> Result<model::Texts> {
    Ok(revisions::shown(conn, wanted).await?.into_iter().map(|shown| (shown.id, shown.revision)).collect())
}
