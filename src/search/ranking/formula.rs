//! The formula of a memory's score. The ranking and the upper bounds that speed it up both come from here.

use ai_memory_core::model::{DEFAULT_PRIORITY, Tier};

use super::hit::Explanation;
use super::neighbours::Boosts;
use super::scorer::{Match, Scorer};
use super::searcher::{DocAddress, Searcher};
use crate::Query;
use crate::text::answer_types::AnswerTypes;
use crate::text::voice;
use crate::weights::RankingWeights;

/// The points of the best match. Standing adds far fewer, so a popular memory wins a near tie, but cannot
/// outrank one that matches much better.
pub const MATCH_POINTS: f32 = 100.0;
const MAX_COUNTED_ACCESSES: u8 = 50;
const MAX_PRIORITY: f32 = 10.0;
/// A safety factor on upper bounds, which are summed in a different order from exact scores and so may round
/// differently.
const ROUNDING_MARGIN: f32 = 1.0001;

/// A candidate and the parts of its score.
#[derive(Clone, Copy)]
pub struct Scored {
    pub address: DocAddress,
    pub parts: Explanation,
}

/// What the formula knows of a memory, apart from its standing.
#[derive(Clone, Copy)]
struct Signals {
    found: Match,
    context: f32,
    boosts: Boosts,
    /// What is known of a turn, or `None` for a memory that is in no session.
    turn: Option<TurnSignals>,
    gives: AnswerTypes,
    authority: f32,
    namespace_weight: f32,
}

#[derive(Clone, Copy)]
struct TurnSignals {
    is_speaker_named: bool,
    is_a_statement: bool,
    self_reference: f32,
}

/// The turn that neither gains nor loses by its speaker. The weights for speakers thus order turns among
/// themselves, and do not lift them all above the memories that are in no session.
const TYPICAL_TURN: TurnSignals =
    TurnSignals { is_speaker_named: false, is_a_statement: true, self_reference: 0.7 };

pub struct Formula<'a> {
    pub searcher: &'a Searcher<'a>,
    pub query: &'a Query,
    pub weights: &'a RankingWeights,
    pub scorer: Scorer<'a>,
    context: Option<Scorer<'a>>,
    /// The query's terms as the keys of speakers, sorted.
    speakers: Vec<u32>,
}

impl<'a> Formula<'a> {
    pub fn new(searcher: &'a Searcher<'a>, query: &'a Query) -> Self {
        let mut speakers = Vec::from_iter(query.terms.iter().map(|term| voice::speaker_key(term)));
        speakers.sort_unstable();
        Self {
            searcher,
            query,
            weights: &query.weights.ranking,
            scorer: Scorer::new(searcher, query),
            context: query.context.as_ref().map(|context| Scorer::new(searcher, context)),
            speakers,
        }
    }

    /// Applies the formula. Each part rises with each signal, and in proportion to the memory's own scores.
    fn apply(&self, signals: Signals) -> Explanation {
        let Signals { found, context, boosts, turn, gives, authority, namespace_weight } = signals;
        let weights = self.weights;
        let mut parts = Explanation {
            words: found.words,
            meaning: found.meaning,
            date: found.date,
            context: weights.context * context,
            ..Explanation::default()
        };
        if self.query.is_recall {
            let own_factor = if turn.is_some() { 1.0 } else { weights.without_session };
            parts = parts.map(|part| part * own_factor);
            parts.title = weights.named_by_query * boosts.is_named * parts.total();
            parts.session = boosts.session;
            parts.links = boosts.links;
            parts.entities = boosts.entities;
            parts.speaker = turn
                .map_or(0.0, |turn| self.speaker_factor(turn) / self.speaker_factor(TYPICAL_TURN) - 1.0)
                * parts.total();
            parts.answer_type = self.answer_type_share(gives) * parts.total();
            parts.authority = (authority - 1.0) * parts.total();
        }
        parts.map(|part| part * namespace_weight)
    }

    fn answer_type_share(&self, gives: AnswerTypes) -> f32 {
        let asked = self.query.asks_for;
        self.weights.says_when * f32::from(asked.time && gives.time)
            + self.weights.says_how_much * f32::from(asked.amount && gives.amount)
    }

    fn speaker_factor(&self, turn: TurnSignals) -> f32 {
        let when_asked = if self.query.is_about_self { self.weights.self_reference_when_asked } else { 0.0 };
        1.0 + self.weights.speaker * f32::from(turn.is_speaker_named)
            + self.weights.states * f32::from(turn.is_a_statement)
            + (self.weights.self_reference + when_asked) * turn.self_reference
    }

    /// Returns the parts of a document's score, without its standing and before scaling to the best match.
    pub fn parts(&self, address: DocAddress, boosts: Boosts) -> Explanation {
        self.apply(self.signals(address, self.scorer.score(address), boosts))
    }

