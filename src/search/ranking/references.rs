//! Follows names from the query and from the best hits to the memories about them. A question of several hops
//! needs memories that share no word with it.

use super::neighbours::allowed_addresses;
use super::searcher::{DocAddress, Searcher};
use crate::index::segment::KeywordTerm;
use crate::text::names::{self, NameKey};
use crate::weights::RankingWeights;

/// A name that is the subject of more memories than this points to none of them.
const MAX_MEMORIES_ABOUT: usize = 8;

/// Returns the memories whose subject is among `names`, each with how surely the name means that memory.
pub fn memories_about(
    searcher: &Searcher,
    weights: &RankingWeights,
    names: &[NameKey],
) -> Vec<(DocAddress, f32)> {
    let mut found = Vec::new();
    for name in names {
        let term = KeywordTerm::Subject(*name).term();
        let parts = searcher.parts.iter().enumerate();
        let about =
            parts.flat_map(|(at, part)| allowed_addresses(searcher, at, part.segment.postings(&term).iter()));
        let about = Vec::from_iter(about.take(MAX_MEMORIES_ABOUT + 1));
        let certainty = if names::is_one_word(*name) { weights.one_word_name } else { 1.0 };
        if about.len() <= MAX_MEMORIES_ABOUT {
            found.extend(about.iter().map(|address| (*address, certainty / (about.len() as f32).sqrt())));
        }
    }
    found
}

/// Returns the memories whose subject a hit names, leaving out the names that the query has itself.
pub fn referred_to_by(
    searcher: &Searcher,
    weights: &RankingWeights,
    hit: DocAddress,
    in_query: &[NameKey],
) -> Vec<(DocAddress, f32)> {
    let mut names = searcher.segment(hit).names.get(hit.doc).to_vec();
    names.retain(|name| !in_query.contains(name));
    let mut found = memories_about(searcher, weights, &names);
    found.retain(|(address, _)| *address != hit);
    found
}
