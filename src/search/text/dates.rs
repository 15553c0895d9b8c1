//! The days that a text names, in English or as ISO 8601. A query's days are its caller's.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use ai_memory_core::model::{Time, cut};
use jiff::civil::{Date, date};
use jiff::{Span, ToSpan};
use regex::{Captures, Regex};

use super::stop_words::is_stop_word;
use crate::index::segment::Traits;

/// Counted from 1970-01-01.
pub type Day = i32;
type Days = RangeInclusive<Day>;

const EPOCH: Date = date(1970, 1, 1);
const MICROS_PER_DAY: i64 = 86_400_000_000;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 10] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
/// A memory's date is looked for this far into its text.
const OPENING_BYTES: usize = 120;
const MAX_DATES: usize = 4;
/// A date with no year means that date in any of the last so many.
const YEARS_BACK: i16 = 20;
/// People report a thing some days after, and misremember by a few.
const FADE_DAYS: f32 = 7.0;
const NEAR_MISS: f32 = 0.7;

/// Each is some of `day`, `month` and `year`. Earlier forms win where they overlap.
static ABSOLUTE: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let month = "(?<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|\
                 sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
    let (day, year) = (r"(?<day>\d\d?)(?:st|nd|rd|th)?", r"(?<year>(?:19|20)\d\d)");
    let within = "(?:in|during|of|early|late|mid)[ -]";
    // A bare `of` also comes before any amount, as in `a limit of 2000`.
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
    .map(|form| whole_words(form))
    .collect()
});
/// How many of those forms name a day.
const DAY_FORMS: usize = 3;

static RELATIVE: LazyLock<Regex> = LazyLock::new(|| {
    let (numbers, weekdays) = (NUMBERS.join("|"), WEEKDAYS.join("|"));
    whole_words(&format!(
        r"(?<near>today|day before yesterday|yesterday)|(?:last|past) (?<span>\d{{1,3}}|{numbers}) (?<units>day|week|month|year)s|(?<which>this|last|past) (?<period>week|month|year)|(?:last|on) (?<weekday>{weekdays})|(?<count>\d{{1,3}}|a|{numbers}) (?<unit>day|week|month|year)s? ago"
    ))
});

fn whole_words(pattern: &str) -> Regex {
    Regex::new(&format!(r"(?i-u)\b(?:{pattern})\b")).expect("the pattern is a constant")
}

/// The times that a query names.
#[derive(Clone, Default)]
pub struct Period {
    days: Vec<Days>,
    /// How many seconds the caller's clock is ahead of UTC.
    offset: i32,
    /// Whether the query gave both of its ends, or all since one.
    is_a_range: bool,
}

impl Period {
    pub fn named_in(text: &str, now: Time, offset: i32) -> Self {
        let Ok(today) = EPOCH.checked_add(day_of(now.plus_seconds(offset.into())).days()) else {
            return Self::default();
        };
        let mut rest = text.to_owned();
        let mut mentions = Vec::new();
        for form in ABSOLUTE.iter() {
            for found in form.captures_iter(&rest).filter(|found| is_a_date(found, &rest)).take(MAX_DATES) {
                let years = number(&found, "year")
                    .map_or(today.year() - YEARS_BACK..=today.year() + 1, |year| year..=year);
                let readings = years.filter_map(|year| absolute(&found, year)).collect();
                mentions.push(Mention { at: found.get_match().range(), readings });
            }
            rest = form.replace_all(&rest, |found: &Captures| "|".repeat(found[0].len())).into_owned();
        }
        let mut is_a_range = false;
        // In `the last week of May`, the week is not the one before now.
        if mentions.is_empty() {
            for found in RELATIVE.captures_iter(text).take(MAX_DATES) {
                is_a_range |= found.name("span").is_some();
                let readings = Vec::from_iter(relative(&found, today));
                mentions.push(Mention { at: found.get_match().range(), readings });
            }
        }
        mentions.sort_by_key(|mention| mention.at.start);
        match range_of(&mentions, text, (today - EPOCH).get_days()) {
            Some(days) => Self { days, offset, is_a_range: true },
            None => {
                Self { days: mentions.into_iter().flat_map(|it| it.readings).collect(), offset, is_a_range }
            }
        }
    }

    /// Whether it is so narrow that being from it is a match by itself.
    pub fn is_short(&self) -> bool {
        let longest = if self.is_a_range { 31 } else { 7 };
        !self.days.is_empty() && self.days.iter().all(|days| days.end() - days.start() < longest)
    }

    pub fn closeness_of(&self, traits: &Traits) -> f32 {
        let made_on = day_of(traits.created_at.plus_seconds(self.offset.into()));
        self.closeness(traits.named_day.into_iter().chain([made_on]))
    }

    /// What [`Self::closeness_of`] does not exceed for memories whose [`days_of`] are among these.
    pub fn closeness_at_most(&self, days: impl Iterator<Item = Day>) -> f32 {
        self.closeness(days.flat_map(|day| [day, day + self.offset.signum()]))
    }

    /// 1 if one of these days is in it, and 0 if all are far from it.
    fn closeness(&self, own: impl Iterator<Item = Day>) -> f32 {
        if self.days.is_empty() {
            return 0.0;
        }
        let gaps =
            own.flat_map(|day| self.days.iter().map(move |days| (days.start() - day).max(day - days.end())));
        match gaps.min() {
            Some(gap @ 1..) => NEAR_MISS * (1.0 - (gap - 1) as f32 / FADE_DAYS).max(0.0),
            _ => 1.0,
        }
    }
}

