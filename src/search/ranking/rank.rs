//! Fuses evidence, loans and standing into one order.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, HashSet};

use ai_memory_core::model::{DEFAULT_PRIORITY, Tier, Time};

use super::evidence::{Evidence, Match};
use super::hit::{Explanation, Hit, put_successors_first};
use super::namesakes;
use super::neighbours::{self, ALONE_FACTOR, Loans};
use super::reach::{Place, Reach, each_reaching};
use crate::index::segment::Traits;
use crate::index::view::View;
use crate::{Filter, Query};

/// The best match earns this many points, against at most [`MAX_STANDING`]. So a popular memory
/// wins a near tie, but cannot pass an ordinary one that is much more relevant.
const RELEVANCE_POINTS: f32 = 100.0;
const MAX_STANDING: f32 = 16.0;
const ALL_POINTS: f32 = RELEVANCE_POINTS + MAX_STANDING;
/// What a memory gains if its title has one of the query's words, as a share of the rest but for
/// meaning, whose vector has read the title already.
const TITLE_SHARE: f32 = 0.4;
const CONTEXT_WEIGHT: f32 = 0.3;
/// So many of the best matches lend to their neighbours. It is more than any recall returns, so a
/// shorter answer is the start of a longer one.
const LENDERS: usize = 64;
const MAX_SUCCESSORS: usize = 256;
/// A ceiling is summed in another order than what it bounds.
const ROUNDING_ROOM: f32 = 1.0001;

/// The best `limit` memories, best first.
pub fn rank(view: &View, query: &Query, filter: &Filter, limit: usize) -> Vec<Hit> {
    let reach = Reach::new(view, filter);
    let evidence = Evidence::gather(&reach, query);
    let context = query.context.as_ref().map(|context| Evidence::gather(&reach, context));
    let ranker = Ranker { reach: &reach, query, evidence, context };
    if !query.is_recall {
        let best = ranker.best_matches(limit.max(LENDERS));
        return ranker.scored(best.into_iter().map(|place| (place, Loans::default())), limit);
    }
    let loans = neighbours::lend(&reach, &ranker.evidence, &ranker.best_matches(limit.max(LENDERS)));
    ranker.scored(loans.into_iter(), limit)
}

struct Ranker<'a> {
    reach: &'a Reach<'a>,
    query: &'a Query,
    evidence: Evidence<'a>,
    context: Option<Evidence<'a>>,
}

