//! Answers for people. Colour is dropped when the output is no terminal, or NO_COLOR is set.

use std::fmt::{Display, Write as _};
use std::io::Write as _;

use ai_memory_core::error::Error;
use ai_memory_core::model::{Time, UnixTime};
use ai_memory_engine::app::Op;
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde_json::Value;

use crate::settings::Invocation;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const ID: Style = AnsiColor::Yellow.on_default();
pub const SHORT_ID_CHARS: usize = 8;
const PREVIEW_CHARS: usize = 200;
/// Columns of hex, which would drown a table.
const ONLY_IN_JSON: [&str; 7] =
    ["hash", "digest", "digest_here", "digest_there", "signer", "signature", "countersignature"];

pub fn print(text: &str) -> Result<()> {
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}

pub fn print_json(value: &Value) -> Result<()> {
    Ok(writeln!(std::io::stdout().lock(), "{value:#}")?)
}

/// For the report of a command that is no operation.
pub fn show(report: &Value, invocation: &Invocation<'_>) -> Result<()> {
    if invocation.wants_json() { print_json(report) } else { print(&outline(report)) }
}

pub fn print_error(error: &Error, as_json: bool) {
    match as_json {
        true => eprintln!("{}", serde_json::json!(error)),
        false => anstream::eprintln!(
            "{} {}",
            styled(AnsiColor::Red.on_default().bold(), "error:"),
            printable(&error.message)
        ),
    }
}

pub fn print_warning(warning: &str) {
    anstream::eprintln!("{} {warning}", styled(AnsiColor::Yellow.on_default().bold(), "warning:"));
}

pub fn for_people(op: &Op, answer: &Value) -> String {
    if ai_memory_engine::governance::is_held(answer) {
        return fill(
            "not done yet: {reason}\nit waits as {pending_id}, for `ai-memory pending approve`",
            answer,
        );
    }
    if let Some(text) = super::layouts::special(op, answer) {
        return text;
    }
    // A template tells what was done, and a dry run does nothing.
    if let Some(template) = op.spelling.says.filter(|_| answer["dry_run"] != true) {
        let expiry = age(&answer["expires_at"]).filter(|_| op.authoring.is_some() || op.name == "promote");
        let expiry = expiry.map(|when| format!("it expires {when}, at {}\n", text(&answer["expires_at"])));
        let namesakes =
            answer.get("same_title").map(|_| fill("kept beside {same_title}, of the same title", answer));
        return [Some(fill(template, answer)), expiry, namesakes].into_iter().flatten().collect();
    }
    if op.name == "quota_status" {
        return super::quotas::describe(answer);
    }
    if let Some(conflicts) = answer["conflicts"].as_array() {
        return if conflicts.is_empty() {
            "No conflicts.\n".to_owned()
        } else {
            conflicts.iter().map(conflict).collect()
        };
    }
    if op.name == "conflict_resolve" {
        let done = if answer["resolved"].is_null() {
            "{id} has no conflict"
        } else {
            "kept {id}, at version {version}"
        };
        return fill(done, answer);
    }
    let rows = ["memories", "revisions", "archived"].iter().find_map(|field| answer[field].as_array());
    match rows.filter(|rows| rows.iter().all(Value::is_object) && answer.get("missing").is_none()) {
        Some(rows) if rows.is_empty() => "No memories found.\n".to_owned(),
        Some(rows) if answer.get("revisions").is_some() => rows.iter().map(revision).collect(),
        Some(rows) => rows.iter().map(summary).chain(answer["next_cursor"].as_str().map(more)).collect(),
        None if answer["memory"].is_object() => whole(answer),
        None => outline(answer),
    }
}

/// With the words underlined that share a stem with the query's.
pub fn highlighted(text: &str, query: &str) -> String {
    let wanted = ai_memory_search::substance(query);
    if wanted.is_empty() {
        return text.to_owned();
    }
    let pieces = regex::Regex::new(r"\x1b\[[0-9;]*m|\p{Han}{1,2}|[\w--\p{Han}]+").expect("it is valid");
    let mark = |piece: &regex::Captures| match &piece[0] {
        // These two end only the underlining, and no style around it.
        word if !word.starts_with('\x1b') && !ai_memory_search::substance(word).is_disjoint(&wanted) => {
            format!("\x1b[4m{word}\x1b[24m")
        }
        other => other.to_owned(),
    };
    pieces.replace_all(text, mark).into_owned()
}

