//! Text analysis, shared by memories and queries: terms, languages, names, dates and passages. Nothing here
//! does I/O.

pub(crate) mod analyser;
pub(crate) mod answer_types;
pub(crate) mod dates;
mod irregular_forms;
pub(crate) mod language;
pub(crate) mod languages;
pub(crate) mod names;
pub(crate) mod passage;
pub mod statements;
mod stop_words;
pub(crate) mod typos;
pub(crate) mod voice;

/// Hashes a text in a way that is the same in every process, so that snapshots can hold the result.
pub(crate) fn hash(text: &str) -> u64 {
    let hash = blake3::hash(text.as_bytes());
    u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

/// Builds a pattern that matches any of the alternatives as whole words, ignoring case.
pub(crate) fn any_of(alternatives: &str) -> regex::Regex {
    regex::Regex::new(&format!(r"(?i-u)\b(?:{alternatives})\b")).expect("the pattern is a constant")
}
