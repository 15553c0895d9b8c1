//! The column types of replicated records, and their validation.

use std::str::FromStr;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules, split_birthplace};
use ai_memory_store::db::Arg;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The largest count that a record may hold. It is far above real use, and small enough that sums cannot
/// overflow.
pub const MAX_COUNT: i64 = 1 << 44;
/// The latest time, in microseconds, that RFC 3339 can express in every time zone.
const MAX_MICROS: i64 = 253_402_207_200_999_999;
/// How far in the future a stamp may be. A stamp from a fast clock is accepted, but the stamps that follow it
/// must still be valid times.
const MAX_YEARS_AHEAD: i64 = 200;
const MAX_NAME_BYTES: usize = 1024;
const MAX_JSON_BYTES: usize = 1 << 16;

pub enum Column {
    /// Text, with a validator that is given the column's name and the text.
    Text(fn(&str, &str) -> Result<()>),
    Count,
    Integer,
    /// The time of a change, from the hybrid logical clock of the site that made it.
    Stamp,
    /// A plain time. It does not order competing changes in a merge, so a fast clock does no harm.
    Timestamp,
    Bytes(usize),
    Optional(&'static Column),
}

pub const NAME: Column = Column::Text(check_name);
pub const MEMORY_ID: Column = Column::Text(rules::memory_id);
pub const NAMESPACE: Column = Column::Text(rules::namespace);
pub const BIRTHPLACE: Column = Column::Text(|field, text| rules::namespace(field, split_birthplace(text).0));
pub const HASH: Column = Column::Text(check_hash);

impl Column {
    pub fn check(&self, name: &str, value: &Value) -> Result<()> {
        let is_up_to = |max| value.as_i64().is_some_and(|number| (0..=max).contains(&number));
        match (self, value) {
            (Self::Optional(_), Value::Null) => Ok(()),
            (Self::Optional(column), _) => column.check(name, value),
            (Self::Text(check), Value::String(text)) => check(name, text),
            (Self::Text(_), _) => rules::require(false, name, "must be text"),
            (Self::Count, _) => rules::require(is_up_to(MAX_COUNT), name, "must be a count"),
            (Self::Integer, _) => rules::require(value.is_i64(), name, "must be a whole number"),
            (Self::Timestamp, _) => {
                rules::require(is_up_to(MAX_MICROS), name, "must be a time in microseconds")
            }
            (Self::Stamp, _) => {
                Self::Timestamp.check(name, value)?;
                self.stamp_in(value).map_or(Ok(()), |stamp| check_not_far_future(name, stamp))
            }
            (Self::Bytes(length), _) => {
                let fits = value.as_str().is_some_and(|text| is_hex(text, *length));
                rules::require(fits, name, format_args!("must be {length} bytes in lower-case hex"))
            }
        }
    }

    pub fn stamp_in(&self, value: &Value) -> Option<Time> {
        match self {
            Self::Optional(column) => column.stamp_in(value),
            Self::Stamp => value.as_i64().map(Time::from_micros),
            _ => None,
        }
    }

    pub fn to_arg(&self, value: &Value) -> Arg {
        match self {
            Self::Optional(column) => column.to_arg(value),
            Self::Text(_) => value.as_str().into(),
            Self::Count | Self::Integer | Self::Stamp | Self::Timestamp => value.as_i64().into(),
            Self::Bytes(_) => value.as_str().and_then(|text| hex::decode(text).ok()).into(),
        }
    }
}

fn check_not_far_future(field: &str, stamp: Time) -> Result<()> {
    let is_in_range = stamp <= Time::now().plus_seconds(MAX_YEARS_AHEAD * 365 * 86_400);
    rules::require(
        is_in_range,
        field,
        format_args!("{stamp} is more than {MAX_YEARS_AHEAD} years ahead of this site's clock"),
    )
}

fn is_hex(text: &str, bytes: usize) -> bool {
    text.len() == 2 * bytes && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn check_hash(field: &str, text: &str) -> Result<()> {
    rules::require(is_hex(text, 32), field, "must be a hash in lower-case hex")
}

pub fn check_name(field: &str, text: &str) -> Result<()> {
    rules::text(field, text, MAX_NAME_BYTES)
}

pub fn check_enum<T: FromStr>(field: &str, text: &str) -> Result<()> {
    rules::require(text.parse::<T>().is_ok(), field, "is no word that this site knows")
}

pub fn check_json<T: DeserializeOwned>(field: &str, text: &str) -> Result<()> {
    let is_valid = text.len() <= MAX_JSON_BYTES && serde_json::from_str::<T>(text).is_ok();
    rules::require(is_valid, field, "is not the JSON that this site expects")
}
