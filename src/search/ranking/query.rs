use std::borrow::Cow;
use std::collections::BTreeSet;

use ai_memory_core::model::{Space, Time, Vectors, Zone, cut};

use crate::text::analyser::{self, Term, Word};
use crate::text::dates::Period;

/// About what a model reads of a query. A longer one is most likely a question beside something pasted.
const MAX_GIST_BYTES: usize = 800;
/// A shorter query has something pasted in it if so many of its lines are no prose.
const MIN_PASTED_LINES: usize = 3;
/// Clients of ai-memory 0.10 send these. They are no words to look for.
const OPERATORS: [&str; 4] = ["AND", "OR", "NOT", "NEAR"];

/// A text as a vector.
#[derive(Clone)]
pub struct Meaning {
    pub space: Space,
    pub vector: Vectors,
    /// Among more memories than this, it is compared only with those whose sketches are near.
    pub max_exact_scan: usize,
}

/// One way to match: a memory has all of `present`, and none of `absent`.
#[derive(Clone, Default)]
pub(crate) struct Conjunction {
    pub present: Vec<Word>,
    /// Each is what followed one `NOT`.
    pub absent: Vec<Vec<Word>>,
}

/// What to look for.
#[derive(Clone, Default)]
pub struct Query {
    /// The terms that earn a score, sorted, so that sums are always taken in one order.
    pub(crate) terms: Vec<String>,
    /// Of a long query, the sorted terms of its gist, which outweigh those of what was pasted beside it.
    pub(crate) emphasised: Vec<String>,
    /// A memory must satisfy one of these, if there are any.
    pub(crate) required: Vec<Conjunction>,
    /// Whether every memory that passes the filter matches.
    pub(crate) matches_all: bool,
    /// Whether matches lend to their neighbours, and successors come first.
    pub(crate) is_recall: bool,
    pub(crate) period: Period,
    pub meaning: Option<Meaning>,
    /// What the conversation is about. It reorders the matches, and adds none.
    pub context: Option<Box<Query>>,
}

impl Query {
    /// Any word matches.
    pub fn any_word(text: &str) -> Self {
        Self { terms: scoring_terms(&words(text)), ..Self::default() }
    }

    /// Any word matches, and so does a day that the text names.
    pub fn question(text: &str, now: Time, zone: &Zone) -> Self {
        let gist = gist_of_question(text);
        let emphasised = if gist == text { Vec::new() } else { Self::any_word(&gist).terms };
        let period = Period::named_in(&gist, now, zone.offset_at(now));
        Self { is_recall: true, period, emphasised, ..Self::any_word(text) }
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

    /// Every word is required. `OR` separates alternatives, and `NOT` between two words excludes the second.
    pub fn all_words(text: &str) -> Self {
        let (mut alternatives, mut current, mut negates) = (Vec::new(), Conjunction::default(), false);
        for token in text.split_whitespace() {
            match token {
                "OR" => alternatives.push(std::mem::take(&mut current)),
                "AND" | "NEAR" => {}
                "NOT" if !current.present.is_empty() => negates = true,
                _ if std::mem::take(&mut negates) => current.absent.push(analyser::words(token)),
                _ => current.present.extend(analyser::words(token)),
            }
        }
        alternatives.push(current);
        Self::requiring(alternatives)
    }

    /// For a name, or for choosing what to remove, where a stray `OR` must not widen the choice.
    pub fn all_words_and_operators(text: &str) -> Self {
        Self::requiring(vec![Conjunction { present: analyser::words(text), absent: Vec::new() }])
    }

    fn requiring(mut required: Vec<Conjunction>) -> Self {
        required.retain(|conjunction| !conjunction.present.is_empty());
        for Conjunction { present, absent } in &mut required {
            let mut seen = BTreeSet::new();
            present
                .retain(|word| seen.insert(word.terms().map(|term| term.text.clone()).collect::<Vec<_>>()));
            absent.retain(|words| !words.is_empty());
        }
        let terms = BTreeSet::from_iter(required.iter().flat_map(|it| scoring_terms(&it.present)));
        Self { terms: terms.into_iter().collect(), required, ..Self::default() }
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
    pub(crate) fn terms_found_in(&self, text: &str) -> Vec<usize> {
        let words = analyser::words(text);
        words
            .iter()
            .flat_map(Word::terms)
            .filter_map(|term| self.terms.binary_search(&term.text).ok())
            .collect()
    }
}

/// What a query asks, without what was pasted beside it.
pub fn gist_of_question(text: &str) -> Cow<'_, str> {
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
    let prose = Vec::from_iter(lines.iter().copied().filter(|line| is_prose(line)));
    if text.len() <= MAX_GIST_BYTES {
        // "Why does this happen?" is about what was pasted, and cannot stand for it.
        let own_words = prose.join(" ");
        let stands_alone =
            lines.len() >= prose.len() + MIN_PASTED_LINES && analyser::substance(&own_words).len() > 1;
        return if stands_alone { own_words.into() } else { text.into() };
    }
    let sentences = lines.iter().flat_map(|line| line.split_inclusive(". ")).map(str::trim);
    let sentences = Vec::from_iter(sentences.filter(|sentence| !sentence.is_empty()));
    let end = |sentence: &&str| {
        sentence[sentence.ceil_char_boundary(sentence.len().saturating_sub(MAX_GIST_BYTES / 4))..].to_owned()
    };
    let mut asking =
        Vec::from_iter(sentences.iter().rev().filter(|it| it.ends_with(['?', '？'])).take(3).map(end));
    if asking.is_empty() {
        let lines = if prose.is_empty() { &lines } else { &prose };
        asking.extend(lines.last().map(end));
        asking.extend(lines.first().map(|first| cut(first, MAX_GIST_BYTES / 4).to_owned()));
    }
    asking.join(" ").into()
}

/// Whether a line reads as a person's sentence. A log's starts with a time or a level, or is full of symbols.
fn is_prose(line: &str) -> bool {
    let is_a_word = |token: &&str| {
        let word = token.trim_end_matches(['.', ',', '?', '!']);
        word.chars().all(|letter| letter.is_alphabetic() || "'’-，。？".contains(letter))
    };
    let tokens = Vec::from_iter(line.split_whitespace());
    let is_a_level = |token: &str| token.len() > 3 && token.bytes().all(|letter| letter.is_ascii_uppercase());
    line.ends_with(['?', '？'])
        || (tokens.first().is_some_and(|first| is_a_word(first) && !is_a_level(first))
            && 4 * tokens.iter().copied().filter(is_a_word).count() >= 3 * tokens.len())
}

fn words(text: &str) -> Vec<Word> {
    text.split_whitespace().filter(|token| !OPERATORS.contains(token)).flat_map(analyser::words).collect()
}

/// Stop words count only in a query that has nothing else.
fn scoring_terms(words: &[Word]) -> Vec<String> {
    let terms = || words.iter().flat_map(|word| word.whole.iter().chain(&word.parts));
    let has_substance = terms().any(|term| !term.is_stop_word);
    let counts = |term: &&Term| !(term.is_stop_word && has_substance);
    let distinct: BTreeSet<&str> = terms().filter(counts).map(|term| term.text.as_str()).collect();
    distinct.into_iter().map(Into::into).collect()
}
