//! Estimates how likely a hit is to answer the question. Unlike the score, which is scaled to the best hit,
//! the estimate can be compared across queries.

use super::formula::{Formula, Scored};
use super::neighbours;
use super::searcher::DocAddress;
use crate::text::{analyser, names};
use crate::weights::named_numbers;

/// A hit stands out if it is closer to the query than the candidate at this place by similarity.
const BACKGROUND_PLACE: usize = 6;

named_numbers! {
    /// The signs that a hit answers the question. A term's weight is its idf.
    Evidence {
        /// Always 1, for the intercept.
        constant,
        /// The similarity in meaning.
        similarity,
        /// How far the similarity exceeds that of the other candidates.
        margin,
        /// The share of the query's weight that the hit has.
        cover,
        /// The share of the query's weight that no visible memory has.
        unknown,
        /// The logarithm of the number of query terms that the hit has.
        terms_found,
        /// The logarithm of the number of query terms that the hit lacks.
        terms_missing,
        /// 1 if the hit lacks a name, identifier or number of the query.
        lacks_name,
        /// 1 if the hit dates from a time that the query names.
        date,
        /// 1 if the hit is a turn, whose vector lacks its context.
        is_turn,
        /// 1 if the question asks for a time or an amount, and the hit gives none.
        lacks_answer_type,
        /// The greatest share of the query's weight in one term that the hit lacks.
        rarest_missing,
        /// The share of the hit's score by words that comes from its title.
        in_title,
        /// The share of the hit's score that comes from a top hit that names it.
        referred,
        /// 1 if the hit is a turn that ends in a question.
        asks,
        /// 1 if the hit is the turn after a question.
        replies,
    }
}

/// Gathers the evidence for the hits of one query.
pub struct EvidenceGatherer<'a> {
    formula: &'a Formula<'a>,
    background_similarity: f32,
    /// Whether each query term is part of a name, an identifier or a number.
    are_specific: Vec<bool>,
}

impl<'a> EvidenceGatherer<'a> {
    pub fn new(formula: &'a Formula<'a>, candidates: &[Scored]) -> Self {
        let query = formula.query;
        let mut similarities = Vec::from_iter(candidates.iter().map(|it| similarity(formula, it.address)));
        similarities.sort_unstable_by(|a, b| b.total_cmp(a));
        let floor = formula.weights.min_similarity;
        let specific = Vec::from_iter(names::specific_words(&query.gist).flat_map(analyser::content_terms));
        Self {
            formula,
            background_similarity: similarities.get(BACKGROUND_PLACE).map_or(floor, |it| it.max(floor)),
            are_specific: query.terms.iter().map(|term| specific.contains(term)).collect(),
        }
    }

    pub fn evidence(&self, Scored { address, parts }: Scored) -> Evidence {
        let Formula { searcher, scorer, query, .. } = self.formula;
        let bm25 = &scorer.bm25;
        // An answer often leaves out the words of the question just before it.
        let turns = neighbours::with_neighbours(searcher, address);
        let scores = Vec::from_iter(turns.into_iter().map(|turn| bm25.term_scores(turn)));
        let is_asked = |term: &usize| query.asked_terms().binary_search(&query.terms[*term]).is_ok();
        let asked = Vec::from_iter((0..query.terms.len()).filter(is_asked));
        let (found, missing): (Vec<usize>, Vec<usize>) =
            asked.iter().partition(|term| scores.iter().any(|scores| scores[**term] > 0.0));
        let whole = asked.iter().map(|term| bm25.idfs[*term]).sum::<f32>().max(f32::MIN_POSITIVE);
        let unknown = missing.iter().filter(|term| bm25.terms[**term].doc_freq == 0);
        let similarity = similarity(self.formula, address);
        // A name that had to be corrected may well be another person's, as `Martina` is for `Martine`.
        let corrected = found.iter().filter(|term| bm25.terms[**term].is_corrected);
        let doc_values = searcher.doc_values(address);
        Evidence {
            constant: 1.0,
            similarity,
            margin: if scorer.trusts_meaning() { similarity - self.background_similarity } else { 0.0 },
            cover: found.iter().map(|term| bm25.match_weight(*term)).sum::<f32>() / whole,
            unknown: unknown.map(|term| bm25.idfs[*term]).sum::<f32>() / whole,
            terms_found: (found.len() as f32).ln_1p(),
            terms_missing: (missing.len() as f32).ln_1p(),
            lacks_name: missing.iter().chain(corrected).any(|term| self.are_specific[*term]).into(),
            date: query.period.closeness_of(doc_values),
            is_turn: searcher.session(address).is_some().into(),
            lacks_answer_type: ((query.asks_for.time || query.asks_for.amount)
                && !doc_values.gives.time
                && !doc_values.gives.amount)
                .into(),
            rarest_missing: missing.iter().map(|term| bm25.idfs[*term]).fold(0.0, f32::max) / whole,
            in_title: bm25.title_share(address),
            referred: (parts.entities / parts.total().max(f32::MIN_POSITIVE)).min(1.0),
            asks: (searcher.session(address).is_some() && doc_values.ends_with_question).into(),
            replies: neighbours::turn_before(searcher, address)
                .is_some_and(|it| searcher.doc_values(it).ends_with_question)
                .into(),
        }
    }
}

fn similarity(formula: &Formula, address: DocAddress) -> f32 {
    let similarities = formula.scorer.similarities.as_ref().filter(|_| formula.scorer.trusts_meaning());
    similarities.map_or(0.0, |similarities| similarities.get(address))
}

/// How likely a hit is to answer the question.
#[derive(Clone, Copy)]
pub struct Relevance {
    /// From 0 to 1.
    pub probability: f32,
    /// The probability below which the hit is too weak to rely on.
    threshold: f32,
    pub evidence: Evidence,
    /// Whether the evidence includes a similarity in meaning.
    pub has_meaning: bool,
}

impl Relevance {
    pub(super) fn new(formula: &Formula, evidence: Evidence) -> Self {
        // A memory that waits for its vectors is judged by its words, as in the keyword tier.
        let has_meaning = evidence.similarity != 0.0;
        let classifier = formula.query.weights.relevance.choose(has_meaning);
        let probability = classifier.probability(evidence);
        Self { probability, threshold: classifier.threshold, evidence, has_meaning }
    }

    pub fn is_weak(&self) -> bool {
        self.probability < self.threshold
    }

    /// Returns this relevance as that of a memory which, with the given probability, answers the same question.
    pub fn passed_on(self, probability: f32) -> Self {
        Self { probability: self.probability * probability, ..self }
    }
}