/// A date in a query, with the days that it may mean: one for each year, if it names none.
struct Mention {
    at: std::ops::Range<usize>,
    readings: Vec<Days>,
}

/// The days of `between A and B`, `from A to B` or `since A`.
fn range_of(mentions: &[Mention], text: &str, today: Day) -> Option<Vec<Days>> {
    let first = mentions.first()?;
    let opening = text[..first.at.start].split_whitespace().next_back()?.to_lowercase();
    let starts = first.readings.iter().map(|days| *days.start());
    match (opening.as_str(), mentions) {
        ("since", [_]) => Some(vec![starts.filter(|start| *start <= today).max()?..=today]),
        ("between" | "from", [_, last]) => {
            let joint = text.get(first.at.end..last.at.start)?.trim().to_lowercase();
            let is_dated = first.readings.len() == 1;
            let until = |start: Day| {
                let end = last.readings.iter().map(|days| *days.end()).find(|end| *end >= start)?;
                (is_dated || end - start < 366).then_some(start..=end)
            };
            let is_joined = ["and", "to", "until", "till", "through", "-"].contains(&joint.as_str());
            Some(Vec::from_iter(starts.filter_map(until))).filter(|days| is_joined && !days.is_empty())
        }
        _ => None,
    }
}

/// Tells a date from the same words in another sense, as in `step 3 may fail` and `in 2000 ms`, by the words around it.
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
            // In a heading every word has a capital, so that of `May` says nothing.
            has_an_ordinal
                || BEFORE_A_DAY.contains(&previous.to_lowercase().as_str())
                || (is_a_name(month) && (!is_a_name(next) || !month.eq_ignore_ascii_case("may")))
                    && !month.chars().all(char::is_uppercase)
        }
        _ => true,
    }
}

/// The day in UTC on which a memory was made, and any that it names.
pub fn days_of(traits: &Traits) -> impl Iterator<Item = Day> {
    traits.named_day.into_iter().chain([day_of(traits.created_at)])
}

/// A full date near the start of `text`.
pub fn day_named_in(text: &str) -> Option<Day> {
    let opening = cut(text, OPENING_BYTES);
    if !(opening.contains("20") || opening.contains("19")) {
        return None;
    }
    let mut found = ABSOLUTE[..DAY_FORMS].iter().filter_map(|form| form.captures(opening));
    found.find_map(|found| Some(*absolute(&found, number(&found, "year")?)?.start()))
}

fn day_of(time: Time) -> Day {
    time.micros().div_euclid(MICROS_PER_DAY) as Day
}

fn days(first: Date, last: Date) -> Days {
    (first - EPOCH).get_days()..=(last - EPOCH).get_days()
}

fn number<T: std::str::FromStr>(found: &Captures, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

fn word(found: &Captures, name: &str) -> Option<String> {
    Some(found.name(name)?.as_str().to_lowercase())
}

/// From 1.
fn place_among(names: &[&str], found: &Captures, name: &str) -> Option<i8> {
    let word = word(found, name)?;
    (1..).zip(names).find_map(|(place, name)| word.starts_with(name).then_some(place))
}

fn absolute(found: &Captures, year: i16) -> Option<Days> {
    let month = number(found, "month").or_else(|| place_among(&MONTHS, found, "month"));
    let day = number(found, "day");
    let first = Date::new(year, month.unwrap_or(1), day.unwrap_or(1)).ok()?;
    Some(around(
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

fn relative(found: &Captures, today: Date) -> Option<Days> {
    let back = |count: i16, unit: &str| {
        let span = match unit {
            "day" => Span::new().days(count),
            "week" => Span::new().weeks(count),
            "month" => Span::new().months(count),
            _ => Span::new().years(count),
        };
        today.checked_sub(span).ok()
    };
    let (count, unit) = if let Some(near) = word(found, "near") {
        (i16::from(near != "today") + i16::from(near.starts_with("day before")), "day".to_owned())
    } else if let Some(unit) = word(found, "units") {
        let count = number(found, "span").or(place_among(&NUMBERS, found, "span").map(i16::from))?;
        return Some(days(back(count, &unit)?, today));
    } else if let Some(weekday) = place_among(&WEEKDAYS, found, "weekday") {
        (i16::from((today.weekday().to_monday_one_offset() - weekday + 6) % 7 + 1), "day".to_owned())
    } else if let Some(period) = word(found, "period") {
        match word(found, "which")?.as_str() {
            "past" => return Some(days(back(1, &period)?.tomorrow().ok()?, today)),
            which => (i16::from(which == "last"), period),
        }
    } else {
        let spelt = place_among(&NUMBERS, found, "count").map(i16::from);
        (number(found, "count").or(spelt).unwrap_or(1), word(found, "unit")?)
    };
    Some(around(back(count, &unit)?, &unit))
}

/// The calendar day, week, month or year that holds `day`.
fn around(day: Date, unit: &str) -> Days {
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
            assert_eq!(Period::named_in(text, friday, 0).days, [expected], "{text}");
        }
        assert!(
            Period::named_in("in March", friday, 0).days.contains(&days(date(2019, 3, 1), date(2019, 3, 31)))
        );
        for text in ["what broke on 3 may?", "on 3 may in the lab", "the 3rd of may deploy", "3 May deploy"] {
            assert!(
                Period::named_in(text, friday, 0).days.contains(&days(date(2026, 5, 3), date(2026, 5, 3)))
            );
        }
        let in_auckland = Period::named_in("yesterday", "2026-12-25T20:00:00Z".parse().unwrap(), 13 * 3600);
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
            assert_eq!(Period::named_in(text, friday, 0).days, [], "{text}");
        }
    }
}
