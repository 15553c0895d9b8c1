use std::fmt::{self, Display};
use std::str::FromStr;

use ai_memory_store::journal::Cursor;
use serde::{Deserialize, Serialize};

/// A place between two events, and the id of the one before it. It means the same on every replica of a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Bookmark {
    pub position: i64,
    /// How many of that entry's subjects are behind it.
    pub passed: u32,
    /// The start of that entry's hash, which a restore would change.
    check: u64,
}

impl Bookmark {
    pub fn after(entry: Cursor) -> Self {
        Self {
            position: entry.position,
            passed: u32::MAX,
            check: u64::from_be_bytes(std::array::from_fn(|index| entry.hash[index])),
        }
    }

    pub fn passing(self, passed: u32) -> Self {
        Self { passed, ..self }
    }

    pub fn is_in(self, entry: Cursor) -> bool {
        self == Self::after(entry).passing(self.passed)
    }
}

impl Display for Bookmark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:012x}{:08x}{:016x}", self.position, self.passed, self.check)
    }
}

impl FromStr for Bookmark {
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

impl TryFrom<String> for Bookmark {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Bookmark> for String {
    fn from(bookmark: Bookmark) -> Self {
        bookmark.to_string()
    }
}
