//! The terms that an unfinished word may become.

use std::collections::BTreeMap;

use super::reach::Reach;
use crate::Filter;
use crate::index::view::View;
use crate::text::analyser;

const MIN_CHARS: usize = 2;
/// Of each segment.
const MAX_TRIED: usize = 2000;
const MAX_COMPLETIONS: usize = 6;
/// `deploym` has already passed its stem, `deploy`.
const MAX_PAST_THE_STEM: usize = 4;
const MIN_STEM_BYTES: usize = 4;

/// The commonest among the memories in reach. A word that they have as it stands is taken to be finished.
pub fn completions(view: &View, filter: &Filter, text: &str) -> Vec<String> {
    let typed = text.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let reach = Reach::new(view, filter);
    let count =
        |term: &str| reach.parts.iter().map(|part| part.count(part.segment.postings(term))).sum::<usize>();
    let start = analyser::without_accents(typed).to_lowercase();
    if start.chars().count() < MIN_CHARS || analyser::substance(typed).iter().any(|term| count(term) > 0) {
        return Vec::new();
    }
    let longer = reach.parts.iter().flat_map(|part| part.segment.terms_starting(&start).take(MAX_TRIED));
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
