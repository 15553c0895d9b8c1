//! Cuts a long text into parts where a reader would.

use std::ops::Range;

use super::truncate_bytes;

/// The places to cut, from the best to the worst.
const GAPS: [&str; 5] = ["\n\n", "\n", ". ", "。", " "];

/// Returns ranges of at most `max_bytes` that cover `text`. Each ends after a paragraph, a line, a sentence or a
/// word, if that leaves it at least half full.
pub fn split_at_gaps(text: &str, max_bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &text[start..];
        let most = truncate_bytes(rest, max_bytes);
        let mut ends = GAPS.into_iter().filter_map(|gap| Some(most.rfind(gap)? + gap.len()));
        let gap = ends.find(|end| *end > max_bytes / 2).filter(|_| most.len() < rest.len());
        let part = start..start + gap.unwrap_or(most.len());
        start = part.end;
        (!part.is_empty()).then_some(part)
    })
}
