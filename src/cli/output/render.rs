//! Renders answers as human-readable text. Colour is dropped when the output is not a terminal or `NO_COLOR`
//! is set.

use std::fmt::{Display, Write as _};
use std::io::Write as _;

use ai_memory_core::error::Error;
use ai_memory_core::model::{Time, UnixTime};
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::shared_flags::Invocation;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ID: Style = AnsiColor::Yellow.on_default();
pub const SHORT_ID_CHARS: usize = 8;
pub const PREVIEW_CHARS: usize = 200;
/// Columns omitted from tables, because their long hex values would make a table unreadable.
const JSON_ONLY_COLUMNS: [&str; 7] =
    ["hash", "digest", "digest_here", "digest_there", "signer", "signature", "countersignature"];

pub fn print(text: &str) -> Result<()> {
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let value = serde_json::to_value(value)?;
    Ok(writeln!(std::io::stdout().lock(), "{value:#}")?)
}

/// Prints the report of a CLI-only command, as JSON with `--json` and otherwise as an outline.
pub fn show(report: &impl Serialize, invocation: &Invocation<'_>) -> Result<()> {
    if invocation.wants_json() { print_json(report) } else { print(&outline(&serde_json::to_value(report)?)) }
}

pub fn print_error(error: &Error, as_json: bool) {
    if as_json {
        eprintln!("{}", serde_json::json!(error))
    } else {
        anstream::eprintln!(
            "{} {}",
            styled(AnsiColor::Red.on_default().bold(), "error:"),
            printable(&error.message)
        )
    }
}

pub fn print_warning(warning: &str) {
    anstream::eprintln!("{} {warning}", styled(AnsiColor::Yellow.on_default().bold(), "warning:"));
}

/// Underlines the words in `text` that share a stem with a word of `query`.
pub fn highlight_matches(text: &str, query: &str) -> String {
    let wanted = ai_memory_search::content_terms(query);
    if wanted.is_empty() {
        return text.to_owned();
    }
    let pieces = regex::Regex::new(r"\x1b\[[0-9;]*m|\p{Han}{1,2}|[\w--\p{Han}]+").expect("it is valid");
    let mark = |piece: &regex::Captures| match &piece[0] {
        // These two escape codes switch only underlining on and off, so the surrounding style is kept.
        word if !word.starts_with('\x1b') && !ai_memory_search::content_terms(word).is_disjoint(&wanted) => {
            format!("\x1b[4m{word}\x1b[24m")
        }
        other => other.to_owned(),
    };
    pieces.replace_all(text, mark).into_owned()
}

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Replaces control characters other than newline and tab, so that stored text cannot move the cursor or
/// recolour the terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// Converts a JSON value to text for display. Null is empty, and an array's items are joined with commas.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(max_chars).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

pub fn indented(text: &str) -> String {
    printable(text).lines().fold(String::new(), |block, line| block + "    " + line + "\n")
}

/// Replaces each `{field}` in the template with that field of the answer, in bold, and appends a newline.
pub fn fill_template(template: &str, answer: &Value) -> String {
    let mut pieces = template.split(['{', '}']);
    let mut line = String::new();
    while let Some(literal) = pieces.next() {
        line += literal;
        line.extend(pieces.next().map(|field| styled(BOLD, text(&answer[field]))));
    }
    line + "\n"
}

/// Formats a timestamp relative to now, such as `2h ago` or `in 6d`.
pub fn relative_time(time: Time) -> String {
    // Built-in records are dated at the epoch.
    if time == Time::default() {
        return "always".to_owned();
    }
    let seconds = Time::now().seconds_since(time);
    let units =
        [(365.0 * 86_400.0, "y"), (30.0 * 86_400.0, "mo"), (86_400.0, "d"), (3600.0, "h"), (60.0, "m")];
    let span = units
        .iter()
        .find(|(length, _)| seconds.abs() >= *length)
        .map(|(length, unit)| format!("{}{unit}", (seconds.abs() / length) as u64));
    match span {
        Some(span) if seconds < 0.0 => format!("in {span}"),
        Some(span) => format!("{span} ago"),
        None if seconds < -1.0 => format!("in {}s", -seconds as u64),
        None => "just now".to_owned(),
    }
}

/// Renders any answer generically: its simple fields first, then a table for each list of objects.
pub fn outline(answer: &Value) -> String {
    let members = answer.as_object().into_iter().flatten().filter(|(_, value)| !text(value).is_empty());
    let (tables, plain): (Vec<_>, Vec<_>) = members.partition(|(_, value)| value[0].is_object());
    let width = plain.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut outline = String::new();
    for (name, value) in plain {
        let _ = writeln!(outline, "{}  {}", styled(DIM, format!("{name:width$}")), format_cell(name, value));
    }
    for (name, rows) in tables {
        let gap = if outline.is_empty() { "" } else { "\n" };
        let _ = write!(
            outline,
            "{gap}{}\n{}",
            styled(BOLD, name),
            table(rows.as_array().map_or(&[], Vec::as_slice))
        );
    }
    if outline.is_empty() { "Nothing yet.\n".to_owned() } else { outline }
}

fn format_cell(name: &str, value: &Value) -> String {
    let live_key_ids = || {
        value
            .as_array()
            .into_iter()
            .flatten()
            .filter(|key| key["revoked_at"].is_null())
            .map(|key| key["key_id"].clone())
    };
    match name {
        "grants" if let Some(grants) = value.as_object() => grants
            .iter()
            .map(|(principal, permission)| format!("{} ({})", printable(principal), text(permission)))
            .collect::<Vec<_>>()
            .join(", "),
        "keys" => text(&live_key_ids().collect()),
        _ if name.ends_with("_at")
            && let Some(time) = parse_time(value) =>
        {
            relative_time(time)
        }
        _ => one_line(&text(value), 2000),
    }
}

pub fn table(rows: &[Value]) -> String {
    let mut columns: Vec<&String> =
        rows.first().and_then(Value::as_object).into_iter().flatten().map(|(name, _)| name).collect();
    columns.retain(|name| !JSON_ONLY_COLUMNS.contains(&name.as_str()));
    // Put identifying columns first, and the possibly long `detail` column last.
    let names =
        ["id", "peer", "principal", "agent_id", "name", "namespace", "tier", "title", "source_id", "problem"];
    let is_a_name = |name: &str| names.contains(&name) || (name == "position" && rows[0][name].is_number());
    columns.sort_by_key(|name| (!is_a_name(name), *name == "detail"));
    let header: Vec<String> = columns.iter().map(ToString::to_string).collect();
    let cells: Vec<Vec<String>> =
        rows.iter().map(|row| columns.iter().map(|name| format_cell(name, &row[name])).collect()).collect();
    let width = |column: usize| {
        cells.iter().chain([&header]).map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..columns.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("  {cell:width$}"))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    cells.iter().fold(styled(DIM, line(&header)) + "\n", |table, row| table + &line(row) + "\n")
}

/// Reads a time in either of the API's forms: RFC 3339 text, or seconds since the epoch.
fn parse_time(value: &Value) -> Option<Time> {
    match value {
        Value::String(text) => text.parse().ok(),
        seconds => Some(UnixTime::try_from(seconds.clone()).ok()?.into()),
    }
}

/// Formats a value as it appears in JSON, in bold and safe for the terminal.
pub fn bold(value: impl Serialize) -> String {
    styled(BOLD, text(&serde_json::json!(value)))
}

pub fn short_id(id: &str) -> String {
    printable(id).chars().take(SHORT_ID_CHARS).collect()
}
