//! Combines each memory's own score, its boosts and its prior into one ranking.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, HashSet};

use ai_memory_core::model::{DEFAULT_PRIORITY, Tier, Time};

use super::hit::{Explanation, Hit, put_successors_first};
use super::neighbours::{self, Boosts, NO_SESSION_FACTOR};
use super::same_title;
use super::scorer::{Match, Scorer};
use super::searcher::{DocAddress, Searcher, for_each_at_least};
use crate::index::segment::DocValues;
use crate::index::view::View;
use crate::{Filter, Query};

/// The points for the most relevant match. The prior adds at most [`MAX_PRIOR`], so a popular memory wins a
/// near tie, but cannot outrank one that is much more relevant.
const RELEVANCE_POINTS: f32 = 100.0;
const MAX_PRIOR: f32 = 16.0;
const TOTAL_POINTS: f32 = RELEVANCE_POINTS + MAX_PRIOR;
/// The bonus for having a query word in the title, as a share of the memory's other scores. The score by
/// meaning is excluded, since the vector already covers the title.
const TITLE_SHARE: f32 = 0.4;
const CONTEXT_WEIGHT: f32 = 0.3;
/// How many of the best matches boost related memories. This exceeds the limit of any recall, so a shorter
/// result list is a prefix of a longer one.
const SEED_COUNT: usize = 64;
const MAX_SUCCESSORS: usize = 256;
/// A safety factor on upper bounds, which are summed in a different order from exact scores and so may round
/// differently.
const ROUNDING_MARGIN: f32 = 1.0001;

/// Returns the `limit` best memories for a query, best first.
pub fn rank(view: &View, query: &Query, filter: &Filter, limit: usize) -> Vec<Hit> {
    let searcher = Searcher::new(view, filter);
    let scorer = Scorer::new(&searcher, query);
    let context = query.context.as_ref().map(|context| Scorer::new(&searcher, context));
    let ranker = Ranker { searcher: &searcher, query, scorer, context };
    if !query.is_recall {
        let best = ranker.best_matches(limit.max(SEED_COUNT));
        return ranker.to_hits(best.into_iter().map(|address| (address, Boosts::default())), limit);
    }
    let boosts =
        neighbours::compute_boosts(&searcher, &ranker.scorer, &ranker.best_matches(limit.max(SEED_COUNT)));
    ranker.to_hits(boosts.into_iter(), limit)
}

struct Ranker<'a> {
    searcher: &'a Searcher<'a>,
    query: &'a Query,
    scorer: Scorer<'a>,
    context: Option<Scorer<'a>>,
}

