//! Builds command-line flags from an operation's input schema, and converts the parsed flags back to its
//! input.

use std::io::IsTerminal;
use std::path::Path;

use ai_memory_admin::accounts::tenant_data::TENANT_EXPORT;
use ai_memory_admin::audit::forensic::EXPORT_FORENSIC_BUNDLE;
use ai_memory_admin::status::doctor::DOCTOR;
use ai_memory_agents::notes::selection::NOTE_SEARCH_MEMORIES;
use ai_memory_agents::pages::ops::WRITE_PAGE;
use ai_memory_catalog::FORMAT;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::{Object, json_size, rules};
use ai_memory_engine::app::Op;
use ai_memory_engine::ops::delete::FORGET;
use ai_memory_engine::ops::list::LIST;
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::ops::search::SEARCH;
use ai_memory_engine::ops::store::STORE;
use ai_memory_knowledge::attachments::offload::DEREF;
use ai_memory_knowledge::derive::personas::PERSONA;
use ai_memory_knowledge::graph::resolve::RESOLVE;
use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;

use crate::shared_flags::{REMOTE, TIER, feature_tiers};

pub const SIGN: &str = "sign";
pub const CONFIRM_GLOBAL: &str = "confirm-global";
pub const HISTORY: &str = "history";
pub const OUTPUT: &str = "output";
pub const REGENERATE: &str = "regenerate";
pub const FAIL_ON_WARN: &str = "fail-on-warn";
/// The field that is read from a prompt or stdin by default, because arguments are visible to other users and
/// are kept in shell histories.
const SECRET_TEXT: &str = "text";
/// The id of the positional argument that gives `store` its text without `--content`.
const POSITIONAL_TEXT: &str = "words";
const SENTENCE_LIST_FIELDS: [&str; 2] = ["next_steps", "open_questions"];
const SHORT_FLAGS: [(char, &str); 6] =
    [('n', "namespace"), ('t', "tier"), ('T', "title"), ('c', "content"), ('p', "priority"), ('S', "source")];

/// Returns the input fields that become flags. An operation that writes content gets no flag for its
/// `agent_id` field, because `--agent-id` then names the caller.
fn flag_fields(op: &Op) -> impl Iterator<Item = (&str, &Value)> {
    op.fields().filter(|(field, _)| !(*field == "agent_id" && op.authoring.is_some()))
}

/// Builds the clap command for an operation from its input schema.
pub fn build_command(name: &'static str, op: &'static Op) -> Command {
    let format = Arg::new(FORMAT).long(FORMAT).help("How to print the rows").value_parser([
        "human",
        "json",
        "toon",
        "toon_compact",
    ]);
    let alias_note = if op.is(RECALL) || op.is(SEARCH) || op.is(LIST) {
        "With --type, --author, --all-authors, --include-resolved or --history, this is `notes list`."
    } else if op.is(RESOLVE) {
        "With one argument, this is `notes resolve`."
    } else {
        ""
    };
    Command::new(name)
        .about(op.summary)
        .args(flag_fields(op).map(|(field, schema)| build_arg(op, field, schema)))
        .args(op.writes().then(|| switch(SIGN, "Sign the request with the agent's key")))
        .args(op.table.map(|_| format))
        .after_help(alias_note)
        .args(extra_args(op))
}

fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).help(help).action(ArgAction::SetTrue)
}

/// The arguments that the CLI handles by itself, and that are no fields of the operation's request.
fn extra_args(op: &Op) -> Vec<Arg> {
    if op.is(STORE) {
        let text = Arg::new(POSITIONAL_TEXT).value_name("TEXT").num_args(1..);
        vec![text.conflicts_with("content").help("The same as --content")]
    } else if op.is(FORGET) {
        vec![switch(CONFIRM_GLOBAL, "Forget in every namespace").conflicts_with("namespace")]
    } else if op.is(NOTE_SEARCH_MEMORIES) {
        vec![switch(HISTORY, "With each one's revisions")]
    } else if op.is(PERSONA) {
        vec![switch(REGENERATE, "Have the LLM write it anew")]
    } else if op.is(TENANT_EXPORT) || op.is(EXPORT_FORENSIC_BUNDLE) || op.is(DEREF) {
        let output = Arg::new(OUTPUT).long(OUTPUT).alias("out").short('o');
        vec![output.value_name("FILE").help("The file to write; - is stdout")]
    } else if op.is(DOCTOR) {
        vec![
            switch(FAIL_ON_WARN, "Exit with 1 if there is a warning"),
            Arg::new(REMOTE).long(REMOTE).value_name("URL").help("The same as --url"),
        ]
    } else {
        Vec::new()
    }
}

