//! What changed between two texts, word by word.

use std::time::Duration;

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

/// After this, the rest is a coarser diff, and still a right one.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    Kept,
    Removed,
    Added,
}

#[derive(Serialize)]
pub struct Stretch {
    fate: Fate,
    text: String,
}

pub fn stretches(old: &str, new: &str) -> Vec<Stretch> {
    let mut stretches = Vec::<Stretch>::new();
    for change in TextDiff::configure().timeout(PATIENCE).diff_words(old, new).iter_all_changes() {
        let fate = match change.tag() {
            ChangeTag::Equal => Fate::Kept,
            ChangeTag::Delete => Fate::Removed,
            ChangeTag::Insert => Fate::Added,
        };
        match stretches.last_mut().filter(|last| last.fate == fate) {
            Some(last) => last.text += change.value(),
            None => stretches.push(Stretch { fate, text: change.value().to_owned() }),
        }
    }
    stretches
}
