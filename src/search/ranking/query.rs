//! Parses the text of a search or recall into a [`Query`].

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use ai_memory_core::model::{Space, Time, Vectors, Zone, truncate_bytes};

use crate::replacement::cues;
use crate::text::analyser::{self, Term, Word};
use crate::text::answer_types::AnswerTypes;
use crate::text::dates::Period;
use crate::text::language::{self, Language};
use crate::text::names::{self, NameKey};
use crate::text::voice;
use crate::weights::Weights;

/// Roughly how much of a query a model reads. A longer query is most likely a question together with pasted
/// text.
const MAX_GIST_BYTES: usize = 800;
/// A short query is taken to include pasted text if at least this many of its lines are not prose.
const MIN_PASTED_LINES: usize = 3;
/// The boolean operators that clients of ai-memory 0.10 send. They are not treated as search terms.
const OPERATORS: [&str; 4] = ["AND", "OR", "NOT", "NEAR"];

/// The embedding of a query's text.
#[derive(Clone)]
pub struct QueryEmbedding {
    pub space: Space,
    pub vector: Vectors,
    /// With more visible memories than this, the vector is compared only with those whose sketches are near
    /// it.
    pub max_exact_scan: usize,
    /// The languages, among those of the query and the memories, that the model reads badly.
    pub unread_languages: Vec<Language>,
}

/// One alternative of a boolean query. A memory matches if it has all of `present` and none of `absent`.
#[derive(Clone, Default)]
pub(crate) struct Conjunction {
    pub present: Vec<Word>,
    /// The excluded words. Each entry holds the words of the token after one `NOT`.
    pub absent: Vec<Vec<Word>>,
}

/// A parsed search query.
#[derive(Clone, Default)]
pub struct Query {
    /// The terms that are scored. They are sorted, so that floating-point sums are always taken in the same
    /// order.
    pub(crate) terms: Vec<String>,
    /// For a query with pasted text, the sorted terms of the question itself. They outweigh the pasted terms.
    pub(crate) gist_terms: Vec<String>,
    /// The lower-case word from which each term came, for the terms that are plain words.
    pub(crate) spellings: BTreeMap<String, String>,
    /// In a recall, the question without any pasted text.
    pub(crate) gist: String,
    pub language: Option<Language>,
    /// The names that the question mentions.
    pub(crate) names: Vec<NameKey>,
    /// Whether the question is about the one who asks it.
    pub(crate) is_about_self: bool,
    pub(crate) asks_for: AnswerTypes,
    /// Whether the question asks what held at an earlier time, so that replacements do not go first.
    pub(crate) is_about_the_past: bool,
    /// The alternatives of a boolean query. If there are any, a memory must satisfy at least one.
    pub(crate) required: Vec<Conjunction>,
    /// Whether every memory that passes the filter matches.
    pub(crate) matches_all: bool,
    /// Whether this is a recall, in which matches boost related memories and successors rank first.
    pub(crate) is_recall: bool,
    pub(crate) period: Period,
    pub embedding: Option<QueryEmbedding>,
    /// A second query for the topic of the conversation. It reorders the matches, but adds none.
    pub context: Option<Box<Query>>,
    pub weights: Weights,
}

impl Query {
    /// Builds a query that matches memories with any word of `text`.
    pub fn any_word(text: &str) -> Self {
        let language = Language::detect(text);
        let spellings = spellings(text);
        let mut terms = scoring_terms(&words(text));
        let is_stop_word =
            |term: &String| language.zip(spellings.get(term)).is_some_and(|(it, word)| it.is_stop_word(word));
        if !terms.iter().all(is_stop_word) {
            terms.retain(|term| !is_stop_word(term));
        }
        Self { terms, spellings, language, ..Self::default() }
    }

    /// Builds a recall query, which matches by any word of `text` or by a date that `text` mentions.
    pub fn question(text: &str, now: Time, zone: &Zone) -> Self {
        let gist = gist_of_question(text);
        let gist_terms = if gist == text { Vec::new() } else { Self::any_word(&gist).terms };
        let period = Period::parse(&gist, now, zone.offset_at(now));
        Self {
            is_recall: true,
            is_about_the_past: cues::asks_about_the_past(&gist),
            period,
            gist_terms,
            language: Language::detect(&gist),
            names: names::mentioned_names(&gist),
            is_about_self: voice::self_reference(&gist) > 0.0,
            asks_for: AnswerTypes::asked_by(&gist),
            gist: gist.into_owned(),
            ..Self::any_word(text)
        }
    }