/// With its revisions and commits, if it has them.
pub fn note(note: &Value) -> String {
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
        .flat_map(|it| Vec::from_iter(revision(it).lines().map(|line| format!("    {line}\n"))));
    format!(
        "{} {}  {}\n    {}\n{}",
        styled(ID, format!("{:.SHORT_ID_CHARS$}", text(&note["id"]))),
        styled(BOLD, one_line(&note["title"], PREVIEW_CHARS) + &caution(note)),
        styled(DIM, facts),
        one_line(&note["content"], PREVIEW_CHARS),
        String::from_iter(commits.chain(past))
    )
}

/// The marks of a memory or a note that is superseded or in conflict.
pub fn caution(row: &Value) -> String {
    let successors = Vec::from_iter(row["superseded_by"].as_array().into_iter().flatten().map(text));
    ai_memory_core::model::caution(
        &successors,
        row["has_newer_namesake"] == true,
        row["in_conflict"] == true || row["rival_revisions"].is_array(),
    )
}

fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Stored text must not be able to move the cursor or recolour the terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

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

pub fn fill(template: &str, answer: &Value) -> String {
    let mut pieces = template.split(['{', '}']);
    let mut line = String::new();
    while let Some(literal) = pieces.next() {
        line += literal;
        line.extend(pieces.next().map(|field| styled(BOLD, text(&answer[field]))));
    }
    line + "\n"
}

