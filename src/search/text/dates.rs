//! Finds the dates that a text mentions, in English or in ISO 8601. A query's dates are in the caller's time
//! zone.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use ai_memory_core::model::{Time, truncate_bytes};
use jiff::civil::{Date, date};
use jiff::{Span, ToSpan};
use regex::{Captures, Regex};

use super::any_of;
use super::stop_words::is_stop_word;
use crate::index::segment::DocValues;

/// A date, as the number of days since 1970-01-01.
pub type Day = i32;
type Days = RangeInclusive<Day>;

const EPOCH: Date = date(1970, 1, 1);
const MICROS_PER_DAY: i64 = 86_400_000_000;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 10] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
/// How many bytes at the start of a memory's title or content are searched for a date.
const OPENING_BYTES: usize = 120;
const MAX_DATES: usize = 4;
/// A date without a year matches that date in any of this many past years.
const YEARS_BACK: i16 = 20;
/// The number of days outside a period over which closeness fades to 0. People record an event some days
/// after it, and misremember dates by a few days.
const FADE_DAYS: f32 = 7.0;
const NEAR_MISS_CLOSENESS: f32 = 0.7;

/// The patterns of absolute dates. Each captures some of `day`, `month` and `year`. Where matches overlap,
/// the earlier pattern wins.
static ABSOLUTE: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let month = "(?<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|\
                 sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
    let day = r"(?<day>\d\d?)(?:st|nd|rd|th)?";
    let year = r"(?<year>(?:19|20)\d\d)";
    let within = "(?:in|during|of|early|late|mid)[ -]";
    // A bare `of` does not introduce a year, since it can precede any number, as in `a limit of 2000`.
    let within_year = "(?:in|during|early|late|mid|(?:as|spring|summer|autumn|fall|winter|start|beginning|middle|\
                       end|half|quarter|q[1-4]|rest|all|most) of)[ -]";
    [
        format!(r"{year}-(?<month>\d\d)-(?<day>\d\d)(?:T\d\d)?"),
        format!(r"{day} (?:of )?{month}\b(?:\.?,? ?{year})?"),
        format!(r"{month}\.? {day}\b(?:,? ?{year})?"),
        format!(r"{month}\.?,? (?:of )?{year}"),
        format!("{within}{month}"),
        format!("{within_year}{year}"),
    ]
    .iter()
    .map(|form| any_of(form))
    .collect()
});
/// The first this many patterns in `ABSOLUTE` match a specific day.
const DAY_FORMS: usize = 3;

static RELATIVE: LazyLock<Regex> = LazyLock::new(|| {
    let numbers = NUMBERS.join("|");
    let weekdays = WEEKDAYS.join("|");
    any_of(&format!(
        r"(?<near>today|day before yesterday|yesterday)|(?:last|past) (?<span>\d{{1,3}}|{numbers}) (?<units>day|week|month|year)s|(?<which>this|last|past) (?<period>week|month|year)|(?:last|on) (?<weekday>{weekdays})|(?<count>\d{{1,3}}|a|{numbers}) (?<unit>day|week|month|year)s? ago"
    ))
});

/// The date ranges that a query mentions.
#[derive(Clone, Default)]
pub struct Period {
    days: Vec<Days>,
    /// The caller's offset from UTC, in seconds.
    utc_offset: i32,
    /// Whether the query gave an explicit range, such as `between A and B`, `since A` or `the last 3 days`.
    is_a_range: bool,
}

