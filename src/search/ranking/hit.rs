//! A search result, and the breakdown of its score.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A memory's score by part. The parts add up to it.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// The query's words, by BM25.
    pub words: f32,
    /// The similarity of its closest passage.
    pub meaning: f32,
    /// It is from, or names, a time that the query names.
    pub date: f32,
    /// One of the query's words is in its title.
    pub title: f32,
    /// Lent by matches in its session.
    pub session: f32,
    /// Lent by a match that is linked to it.
    pub links: f32,
    /// Lent by a match about the same entity.
    pub entities: f32,
    /// It also matches `context_tokens`.
    pub context: f32,
    /// What its kind, pin, tags and feedback add to the parts above, or take from them.
    pub authority: f32,
    /// Priority, accesses, confidence, tier and recency.
    pub standing: f32,
    /// The cross-encoder's judgement.
    pub rerank: f32,
    /// What lifts it to a memory that it supersedes, or to an older one with its title.
    pub successor: f32,
}

impl Explanation {
    fn parts(&mut self) -> [&mut f32; 12] {
        let Self {
            words,
            meaning,
            date,
            title,
            session,
            links,
            entities,
            context,
            authority,
            standing,
            rerank,
            successor,
        } = self;
        [
            words, meaning, date, title, session, links, entities, context, authority, standing, rerank,
            successor,
        ]
    }

    pub fn total(mut self) -> f32 {
        self.parts().into_iter().map(|part| *part).sum()
    }

    pub fn rounded(self) -> Self {
        self.map(|part| (part * 1e4).round() / 1e4)
    }

    pub fn map(mut self, change: impl Fn(f32) -> f32) -> Self {
        for part in self.parts() {
            *part = change(*part);
        }
        self
    }
}

#[derive(Clone)]
pub struct Hit {
    pub id: String,
    /// The components of the score. They add up to between 0 and 1.
    pub parts: Explanation,
    /// For a long memory, each sentence's similarity to the query.
    pub sentence_similarities: Vec<f32>,
    /// In a recall, the id of the turn that precedes this memory in its session.
    pub previous_turn: Option<String>,
    /// The ids of the memories that supersede this one, limited to those that the query may return.
    pub superseded_by: Vec<String>,
    /// Whether any link marks this memory as superseded, even if the query may not return the successor.
    pub may_be_superseded: bool,
    /// The ids of the newer memories with the same title that must rank before this one.
    pub newer_with_same_title: Vec<String>,
}

/// Moves each memory up to just before the first memory that it supersedes, or the first older one with its
/// title. The order is otherwise unchanged.
pub fn put_successors_first<T>(ranked: Vec<T>, hit_of: fn(&mut T) -> &mut Hit) -> Vec<T> {
    let mut waiting: Vec<Option<T>> = ranked.into_iter().map(Some).collect();
    let positions: HashMap<String, usize> = waiting
        .iter_mut()
        .flatten()
        .enumerate()
        .map(|(position, item)| (hit_of(item).id.clone(), position))
        .collect();
    let mut ordered = Vec::with_capacity(waiting.len());
    for first in 0..waiting.len() {
        let Some(mut superseded) = waiting[first].take() else { continue };
        let score = hit_of(&mut superseded).parts.total();
        let mut chain = vec![superseded];
        while let Some(mut item) = chain.pop() {
            let hit = hit_of(&mut item);
            // Each hit is taken out of `waiting` only once, so a cycle of links cannot loop forever.
            let mut ahead = hit.superseded_by.iter().chain(&hit.newer_with_same_title);
            if let Some(successor) = ahead.find_map(|id| waiting[*positions.get(id)?].take()) {
                chain.extend([item, successor]);
            } else {
                hit.parts.successor += (score - hit.parts.total()).max(0.0);
                ordered.push(item);
            }
        }
    }
    ordered
}
