//! Renders answers as human-readable text. Colour is dropped when the output is not a terminal or `NO_COLOR`
//! is set.

use std::fmt::{Display, Write as _};
use std::io::Write as _;

use ai_memory_core::error::Error;
use ai_memory_core::model::{Time, UnixTime};
use ai_memory_engine::app::Op;
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde_json::Value;

use crate::shared_flags::Invocation;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const ID: Style = AnsiColor::Yellow.on_default();
pub const SHORT_ID_CHARS: usize = 8;
const PREVIEW_CHARS: usize = 200;
/// Columns omitted from tables, because their long hex values would make a table unreadable.
const JSON_ONLY_COLUMNS: [&str; 7] =
    ["hash", "digest", "digest_here", "digest_there", "signer", "signature", "countersignature"];

pub fn print(text: &str) -> Result<()> {
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}

pub fn print_json(value: &Value) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{value:#}")?)
}

/// Prints the report of a CLI-only command, as JSON with `--json` and otherwise as an outline.
pub fn show(report: &Value, invocation: &Invocation<'_>) -> Result<()> {
    if invocation.wants_json() { print_json(report) } else { print(&outline(report)) }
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

/// Renders an operation's answer as human-readable text.
pub fn format_answer(op: &Op, answer: &Value) -> String {
    if ai_memory_engine::governance::is_held(answer) {
        return fill_template(
            "not done yet: {reason}\nit waits as {pending_id}, for `ai-memory pending approve`",
            answer,
        );
    }
    if let Some(text) = super::layouts::custom_layout(op, answer) {
        return text;
    }
    // An operation's template describes what was done, so it does not apply to a dry run.
    if let Some(template) = op.cli.output_template.filter(|_| answer["dry_run"] != true) {
        let expiry =
            relative_time(&answer["expires_at"]).filter(|_| op.authoring.is_some() || op.name == "promote");
        let expiry = expiry.map(|when| format!("it expires {when}, at {}\n", text(&answer["expires_at"])));
        let same_title = answer
            .get("same_title")
            .map(|_| fill_template("kept beside {same_title}, of the same title", answer));
        return [Some(fill_template(template, answer)), expiry, same_title].into_iter().flatten().collect();
    }
    if op.name == "quota_status" {
        return super::quotas::describe(answer);
    }
    if let Some(conflicts) = answer["conflicts"].as_array() {
        return if conflicts.is_empty() {
            "No conflicts.\n".to_owned()
        } else {
            conflicts.iter().map(format_conflict).collect()
        };
    }
    if op.name == "conflict_resolve" {
        let done = if answer["resolved"].is_null() {
            "{id} has no conflict"
        } else {
            "kept {id}, at version {version}"
        };
        return fill_template(done, answer);
    }
    let rows = ["memories", "revisions", "archived"].iter().find_map(|field| answer[field].as_array());
    match rows.filter(|rows| rows.iter().all(Value::is_object) && answer.get("missing").is_none()) {
        Some(rows) if rows.is_empty() => "No memories found.\n".to_owned(),
        Some(rows) if answer.get("revisions").is_some() => rows.iter().map(format_revision).collect(),
        Some(rows) => rows
            .iter()
            .map(format_memory_summary)
            .chain(answer["next_cursor"].as_str().map(next_page_hint))
            .collect(),
        None if answer["memory"].is_object() => format_full_memory(answer),
        None => outline(answer),
    }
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

/// Renders a note, with its linked commits and revisions if it has any.
pub fn format_note(note: &Value) -> String {
    let state = if note["resolved"] == true { "resolved" } else { "" };
    let facts = [
        text(&note["type"]),
        text(&note["author"]),
        format!("{:.10}", text(&note["date"])),
        text(&note["conversation"]),
        state.to_owned(),
    ];
    let facts = Vec::from_iter(facts.into_iter().filter(|fact| !fact.is_empty())).join(" · ");
    let rows = |field: &str| note[field].as_array().into_iter().flatten();
    let commits = rows("implementations")
        .map(|it| format!("    commit {} {}\n", styled(ID, text(&it["short"])), text(&it["subject"])));
    let past = rows("history")
        .flat_map(|it| Vec::from_iter(format_revision(it).lines().map(|line| format!("    {line}\n"))));
    format!(
        "{} {}  {}\n    {}\n{}",
        styled(ID, format!("{:.SHORT_ID_CHARS$}", text(&note["id"]))),
        styled(BOLD, one_line(&note["title"], PREVIEW_CHARS) + &status_markers(note)),
        styled(DIM, facts),
        one_line(&note["content"], PREVIEW_CHARS),
        String::from_iter(commits.chain(past))
    )
}

/// Returns the markers shown after the title of a memory or note that is superseded or in conflict.
pub fn status_markers(row: &Value) -> String {
    let successors = Vec::from_iter(row["superseded_by"].as_array().into_iter().flatten().map(text));
    ai_memory_core::model::status_suffix(
        &successors,
        row["has_newer_namesake"] == true,
        row["in_conflict"] == true || row["rival_revisions"].is_array(),
    )
}

fn styled(style: Style, text: impl Display) -> String {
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

fn one_line(value: &Value, max_chars: usize) -> String {
    let line = text(value).split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(max_chars).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

pub fn indented(value: &Value) -> String {
    text(value).lines().fold(String::new(), |block, line| block + "    " + line + "\n")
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
fn relative_time(time: &Value) -> Option<String> {
    let unix = || Some(UnixTime::try_from(time.clone()).ok()?.into());
    let time: Time = time.as_str().map_or_else(unix, |text| text.parse().ok())?;
    // Built-in records are dated at the epoch.
    if time == Time::default() {
        return Some("always".to_owned());
    }
    let seconds = Time::now().seconds_since(time);
    let units =
        [(365.0 * 86_400.0, "y"), (30.0 * 86_400.0, "mo"), (86_400.0, "d"), (3600.0, "h"), (60.0, "m")];
    let span = units
        .iter()
        .find(|(length, _)| seconds.abs() >= *length)
        .map(|(length, unit)| format!("{}{unit}", (seconds.abs() / length) as u64));
    Some(match span {
        Some(span) if seconds < 0.0 => format!("in {span}"),
        Some(span) => format!("{span} ago"),
        None if seconds < -1.0 => format!("in {}s", -seconds as u64),
        None => "just now".to_owned(),
    })
}

fn format_attributes(memory: &Value) -> String {
    let tier_colour = match memory["tier"].as_str() {
        Some("long") => AnsiColor::Green,
        Some("mid") => AnsiColor::Cyan,
        _ => AnsiColor::Magenta,
    };
    // Show the creation time for a memory that was mined from a chat or backdated by its writer, since the
    // time it was said matters most.
    let is_dated = memory["version"] == 1 && memory["created_at"].as_str() < memory["updated_at"].as_str();
    let facts = [
        Some(text(&memory["namespace"])),
        relative_time(
            &memory[if is_dated || memory["metadata"]["mined_from"].is_string() {
                "created_at"
            } else {
                "updated_at"
            }],
        ),
        memory
            .get("expires_at")
            .filter(|_| memory["expiry_source"] == "caller")
            .map(|end| format!("ends {:.16}Z", text(end))),
        Some(text(&memory["tags"])).filter(|tags| !tags.is_empty()).map(|tags| format!("tags {tags}")),
        memory.get("signed_by").map(|signer| format!("signed by {}", text(signer))),
        relative_time(&memory["archived_at"])
            .map(|age| format!("archived {age} ({})", text(&memory["archive_reason"]))),
        memory.get("score").map(|score| format!("score {score}")),
    ];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    format!(
        "{} {}",
        styled(tier_colour.on_default(), text(&memory["tier"])),
        styled(DIM, format!("· {}", facts.join(" · ")))
    )
}

fn format_memory_summary(memory: &Value) -> String {
    let id: String = text(&memory["id"]).chars().take(SHORT_ID_CHARS).collect();
    let preview = one_line(memory.get("passage").unwrap_or(&memory["content"]), PREVIEW_CHARS);
    format!(
        "{} {}  {}\n    {preview}\n{}",
        styled(ID, id),
        styled(BOLD, one_line(&memory["title"], PREVIEW_CHARS) + &status_markers(memory)),
        format_attributes(memory),
        format_score_breakdown(memory)
    )
}

/// Renders the parts of a hit's score as a sum, or nothing if the hit has no `explain` field.
pub fn format_score_breakdown(memory: &Value) -> String {
    let parts = memory["explain"].as_object().into_iter().flatten().filter(|(_, part)| **part != 0.0);
    let parts: Vec<String> =
        parts.map(|(name, part)| format!("{name} {:.3}", part.as_f64().unwrap_or(0.0))).collect();
    if parts.is_empty() { String::new() } else { format!("    = {}\n", parts.join(" + ")) }
}

fn next_page_hint(cursor: &str) -> String {
    styled(DIM, format!("There are more: add --cursor {}", printable(cursor))) + "\n"
}

fn format_revision(past: &Value) -> String {
    let when = relative_time(&past["updated_at"]).unwrap_or_default();
    let [action, principal, agent, level] =
        ["action", "principal", "author", "attest_level"].map(|field| text(&past[field]));
    let through = if agent == principal { String::new() } else { format!(" through {agent}") };
    let details = format!("{action} by {principal}{through} · {when} · {level}");
    let version = styled(ID, format!("v{}", past["version"]));
    format!(
        "{version} {}  {}\n{}",
        styled(BOLD, text(&past["title"])),
        styled(DIM, details),
        indented(&past["content"])
    )
}

fn format_conflict(conflict: &Value) -> String {
    let versions = conflict["versions"].as_array().into_iter().flatten();
    let short = |id: &Value| text(id).chars().take(SHORT_ID_CHARS).collect::<String>();
    let version = |it: &Value| {
        let scope = it["metadata"].get("scope").map_or("private".to_owned(), text);
        let facts = format!("{scope} in {} · from the site {}", text(&it["namespace"]), short(&it["site"]));
        let command = format!("conflicts resolve {} --revision {}", short(&it["id"]), short(&it["revision"]));
        format!("{}    {} · to keep it: {}\n", format_revision(it), styled(DIM, facts), styled(ID, command))
    };
    format!("Edited at once. Readers get the first:\n{}\n", versions.map(version).collect::<String>())
}

fn format_full_memory(answer: &Value) -> String {
    let shown = [
        "id",
        "owner",
        "classification",
        "grants",
        "memory_kind",
        "lifecycle_state",
        "priority",
        "confidence",
        "version",
        "rival_revisions",
        "access_count",
        "created_at",
        "expires_at",
        "source_uri",
        "metadata",
        "citations",
        "links",
    ];
    let details: Value =
        shown.iter().filter_map(|field| Some((*field, answer.get(field)?.clone()))).collect();
    format!(
        "{}  {}\n\n{}\n{}",
        styled(BOLD, text(&answer["title"]) + &status_markers(answer)),
        format_attributes(answer),
        indented(&answer["content"]),
        outline(&details)
    )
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
        _ => relative_time(value).filter(|_| name.ends_with("_at")).unwrap_or_else(|| one_line(value, 2000)),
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

/// Collects the warnings in an answer that a user should see, since the text output shows only part of the
/// answer.
pub fn collect_warnings(answer: &Value) -> Vec<String> {
    let rows = |field: &str| answer[field].as_array().into_iter().flatten();
    let duplicates = rows("near_duplicates")
        .map(|other| fill_template("it says nearly the same as {id}, `{title}`", other));
    let in_conflict = answer.get("kept_in_conflict").map(|_| {
        fill_template(
            "{kept_in_conflict} were kept, as another site's edit of them is not resolved; see `conflicts`",
            answer,
        )
    });
    let differs = rows("potential_contradictions")
        .filter(|id| !rows("same_title").any(|namesake| namesake == *id))
        .filter_map(Value::as_str)
        .map(|id| format!("{id} has a similar title, and says something else"));
    let waiting = answer["unembedded"].as_u64().map(|count| format!("{count} memories are not embedded yet, and match only by their words; `ai-memory reembed` catches up"));
    let withdrawn = rows("withdrawn")
        .map(|id| format!("{} was made from it, and is now in its owner's archive", text(id)));
    let duplicates = duplicates.chain(withdrawn);
    let unpurged = rows("remains_in")
        .map(|table| format!("the text is still part of a name in the table {}", text(table)));
    let issued = answer.get("key").map(|_| {
        fill_template(
            "this is the {role} key {id} of {principal} in {tenant}, and is not shown again",
            answer,
        )
    });
    let new_principal = (answer["is_new_principal"] == true)
        .then(|| format!("`{}` is a new principal", text(&answer["principal"])));
    let outlook = match answer["reason"].as_str() {
        Some("refused" | "id_drift") => "the operator's `ai-memory federation status` says what is wrong",
        _ => "reaches the rest later",
    };
    let shortfall = (answer["quorum_met"] == false).then(|| {
        fill_template(&format!("only {{acks}} of the {{needed}} sites needed have this ({{reason}}); it is stored here, and {outlook}"), answer)
    });
    let held = rows("pending").filter(|row| row["index"].is_number()).count();
    let held = (held > 0).then(|| {
        format!("{held} rows are not stored yet; `ai-memory pending list` shows what they wait for")
    });
    let refused =
        answer.get("refusal").map(|_| fill_template("{refused} were left as they are: {refusal}", answer));
    let cut = (answer["truncated"] == true && answer.get("count").is_some())
        .then(|| "the walk was cut short, so there may be more".to_owned());
    let without_llm =
        answer["llm_error"].as_str().map(|why| format!("this was done without the LLM's part: {why}"));
    let lists = [
        (&answer["synthesis"]["updated"], "the LLM has rewritten"),
        (&answer["synthesis"]["archived"], "the LLM has archived"),
        (&answer["atom_ids"], "it is in the archive now, and these atoms take its place"),
        (
            &answer["ignored_keys"],
            "these keys of the policy are unknown or have a wrong value, and do nothing",
        ),
    ];
    let of_lists = lists.into_iter().filter(|(list, _)| list[0].is_string());
    let of_lists = of_lists.map(|(list, what)| format!("{what}: {}", text(list)));
    let warnings = duplicates
        .chain(without_llm)
        .chain(of_lists)
        .chain(answer["export_error"].as_str().map(Into::into))
        .chain(held)
        .chain(in_conflict)
        .chain(refused)
        .chain(cut)
        .chain(shortfall)
        .chain(differs)
        .chain(waiting)
        .chain(unpurged)
        .chain(issued)
        .chain(new_principal);
    warnings.map(|caution| caution.trim_end().to_owned()).collect()
}
