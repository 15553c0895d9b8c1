//! Parses the slightly invalid JSON that agents and editors write.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde_json::Value;

use crate::files::bom_len;

/// Replaces each escaped lone surrogate with the escape of U+FFFD, which has the same length. Text that was
/// cut inside an emoji has one, and strict parsers reject it.
pub fn replace_lone_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\\\\|\\u(?i:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(d[89a-f][0-9a-f]{2}))")
            .expect("it is valid")
    });
    ESCAPE.replace_all(json, |found: &Captures| found.get(1).map_or(&found[0], |_| br"\ufffd").to_vec())
}

/// Parses JSON leniently. Returns `None` if it is invalid even so, or would take too much memory.
pub fn parse(bytes: &[u8]) -> Option<Value> {
    super::json_size::check(bytes, super::json_size::MAX_FILE_PARSED_BYTES).ok()?;
    // In concatenated files, a record in the middle may start with a byte order mark.
    let text = std::str::from_utf8(&bytes[bom_len(bytes)..]).ok()?;
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_slice(&replace_lone_surrogates(text.as_bytes())))
        .ok()
}