/// Such as `2h ago` or `in 6d`.
fn age(time: &Value) -> Option<String> {
    let unix = || Some(UnixTime::try_from(time.clone()).ok()?.into());
    let time: Time = time.as_str().map_or_else(unix, |text| text.parse().ok())?;
    // What is built in dates from the epoch.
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

fn facts(memory: &Value) -> String {
    let tier_colour = match memory["tier"].as_str() {
        Some("long") => AnsiColor::Green,
        Some("mid") => AnsiColor::Cyan,
        _ => AnsiColor::Magenta,
    };
    // For what is from a chat or was dated by its writer, it matters when it was said.
    let is_dated = memory["version"] == 1 && memory["created_at"].as_str() < memory["updated_at"].as_str();
    let facts = [
        Some(text(&memory["namespace"])),
        age(&memory[if is_dated || memory["metadata"]["mined_from"].is_string() {
            "created_at"
        } else {
            "updated_at"
        }]),
        memory
            .get("expires_at")
            .filter(|_| memory["expiry_source"] == "caller")
            .map(|end| format!("ends {:.16}Z", text(end))),
        Some(text(&memory["tags"])).filter(|tags| !tags.is_empty()).map(|tags| format!("tags {tags}")),
        memory.get("signed_by").map(|signer| format!("signed by {}", text(signer))),
        age(&memory["archived_at"])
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

fn summary(memory: &Value) -> String {
    let id: String = text(&memory["id"]).chars().take(SHORT_ID_CHARS).collect();
    let preview = one_line(memory.get("passage").unwrap_or(&memory["content"]), PREVIEW_CHARS);
    format!(
        "{} {}  {}\n    {preview}\n{}",
        styled(ID, id),
        styled(BOLD, one_line(&memory["title"], PREVIEW_CHARS) + &caution(memory)),
        facts(memory),
        reasons(memory)
    )
}

/// A score by part, if it has that.
pub fn reasons(memory: &Value) -> String {
    let parts = memory["explain"].as_object().into_iter().flatten().filter(|(_, part)| **part != 0.0);
    let parts: Vec<String> =
        parts.map(|(name, part)| format!("{name} {:.3}", part.as_f64().unwrap_or(0.0))).collect();
    if parts.is_empty() { String::new() } else { format!("    = {}\n", parts.join(" + ")) }
}

fn more(cursor: &str) -> String {
    styled(DIM, format!("There are more: add --cursor {}", printable(cursor))) + "\n"
}

fn revision(past: &Value) -> String {
    let when = age(&past["updated_at"]).unwrap_or_default();
    let [action, principal, agent, level] =
        ["action", "principal", "author", "attest_level"].map(|field| text(&past[field]));
    let through = if agent == principal { String::new() } else { format!(" through {agent}") };
    let story = format!("{action} by {principal}{through} · {when} · {level}");
    let version = styled(ID, format!("v{}", past["version"]));
    format!(
        "{version} {}  {}\n{}",
        styled(BOLD, text(&past["title"])),
        styled(DIM, story),
        indented(&past["content"])
    )
}

fn conflict(conflict: &Value) -> String {
    let versions = conflict["versions"].as_array().into_iter().flatten();
    let short = |id: &Value| text(id).chars().take(SHORT_ID_CHARS).collect::<String>();
    let version = |it: &Value| {
        let scope = it["metadata"].get("scope").map_or("private".to_owned(), text);
        let facts = format!("{scope} in {} · from the site {}", text(&it["namespace"]), short(&it["site"]));
        let command = format!("conflicts resolve {} --revision {}", short(&it["id"]), short(&it["revision"]));
        format!("{}    {} · to keep it: {}\n", revision(it), styled(DIM, facts), styled(ID, command))
    };
    format!("Edited at once. Readers get the first:\n{}\n", versions.map(version).collect::<String>())
}

fn whole(answer: &Value) -> String {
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
        styled(BOLD, text(&answer["title"]) + &caution(answer)),
        facts(answer),
        indented(&answer["content"]),
        outline(&details)
    )
}

/// Any answer: its plain members, then a table for each list of objects.
pub fn outline(answer: &Value) -> String {
    let members = answer.as_object().into_iter().flatten().filter(|(_, value)| !text(value).is_empty());
    let (tables, plain): (Vec<_>, Vec<_>) = members.partition(|(_, value)| value[0].is_object());
    let width = plain.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut outline = String::new();
    for (name, value) in plain {
        let _ = writeln!(outline, "{}  {}", styled(DIM, format!("{name:width$}")), cell(name, value));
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

fn cell(name: &str, value: &Value) -> String {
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
        _ => age(value).filter(|_| name.ends_with("_at")).unwrap_or_else(|| one_line(value, 2000)),
    }
}

pub fn table(rows: &[Value]) -> String {
    let mut columns: Vec<&String> =
        rows.first().and_then(Value::as_object).into_iter().flatten().map(|(name, _)| name).collect();
    columns.retain(|name| !ONLY_IN_JSON.contains(&name.as_str()));
    // What names a row comes first, and what may be long comes last.
    let names =
        ["id", "peer", "principal", "agent_id", "name", "namespace", "tier", "title", "source_id", "problem"];
    let is_a_name = |name: &str| names.contains(&name) || (name == "position" && rows[0][name].is_number());
    columns.sort_by_key(|name| (!is_a_name(name), *name == "detail"));
    let header: Vec<String> = columns.iter().map(ToString::to_string).collect();
    let cells: Vec<Vec<String>> =
        rows.iter().map(|row| columns.iter().map(|name| cell(name, &row[name])).collect()).collect();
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

/// What a person should not miss in an answer that is shown only in part.
pub fn cautions(answer: &Value) -> Vec<String> {
    let rows = |field: &str| answer[field].as_array().into_iter().flatten();
    let repeats =
        rows("near_duplicates").map(|other| fill("it says nearly the same as {id}, `{title}`", other));
    let in_conflict = answer.get("kept_in_conflict").map(|_| {
        fill(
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
    let repeats = repeats.chain(withdrawn);
    let unpurged = rows("remains_in")
        .map(|table| format!("the text is still part of a name in the table {}", text(table)));
    let issued = answer.get("key").map(|_| {
        fill("this is the {role} key {id} of {principal} in {tenant}, and is not shown again", answer)
    });
    let newcomer = (answer["is_new_principal"] == true)
        .then(|| format!("`{}` is a new principal", text(&answer["principal"])));
    let outlook = match answer["reason"].as_str() {
        Some("refused" | "id_drift") => "the operator's `ai-memory federation status` says what is wrong",
        _ => "reaches the rest later",
    };
    let shortfall = (answer["quorum_met"] == false).then(|| {
        fill(&format!("only {{acks}} of the {{needed}} sites needed have this ({{reason}}); it is stored here, and {outlook}"), answer)
    });
    let held = rows("pending").filter(|row| row["index"].is_number()).count();
    let held = (held > 0).then(|| {
        format!("{held} rows are not stored yet; `ai-memory pending list` shows what they wait for")
    });
    let refused = answer.get("refusal").map(|_| fill("{refused} were left as they are: {refusal}", answer));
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
    let cautions = repeats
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
        .chain(newcomer);
    cautions.map(|caution| caution.trim_end().to_owned()).collect()
}
