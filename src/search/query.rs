use std::collections::BTreeSet;

use super::analyser::{self, Term, Word};
use super::dates::Period;
use crate::inference::Space;
use crate::model::{Time, Vectors};

const MAX_WORDS: usize = 128;
const MAX_TERMS: usize = 512;
/// Clients of ai-memory 0.10 send these, which it dropped too. Nothing in a query is syntax.
const OPERATORS: [&str; 4] = ["AND", "OR", "NOT", "NEAR"];

/// A text as a vector.
#[derive(Clone)]
pub struct Meaning {
    pub space: Space,
    pub vector: Vectors,
    /// Among more memories than this, it is compared only with those whose sketches are near.
    pub max_exact_scan: usize,
}

/// What to look for.
#[derive(Clone, Default)]
pub struct Query {
    /// The terms that earn a score, sorted, so that sums are always taken in one order.
    pub(super) terms: Vec<String>,
    /// The words that a memory must all have.
    pub(super) required: Vec<Word>,
    /// Whether every memory that passes the filter matches.
    pub(super) matches_all: bool,
    /// Whether matches lend to their neighbours, and successors come first.
    pub(super) is_recall: bool,
    pub(super) period: Period,
    pub meaning: Option<Meaning>,
    /// What the conversation is about. It reorders the matches, and adds none.
    pub context: Option<Box<Query>>,
}

impl Query {
    /// Any word matches. Words past the first 128 are ignored.
    pub fn any_word(text: &str) -> Self {
        let mut words = words(text);
        words.truncate(MAX_WORDS);
        Self { terms: scoring_terms(&words), ..Self::default() }
    }

    /// Any word matches, and so does a day that the text names.
    pub fn question(text: &str, now: Time) -> Self {
        Self { is_recall: true, period: Period::named_in(text, now), ..Self::any_word(text) }
    }

    /// Any of these words matches too.
    pub fn or_any_word(self, text: &str) -> Self {
        self.or_any_term(Self::any_word(text).terms)
    }

    pub fn or_any_term(mut self, terms: Vec<String>) -> Self {
        self.terms.extend(terms);
        self.terms.sort();
        self.terms.dedup();
        self
    }

    pub fn without_words(self) -> Self {
        Self { terms: Vec::new(), ..self }
    }

    pub fn all_words(text: &str) -> Self {
        Self::requiring(words(text))
    }

    /// For choosing what to remove. Dropping the `NOT` of `NOT done` would pick the opposite.
    pub fn all_words_and_operators(text: &str) -> Self {
        Self::requiring(analyser::words(text))
    }

    fn requiring(mut required: Vec<Word>) -> Self {
        let mut seen = BTreeSet::new();
        required.retain(|word| seen.insert(word.terms().map(|term| term.text.clone()).collect::<Vec<_>>()));
        Self { terms: scoring_terms(&required), required, ..Self::default() }
    }

    pub fn everything() -> Self {
        Self { matches_all: true, ..Self::default() }
    }

    /// How many of the query's terms `text` has, from 0 for none to 1 for all.
    pub fn share_found_in(&self, text: &str) -> f64 {
        let found: BTreeSet<usize> = self.terms_found_in(text).into_iter().collect();
        found.len() as f64 / self.terms.len().max(1) as f64
    }

    /// Positions in `terms`, with repeats.
    pub(super) fn terms_found_in(&self, text: &str) -> Vec<usize> {
        let words = analyser::words(text);
        words
            .iter()
            .flat_map(Word::terms)
            .filter_map(|term| self.terms.binary_search(&term.text).ok())
            .collect()
    }
}

fn words(text: &str) -> Vec<Word> {
    text.split_whitespace().filter(|token| !OPERATORS.contains(token)).flat_map(analyser::words).collect()
}

/// Stop words count only in a query that has nothing else.
fn scoring_terms(words: &[Word]) -> Vec<String> {
    let terms = || words.iter().flat_map(|word| word.whole.iter().chain(&word.parts));
    let has_substance = terms().any(|term| !term.is_stop_word);
    let counts = |term: &&Term| !(term.is_stop_word && has_substance);
    let distinct: BTreeSet<&str> =
        terms().filter(counts).take(MAX_TERMS).map(|term| term.text.as_str()).collect();
    distinct.into_iter().map(Into::into).collect()
}
