//! Cursors in the event feed, and their text form.

use std::fmt::{self, Display};
use std::str::FromStr;

use ai_memory_store::journal::Cursor;
use serde::{Deserialize, Serialize};

/// A position between two events, which is also the id of the earlier event. It is valid on every replica of
/// a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct EventCursor {
    pub position: i64,
    /// How many subjects of the journal entry at `position` come before the cursor.
    pub passed: u32,
    /// The first bytes of the journal entry's hash, which detect that a restore has replaced the entry.
    check: u64,
}

impl EventCursor {
    pub fn after(entry: Cursor) -> Self {
        Self {
            position: entry.position,
            passed: u32::MAX,
            check: u64::from_be_bytes(std::array::from_fn(|index| entry.hash[index])),
        }
    }

    pub fn with_subjects_passed(self, subjects_passed: u32) -> Self {
        Self { passed: subjects_passed, ..self }
    }

    pub fn points_into(self, entry: Cursor) -> bool {
        self == Self::after(entry).with_subjects_passed(self.passed)
    }
}

impl Display for EventCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:012x}{:08x}{:016x}", self.position, self.passed, self.check)
    }
}

impl FromStr for EventCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_hex = text.len() == 36 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let number = |range| u64::from_str_radix(text.get(range).filter(|_| is_hex)?, 16).ok();
        let parsed = || {
            Some(Self {
                position: number(0..12)? as i64,
                passed: number(12..20)? as u32,
                check: number(20..36)?,
            })
        };
        parsed().ok_or("is not the id of any event")
    }
}

impl TryFrom<String> for EventCursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<EventCursor> for String {
    fn from(cursor: EventCursor) -> Self {
        cursor.to_string()
    }
}
