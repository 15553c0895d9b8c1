//! Splits a long memory into sentences, and selects the passage that best matches a query.
//!
//! Stored vectors correspond to these sentences, so a change to the splitting requires a new embedding space
//! (see `Embedder::new`).

use std::collections::BTreeSet;
use std::ops::Range;

use ai_memory_core::model::truncate_bytes;

use crate::Query;

const PASSAGE_BYTES: usize = 600;
const MAX_SENTENCE_BYTES: usize = PASSAGE_BYTES / 2;
const MIN_SENTENCE_BYTES: usize = 24;
/// The approximate limit on a memory's sentences. In a memory with more, short lines are joined.
const MAX_SENTENCES: usize = 512;
/// The score that a passage gets for containing all of the query's words. It is added to the passage's
/// similarity.
const WORDS_WEIGHT: f32 = 0.5;

/// Returns the texts to embed for a memory: its title with the start of its content, and then each sentence
/// if the content is longer than one passage.
pub fn texts_to_embed(title: &str, content: &str) -> Vec<String> {
    let opening = format!("{title}\n{}", truncate_bytes(content, PASSAGE_BYTES));
    let sentences = if content.len() <= PASSAGE_BYTES { Vec::new() } else { sentences(content) };
    [opening].into_iter().chain(sentences.into_iter().map(|sentence| content[sentence].to_owned())).collect()
}

/// Returns the run of sentences that best matches the query, or `None` if all of `content` fits in one
/// passage. `similarities` has one value for each sentence, or is empty.
pub fn best_passage(content: &str, query: &Query, similarities: &[f32]) -> Option<String> {
    if content.len() <= PASSAGE_BYTES {
        return None;
    }
    let sentences = sentences(content);
    let found: Vec<Vec<usize>> =
        sentences.iter().map(|sentence| query.terms_found_in(&content[sentence.clone()])).collect();
    let window = |first: usize| {
        let fitting =
            sentences[first..].iter().take_while(|last| last.end - sentences[first].start <= PASSAGE_BYTES);
        first..first + fitting.count()
    };
    let score = |first: usize| {
        let distinct = found[window(first)].iter().flatten().collect::<BTreeSet<_>>().len();
        let share = distinct as f32 / query.terms.len().max(1) as f32;
        (first, WORDS_WEIGHT * share + similarities.get(first).unwrap_or(&0.0))
    };
    let starts =
        (0..sentences.len()).rev().filter(|first| !(found[*first].is_empty() && similarities.is_empty()));
    let best = window(starts.map(score).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(first, _)| first));
    Some(excerpt(content, sentences[best.start].start..sentences[best.end - 1].end))
}

fn excerpt(content: &str, range: Range<usize>) -> String {
    let before = if range.start > 0 { "… " } else { "" };
    let after = if range.end < content.len() { " …" } else { "" };
    format!("{before}{}{after}", content[range].trim())
}

/// Splits `content` into sentence ranges that cover it without gaps. An overlong sentence is split at a
/// space.
pub fn sentences(content: &str) -> Vec<Range<usize>> {
    let mut sentences = Vec::new();
    let mut start = 0;
    let shortest = MIN_SENTENCE_BYTES.max(content.len() / MAX_SENTENCES);
    while start < content.len() {
        let rest = &content[start..];
        let candidate = truncate_bytes(rest, MAX_SENTENCE_BYTES);
        let skipped = candidate.floor_char_boundary(shortest);
        let ends = [". ", "? ", "! ", "\n", "。", "？", "！"]
            .into_iter()
            .filter_map(|end| Some(skipped + candidate[skipped..].find(end)? + end.len()));
        let last_space =
            candidate.rfind(' ').map(|at| at + 1).filter(|at| *at > skipped && candidate.len() < rest.len());
        let end = start + ends.min().or(last_space).unwrap_or(candidate.len());
        sentences.push(start..end);
        start = end;
    }
    sentences
}
