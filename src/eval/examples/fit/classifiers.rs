//! Fits the classifiers: of relevance, and of whether one memory replaces another.

use ai_memory_eval::Question;
use ai_memory_search::replacement::{ChangeSigns, Verdict};
use ai_memory_search::weights::{ByMeans, ChangeClassifier, Evidence, Weights};

use rayon::prelude::*;

use crate::corpus::Corpus;
use crate::logistic::{self, Example};
use crate::sets::{Part, Set};

/// The category of the questions whose misleading documents were replaced by their evidence.
const CHANGED: &str = "changed";
/// The category of the questions whose misleading documents only look like a replacement of their evidence.
const BOTH_HOLD: &str = "both_hold";
/// The sets have more changes than lookalikes, and real stores probably have fewer.
const LOOKALIKE_WEIGHT: f64 = 2.0;
/// The share of rightly answered questions about facts that may be marked weak.
const FALSELY_WEAK: f64 = 0.15;
/// The lowest threshold at which nine in ten of the fitted sets' lookalikes keep their place.
const REPLACES_FROM: f32 = 0.42;
/// How many hits of each recall are examples of relevance.
const JUDGED_HITS: usize = 3;
/// The weight of a pair whose older memory is not what the question is about. There are many more of those.
const BYSTANDER_WEIGHT: f64 = 0.1;

fn fitted(sets: &[Set]) -> impl Iterator<Item = &Set> {
    sets.iter().filter(|set| !set.is_held_back)
}

fn chosen<T>(classifiers: &mut ByMeans<T>, has_meaning: bool) -> &mut T {
    if has_meaning { &mut classifiers.with_meaning } else { &mut classifiers.words_alone }
}

fn is_about(question: &Question, key: &str) -> bool {
    let has_changed = question.category.as_deref() == Some(CHANGED);
    question.evidence.contains(key) || (has_changed && question.misleading.contains(key))
}

/// Whether the labels say that the newer memory of a verdict replaces the older.
pub fn is_a_change(corpus: &Corpus, verdict: &Verdict) -> bool {
    let mut changes = corpus.history.questions.iter().filter(|it| it.category.as_deref() == Some(CHANGED));
    changes.any(|it| {
        it.misleading.contains(corpus.key_of(&verdict.older_id))
            && is_about(it, corpus.key_of(&verdict.newer_id))
    })
}

pub fn fit(sets: &[Set], weights: &mut Weights) {
    for has_meaning in [true, false] {
        *chosen(&mut weights.replaces_hit, has_meaning) =
            fit_changes(&pairs_in_recalls(sets, weights, has_meaning));
        *chosen(&mut weights.replaces_stored, has_meaning) =
            fit_changes(&pairs_in_stores(sets, weights, has_meaning));
        chosen(&mut weights.relevance, has_meaning).coefficients =
            logistic::fit(&hits(sets, weights, has_meaning));
        chosen(&mut weights.relevance, has_meaning).threshold = weak_below(sets, weights, has_meaning);
    }
}

struct LabelledPair {
    signs: ChangeSigns,
    is_a_change: bool,
    /// Whether the labels say that the two look alike and both hold.
    is_a_lookalike: bool,
    weight: f64,
}

impl LabelledPair {
    fn new(corpus: &Corpus, verdict: &Verdict, weight: f64) -> Self {
        let [older, newer] = [&verdict.older_id, &verdict.newer_id].map(|id| corpus.key_of(id));
        let mut questions =
            corpus.history.questions.iter().filter(|it| it.category.as_deref() == Some(BOTH_HOLD));
        let is_a_lookalike = questions.any(|it| it.evidence.contains(older) && it.misleading.contains(newer));
        Self { signs: verdict.signs, is_a_change: is_a_change(corpus, verdict), is_a_lookalike, weight }
    }
}

