//! Every weight of the ranking. The values are in `weights.json`, which `cargo run --release --example fit`
//! writes. docs/design/ranking.md says which of them are fitted, and to what.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use crate::ranking::relevance::Evidence;
pub use crate::replacement::{ChangeClassifier, ChangeSigns};

/// Numbers with names, which the fitting treats as a vector.
pub trait NamedNumbers: Copy + Default {
    const NAMES: &[&str];

    fn numbers_mut(&mut self) -> Vec<&mut f32>;

    fn numbers(mut self) -> Vec<f32> {
        self.numbers_mut().into_iter().map(|number| *number).collect()
    }

    /// Reads `self` as the coefficients of a logistic regression, and returns the log-odds of `features`.
    fn log_odds(self, features: Self) -> f32 {
        self.numbers().into_iter().zip(features.numbers()).map(|(weight, value)| weight * value).sum()
    }
}

pub fn sigmoid(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Declares a struct of `f32` fields that implements [`NamedNumbers`].
macro_rules! named_numbers {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$doc])* pub $field: f32,)* }

        impl $crate::weights::NamedNumbers for $name {
            const NAMES: &[&str] = &[$(stringify!($field)),*];

            fn numbers_mut(&mut self) -> Vec<&mut f32> {
                vec![$(&mut self.$field),*]
            }
        }
    };
}
pub(crate) use named_numbers;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Weights {
    pub ranking: RankingWeights,
    pub relevance: ByMeans<Classifier<Evidence>>,
    /// Whether a newer memory replaces a hit of a recall.
    pub replaces_hit: ByMeans<ChangeClassifier>,
    /// Whether a memory that is being stored replaces an older one.
    pub replaces_stored: ByMeans<ChangeClassifier>,
}

impl Weights {
    pub fn fitted() -> &'static Self {
        static FITTED: LazyLock<Weights> = LazyLock::new(|| {
            serde_json::from_str(include_str!("weights.json")).expect("a test reads the same constant")
        });
        &FITTED
    }
}

impl Default for Weights {
    fn default() -> Self {
        *Self::fitted()
    }
}

/// One classifier for when vectors can be compared, and one for when there are only words.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ByMeans<T> {
    pub with_meaning: T,
    pub words_alone: T,
}

impl<T> ByMeans<T> {
    pub fn choose(&self, has_meaning: bool) -> &T {
        if has_meaning { &self.with_meaning } else { &self.words_alone }
    }
}

/// A logistic regression, and the probability from which its answer is yes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Classifier<T> {
    pub coefficients: T,
    pub threshold: f32,
}

impl<T: NamedNumbers> Classifier<T> {
    pub fn probability(&self, features: T) -> f32 {
        sigmoid(self.coefficients.log_odds(features))
    }
}