fn build_arg(op: &Op, field: &'static str, schema: &Value) -> Arg {
    let help = schema["description"].as_str().unwrap_or_default().trim_end_matches('.').to_owned();
    let choices: Vec<String> = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|word| Some(word.as_str()?.to_owned()))
        .collect();
    let mut arg = Arg::new(field).value_name(field.to_uppercase()).help(help).required(op.requires(field));
    if op.is(STORE) && field == "content" {
        arg = arg.required(false).required_unless_present(POSITIONAL_TEXT);
    }
    if field == TIER {
        // `--tier` takes both a memory tier (`long`) and a feature tier (`keyword`). The value shows which is
        // meant.
        arg = arg.action(ArgAction::Append).value_parser(PossibleValuesParser::new(
            choices.into_iter().map(PossibleValue::new).chain(
                // The shared flag `--tier` takes these words here too, but the help is about this command's own flag.
                feature_tiers()
                    .filter(|word| !is_own_tier(op, word))
                    .map(|word| PossibleValue::new(word).hide(true)),
            ),
        ));
    } else if !choices.is_empty() {
        arg = arg.value_parser(PossibleValuesParser::new(choices));
    }
    if let Some(position) = op.cli.positionals.iter().position(|positional| *positional == field) {
        arg = arg.index(position + 1);
        return match schema["type"].as_str() {
            _ if op.rows == Some(field) => {
                arg.value_name("FILE").help("A JSON array, or one object per line; - reads stdin")
            }
            Some("array") => arg.num_args(1..),
            _ if field == "content" => arg.value_name("FILE").help("A text file; - reads stdin"),
            // Accept several arguments, so that a query needs no quotes.
            _ if matches!(field, "context" | "query" | "intent") => arg.num_args(1..),
            _ => arg,
        };
    }
    let short =
        op.cli.shorts.iter().chain(&SHORT_FLAGS).find(|(_, name)| *name == field).map(|(short, _)| *short);
    let older_names = op
        .aliases
        .iter()
        .filter(|(old, new)| *new == field && *old != "agent_id")
        .map(|(old, _)| old.replace('_', "-"));
    arg = arg.long(field.replace('_', "-")).short(short).aliases(older_names);
    match (schema["type"].as_str(), field) {
        (_, TIER) if op.is(RECALL) => arg.short_alias('T'),
        (_, "kinds") => arg.alias("kind").action(ArgAction::Append),
        (
            _,
            "title" | "content" | "body" | "summary" | "payload" | "secret" | "pubkey" | "proof"
            | "inline_skill",
        ) => arg.allow_hyphen_values(true),
        (_, "trusted_keys") => arg.allow_hyphen_values(true).action(ArgAction::Append),
        (_, "head") => arg.value_name("FILE"),
        (_, SECRET_TEXT) => {
            let help = "The text, matched literally and in any case. Leave this out to type it unseen, or to pipe it in";
            arg.required(false)
                .default_value("-")
                .hide_default_value(true)
                .allow_hyphen_values(true)
                .help(help)
        }
        (Some("boolean"), _) => arg
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_name("true|false")
            .value_parser(["true", "false"])
            .hide_possible_values(true),
        _ if SENTENCE_LIST_FIELDS.contains(&field) => arg.action(ArgAction::Append).value_name("TEXT"),
        (Some("array"), _) => arg.action(ArgAction::Append).value_name("A,B,…"),
        _ => arg.allow_negative_numbers(true),
    }
}