impl Ranker<'_> {
    /// The best by their own evidence and standing.
    fn best_matches(&self, count: usize) -> Vec<Place> {
        let ceilings: Vec<Vec<f32>> = (0..self.reach.parts.len()).map(|part| self.ceilings(part)).collect();
        let (best, first_out) = self.range_of_the_best(&ceilings, count);
        // Standing is slow to work out, so it is not for those that none could lift far enough.
        let floor = (first_out - best * MAX_STANDING / RELEVANCE_POINTS).max(f32::MIN_POSITIVE);
        let mut points = Vec::new();
        each_reaching(&ceilings, floor, |place, _| {
            let relevance = self.own_relevance(place).filter(|relevance| *relevance >= floor)?;
            points.push((RELEVANCE_POINTS * relevance / best + self.standing(place), place));
            None
        });
        if count < points.len() {
            points.select_nth_unstable_by(count, |a, b| self.best_first(*a, *b));
            points.truncate(count);
        }
        points.into_iter().map(|(_, place)| place).collect()
    }

    /// The highest relevance, and the next after the best `count`, or 0 if there are no more.
    fn range_of_the_best(&self, ceilings: &[Vec<f32>], count: usize) -> (f32, f32) {
        // Positive floats are in the order of their bits.
        let (mut kept, mut best, mut first_out) = (BinaryHeap::new(), 0.0_f32, 0.0);
        each_reaching(ceilings, f32::MIN_POSITIVE, |place, _| {
            let relevance = self.own_relevance(place).filter(|relevance| *relevance > first_out)?;
            best = best.max(relevance);
            kept.push(Reverse(relevance.to_bits()));
            if kept.len() <= count {
                return None;
            }
            first_out = f32::from_bits(kept.pop()?.0);
            Some(first_out)
        });
        (best, first_out)
    }

    fn own_relevance(&self, place: Place) -> Option<f32> {
        let own = worth(self.evidence.of(place)?, self.context(place));
        Some(own * self.reach.weight(place) * self.authority(place))
    }

    /// What no document's own relevance exceeds.
    fn ceilings(&self, part: usize) -> Vec<f32> {
        let most = self.factor_for(self.reach.parts[part].segment.most_authority) * ROUNDING_ROOM;
        let mut ceilings = self.evidence.ceilings(part, move |found| most * worth(found, 0.0));
        if let Some(context) = &self.context {
            let lifts = context.ceilings(part, |found| CONTEXT_WEIGHT * found.strength());
            for (ceiling, lift) in ceilings.iter_mut().zip(lifts) {
                *ceiling += most * (1.0 + TITLE_SHARE) * lift;
            }
        }
        ceilings
    }

    fn scored(&self, candidates: impl Iterator<Item = (Place, Loans)>, limit: usize) -> Vec<Hit> {
        let mut scored: Vec<(Place, Explanation)> =
            candidates.map(|(place, loans)| (place, self.relevance(place, loans))).collect();
        let best = scored.iter().map(|(_, parts)| parts.total()).fold(f32::MIN_POSITIVE, f32::max);
        let finish = |place: Place, relevance: Explanation| Explanation {
            standing: self.standing(place) / ALL_POINTS,
            ..relevance.map(|part| part / best * RELEVANCE_POINTS / ALL_POINTS)
        };
        scored.iter_mut().for_each(|(place, parts)| *parts = finish(*place, *parts));
        scored.sort_unstable_by(|a, b| self.best_first((a.1.total(), a.0), (b.1.total(), b.0)));
        let best_few = scored.iter().take(LENDERS).map(|(place, _)| *place);
        let mut namesakes = namesakes::newer(self.reach, &self.evidence, best_few);
        let runners_up = scored.split_off(limit.min(scored.len()));

        // A successor comes along even if it matches nothing, and so does its own.
        let mut included: HashSet<Place> = scored.iter().map(|(place, _)| *place).collect();
        let (mut hits, most) = (Vec::new(), scored.len() + MAX_SUCCESSORS);
        while let Some(&(place, parts)) = scored.get(hits.len()) {
            let may_go_first =
                |other: &Place| self.reach.has_standing(*other) || !self.reach.has_standing(place);
            let mut successors =
                if self.query.is_recall { neighbours::successors(self.reach, place) } else { Vec::new() };
            successors.retain(may_go_first);
            // An older memory may have been declared the successor of its newer namesake.
            let mut newer = namesakes.remove(&place).unwrap_or_default();
            newer.retain(|newer| {
                may_go_first(newer) && !neighbours::successors(self.reach, *newer).contains(&place)
            });
            for &successor in successors.iter().chain(&newer) {
                if scored.len() < most && included.insert(successor) {
                    let known = runners_up.iter().find(|(place, _)| *place == successor).copied();
                    scored.push(
                        known.unwrap_or_else(|| (successor, finish(successor, Explanation::default()))),
                    );
                }
            }
            hits.push(self.hit(place, parts, &successors, &newer));
        }
        let mut hits = put_successors_first(hits, |hit| hit);
        hits.truncate(limit);
        hits
    }

    fn hit(&self, place: Place, parts: Explanation, successors: &[Place], newer: &[Place]) -> Hit {
        let ids = |places: &[Place]| places.iter().map(|place| self.reach.id(*place).to_owned()).collect();
        let sentences = self.query.meaning.iter().flat_map(|meaning| {
            meaning.vector.products(self.reach.segment(place).vectors(meaning.space)(place.doc)).skip(1)
        });
        let before = self.query.is_recall.then(|| neighbours::turn_before(self.reach, place)).flatten();
        Hit {
            id: self.reach.id(place).to_owned(),
            parts,
            sentences: sentences.collect(),
            follows: before.map(|place| self.reach.id(place).to_owned()),
            superseded_by: ids(successors),
            may_be_superseded: self
                .reach
                .segment(place)
                .ties
                .get(place.doc)
                .iter()
                .any(|tie| tie.other_supersedes),
            newer_namesakes: ids(newer),
        }
    }

    fn relevance(&self, place: Place, Loans { session, links, entities }: Loans) -> Explanation {
        let found = self.evidence.of(place);
        let is_alone = self.query.is_recall && self.reach.session(place).is_none();
        let own = found.map_or_else(Explanation::default, |Match { words, meaning, date, .. }| Explanation {
            words,
            meaning,
            date,
            context: self.context(place),
            ..Explanation::default()
        });
        let own = own.map(|part| if is_alone { part * ALONE_FACTOR } else { part });
        let mut parts = Explanation { session, links, entities, ..own };
        parts.title = found.map_or(0.0, |found| title_bonus(found, parts.total() - parts.meaning));
        parts.authority = parts.total() * (self.authority(place) - 1.0);
        parts.map(|part| part * self.reach.weight(place))
    }

    fn authority(&self, place: Place) -> f32 {
        let claimed = self.factor_for(self.reach.traits(place).authority);
        if self.reach.has_standing(place) { claimed } else { claimed.min(1.0) }
    }

    fn factor_for(&self, authority: u8) -> f32 {
        if self.query.is_recall { f32::from(authority) / 100.0 } else { 1.0 }
    }

    fn context(&self, place: Place) -> f32 {
        self.context.as_ref().map_or(0.0, |context| CONTEXT_WEIGHT * context.strength(place))
    }

    fn standing(&self, place: Place) -> f32 {
        let mut traits = *self.reach.traits(place);
        if !self.reach.has_standing(place) {
            // Its writer can recall it as often as they like, too.
            (traits.priority, traits.accesses) = (traits.priority.min(DEFAULT_PRIORITY), 0);
        }
        standing(&traits, self.query.is_recall, self.reach.filter.now)
    }

    fn best_first(&self, a: (f32, Place), b: (f32, Place)) -> Ordering {
        let changed = |place: Place| self.reach.traits(place).updated_at;
        b.0.total_cmp(&a.0).then_with(|| changed(b.1).cmp(&changed(a.1)))
    }
}

fn worth(found: Match, context: f32) -> f32 {
    let own = found.strength() + context;
    own + title_bonus(found, own - found.meaning)
}

fn title_bonus(found: Match, rest: f32) -> f32 {
    // A branch would keep the pass over all ceilings from using vector instructions.
    TITLE_SHARE * rest * f32::from(found.is_in_title)
}

fn standing(traits: &Traits, counts_tier: bool, now: Time) -> f32 {
    let tier = match traits.tier {
        Tier::Long if counts_tier => 3.0,
        Tier::Mid if counts_tier => 1.0,
        _ => 0.0,
    };
    let recency = 1.0 / (1.0 + 0.1 * now.days_since(traits.updated_at).max(0.0) as f32);
    0.5 * f32::from(traits.priority)
        + 0.1 * f32::from(traits.accesses.min(50))
        + 2.0 * traits.confidence as f32
        + tier
        + recency
}