impl Ranker<'_> {
    /// Returns the `count` best documents by their own relevance and prior, without boosts, in no particular
    /// order.
    fn best_matches(&self, count: usize) -> Vec<DocAddress> {
        let upper_bounds: Vec<Vec<f32>> =
            (0..self.searcher.parts.len()).map(|part| self.upper_bounds(part)).collect();
        let (best, cutoff) = self.best_and_cutoff(&upper_bounds, count);
        // The prior is slow to compute, so skip documents that even the largest prior could not lift into the
        // top `count`.
        let threshold = (cutoff - best * MAX_PRIOR / RELEVANCE_POINTS).max(f32::MIN_POSITIVE);
        let mut points = Vec::new();
        for_each_at_least(&upper_bounds, threshold, |address, _| {
            let relevance = self.own_relevance(address).filter(|relevance| *relevance >= threshold)?;
            points.push((RELEVANCE_POINTS * relevance / best + self.prior(address), address));
            None
        });
        if count < points.len() {
            points.select_nth_unstable_by(count, |a, b| self.best_first(*a, *b));
            points.truncate(count);
        }
        points.into_iter().map(|(_, address)| address).collect()
    }

    /// Returns the highest relevance, and the relevance of the first document after the best `count` (0 if
    /// there is none).
    fn best_and_cutoff(&self, upper_bounds: &[Vec<f32>], count: usize) -> (f32, f32) {
        // The heap stores the floats' bits, which sort in the same order as positive floats.
        let mut kept = BinaryHeap::new();
        let mut best = 0.0_f32;
        let mut cutoff = 0.0;
        for_each_at_least(upper_bounds, f32::MIN_POSITIVE, |address, _| {
            let relevance = self.own_relevance(address).filter(|relevance| *relevance > cutoff)?;
            best = best.max(relevance);
            kept.push(Reverse(relevance.to_bits()));
            if kept.len() <= count {
                return None;
            }
            cutoff = f32::from_bits(kept.pop()?.0);
            Some(cutoff)
        });
        (best, cutoff)
    }

    fn own_relevance(&self, address: DocAddress) -> Option<f32> {
        let own = base_relevance(self.scorer.score(address)?, self.context(address));
        Some(own * self.searcher.weight(address) * self.authority(address))
    }

    /// Returns an upper bound on the own relevance of each document in a part.
    fn upper_bounds(&self, part: usize) -> Vec<f32> {
        let most = self.authority_factor(self.searcher.parts[part].segment.max_authority) * ROUNDING_MARGIN;
        let mut upper_bounds = self.scorer.upper_bounds(part, move |found| most * base_relevance(found, 0.0));
        if let Some(context) = &self.context {
            let lifts = context.upper_bounds(part, |found| CONTEXT_WEIGHT * found.strength());
            for (upper_bound, lift) in upper_bounds.iter_mut().zip(lifts) {
                *upper_bound += most * (1.0 + TITLE_SHARE) * lift;
            }
        }
        upper_bounds
    }

    fn to_hits(&self, candidates: impl Iterator<Item = (DocAddress, Boosts)>, limit: usize) -> Vec<Hit> {
        let mut scored: Vec<(DocAddress, Explanation)> =
            candidates.map(|(address, boosts)| (address, self.relevance(address, boosts))).collect();
        let best = scored.iter().map(|(_, parts)| parts.total()).fold(f32::MIN_POSITIVE, f32::max);
        let finish = |address: DocAddress, relevance: Explanation| Explanation {
            standing: self.prior(address) / TOTAL_POINTS,
            ..relevance.map(|part| part / best * RELEVANCE_POINTS / TOTAL_POINTS)
        };
        for (address, parts) in scored.iter_mut() {
            *parts = finish(*address, *parts);
        }
        scored.sort_unstable_by(|a, b| self.best_first((a.1.total(), a.0), (b.1.total(), b.0)));
        let best_few = scored.iter().take(SEED_COUNT).map(|(address, _)| *address);
        let mut same_title = same_title::find_newer(self.searcher, &self.scorer, best_few);
        let runners_up = scored.split_off(limit.min(scored.len()));

        // Add the successors of each hit, transitively, even if they do not match the query.
        let mut included: HashSet<DocAddress> = scored.iter().map(|(address, _)| *address).collect();
        let mut hits = Vec::new();
        let most = scored.len() + MAX_SUCCESSORS;
        while let Some(&(address, parts)) = scored.get(hits.len()) {
            let may_go_first =
                |other: &DocAddress| self.searcher.is_trusted(*other) || !self.searcher.is_trusted(address);
            let mut successors = if self.query.is_recall {
                neighbours::successors(self.searcher, address)
            } else {
                Vec::new()
            };
            successors.retain(may_go_first);
            // A link may say that the older memory supersedes the newer one with its title. The link then
            // takes precedence.
            let mut newer = same_title.remove(&address).unwrap_or_default();
            newer.retain(|newer| {
                may_go_first(newer) && !neighbours::successors(self.searcher, *newer).contains(&address)
            });
            for &successor in successors.iter().chain(&newer) {
                if scored.len() < most && included.insert(successor) {
                    let known = runners_up.iter().find(|(address, _)| *address == successor).copied();
                    scored.push(
                        known.unwrap_or_else(|| (successor, finish(successor, Explanation::default()))),
                    );
                }
            }
            hits.push(self.hit(address, parts, &successors, &newer));
        }
        let mut hits = put_successors_first(hits, |hit| hit);
        hits.truncate(limit);
        hits
    }

    fn hit(
        &self,
        address: DocAddress,
        parts: Explanation,
        successors: &[DocAddress],
        newer: &[DocAddress],
    ) -> Hit {
        let ids = |addresses: &[DocAddress]| {
            addresses.iter().map(|address| self.searcher.id(*address).to_owned()).collect()
        };
        let sentences = self.query.embedding.iter().flat_map(|meaning| {
            meaning
                .vector
                .dot_products(self.searcher.segment(address).vectors(meaning.space)(address.doc))
                .skip(1)
        });
        let before = self.query.is_recall.then(|| neighbours::turn_before(self.searcher, address)).flatten();
        Hit {
            id: self.searcher.id(address).to_owned(),
            parts,
            sentence_similarities: sentences.collect(),
            previous_turn: before.map(|address| self.searcher.id(address).to_owned()),
            superseded_by: ids(successors),
            may_be_superseded: self
                .searcher
                .segment(address)
                .edges
                .get(address.doc)
                .iter()
                .any(|edge| edge.other_supersedes),
            newer_with_same_title: ids(newer),
        }
    }

    fn relevance(&self, address: DocAddress, Boosts { session, links, entities }: Boosts) -> Explanation {
        let found = self.scorer.score(address);
        let is_alone = self.query.is_recall && self.searcher.session(address).is_none();
        let own = found.map_or_else(Explanation::default, |Match { words, meaning, date, .. }| Explanation {
            words,
            meaning,
            date,
            context: self.context(address),
            ..Explanation::default()
        });
        let own = own.map(|part| if is_alone { part * NO_SESSION_FACTOR } else { part });
        let mut parts = Explanation { session, links, entities, ..own };
        parts.title = found.map_or(0.0, |found| title_bonus(found, parts.total() - parts.meaning));
        parts.authority = parts.total() * (self.authority(address) - 1.0);
        parts.map(|part| part * self.searcher.weight(address))
    }

    fn authority(&self, address: DocAddress) -> f32 {
        let claimed = self.authority_factor(self.searcher.doc_values(address).authority);
        if self.searcher.is_trusted(address) { claimed } else { claimed.min(1.0) }
    }

    fn authority_factor(&self, authority: u8) -> f32 {
        if self.query.is_recall { f32::from(authority) / 100.0 } else { 1.0 }
    }

    fn context(&self, address: DocAddress) -> f32 {
        self.context.as_ref().map_or(0.0, |context| CONTEXT_WEIGHT * context.strength(address))
    }

    fn prior(&self, address: DocAddress) -> f32 {
        let mut doc_values = *self.searcher.doc_values(address);
        if !self.searcher.is_trusted(address) {
            // An untrusted writer could inflate both its memory's priority and, by recalling it, its access
            // count.
            doc_values.priority = doc_values.priority.min(DEFAULT_PRIORITY);
            doc_values.accesses = 0;
        }
        prior(&doc_values, self.query.is_recall, self.searcher.filter.now)
    }

    fn best_first(&self, a: (f32, DocAddress), b: (f32, DocAddress)) -> Ordering {
        let changed = |address: DocAddress| self.searcher.doc_values(address).updated_at;
        // Imported memories can share a time too. Their ids then decide, so that the order does not depend on the limit.
        b.0.total_cmp(&a.0)
            .then_with(|| changed(b.1).cmp(&changed(a.1)))
            .then_with(|| self.searcher.id(a.1).cmp(self.searcher.id(b.1)))
    }
}

fn base_relevance(found: Match, context: f32) -> f32 {
    let own = found.strength() + context;
    own + title_bonus(found, own - found.meaning)
}

fn title_bonus(found: Match, rest: f32) -> f32 {
    // Multiply instead of branching, so that the loop over all upper bounds can be vectorized.
    TITLE_SHARE * rest * f32::from(found.is_in_title)
}

/// Returns the query-independent part of a score, from priority, access count, confidence, tier and recency.
/// The API calls it `standing`.
fn prior(doc_values: &DocValues, counts_tier: bool, now: Time) -> f32 {
    let tier = match doc_values.tier {
        Tier::Long if counts_tier => 3.0,
        Tier::Mid if counts_tier => 1.0,
        _ => 0.0,
    };
    let recency = 1.0 / (1.0 + 0.1 * now.days_since(doc_values.updated_at).max(0.0) as f32);
    0.5 * f32::from(doc_values.priority)
        + 0.1 * f32::from(doc_values.accesses.min(50))
        + 2.0 * doc_values.confidence as f32
        + tier
        + recency
}