/// Converts the parsed flags to the operation's JSON input, reading files and stdin where a flag refers to
/// them.
pub fn parse_input(op: &Op, matches: &ArgMatches) -> Result<Object> {
    let mut input = Object::new();
    for (field, schema) in flag_fields(op) {
        let mut texts: Vec<&str> = matches
            .try_get_many::<String>(field)
            .ok()
            .flatten()
            .or_else(|| matches.try_get_many(POSITIONAL_TEXT).ok()?.filter(|_| field == "content"))
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        if field == TIER {
            texts = texts
                .into_iter()
                .rfind(|text| is_own_tier(op, text) || !feature_tiers().any(|tier| tier == *text))
                .into_iter()
                .collect();
        }
        let value = match texts[..] {
            [] => continue,
            [source] if op.rows == Some(field) => read_rows(field, source)?,
            [source] if field == "content" && op.cli.positionals.contains(&field) => {
                read_file_or_stdin(field, source)?.into()
            }
            ["-"] if field == "secret" => read_secret(field, "The secret: ")?.into(),
            ["-"]
                if matches!(field, "content" | "summary" | "payload" | "template" | "inline_skill")
                    || (field == "body" && op.is(WRITE_PAGE)) =>
            {
                op.coerce(field, read_file_or_stdin(field, "-")?.into())
            }
            ["-"] if field == SECRET_TEXT => read_secret(field, "The text to purge: ")?.into(),
            [file] if field == "head" && !file.starts_with('{') => {
                ai_memory_core::model::lenient_json::parse(read_file_or_stdin(field, file)?.as_bytes())
                    .ok_or_else(|| {
                        Error::invalid(
                            field,
                            format_args!("{file} is not the JSON that `audit head --json` prints"),
                        )
                    })?
            }
            // A sentence may contain commas, so each occurrence of the flag is one list item.
            _ if SENTENCE_LIST_FIELDS.contains(&field) && !texts[0].starts_with('[') => texts.into(),
            _ => op.coerce(field, texts.join(if schema["type"] == "array" { "," } else { " " }).into()),
        };
        input.insert(field.to_owned(), value);
    }
    Ok(input)
}

/// Whether `word` is a valid value of the operation's own `tier` field.
pub fn is_own_tier(op: &Op, word: &str) -> bool {
    op.input_schema()["properties"][TIER]["enum"]
        .as_array()
        .is_some_and(|words| words.iter().any(|it| it == word))
}

pub fn is_set(matches: &ArgMatches, switch: &str) -> bool {
    matches!(matches.try_get_one(switch), Ok(Some(&true)))
}

/// Reads a secret: from a terminal, one line without echo; from a pipe, everything except the trailing line
/// endings.
pub fn read_secret(field: &str, prompt: &str) -> Result<String, Error> {
    if std::io::stdin().is_terminal() {
        rpassword::prompt_password(prompt).map_err(|why| Error::invalid(field, why))
    } else {
        Ok(read_file_or_stdin(field, "-")?.trim_end_matches(['\r', '\n']).to_owned())
    }
}

fn read_file_or_stdin(field: &str, source: &str) -> Result<String, Error> {
    const MAX_BYTES: usize = 64 << 20;
    let text = match source {
        "-" => files::read_text_from(std::io::stdin(), MAX_BYTES),
        _ => files::read_text_up_to(MAX_BYTES, Path::new(source)),
    };
    text.map_err(|why| Error::invalid(field, format_args!("{why:#}")))
}

/// Reads JSON rows from a file or stdin. Accepts an array, an object with an array under `field`, or a
/// sequence of rows as in JSON Lines.
fn read_rows(field: &str, source: &str) -> Result<Value, Error> {
    let mut rows = Vec::new();
    let text = read_file_or_stdin(field, source)?;
    let advice = |error: Error| error.with_context_note("split the file, or use `import`");
    json_size::check(text.as_bytes(), json_size::MAX_FILE_PARSED_BYTES).map_err(advice)?;
    for value in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        let mut value =
            value.map_err(|why| Error::invalid(field, format_args!("{source} is not valid JSON: {why}")))?;
        match value.get_mut(field).map(Value::take).unwrap_or(value) {
            Value::Array(several) => rows.extend(several),
            one => rows.push(one),
        }
    }
    rules::require(!rows.is_empty(), field, format_args!("{source} holds no rows"))?;
    // Coerce each value to the type that `store` expects, since spreadsheets and scripts write 3 as `3.0` or
    // `"3"`.
    let store = ai_memory_catalog::op(STORE);
    for (field, value) in rows.iter_mut().filter_map(Value::as_object_mut).flatten() {
        *value = store.coerce(field, value.take());
    }
    Ok(rows.into())
}
