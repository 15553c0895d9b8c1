//! Instants with microsecond precision, and their forms as RFC 3339 text and Unix seconds.

use std::fmt::{self, Display};
use std::str::FromStr;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

const MICROS_PER_SECOND: i64 = 1_000_000;
/// The start of the year 0, in Unix seconds. An offset can move a parsed time before it, and RFC 3339 cannot
/// express such a time.
const EARLIEST_SECOND: i64 = -62_167_219_200;

/// An instant, in RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, ToSchema, BorshSerialize, BorshDeserialize)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Time(i64);

impl Time {
    pub fn now() -> Self {
        Self(super::clock::now())
    }

    pub fn as_timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_microsecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub fn millis(self) -> i64 {
        self.0.div_euclid(1000)
    }

    pub fn plus_seconds(self, seconds: i64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(MICROS_PER_SECOND)))
    }

    pub fn minus_days(self, days: u32) -> Self {
        self.plus_seconds(-86_400 * i64::from(days))
    }

    pub fn seconds_since(self, earlier: Self) -> f64 {
        self.0.saturating_sub(earlier.0) as f64 / MICROS_PER_SECOND as f64
    }

    pub fn days_since(self, earlier: Self) -> f64 {
        self.seconds_since(earlier) / 86_400.0
    }

    /// Returns the next stamp of a hybrid logical clock whose last stamp is `self`: the wall clock, or just
    /// after `self` if that is later.
    pub fn tick(self) -> Self {
        Self::now().max(self.just_after())
    }

    pub fn just_after(self) -> Self {
        Self(self.0 + 1)
    }

    /// Returns the latest time that normal clock skew explains, five minutes from now. A later stamp comes
    /// from a clock that ran fast.
    pub fn max_plausible() -> Self {
        Self::now().plus_seconds(300)
    }
}

impl Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.6}", self.as_timestamp().display_with_offset(jiff::tz::Offset::UTC))
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |text: &str| text.parse::<jiff::Timestamp>().ok();
        let instant = parse(text)
            .or_else(|| parse(&format!("{text}T00:00:00Z")))
            // A query string decodes an unescaped `+02:00` as ` 02:00`.
            .or_else(|| text.rsplit_once(' ').and_then(|(time, zone)| parse(&format!("{time}+{zone}"))))
            .filter(|_| text.starts_with(|first: char| first.is_ascii_digit()))
            .filter(|instant| instant.as_microsecond() >= EARLIEST_SECOND * MICROS_PER_SECOND);
        instant
            .map(|instant| Self(instant.as_microsecond()))
            .ok_or("expected an RFC 3339 time with its offset, such as 2031-05-01T09:30:00Z, or a date")
    }
}

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}

/// A time, in seconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "Value")]
pub struct UnixTime(i64);

impl From<Time> for UnixTime {
    fn from(time: Time) -> Self {
        Self(time.0.div_euclid(MICROS_PER_SECOND))
    }
}

impl From<UnixTime> for Time {
    fn from(UnixTime(seconds): UnixTime) -> Self {
        Self::default().plus_seconds(seconds)
    }
}

impl TryFrom<Value> for UnixTime {
    type Error = &'static str;

    /// Accepts Unix seconds or RFC 3339. Fractions of a second are rounded up, so that no deadline comes
    /// early.
    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let written = value.as_str().and_then(|text| text.parse::<Time>().ok());
        let seconds =
            written.map(|time| Self::from(Time(time.0 + MICROS_PER_SECOND - 1)).0).or(value.as_i64());
        seconds
            .filter(|seconds| (0..=jiff::Timestamp::MAX.as_second()).contains(seconds))
            .map(Self)
            .ok_or("expected whole Unix seconds or an RFC 3339 time, from 1970 to 9999")
    }
}

/// An instant in RFC 3339, kept as it was written because signatures cover the text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WrittenTime {
    pub text: String,
    pub instant: Time,
}

impl PartialSchema for WrittenTime {
    fn schema() -> RefOr<Schema> {
        Time::schema()
    }
}

impl ToSchema for WrittenTime {}

impl TryFrom<String> for WrittenTime {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { instant: text.parse()?, text })
    }
}

impl From<WrittenTime> for String {
    fn from(time: WrittenTime) -> Self {
        time.text
    }
}

impl From<Time> for WrittenTime {
    fn from(instant: Time) -> Self {
        Self { text: instant.to_string(), instant }
    }
}
