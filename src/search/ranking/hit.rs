//! A search result, and the breakdown of its score.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A memory's score, broken into parts that add up to the total.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// The BM25 score for the query's words.
    pub words: f32,
    /// The score for the semantic similarity between the query and the memory's closest passage.
    pub meaning: f32,
    /// The boost for a memory that dates from, or mentions, a time that the query names.
    pub date: f32,
    /// The boost for having one of the query's words in the title.
    pub title: f32,
    /// The boost from other matches in the same session.
    pub session: f32,
    /// The boost from a match that is linked to this memory.
    pub links: f32,
    /// The boost from a match about the same entity.
    pub entities: f32,
    /// The boost for also matching `context_tokens`.
    pub context: f32,
    /// The adjustment, positive or negative, for the memory's kind, pinning, tags and feedback.
    pub authority: f32,
    /// The score from the memory's priority, access count, confidence, tier and recency.
    pub standing: f32,
    /// The score from the cross-encoder reranker.
    pub rerank: f32,
    /// The boost that raises a memory to the score of one that it supersedes, or of an older one with the
    /// same title.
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
