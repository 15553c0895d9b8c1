//! Finds the memories that are similar to a given one, and those that have no vectors to compare.

use ai_memory_core::model::Space;

use super::searcher::{DocAddress, Searcher};
use super::similarity::Scan;
use crate::index::view::View;
use crate::text::analyser;
use crate::{Filter, QueryEmbedding};

/// A memory's id and its similarity, from 0 to 1.
pub type SimilarityHit = (String, f32);

/// Returns the `limit` memories most similar to an embedding, and how many were compared. Only each memory's
/// first vector, of its title and opening, is used.
pub fn by_meaning(
    view: &View,
    filter: &Filter,
    embedding: &QueryEmbedding,
    limit: usize,
) -> (Vec<SimilarityHit>, usize) {
    let searcher = Searcher::new(view, filter);
    let scan = Scan::new(&searcher, embedding);
    let mut compared = Vec::new();
    for (number, part) in searcher.parts.iter().enumerate() {
        let vectors = part.segment.vectors(embedding.space);
        let docs = scan.shortlist(part).unwrap_or_else(|| part.allowed_docs().collect());
        compared.extend(docs.into_iter().filter_map(|doc| {
            let similarity = embedding.vector.dot_products(vectors(doc)).next()?;
            Some((DocAddress { part: number, doc }, similarity.clamp(0.0, 1.0)))
        }));
    }
    let count = compared.len();
    (top_hits(&searcher, compared, limit), count)
}

/// Returns the Jaccard similarity of the terms of two texts.
pub fn overlap(left: &str, right: &str) -> f32 {
    let left = analyser::content_terms(left);
    let right = analyser::content_terms(right);
    jaccard(left.intersection(&right).count(), left.len(), right.len())
}

/// Returns the ids of the first `limit` memories that have no vectors in the space, and the total number of
/// such memories.
pub fn unembedded(
    view: &View,
    filter: &Filter,
    space: Space,
    max_classification: ai_memory_core::model::Classification,
    limit: usize,
) -> (Vec<String>, usize) {
    let searcher = Searcher::new(view, filter);
    let mut ids_without_vectors = searcher.parts.iter().flat_map(|part| {
        let may_be_read = move |doc: usize| {
            part.segment.groups[part.segment.docs[doc].group as usize].audience.classification
                <= max_classification
        };
        let docs = part
            .segment
            .unembedded(space)
            .into_iter()
            .filter(move |doc| part.allows(*doc) && may_be_read(*doc));
        docs.map(|doc| part.segment.id(doc))
    });
    let ids: Vec<String> = ids_without_vectors.by_ref().take(limit).map(Into::into).collect();
    let count = ids.len() + ids_without_vectors.count();
    (ids, count)
}

fn jaccard(shared: usize, left: usize, right: usize) -> f32 {
    shared as f32 / (left + right).saturating_sub(shared).max(shared).max(1) as f32
}

fn top_hits(searcher: &Searcher, mut scored: Vec<(DocAddress, f32)>, limit: usize) -> Vec<SimilarityHit> {
    let closest_first = |a: &(DocAddress, f32), b: &(DocAddress, f32)| {
        b.1.total_cmp(&a.1).then_with(|| searcher.id(a.0).cmp(searcher.id(b.0)))
    };
    if limit < scored.len() {
        scored.select_nth_unstable_by(limit, closest_first);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(closest_first);
    scored.into_iter().map(|(address, similarity)| (searcher.id(address).to_owned(), similarity)).collect()
}
