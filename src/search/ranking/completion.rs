//! Prefix completion: finds the indexed terms that an unfinished word may become.

use std::collections::BTreeMap;

use super::searcher::Searcher;
use crate::Filter;
use crate::index::view::View;
use crate::text::analyser;

const MIN_CHARS: usize = 2;
/// The most terms with the typed prefix that are examined in each segment.
const MAX_CANDIDATES_PER_SEGMENT: usize = 2000;
const MAX_COMPLETIONS: usize = 6;
/// How many bytes the typed text may extend beyond an indexed stem. For example, `deploym` is already longer
/// than its stem, `deploy`.
const MAX_PAST_THE_STEM: usize = 4;
const MIN_STEM_BYTES: usize = 4;

/// Returns the completions of the last word of `text` that are most common in the visible memories. Returns
/// none if that word already matches a memory, since it is then taken to be finished.
pub fn completions(view: &View, filter: &Filter, text: &str) -> Vec<String> {
    let typed = text.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let searcher = Searcher::new(view, filter);
    let count = |term: &str| {
        searcher.parts.iter().map(|part| part.doc_freq(part.segment.postings(term))).sum::<usize>()
    };
    let start = analyser::fold_accents(typed).to_lowercase();
    if start.chars().count() < MIN_CHARS || analyser::content_terms(typed).iter().any(|term| count(term) > 0)
    {
        return Vec::new();
    }
    let longer = searcher
        .parts
        .iter()
        .flat_map(|part| part.segment.terms_with_prefix(&start).take(MAX_CANDIDATES_PER_SEGMENT));
    let stems = (start.len().saturating_sub(MAX_PAST_THE_STEM).max(MIN_STEM_BYTES)..start.len())
        .filter_map(|end| start.get(..end));
    let mut counts = BTreeMap::new();
    for term in longer.chain(stems.rev().find(|stem| count(stem) > 0)) {
        counts.entry(term).or_insert_with(|| count(term));
    }
    let mut found = Vec::from_iter(counts.into_iter().filter(|(_, count)| *count > 0));
    found.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    found.into_iter().take(MAX_COMPLETIONS).map(|(term, _)| term.to_owned()).collect()
}
