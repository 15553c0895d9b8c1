//! Selects the best matches by their own score and standing, without scoring every memory in full.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use super::formula::{Formula, MATCH_POINTS};
use super::searcher::{DocAddress, for_each_at_least};

/// Returns the `count` best matches, in no particular order. In a recall, copies of one text count once, and
/// up to `count` of them are added.
pub fn best_matches(formula: &Formula, count: usize) -> Vec<DocAddress> {
    let upper_bounds =
        Vec::from_iter((0..formula.searcher.parts.len()).map(|part| formula.upper_bounds(part)));
    let (best, cutoff) = best_and_cutoff(formula, &upper_bounds, count);
    // Standing is slow to compute, so skip documents that even the most standing could not lift into the top
    // `count`.
    let threshold = (cutoff - best * formula.max_standing() / MATCH_POINTS).max(f32::MIN_POSITIVE);
    let mut points = Vec::new();
    for_each_at_least(&upper_bounds, threshold, |address, _| {
        let score = formula.own_score(address).filter(|score| *score >= threshold)?;
        points.push((MATCH_POINTS * score / best + formula.standing(address), address));
        None
    });

    let mut chosen = Vec::new();
    let mut texts = TextsSeen::new(formula);
    let mut distinct = 0;
    let mut rest = &mut points[..];
    // Without copies, the first round selects all that are needed. Each later round is twice as long.
    let mut round = count;
    while distinct < count && !rest.is_empty() {
        if round < rest.len() {
            rest.select_nth_unstable_by(round, |a, b| formula.best_first(*a, *b));
        }
        let next;
        (next, rest) = rest.split_at_mut(round.min(rest.len()));
        next.sort_unstable_by(|a, b| formula.best_first(*a, *b));
        for &(_, address) in next.iter() {
            let is_new = texts.insert(address);
            if distinct < count && (is_new || chosen.len() - distinct < count) {
                chosen.push(address);
                distinct += usize::from(is_new);
            }
        }
        round = round.saturating_mul(2);
    }
    chosen
}

/// Returns the highest own score, and a score that the best `count` distinct texts all reach.
fn best_and_cutoff(formula: &Formula, upper_bounds: &[Vec<f32>], count: usize) -> (f32, f32) {
    // The heap stores the floats' bits, which sort in the same order as positive floats.
    let mut kept = BinaryHeap::new();
    let mut texts = TextsSeen::new(formula);
    let mut best = 0.0_f32;
    let mut cutoff = 0.0;
    for_each_at_least(upper_bounds, f32::MIN_POSITIVE, |address, _| {
        let score = formula.own_score(address).filter(|score| *score > cutoff)?;
        best = best.max(score);
        kept.extend(texts.insert(address).then_some(Reverse(score.to_bits())));
        if kept.len() <= count {
            return None;
        }
        cutoff = f32::from_bits(kept.pop()?.0);
        Some(cutoff)
    });
    (best, cutoff)
}

struct TextsSeen<'a> {
    formula: &'a Formula<'a>,
    hashes: HashSet<u64>,
}

impl<'a> TextsSeen<'a> {
    fn new(formula: &'a Formula<'a>) -> Self {
        Self { formula, hashes: HashSet::new() }
    }

    /// Returns whether the document's text is new. Outside a recall, every document counts.
    fn insert(&mut self, address: DocAddress) -> bool {
        !self.formula.query.is_recall
            || self.hashes.insert(self.formula.searcher.doc_values(address).text_hash)
    }
}
