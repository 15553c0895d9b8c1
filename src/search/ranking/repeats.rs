//! Keeps repeats from filling a recall: copies of one text, and many turns of one session.

use std::collections::HashMap;

use ai_memory_core::model::Fields;

use super::formula::Scored;
use super::neighbours;
use super::scorer::Scorer;
use super::searcher::{DocAddress, Searcher};
use crate::weights::RankingWeights;

/// A shorter text, such as `5433` or `Approved`, says nothing without its title.
const MIN_SELF_CONTAINED_BYTES: usize = 16;
/// This many memories with one text keep their places if their titles differ, since `Allergic to nuts` may be
/// said of both Ana and Bo.
const MAX_LABELS_OF_ONE_TEXT: usize = 3;

/// Hashes what a memory says, ignoring case, spacing and a final full stop.
pub fn text_hash(fields: &Fields) -> u64 {
    let title = if fields.content.len() < MIN_SELF_CONTAINED_BYTES { &*fields.title } else { "" };
    let words =
        title.split_whitespace().chain(fields.content.trim_end().trim_end_matches('.').split_whitespace());
    crate::text::hash(&Vec::from_iter(words).join(" ").to_lowercase())
}

/// Hashes what tells apart two memories with one text: the letters of the title, and the entity. Titles such as
/// `Run 7` and `Run 8` get the same hash.
pub fn label_hash(fields: &Fields) -> u32 {
    let label = fields
        .title
        .chars()
        .filter(|c| c.is_alphabetic())
        .chain(fields.entity_id.iter().flat_map(|id| id.chars()));
    crate::text::hash(&String::from_iter(label).to_lowercase()) as u32
}

/// Discounts the later turns of each session in a ranking that is sorted best first.
pub fn discount_turns(searcher: &Searcher, weights: &RankingWeights, ranking: &mut [Scored]) {
    let mut counts = HashMap::<&str, f32>::new();
    for Scored { address, parts } in ranking {
        let Some(session) = searcher.session(*address) else { continue };
        let count = counts.entry(session).or_default();
        *count += 1.0;
        let kept = 1.0 / (1.0 + weights.turn_discount * (*count - weights.free_turns).max(0.0));
        parts.repeats = (kept - 1.0) * (parts.total() - parts.standing);
    }
}

/// Moves each copy of a better hit to the end of a ranking, and returns the copies of each hit that has any.
/// A memory is no copy if its title or tags match a query word that the better one lacks.
pub fn fold_copies(
    searcher: &Searcher,
    scorer: &Scorer,
    ranking: &mut Vec<Scored>,
) -> HashMap<DocAddress, Vec<DocAddress>> {
    let mut originals = HashMap::<u64, Vec<DocAddress>>::new();
    let mut copies_of = HashMap::<_, Vec<_>>::new();
    let is_a_copy = |&mut Scored { address, .. }: &mut Scored| {
        let doc_values = searcher.doc_values(address);
        // A memory that no longer holds must not stand for one that does.
        if !neighbours::successors(searcher, address).is_empty() {
            return false;
        }
        let originals = originals.entry(doc_values.text_hash).or_default();
        let stands_for_it = |original: &&DocAddress| {
            let has_its_label = searcher.doc_values(**original).label_hash == doc_values.label_hash;
            let mut terms = scorer.term_scores(address).into_iter().zip(scorer.term_scores(**original));
            (has_its_label || originals.len() >= MAX_LABELS_OF_ONE_TEXT)
                && searcher.may_replace(**original, address)
                && terms.all(|(own, theirs)| own == 0.0 || theirs > 0.0)
        };
        let original = originals.iter().find(stands_for_it).copied();
        match original {
            Some(original) => copies_of.entry(original).or_default().push(address),
            None if doc_values.is_stale_or_wrong => {}
            None => originals.push(address),
        }
        original.is_some()
    };
    let mut copies = Vec::from_iter(ranking.extract_if(.., is_a_copy));
    let lowest = ranking.last().map_or(0.0, |last| last.parts.total());
    for copy in &mut copies {
        copy.parts.repeats -= (copy.parts.total() - lowest).max(0.0);
    }
    ranking.append(&mut copies);
    copies_of
}
