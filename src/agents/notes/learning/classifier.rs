//! The logistic regressions that decide whether a candidate is worth keeping. `fit.py` fits them, and
//! docs/design/learning.md has the method.

use std::collections::HashMap;
use std::sync::LazyLock;

use ai_memory_search::weights::sigmoid;
use serde::Deserialize;

use super::features::Features;

pub static CLASSIFIER: LazyLock<Classifier> =
    LazyLock::new(|| serde_json::from_str(include_str!("weights.json")).expect("the weights are valid"));

#[derive(Deserialize)]
pub struct Classifier {
    /// The embedding model that the weights of meaning were fitted with.
    pub model: String,
    /// For each speaker, whether a candidate is worth keeping.
    with_meaning: HashMap<String, Regression>,
    /// The same, for a candidate without an embedding.
    by_words: HashMap<String, Regression>,
    /// Whether a user's statement is a decision, and not a rule or a fact.
    decision: Regression,
}

#[derive(Deserialize)]
struct Regression {
    /// The least probability that counts as a yes.
    threshold: f32,
    constant: f32,
    signs: HashMap<String, f32>,
    words: Vec<f32>,
    meaning: Vec<f32>,
}

impl Regression {
    fn probability_of_yes(&self, features: &Features) -> Option<f32> {
        let signs: f32 = features.signs.iter().filter_map(|sign| self.signs.get(sign)).sum();
        let words: f32 = features.words.iter().filter_map(|bucket| self.words.get(*bucket as usize)).sum();
        let meaning: f32 =
            features.meaning.iter().zip(&self.meaning).map(|(value, weight)| value * weight).sum();
        let words = words / (features.words.len().max(1) as f32).sqrt();
        Some(sigmoid(self.constant + signs + words + meaning)).filter(|it| *it >= self.threshold)
    }
}

impl Classifier {
    /// Returns `None` if the candidate is not worth keeping.
    pub fn probability_if_kept(&self, features: &Features) -> Option<f32> {
        let regressions = if features.meaning.is_empty() { &self.by_words } else { &self.with_meaning };
        regressions.get(features.speaker)?.probability_of_yes(features)
    }

    pub fn is_decision(&self, features: &Features) -> bool {
        self.decision.probability_of_yes(features).is_some()
    }
}
