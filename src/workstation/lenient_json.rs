//! JSON as agents and editors really write it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// A text that was cut inside an emoji has half a surrogate pair, which no strict parser takes.
pub fn parse(bytes: &[u8]) -> Option<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2}))")
            .expect("it is valid")
    });
    // Files that were joined have a byte order mark in the middle.
    let text = std::str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    let mend =
        |found: &Captures| if found.get(1).is_some() { "\u{fffd}".to_owned() } else { found[0].to_owned() };
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&ESCAPE.replace_all(text, mend))).ok()
}