impl Period {
    pub fn parse(text: &str, now: Time, utc_offset: i32) -> Self {
        let Ok(today) = EPOCH.checked_add(day_of(now.plus_seconds(utc_offset.into())).days()) else {
            return Self::default();
        };
        let mut rest = text.to_owned();
        let mut mentions = Vec::new();
        for form in ABSOLUTE.iter() {
            for found in form.captures_iter(&rest).filter(|found| is_a_date(found, &rest)).take(MAX_DATES) {
                let years = captured_number(&found, "year")
                    .map_or(today.year() - YEARS_BACK..=today.year() + 1, |year| year..=year);
                let candidates = years.filter_map(|year| resolve_absolute(&found, year)).collect();
                mentions.push(DateMention { at: found.get_match().range(), candidates });
            }
            rest = form.replace_all(&rest, |found: &Captures| "|".repeat(found[0].len())).into_owned();
        }
        let mut is_a_range = false;
        // Relative dates count only if there is no absolute one: `the last week of May` does not mean last
        // week.
        if mentions.is_empty() {
            for found in RELATIVE.captures_iter(text).take(MAX_DATES) {
                is_a_range |= found.name("span").is_some();
                let candidates = Vec::from_iter(resolve_relative(&found, today));
                mentions.push(DateMention { at: found.get_match().range(), candidates });
            }
        }
        mentions.sort_by_key(|mention| mention.at.start);
        match parse_range(&mentions, text, (today - EPOCH).get_days()) {
            Some(days) => Self { days, utc_offset, is_a_range: true },
            None => Self {
                days: mentions.into_iter().flat_map(|it| it.candidates).collect(),
                utc_offset,
                is_a_range,
            },
        }
    }

    /// Whether the period is so short that a memory from it matches the query by its date alone.
    pub fn is_short(&self) -> bool {
        let longest = if self.is_a_range { 31 } else { 7 };
        !self.days.is_empty() && self.days.iter().all(|days| days.end() - days.start() < longest)
    }

    /// Returns how close a memory's creation date, or the date in its text, is to the period, from 0 to 1.
    pub fn closeness_of(&self, doc_values: &DocValues) -> f32 {
        let made_on = day_of(doc_values.created_at.plus_seconds(self.utc_offset.into()));
        self.closeness(doc_values.named_day.into_iter().chain([made_on]))
    }

    /// Returns an upper bound on [`Self::closeness_of`] for memories whose [`days_of`] are all among `days`.
    pub fn closeness_upper_bound(&self, days: impl Iterator<Item = Day>) -> f32 {
        self.closeness(days.flat_map(|day| [day, day + self.utc_offset.signum()]))
    }

    /// Returns 1 if one of the given days is in the period. The result fades to 0 as the nearest day gets
    /// further from it.
    fn closeness(&self, own: impl Iterator<Item = Day>) -> f32 {
        if self.days.is_empty() {
            return 0.0;
        }
        let gaps =
            own.flat_map(|day| self.days.iter().map(move |days| (days.start() - day).max(day - days.end())));
        match gaps.min() {
            Some(gap @ 1..) => NEAR_MISS_CLOSENESS * (1.0 - (gap - 1) as f32 / FADE_DAYS).max(0.0),
            _ => 1.0,
        }
    }
}

/// A date in a query, with the day ranges that it may mean. A date without a year has one range for each
/// candidate year.
struct DateMention {
    at: std::ops::Range<usize>,
    candidates: Vec<Days>,
}

/// Returns the day ranges of `between A and B`, `from A to B` or `since A`, if the query has one of these
/// forms.
fn parse_range(mentions: &[DateMention], text: &str, today: Day) -> Option<Vec<Days>> {
    let first = mentions.first()?;
    let opening = text[..first.at.start].split_whitespace().next_back()?.to_lowercase();
    let starts = first.candidates.iter().map(|days| *days.start());
    match (opening.as_str(), mentions) {
        ("since", [_]) => Some(vec![starts.filter(|start| *start <= today).max()?..=today]),
        ("between" | "from", [_, last]) => {
            let joint = text.get(first.at.end..last.at.start)?.trim().to_lowercase();
            let is_dated = first.candidates.len() == 1;
            let until = |start: Day| {
                let end = last.candidates.iter().map(|days| *days.end()).find(|end| *end >= start)?;
                (is_dated || end - start < 366).then_some(start..=end)
            };
            let is_joined = ["and", "to", "until", "till", "through", "-"].contains(&joint.as_str());
            Some(Vec::from_iter(starts.filter_map(until))).filter(|days| is_joined && !days.is_empty())
        }
        _ => None,
    }
}

