//! The wire format of replicated records. docs/reference/peer-protocol.md specifies it.

use std::fmt::{self, Display};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, rules};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Placement;

const MAX_KEY_PARTS: usize = 4;
const MAX_PART_BYTES: usize = 2048;

/// Identifies a record. A key with only its first part selects all records of the kind that have that first
/// part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: String,
    pub parts: Vec<String>,
}

impl Key {
    pub fn subject(&self) -> &str {
        self.parts.first().map_or("", String::as_str)
    }

    /// Checks that the key is safe to use in a query and to store in the quarantine.
    pub fn check(&self) -> Result<()> {
        let fits = |text: &String| text.len() <= MAX_PART_BYTES && !text.contains('\0');
        let is_valid = self.parts.len() <= MAX_KEY_PARTS && self.parts.iter().chain([&self.kind]).all(fits);
        rules::require(is_valid, "key", "is too long, or holds a NUL")
    }
}

impl Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.parts.join(" "))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub kind: String,
    /// The parts of the record's key, so that a site that does not know the kind can still identify the
    /// record.
    #[serde(default)]
    pub parts: Vec<String>,
    /// The row's columns. Bytes are in hex, and times are in microseconds since 1970.
    pub row: Object,
    /// A revision's text, unless it was purged, dropped or withheld.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
}

#[derive(Serialize, Deserialize)]
pub struct Text {
    #[serde(with = "hex")]
    pub salt: [u8; 16],
    pub body: String,
}

/// A record's key and fingerprint, from which a receiver can tell whether it needs the record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub key: Key,
    #[serde(with = "hex")]
    pub fingerprint: [u8; 16],
    /// The size of the record's text, or 0 if it has none.
    pub text_bytes: usize,
    #[serde(skip)]
    #[serde(rename = "place")]
    pub placement: Placement,
}

/// The key of a refused record, and the reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub key: Key,
    pub reason: String,
}

/// Formats a column's value as a part of a key.
pub(super) fn to_key_part(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Returns the text in a column of a validated row, or an empty string for a null.
pub(super) fn text_in<'a>(row: &'a Object, column: &str) -> &'a str {
    row.get(column).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn number_in(row: &Object, column: &str) -> Option<i64> {
    row.get(column).and_then(Value::as_i64)
}