    /// Adds the words of `text` to the terms that can match.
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

    /// Builds a query that requires every word of `text`. `OR` separates alternatives, and `NOT` between two
    /// words excludes the second.
    pub fn all_words(text: &str) -> Self {
        let mut alternatives = Vec::new();
        let mut current = Conjunction::default();
        let mut negates = false;
        for token in text.split_whitespace() {
            match token {
                "OR" => alternatives.push(std::mem::take(&mut current)),
                "AND" | "NEAR" => {}
                "NOT" if !current.present.is_empty() => negates = true,
                _ if std::mem::take(&mut negates) => current.absent.push(analyser::tokenize(token)),
                _ => current.present.extend(analyser::tokenize(token)),
            }
        }
        alternatives.push(current);
        Self { spellings: spellings(text), ..Self::requiring(alternatives) }
    }

    /// Builds a query that requires every word of `text`, and treats operators as ordinary words. It is for
    /// names and for selecting memories to remove, where a stray `OR` must not widen the selection.
    pub fn all_words_literal(text: &str) -> Self {
        Self::requiring(vec![Conjunction { present: analyser::tokenize(text), absent: Vec::new() }])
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

    /// The terms of the question itself, without those of any pasted text.
    pub(crate) fn asked_terms(&self) -> &[String] {
        if self.gist_terms.is_empty() { &self.terms } else { &self.gist_terms }
    }

    pub fn everything() -> Self {
        Self { matches_all: true, ..Self::default() }
    }

    /// Returns the fraction of the query's terms that occur in `text`, from 0 to 1.
    pub fn share_found_in(&self, text: &str) -> f64 {
        let found: BTreeSet<usize> = self.terms_found_in(text).into_iter().collect();
        found.len() as f64 / self.terms.len().max(1) as f64
    }

    /// Returns the index in `terms` of each occurrence of a query term in `text`.
    pub(crate) fn terms_found_in(&self, text: &str) -> Vec<usize> {
        let words = analyser::tokenize(text);
        words
            .iter()
            .flat_map(Word::terms)
            .filter_map(|term| self.terms.binary_search(&term.text).ok())
            .collect()
    }
}

/// Extracts the question from a query, leaving out any pasted text such as logs or code.
pub fn gist_of_question(text: &str) -> Cow<'_, str> {
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
    let prose = Vec::from_iter(lines.iter().copied().filter(|line| is_prose(line)));
    if text.len() <= MAX_GIST_BYTES {
        // A question such as "Why does this happen?" only refers to the pasted text, so it cannot replace
        // that text.
        let own_words = prose.join(" ");
        let stands_alone =
            lines.len() >= prose.len() + MIN_PASTED_LINES && analyser::content_terms(&own_words).len() > 1;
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
        asking.extend(lines.first().map(|first| truncate_bytes(first, MAX_GIST_BYTES / 4).to_owned()));
    }
    asking.join(" ").into()
}

/// Whether a line looks like a natural sentence. A log line starts with a time or a level, or is full of
/// symbols.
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
    text.split_whitespace().filter(|token| !OPERATORS.contains(token)).flat_map(analyser::tokenize).collect()
}

/// Maps the term of each plain word to the word. Identifiers are left out, since they have no other forms.
fn spellings(text: &str) -> BTreeMap<String, String> {
    let plain =
        text.split_whitespace().filter(|token| !token.contains(|c: char| c == '_' || c.is_ascii_digit()));
    let spelling = |word: &str| match &analyser::tokenize(word)[..] {
        [Word { parts, .. }] if parts.len() == 1 => Some((parts[0].text.clone(), language::lowercase(word))),
        _ => None,
    };
    BTreeSet::from_iter(plain.flat_map(language::words)).into_iter().filter_map(spelling).collect()
}

/// Returns the sorted, distinct terms to score. Stop words are included only if the query has nothing else.
fn scoring_terms(words: &[Word]) -> Vec<String> {
    let terms = || words.iter().flat_map(|word| word.whole.iter().chain(&word.parts));
    let has_content_terms = terms().any(|term| !term.is_stop_word);
    let counts = |term: &&Term| !(term.is_stop_word && has_content_terms);
    let distinct: BTreeSet<&str> = terms().filter(counts).map(|term| term.text.as_str()).collect();
    distinct.into_iter().map(Into::into).collect()
}