/// Uses the surrounding words to tell a date from a lookalike, as in `step 3 may fail` and `in 2000 ms`.
fn is_a_date(found: &Captures, text: &str) -> bool {
    const ALSO_WORDS: [&str; 6] = ["may", "march", "mar", "dec", "sep", "oct"];
    const AFTER_MAY: [&str; 12] =
        ["be", "have", "not", "also", "just", "only", "still", "very", "or", "do", "then", "again"];
    const BEFORE_A_DAY: [&str; 10] =
        ["on", "since", "until", "till", "by", "from", "before", "after", "around", "between"];
    const UNITS: [&str; 9] = ["ms", "s", "sec", "min", "kb", "mb", "gb", "px", "rpm"];
    let rest = &text[found.get_match().end()..];
    let next = rest.strip_prefix(' ').and_then(|rest| rest.split(|c: char| !c.is_alphabetic()).next());
    let Some(next) = next.filter(|next| !next.is_empty()) else { return true };
    let is_a_stop_word = is_stop_word(&next.to_lowercase());
    match (found.name("month").map(|month| month.as_str()), found.name("year")) {
        (None, _) => {
            let is_a_plural = next.starts_with(char::is_lowercase) && next.ends_with('s') && !is_a_stop_word;
            !is_a_plural && !UNITS.contains(&next.to_lowercase().as_str())
        }
        (Some(month), None) if ALSO_WORDS.contains(&month.to_lowercase().as_str()) => {
            let is_a_name = |word: &str| word.starts_with(char::is_uppercase);
            let Some(day) = found.name("day") else {
                return is_a_name(month) || is_a_name(next) || (is_a_stop_word && !AFTER_MAY.contains(&next));
            };
            let previous =
                text[..found.get_match().start()].split_whitespace().next_back().unwrap_or_default();
            let has_an_ordinal = text[day.end()..].starts_with(char::is_alphabetic);
            // A heading capitalizes every word, so `May` before another capitalized word need not be the
            // month.
            has_an_ordinal
                || BEFORE_A_DAY.contains(&previous.to_lowercase().as_str())
                || (is_a_name(month) && (!is_a_name(next) || !month.eq_ignore_ascii_case("may")))
                    && !month.chars().all(char::is_uppercase)
        }
        _ => true,
    }
}

/// Returns the UTC day on which a memory was created, and the day that its text mentions, if any.
pub fn days_of(doc_values: &DocValues) -> impl Iterator<Item = Day> {
    doc_values.named_day.into_iter().chain([day_of(doc_values.created_at)])
}

/// Returns the full date (day, month and year) near the start of `text`, if there is one.
pub fn find_leading_date(text: &str) -> Option<Day> {
    let opening = truncate_bytes(text, OPENING_BYTES);
    if !(opening.contains("20") || opening.contains("19")) {
        return None;
    }
    let mut found = ABSOLUTE[..DAY_FORMS].iter().filter_map(|form| form.captures(opening));
    found.find_map(|found| Some(*resolve_absolute(&found, captured_number(&found, "year")?)?.start()))
}

fn day_of(time: Time) -> Day {
    time.micros().div_euclid(MICROS_PER_DAY) as Day
}

fn days(first: Date, last: Date) -> Days {
    (first - EPOCH).get_days()..=(last - EPOCH).get_days()
}

