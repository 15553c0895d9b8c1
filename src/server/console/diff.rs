//! A word-by-word diff of two texts.

use std::time::Duration;

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

/// The time limit for a diff. After it, the rest of the diff is coarser but still correct.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum DiffKind {
    Kept,
    Removed,
    Added,
}

/// A run of text that was kept, removed or added.
#[derive(Serialize)]
pub struct DiffSpan {
    fate: DiffKind,
    text: String,
}

pub fn diff_words(old: &str, new: &str) -> Vec<DiffSpan> {
    let mut spans = Vec::<DiffSpan>::new();
    for change in TextDiff::configure().timeout(DIFF_TIMEOUT).diff_words(old, new).iter_all_changes() {
        let fate = match change.tag() {
            ChangeTag::Equal => DiffKind::Kept,
            ChangeTag::Delete => DiffKind::Removed,
            ChangeTag::Insert => DiffKind::Added,
        };
        match spans.last_mut().filter(|last| last.fate == fate) {
            Some(last) => last.text += change.value(),
            None => spans.push(DiffSpan { fate, text: change.value().to_owned() }),
        }
    }
    spans
}
