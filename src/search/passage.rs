//! Cuts a long memory down to the part that a query is about.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Query;

const PASSAGE_BYTES: usize = 600;
const MAX_SENTENCE_BYTES: usize = PASSAGE_BYTES / 2;

/// The run of sentences with the most of the query's terms, or `None` if all of `content` is short.
pub fn best_passage(content: &str, query: &Query) -> Option<String> {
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
    let distinct_terms =
        |window: &Range<usize>| found[window.clone()].iter().flatten().collect::<BTreeSet<_>>().len();
    let starts = (0..sentences.len()).rev().filter(|first| !found[*first].is_empty());
    let best = starts.map(window).max_by_key(distinct_terms).unwrap_or_else(|| window(0));
    Some(excerpt(content, sentences[best.start].start..sentences[best.end - 1].end))
}

fn excerpt(content: &str, range: Range<usize>) -> String {
    let before = if range.start > 0 { "… " } else { "" };
    let after = if range.end < content.len() { " …" } else { "" };
    format!("{before}{}{after}", content[range].trim())
}

/// Covers `content` without gaps. A sentence that runs on is cut at a space.
fn sentences(content: &str) -> Vec<Range<usize>> {
    let (mut sentences, mut start) = (Vec::new(), 0);
    while start < content.len() {
        let rest = &content[start..];
        let reach = &rest[..rest.floor_char_boundary(MAX_SENTENCE_BYTES)];
        let ends = [". ", "? ", "! ", "\n", "。", "？", "！"]
            .into_iter()
            .filter_map(|end| Some(reach.find(end)? + end.len()));
        let last_space = reach.rfind(' ').map(|at| at + 1).filter(|_| reach.len() < rest.len());
        let end = start + ends.min().or(last_space).unwrap_or(reach.len());
        sentences.push(start..end);
        start = end;
    }
    sentences
}