named_numbers! {
    /// The weights of a memory's score, on a scale where the best match by words scores 1.
    RankingWeights {
        /// How quickly BM25 stops rewarding repeats of a word.
        k1,
        /// How much BM25 discounts a long text, from 0 to 1.
        b,
        /// The words that are added to every length before that, so that lengths matter less among short texts.
        length_offset,
        /// How many occurrences in the text a word in the title counts for.
        title,
        /// How much BM25 discounts a long title, from 0 to 1.
        title_b,
        /// The weight of a word that matches only once it is corrected.
        typo,
        /// In a query with pasted text, how many words of the question the pasted words together weigh.
        pasted_words,
        /// With vectors, the best match by words scores 1 only if it reaches this share of the ideal BM25
        /// score. A paraphrase shares a word or two by chance.
        clear_word_share,
        /// The power by which the score of words falls below `clear_word_share`.
        unclear_word_power,

        /// The score of the best match by meaning.
        meaning,
        /// The share of `meaning` that a turn gets. Its vector lacks the context of the turns around it.
        meaning_of_turns,
        /// A turn of this many words gets half of that share, since `Thanks, Ana!` is close to any question on Ana.
        short_turn_words,
        /// The share of `meaning` that is left in a language that the model reads badly.
        meaning_when_unread,
        /// The similarity below which meaning alone is no match.
        min_similarity,
        /// The similarity that the best match by meaning needs to get all of `meaning`.
        clear_similarity,
        /// The share of a long memory's similarity that comes from all of it, and not from its best sentence.
        whole_text,
        /// The penalty on a similarity, times the logarithm of the number of sentences. Each is another chance
        /// of an accidental match.
        sentence_penalty,
        /// The most that those two take from the best sentence's similarity, as a share of it, so that one fact in
        /// a long text is still found.
        max_length_discount,

        /// The score for dating from a time that the query names.
        date,
        /// The share by which a score rises if the question asks when, and the memory names a time.
        says_when,
        /// The share by which a score rises if the question asks how much, and the memory has a number.
        says_how_much,
        /// The weight of matching `context_tokens`.
        context,

        /// The share of its score that a turn passes to the turn two places later.
        from_second_last_turn,
        /// The share of its score that a turn passes to the next one.
        from_last_turn,
        /// The share of its score that a turn passes to the one before it.
        from_next_turn,
        /// The share of its score that a turn passes to the turn two places earlier.
        from_second_next_turn,
        /// The share that a turn passes on of its score for each query word that the turn two places later lacks.
        words_from_second_last_turn,
        /// The same share for the next turn.
        words_from_last_turn,
        /// The same share for the turn before.
        words_from_next_turn,
        /// The same share for the turn two places earlier.
        words_from_second_next_turn,
        /// The extra share of its score that a question passes to the turn that answers it.
        from_question,
        /// The share of a session's best score that each of its turns gains.
        from_session,
        /// Multiplies the own score of a memory that is in no session, to make up for the boosts of turns.
        without_session,
        /// The share by which a turn's score rises if the query names its speaker.
        speaker,
        /// The share by which a turn's score rises if it is about its speaker.
        self_reference,
        /// What is added to `self_reference` if the query is about the one who asks.
        self_reference_when_asked,
        /// The share by which a turn's score rises if it ends in a statement, and not in a question.
        states,
        /// How many turns of one session rank undiscounted.
        free_turns,
        /// The discount on each further turn of that session, so that other sessions get their place.
        turn_discount,

        /// The share of a match's score that a linked memory gains.
        link,
        /// The share of a match's score that a memory with the same `entity_id` gains.
        entity,
        /// The share by which a memory's score rises if the query names its subject.
        named_by_query,
        /// The share of a top hit's score that a memory gains if the hit names its subject.
        named_by_hit,
        /// The power of a hit's score, as a share of the best, by which its references count less.
        named_by_hit_power,
        /// The share of those boosts that a name of one word gives.
        one_word_name,
        /// A match `n` namespaces above the requested one keeps `1 / (1 + n * ancestor_discount)`.
        ancestor_discount,

        /// The points of standing for each level of priority, where the best match has 100 points.
        per_priority,
        /// The points for each of a memory's first 50 recalls.
        per_access,
        /// The points for full confidence.
        confidence,
        /// The points, in a recall, for the `long` tier.
        long_tier,
        /// The points, in a recall, for the `mid` tier.
        mid_tier,
        /// The points for having just changed, which halve in ten days.
        recency,
        /// A reranker's share of the final score. The rest is the first score, since a reranker knows nothing
        /// of links, dates or standing.
        reranker,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A name that is missing from the file would silently have the weight 0.
    #[test]
    fn the_file_has_exactly_the_weights_that_the_code_has() {
        let names = |json: &str| Vec::from_iter(json.split('"').skip(1).step_by(2).map(str::to_owned));
        assert_eq!(
            names(include_str!("weights.json")),
            names(&serde_json::to_string(Weights::fitted()).unwrap())
        );
    }
}