    /// Returns a document's score without boosts or standing, or `None` if it does not match.
    pub fn own_score(&self, address: DocAddress) -> Option<f32> {
        let found = self.scorer.score(address)?;
        Some(self.apply(self.signals(address, Some(found), Boosts::default())).total())
    }

    fn signals(&self, address: DocAddress, found: Option<Match>, boosts: Boosts) -> Signals {
        let doc_values = self.searcher.doc_values(address);
        let authority = f32::from(doc_values.authority) / 100.0;
        Signals {
            found: found.unwrap_or_default(),
            context: found.and(self.context.as_ref()).map_or(0.0, |context| context.strength(address)),
            boosts,
            turn: self.searcher.session(address).map(|_| TurnSignals {
                is_speaker_named: self.speakers.binary_search(&doc_values.speaker).is_ok(),
                is_a_statement: !doc_values.ends_with_question,
                self_reference: f32::from(doc_values.self_reference) / 100.0,
            }),
            gives: doc_values.gives,
            authority: if self.searcher.is_trusted(address) { authority } else { authority.min(1.0) },
            namespace_weight: self.searcher.weight(address),
        }
    }

    /// Returns an upper bound on the [`Self::own_score`] of each document in a part. The formula is applied
    /// once, to the most favourable signals that the part can have, and scaled by each document's strength.
    pub fn upper_bounds(&self, part: usize) -> Vec<f32> {
        let segment = self.searcher.parts[part].segment;
        let best_turn = segment.has_turns.then_some(TurnSignals {
            is_speaker_named: true,
            is_a_statement: true,
            self_reference: 1.0,
        });
        let gain = |found: Match, context: f32| {
            let authority = f32::from(segment.max_authority) / 100.0;
            let signals = Signals {
                found,
                context,
                boosts: Boosts::default(),
                turn: None,
                gives: AnswerTypes::ALL,
                authority,
                namespace_weight: 1.0,
            };
            let [alone, in_session] =
                [None, best_turn].map(|turn| self.apply(Signals { turn, ..signals }).total());
            ROUNDING_MARGIN * alone.max(in_session)
        };
        let mut upper_bounds =
            self.scorer.upper_bounds(part, gain(Match { words: 1.0, ..Match::default() }, 0.0));
        if let Some(context) = &self.context {
            let lifts = context.upper_bounds(part, gain(Match::default(), 1.0));
            for (upper_bound, lift) in upper_bounds.iter_mut().zip(lifts) {
                *upper_bound += lift;
            }
        }
        upper_bounds
    }

    /// Returns the points that do not depend on the query: for priority, use, confidence, tier and recency.
    pub fn standing(&self, address: DocAddress) -> f32 {
        let doc_values = self.searcher.doc_values(address);
        // An untrusted writer could inflate both its memory's priority and, by recalling it, its access count.
        let is_trusted = self.searcher.is_trusted(address);
        let priority =
            if is_trusted { doc_values.priority } else { doc_values.priority.min(DEFAULT_PRIORITY) };
        let accesses = if is_trusted { doc_values.accesses } else { 0 };
        let tier = Some(doc_values.tier).filter(|_| self.query.is_recall);
        let days = self.searcher.filter.now.days_since(doc_values.updated_at).max(0.0) as f32;
        self.standing_of(priority.into(), accesses, doc_values.confidence as f32, tier, days)
    }

    pub fn max_standing(&self) -> f32 {
        self.standing_of(MAX_PRIORITY, u8::MAX, 1.0, Some(Tier::Long), 0.0)
    }

    fn standing_of(
        &self,
        priority: f32,
        accesses: u8,
        confidence: f32,
        tier: Option<Tier>,
        days: f32,
    ) -> f32 {
        let weights = self.weights;
        let of_tier = match tier {
            Some(Tier::Long) => weights.long_tier,
            Some(Tier::Mid) => weights.mid_tier,
            _ => 0.0,
        };
        weights.per_priority * priority
            + weights.per_access * f32::from(accesses.min(MAX_COUNTED_ACCESSES))
            + weights.confidence * confidence
            + of_tier
            + weights.recency / (1.0 + 0.1 * days)
    }

    /// Orders two documents with their scores, best first.
    pub fn best_first(&self, a: (f32, DocAddress), b: (f32, DocAddress)) -> std::cmp::Ordering {
        let changed = |address: DocAddress| self.searcher.doc_values(address).updated_at;
        // Imported memories can share a time too. Their ids then decide, so that the order does not depend on
        // the limit.
        b.0.total_cmp(&a.0)
            .then_with(|| changed(b.1).cmp(&changed(a.1)))
            .then_with(|| self.searcher.id(a.1).cmp(self.searcher.id(b.1)))
    }

    pub fn sort(&self, ranking: &mut [Scored]) {
        ranking.sort_unstable_by(|a, b| {
            self.best_first((a.parts.total(), a.address), (b.parts.total(), b.address))
        });
    }
}