fn captured_number<T: std::str::FromStr>(found: &Captures, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

fn captured_word(found: &Captures, name: &str) -> Option<String> {
    Some(found.name(name)?.as_str().to_lowercase())
}

/// Returns the 1-based position in `names` of the prefix with which the capture group `name` starts.
fn ordinal_in(names: &[&str], found: &Captures, name: &str) -> Option<i8> {
    let word = captured_word(found, name)?;
    (1..).zip(names).find_map(|(ordinal, name)| word.starts_with(name).then_some(ordinal))
}

fn resolve_absolute(found: &Captures, year: i16) -> Option<Days> {
    let month = captured_number(found, "month").or_else(|| ordinal_in(&MONTHS, found, "month"));
    let day = captured_number(found, "day");
    let first = Date::new(year, month.unwrap_or(1), day.unwrap_or(1)).ok()?;
    Some(enclosing_period(
        first,
        if day.is_some() {
            "day"
        } else if month.is_some() {
            "month"
        } else {
            "year"
        },
    ))
}

fn resolve_relative(found: &Captures, today: Date) -> Option<Days> {
    let back = |count: i16, unit: &str| {
        let span = match unit {
            "day" => Span::new().days(count),
            "week" => Span::new().weeks(count),
            "month" => Span::new().months(count),
            _ => Span::new().years(count),
        };
        today.checked_sub(span).ok()
    };
    let (count, unit) = if let Some(near) = captured_word(found, "near") {
        (i16::from(near != "today") + i16::from(near.starts_with("day before")), "day".to_owned())
    } else if let Some(unit) = captured_word(found, "units") {
        let count = captured_number(found, "span").or(ordinal_in(&NUMBERS, found, "span").map(i16::from))?;
        return Some(days(back(count, &unit)?, today));
    } else if let Some(weekday) = ordinal_in(&WEEKDAYS, found, "weekday") {
        (i16::from((today.weekday().to_monday_one_offset() - weekday + 6) % 7 + 1), "day".to_owned())
    } else if let Some(period) = captured_word(found, "period") {
        match captured_word(found, "which")?.as_str() {
            "past" => return Some(days(back(1, &period)?.tomorrow().ok()?, today)),
            which => (i16::from(which == "last"), period),
        }
    } else {
        let spelt = ordinal_in(&NUMBERS, found, "count").map(i16::from);
        (captured_number(found, "count").or(spelt).unwrap_or(1), captured_word(found, "unit")?)
    };
    Some(enclosing_period(back(count, &unit)?, &unit))
}

/// Returns the calendar day, week, month or year that contains `day`.
fn enclosing_period(day: Date, unit: &str) -> Days {
    match unit {
        "day" => days(day, day),
        "week" => {
            let monday = days(day, day).start() - Day::from(day.weekday().to_monday_zero_offset());
            monday..=monday + 6
        }
        "month" => days(day.first_of_month(), day.last_of_month()),
        _ => days(day.first_of_year(), day.last_of_year()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_names_these_days() {
        let friday = "2026-12-25T10:00:00Z".parse().unwrap();
        let cases = [
            ("what broke on 2023-05-08?", "2023-05-08", "2023-05-08"),
            ("at 2023-05-08T10:00:00Z", "2023-05-08", "2023-05-08"),
            ("the 8th of May, 2023", "2023-05-08", "2023-05-08"),
            ("Sept. 3 2024", "2024-09-03", "2024-09-03"),
            ("the last week of february 2024", "2024-02-01", "2024-02-29"),
            ("during 2021", "2021-01-01", "2021-12-31"),
            ("the limit of 2000 yesterday", "2026-12-24", "2026-12-24"),
            ("who answered in 2000 ms today?", "2026-12-25", "2026-12-25"),
            ("the summer of 2021", "2021-01-01", "2021-12-31"),
            ("Yesterday", "2026-12-24", "2026-12-24"),
            ("last week", "2026-12-14", "2026-12-20"),
            ("the past month", "2026-11-26", "2026-12-25"),
            ("last Friday", "2026-12-18", "2026-12-18"),
            ("on monday", "2026-12-21", "2026-12-21"),
            ("three days ago", "2026-12-22", "2026-12-22"),
            ("a year ago", "2025-01-01", "2025-12-31"),
        ];
        for (text, first, last) in cases {
            let expected = days(first.parse().unwrap(), last.parse().unwrap());
            assert_eq!(Period::parse(text, friday, 0).days, [expected], "{text}");
        }
        assert!(
            Period::parse("in March", friday, 0).days.contains(&days(date(2019, 3, 1), date(2019, 3, 31)))
        );
        for text in ["what broke on 3 may?", "on 3 may in the lab", "the 3rd of may deploy", "3 May deploy"] {
            assert!(Period::parse(text, friday, 0).days.contains(&days(date(2026, 5, 3), date(2026, 5, 3))));
        }
        let in_auckland = Period::parse("yesterday", "2026-12-25T20:00:00Z".parse().unwrap(), 13 * 3600);
        assert_eq!(in_auckland.days, [days(date(2026, 12, 25), date(2026, 12, 25))]);
        for text in [
            "why step 3 may fail",
            "step 3 may be slow",
            "log in may hang",
            "in 2048 rows",
            "may I march on?",
            "port 2023",
            "30 February 2023",
            "2023-13-01",
            "in maybe",
        ] {
            assert_eq!(Period::parse(text, friday, 0).days, [], "{text}");
        }
    }
}
