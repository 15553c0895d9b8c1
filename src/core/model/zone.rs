//! The caller's time zone, which decides when its days begin and end.

use jiff::civil::Date;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::Time;
use crate::error::{Error, Result};

/// The name of the input field that holds the time zone.
pub const TIMEZONE: &str = "timezone";

#[derive(Clone)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl Zone {
    pub fn system() -> Self {
        Self(TimeZone::try_system().unwrap_or(TimeZone::UTC))
    }

    pub fn parse(name: &str) -> Result<Self> {
        // A query string decodes an unescaped `+02:00` as ` 02:00`.
        let name = name.strip_prefix(' ').map_or_else(|| name.to_owned(), |offset| format!("+{offset}"));
        let unknown =
            |_| Error::invalid(TIMEZONE, "expected a name such as Europe/Paris, or an offset such as +02:00");
        DateTimeParser::new().parse_time_zone(name).map(Self).map_err(unknown)
    }

    /// Returns a name that [`Self::parse`] accepts: the IANA name, or else the current offset.
    pub fn name(&self) -> String {
        let offset = || Time::now().as_timestamp().to_zoned(self.0.clone()).strftime("%:z").to_string();
        self.0.iana_name().map_or_else(offset, Into::into)
    }

    /// Returns the zone's offset at `time`, in seconds ahead of UTC.
    pub fn offset_at(&self, time: Time) -> i32 {
        self.0.to_offset(time.as_timestamp()).seconds()
    }

    /// Returns the date in this zone at `time`, such as `2031-05-01`.
    pub fn date_of(&self, time: Time) -> String {
        self.0.to_datetime(time.as_timestamp()).date().to_string()
    }

    /// Returns the first and last instants of a day in this zone, or `None` unless the text is a bare date
    /// such as `2031-05-01`.
    pub fn day(&self, text: &str) -> Option<(Time, Time)> {
        let date: Date = text.parse().ok().filter(|_| text.len() == "2031-05-01".len())?;
        let start = |date: Date| Some(date.to_zoned(self.0.clone()).ok()?.timestamp().as_microsecond());
        Some((Time::from_micros(start(date)?), Time::from_micros(start(date.tomorrow().ok()?)? - 1)))
    }
}
