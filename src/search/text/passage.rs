//! Cuts a long memory into sentences, and down to the part that a query is about.
//!
//! Stored vectors follow this cut, so a change to it needs a new space (see `Embedder::new`).

use std::collections::BTreeSet;
use std::ops::Range;

use ai_memory_core::model::cut;

use crate::Query;

const PASSAGE_BYTES: usize = 600;
const MAX_SENTENCE_BYTES: usize = PASSAGE_BYTES / 2;
const MIN_SENTENCE_BYTES: usize = 24;
/// A memory of very many short lines has them joined into about this many.
const MAX_SENTENCES: usize = 512;
/// What having all of the query's words is worth to a passage, beside its similarity.
const WORDS_WEIGHT: f32 = 0.5;

/// A memory's title and opening, and then each sentence if that is not all of it.
pub fn texts_to_embed(title: &str, content: &str) -> Vec<String> {
    let opening = format!("{title}\n{}", cut(content, PASSAGE_BYTES));
    let sentences = if content.len() <= PASSAGE_BYTES { Vec::new() } else { sentences(content) };
    [opening].into_iter().chain(sentences.into_iter().map(|sentence| content[sentence].to_owned())).collect()
}

/// The run of sentences that answers best, or `None` if all of `content` is short. `similarities`
/// has one for each sentence, or none.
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
    let merit = |first: usize| {
        let distinct = found[window(first)].iter().flatten().collect::<BTreeSet<_>>().len();
        let share = distinct as f32 / query.terms.len().max(1) as f32;
        (first, WORDS_WEIGHT * share + similarities.get(first).unwrap_or(&0.0))
    };
    let starts =
        (0..sentences.len()).rev().filter(|first| !(found[*first].is_empty() && similarities.is_empty()));
    let best = window(starts.map(merit).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(first, _)| first));
    Some(excerpt(content, sentences[best.start].start..sentences[best.end - 1].end))
}

fn excerpt(content: &str, range: Range<usize>) -> String {
    let before = if range.start > 0 { "… " } else { "" };
    let after = if range.end < content.len() { " …" } else { "" };
    format!("{before}{}{after}", content[range].trim())
}

/// Covers `content` without gaps. A sentence that runs on is cut at a space.
pub fn sentences(content: &str) -> Vec<Range<usize>> {
    let (mut sentences, mut start) = (Vec::new(), 0);
    let shortest = MIN_SENTENCE_BYTES.max(content.len() / MAX_SENTENCES);
    while start < content.len() {
        let rest = &content[start..];
        let reach = cut(rest, MAX_SENTENCE_BYTES);
        let skipped = reach.floor_char_boundary(shortest);
        let ends = [". ", "? ", "! ", "\n", "。", "？", "！"]
            .into_iter()
            .filter_map(|end| Some(skipped + reach[skipped..].find(end)? + end.len()));
        let last_space =
            reach.rfind(' ').map(|at| at + 1).filter(|at| *at > skipped && reach.len() < rest.len());
        let end = start + ends.min().or(last_space).unwrap_or(reach.len());
        sentences.push(start..end);
        start = end;
    }
    sentences
}
