//! A ranked memory, and the reasons for its place.

use std::collections::HashMap;

use serde::Serialize;
use utoipa::ToSchema;

/// A memory's score by part. The parts add up to it.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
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
        self.parts().into_iter().for_each(|part| *part = change(*part));
        self
    }
}

#[derive(Clone)]
pub struct Hit {
    pub id: String,
    /// Their total is from 0 to 1.
    pub parts: Explanation,
    /// For a long memory, each sentence's similarity to the query.
    pub sentences: Vec<f32>,
    /// In a recall, the memory before it in its session.
    pub follows: Option<String>,
    /// Those that the query may return.
    pub superseded_by: Vec<String>,
    /// Whether any link says that it is superseded, though the query may not return the other end.
    pub may_be_superseded: bool,
    /// The newer memories with its title that go before it.
    pub newer_namesakes: Vec<String>,
}

/// Moves each memory up to just before the first that it supersedes, and keeps the order otherwise.
pub fn put_successors_first<T>(ranked: Vec<T>, hit_of: fn(&mut T) -> &mut Hit) -> Vec<T> {
    let mut waiting: Vec<Option<T>> = ranked.into_iter().map(Some).collect();
    let places: HashMap<String, usize> = waiting
        .iter_mut()
        .flatten()
        .enumerate()
        .map(|(place, item)| (hit_of(item).id.clone(), place))
        .collect();
    let mut ordered = Vec::with_capacity(waiting.len());
    for first in 0..waiting.len() {
        let Some(mut superseded) = waiting[first].take() else { continue };
        let score = hit_of(&mut superseded).parts.total();
        let mut chain = vec![superseded];
        while let Some(mut item) = chain.pop() {
            let hit = hit_of(&mut item);
            // Taking each once also ends a cycle.
            let mut ahead = hit.superseded_by.iter().chain(&hit.newer_namesakes);
            if let Some(successor) = ahead.find_map(|id| waiting[*places.get(id)?].take()) {
                chain.extend([item, successor]);
            } else {
                hit.parts.successor += (score - hit.parts.total()).max(0.0);
                ordered.push(item);
            }
        }
    }
    ordered
}
