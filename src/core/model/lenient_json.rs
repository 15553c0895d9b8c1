//! JSON as agents and editors really write it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::Value;

/// A text that was cut inside an emoji has half a surrogate pair, which no strict parser takes. That half
/// becomes U+FFFD, in as many bytes.
pub fn mend(json: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\\\\|\\u(?i:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(d[89a-f][0-9a-f]{2}))")
            .expect("it is valid")
    });
    ESCAPE.replace_all(json, |found: &Captures| found.get(1).map_or(&found[0], |_| br"\ufffd").to_vec())
}

/// `None` also if it would take too much memory.
pub fn parse(bytes: &[u8]) -> Option<Value> {
    super::json_size::check(bytes, super::json_size::MAX_IN_A_FILE).ok()?;
    // Files that were joined have a byte order mark in the middle.
    let text = std::str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|_| serde_json::from_slice(&mend(text.as_bytes()))).ok()
}
