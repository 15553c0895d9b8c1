//! Fits the ranking's weights by coordinate ascent.

use std::ops::RangeInclusive;

use ai_memory_eval::Question;
use ai_memory_search::Hit;
use ai_memory_search::weights::{NamedNumbers, RankingWeights, Weights};

use crate::corpus::Corpus;
use crate::sets::{Part, Set};

/// The weights that are fitted, each with its least and greatest value. The sets have no links, priorities,
/// true creation dates, typos or pasted text, and none mixes turns with notes, so the weights for those are set by judgement.
const RANGES: [(&str, f32, f32); 18] = [
    ("meaning", 0.4, 3.0),
    ("clear_word_share", 0.1, 2.0),
    ("unclear_word_power", 0.0, 3.0),
    ("k1", 0.4, 2.4),
    ("b", 0.2, 1.0),
    ("length_offset", 0.0, 150.0),
    ("title", 1.0, 4.0),
    ("title_b", 0.0, 1.0),
    ("meaning_when_unread", 0.0, 0.3),
    ("clear_similarity", 0.25, 0.7),
    ("whole_text", 0.0, 1.0),
    ("sentence_penalty", 0.0, 0.05),
    ("one_word_name", 0.2, 1.0),
    ("says_when", 0.0, 0.6),
    ("says_how_much", 0.0, 0.6),
    ("named_by_query", 0.0, 1.0),
    ("named_by_hit", 0.0, 1.0),
    ("named_by_hit_power", 0.0, 4.0),
];
/// The same for the weights that affect only turns, so that a trial need not score the sets that have none.
const RANGES_OF_TURNS: [(&str, f32, f32); 18] = [
    ("meaning_of_turns", 0.2, 1.0),
    ("short_turn_words", 0.0, 20.0),
    ("from_second_last_turn", 0.0, 0.3),
    ("from_last_turn", 0.0, 0.4),
    ("from_next_turn", 0.0, 0.4),
    ("from_second_next_turn", 0.0, 0.3),
    ("words_from_second_last_turn", 0.0, 1.0),
    ("words_from_last_turn", 0.0, 1.0),
    ("words_from_next_turn", 0.0, 1.0),
    ("words_from_second_next_turn", 0.0, 1.0),
    ("from_question", 0.0, 0.6),
    ("from_session", 0.0, 1.0),
    ("speaker", 0.0, 1.0),
    ("self_reference", 0.0, 1.0),
    ("self_reference_when_asked", 0.0, 2.0),
    ("states", 0.0, 0.4),
    ("free_turns", 1.0, 11.0),
    ("turn_discount", 0.0, 0.1),
];
/// The step of each pass, as a share of a weight's range.
const STEPS: [f32; 2] = [0.2, 0.1];
/// A step must gain about as much as one more answered question does, so that noise moves no weight.
const MIN_GAIN: f64 = 0.025;
/// How much the keyword tier counts beside the default one.
const KEYWORD_SHARE: f64 = 0.2;

/// Scores the hits from 0 to 1. Credit falls gently with each place, which makes the ascent steadier than
/// recall at a fixed cut does.
fn credit(corpus: &Corpus, question: &Question, hits: &[Hit], places: usize) -> f64 {
    let mut keys = Vec::new();
    for key in hits.iter().map(|hit| corpus.key_of(&hit.id)) {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    let places = keys.iter().take(places).enumerate().filter(|(_, key)| question.evidence.contains(**key));
    places.map(|(place, _)| 0.5 + 0.5 / (place as f64 + 2.0).log2()).sum::<f64>()
        / question.evidence.len() as f64
}

/// Returns a set's part of the objective. A set counts by the square root of its number of questions, since
/// that is how its noise falls. All the sets of facts together count as one.
fn score(set: &Set, sets: &[Set], weights: &Weights) -> f64 {
    let has_facts = set.has_facts();
    let places = if has_facts { 3 } else { 10 };
    let credits = set.map(Part::Fitted, |corpus, at, question| {
        let credit = |has_meaning| credit(corpus, question, &corpus.rank(at, weights, has_meaning), places);
        // What a misleading memory does to the order is left to the search for replacements.
        let counts = !question.evidence.is_empty() && (question.misleading.is_empty() || !has_facts);
        counts.then(|| (1.0 - KEYWORD_SHARE) * credit(true) + KEYWORD_SHARE * credit(false))
    });
    let credits = Vec::from_iter(credits.into_iter().flatten());
    let like_sets = if has_facts {
        sets.iter().filter(|it| it.has_facts() && !it.is_held_back && !it.is_twin).count()
    } else {
        1
    };
    credits.iter().sum::<f64>() / ((credits.len() * like_sets).max(1) as f64).sqrt()
}

pub fn fit(sets: &[Set], weights: &mut Weights) {
    let all = Vec::from_iter(sets.iter().filter(|set| !set.is_twin));
    let with_turns = Vec::from_iter(all.iter().copied().filter(|set| set.has_turns()));
    for step in STEPS {
        for (ranges, affected) in [(&RANGES[..], &all), (&RANGES_OF_TURNS[..], &with_turns)] {
            let objective = |weights: &Weights| affected.iter().map(|set| score(set, sets, weights)).sum();
            let mut best = objective(weights);
            for &(name, least, most) in ranges {
                let step = step * (most - least);
                let mut climb = |step: f32| {
                    let start = best;
                    while let Some(trial) = moved(weights, name, step, least..=most) {
                        let score: f64 = objective(&trial);
                        if score < best + MIN_GAIN {
                            break;
                        }
                        eprintln!("{name} {step:+.3} gains {:.2}", score - best);
                        best = score;
                        *weights = trial;
                    }
                    best > start
                };
                if !climb(step) {
                    climb(-step);
                }
            }
        }
    }
}

/// Returns the weights with one of them moved by a step, unless it is at the end of its range.
fn moved(weights: &Weights, name: &str, step: f32, range: RangeInclusive<f32>) -> Option<Weights> {
    let mut trial = *weights;
    let index = RankingWeights::NAMES.iter().position(|own| *own == name).expect("the name of a weight");
    let weight = trial.ranking.numbers_mut().swap_remove(index);
    let before = *weight;
    *weight = ((before + step).clamp(*range.start(), *range.end()) * 1e3).round() / 1e3;
    (*weight != before).then_some(trial)
}
