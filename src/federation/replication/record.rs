//! Records as they travel. docs/peer-protocol.md specifies them.

use std::fmt::{self, Display};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, rules};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Place;

const MAX_KEY_PARTS: usize = 4;
const MAX_PART_BYTES: usize = 2048;

/// Names a record. With its first part alone, it names all of its kind that start so.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: String,
    pub parts: Vec<String>,
}

impl Key {
    pub fn subject(&self) -> &str {
        self.parts.first().map_or("", String::as_str)
    }

    /// Whether it is fit to be looked up, and to be kept in quarantine.
    pub fn check(&self) -> Result<()> {
        let fits = |text: &String| text.len() <= MAX_PART_BYTES && !text.contains('\0');
        let is_sound = self.parts.len() <= MAX_KEY_PARTS && self.parts.iter().chain([&self.kind]).all(fits);
        rules::require(is_sound, "key", "is too long, or holds a NUL")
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
    /// Of its key, by which a site that does not know its kind can name it.
    #[serde(default)]
    pub parts: Vec<String>,
    /// Bytes are in hex, and times in microseconds since 1970.
    pub row: Object,
    /// A revision's, unless it was purged, dropped or withheld.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
}

#[derive(Serialize, Deserialize)]
pub struct Text {
    #[serde(with = "hex")]
    pub salt: [u8; 16],
    pub body: String,
}

/// Enough of a record to tell whether it is needed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub key: Key,
    #[serde(with = "hex")]
    pub fingerprint: [u8; 16],
    /// 0 without a text.
    pub text_bytes: usize,
    #[serde(skip)]
    pub place: Place,
}

/// Why a record was not taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub key: Key,
    pub reason: String,
}

/// A column as a part of a key.
pub(super) fn as_part(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The text in a column of a row that has been checked, or "" for a null.
pub(super) fn text_in<'a>(row: &'a Object, column: &str) -> &'a str {
    row.get(column).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn number_in(row: &Object, column: &str) -> Option<i64> {
    row.get(column).and_then(Value::as_i64)
}