fn fit_changes(pairs: &[LabelledPair]) -> ChangeClassifier {
    let is_on_topic = |pair: &LabelledPair| pair.is_a_change || pair.is_a_lookalike;
    let of_topic = pairs.iter().map(|pair| Example {
        features: pair.signs,
        label: is_on_topic(pair),
        weight: pair.weight,
    });
    let of_change = pairs.iter().filter(|pair| is_on_topic(pair)).map(|pair| Example {
        // The lookalikes were written to have words such as `now`, which must not come to count against a change.
        features: ChangeSigns { announces_change: 0.0, ..pair.signs },
        label: pair.is_a_change,
        weight: pair.weight * if pair.is_a_lookalike { LOOKALIKE_WEIGHT } else { 1.0 },
    });
    ChangeClassifier {
        same_topic: logistic::fit(&Vec::from_iter(of_topic)),
        is_a_change: logistic::fit(&Vec::from_iter(of_change)),
        threshold: REPLACES_FROM,
    }
}

fn pairs_in_recalls(sets: &[Set], weights: &Weights, has_meaning: bool) -> Vec<LabelledPair> {
    let pairs = |corpus: &Corpus, at: usize, question: &Question| {
        let verdicts = corpus.recall(at, weights, has_meaning).verdicts;
        let pair = |verdict: &Verdict| {
            let is_asked = is_about(question, corpus.key_of(&verdict.older_id));
            LabelledPair::new(corpus, verdict, if is_asked { 1.0 } else { BYSTANDER_WEIGHT })
        };
        Vec::from_iter(
            verdicts
                .iter()
                .filter(|it| it.has_meaning == has_meaning && it.signs.is_unlike_the_labelled == 0.0)
                .map(pair),
        )
    };
    fitted(sets).flat_map(|set| set.map(Part::Fitted, pairs)).flatten().collect()
}

fn pairs_in_stores(sets: &[Set], weights: &Weights, has_meaning: bool) -> Vec<LabelledPair> {
    let corpora = Vec::from_iter(fitted(sets).filter(|set| set.has_facts()).flat_map(|set| &set.corpora));
    let pairs = |corpus: &Corpus| {
        Vec::from_iter(
            corpus.store_each(weights, has_meaning).iter().map(|it| LabelledPair::new(corpus, it, 1.0)),
        )
    };
    corpora.into_par_iter().flat_map_iter(pairs).collect()
}

pub fn hits_of(set: &Set, part: Part, weights: &Weights, has_meaning: bool) -> Vec<Example<Evidence>> {
    let examples = set.map(part, |corpus, at, question| {
        let hits = corpus.rank(at, weights, has_meaning).into_iter().take(JUDGED_HITS);
        let judged =
            hits.filter_map(|hit| Some((hit.relevance.filter(|it| it.has_meaning == has_meaning)?, hit.id)));
        Vec::from_iter(judged.map(|(relevance, id)| Example {
            features: relevance.evidence,
            label: is_about(question, corpus.key_of(&id)),
            weight: 1.0,
        }))
    });
    examples.into_iter().flatten().collect()
}

/// Returns the examples of relevance, weighted so that each set counts the same.
fn hits(sets: &[Set], weights: &Weights, has_meaning: bool) -> Vec<Example<Evidence>> {
    let mut all = Vec::new();
    for set in fitted(sets).filter(|set| !set.is_twin) {
        let examples = hits_of(set, Part::Fitted, weights, has_meaning);
        let weight = 500.0 / examples.len().max(500) as f64;
        all.extend(examples.into_iter().map(|example| Example { weight, ..example }));
    }
    all
}

fn weak_below(sets: &[Set], weights: &Weights, has_meaning: bool) -> f32 {
    let of_right_answer = |corpus: &Corpus, at: usize, _: &Question| {
        let hits = corpus.recall(at, weights, has_meaning).hits;
        Some(hits.first()?.relevance?.probability).filter(|_| corpus.outcome(at, &hits).is_answered)
    };
    let facts = fitted(sets).filter(|set| set.has_facts());
    let mut relevances =
        Vec::from_iter(facts.flat_map(|set| set.map(Part::Fitted, of_right_answer)).flatten());
    relevances.sort_by(f32::total_cmp);
    (relevances[(relevances.len() as f64 * FALSELY_WEAK) as usize] * 100.0).round() / 100.0
}
