//! A search result, and the breakdown of its score.

use std::collections::HashMap;

use ai_memory_core::model::Memory;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::neighbours;
use super::relevance::Relevance;
use super::searcher::{DocAddress, Searcher};
use crate::Query;

/// A memory's score, broken into parts that add up to the total.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// The BM25 score for the query's words in the text and tags.
    pub words: f32,
    /// The score for the semantic similarity between the query and the memory's closest passage.
    pub meaning: f32,
    /// The boost for a memory that dates from, or mentions, a time that the query names.
    pub date: f32,
    /// What the query's words in the title add, and the boost for being about a name in the query.
    pub title: f32,
    /// The boost for giving a time or an amount, if the question asks for one.
    pub answer_type: f32,
    /// The boost from other matches in the same session.
    pub session: f32,
    /// The adjustment of a turn, by whether the query names its speaker and whether it is about its speaker.
    pub speaker: f32,
    /// The boost from a match that is linked to this memory.
    pub links: f32,
    /// The boost from a match about the same entity, or from a top hit that names this memory's subject.
    pub entities: f32,
    /// The boost for also matching `context_tokens`.
    pub context: f32,
    /// The adjustment, positive or negative, for the memory's kind, pinning, tags and feedback.
    pub authority: f32,
    /// The score from the memory's priority, access count, confidence, tier and recency.
    pub standing: f32,
    /// The discount on a copy of a better hit, or on one of many turns from the same session.
    pub repeats: f32,
    /// The score from the cross-encoder reranker.
    pub rerank: f32,
    /// The boost that raises a memory to the score of one that it replaces.
    pub successor: f32,
}

impl Explanation {
    fn parts(&mut self) -> [&mut f32; 15] {
        let Self {
            words,
            meaning,
            date,
            title,
            answer_type,
            session,
            speaker,
            repeats,
            links,
            entities,
            context,
            authority,
            standing,
            rerank,
            successor,
        } = self;
        [
            words,
            meaning,
            date,
            title,
            answer_type,
            session,
            speaker,
            links,
            entities,
            context,
            authority,
            standing,
            repeats,
            rerank,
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
    /// The ids of the newer memories that seem to replace this one, although no link says so.
    pub possibly_outdated_by: Vec<String>,
    /// The ids of the memories that must rank before this one: its replacements, and newer ones with its title.
    pub ranks_after: Vec<String>,
    /// The ids of the memories with the same text, which rank after all other hits.
    pub copies: Vec<String>,
    /// Whether a better hit has the same text.
    pub is_a_copy: bool,
    /// In a recall, how likely the memory is to answer the question.
    pub relevance: Option<Relevance>,
    /// Whether the memory has the feedback `stale` or `wrong`.
    pub is_stale_or_wrong: bool,
}

/// A hit, with its memory as loaded from the database.
pub struct LoadedHit {
    pub memory: Memory,
    pub hit: Hit,
}

impl Hit {
    pub(crate) fn unscored(searcher: &Searcher, query: &Query, address: DocAddress) -> Self {
        let segment = searcher.segment(address);
        let sentences = query.embedding.iter().flat_map(|embedding| {
            embedding.vector.dot_products(segment.vectors(embedding.space)(address.doc)).skip(1)
        });
        let before = query.is_recall.then(|| neighbours::turn_before(searcher, address)).flatten();
        Self {
            id: searcher.id(address).to_owned(),
            parts: Explanation::default(),
            sentence_similarities: sentences.collect(),
            previous_turn: before.map(|address| searcher.id(address).to_owned()),
            superseded_by: Vec::new(),
            may_be_superseded: segment.edges.get(address.doc).iter().any(|edge| edge.other_supersedes),
            possibly_outdated_by: Vec::new(),
            ranks_after: Vec::new(),
            copies: Vec::new(),
            is_a_copy: false,
            relevance: None,
            is_stale_or_wrong: searcher.doc_values(address).is_stale_or_wrong,
        }
    }

    /// Whether nothing says or suggests that the memory has been replaced, or is wrong.
    pub fn is_current(&self) -> bool {
        self.superseded_by.is_empty()
            && self.possibly_outdated_by.is_empty()
            && self.ranks_after.is_empty()
            && !self.is_stale_or_wrong
    }

    pub fn is_weak(&self) -> bool {
        self.relevance.is_some_and(|relevance| relevance.is_weak())
    }

    /// Raises the relevance to that of another memory. What replaces an answer is an answer too, even if it does
    /// not match the query.
    pub(crate) fn inherit(&mut self, other: Option<Relevance>) {
        let probability = |relevance: Option<Relevance>| relevance.map(|it| it.probability);
        if probability(other) > probability(self.relevance) {
            self.relevance = other;
        }
    }
}

/// Moves each memory up to just before the first one that it replaces or must otherwise precede. The order is
/// otherwise unchanged.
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
            let mut ahead = hit.ranks_after.iter();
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
