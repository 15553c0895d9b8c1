//! An operation's input schema as flags, and the flags as its input.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::Value;

use super::settings::{TIER, feature_tiers};
use crate::app::Op;
use crate::catalog::{self, FORMAT};
use crate::error::Error;
use crate::files;
use crate::model::{Object, rules};

pub const SIGN: &str = "sign";
pub const CONFIRM_GLOBAL: &str = "confirm-global";
const SHORTS: [(char, &str); 6] =
    [('n', "namespace"), ('t', "tier"), ('T', "title"), ('c', "content"), ('p', "priority"), ('S', "source")];

/// When an operation writes content, `--agent-id` names the caller and is no field of its own.
fn flags(op: &Op) -> impl Iterator<Item = (&str, &Value)> {
    op.fields().filter(|(field, _)| !(*field == "agent_id" && op.authoring.is_some()))
}

pub fn command(name: &'static str, op: &'static Op) -> Command {
    let switch = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).action(ArgAction::SetTrue)
    };
    let format = Arg::new(FORMAT).long(FORMAT).help("How to print the rows").value_parser([
        "human",
        "json",
        "toon",
        "toon_compact",
    ]);
    Command::new(name)
        .about(op.summary)
        .args(flags(op).map(|(field, schema)| argument(op, field, schema)))
        .args(op.writes().then(|| switch(SIGN, "Sign the request with the agent's key")))
        .args(op.table.map(|_| format))
        .args((op.name == "forget").then(|| switch(CONFIRM_GLOBAL, "Allow this without --namespace")))
}

fn argument(op: &Op, field: &'static str, schema: &Value) -> Arg {
    let help = schema["description"].as_str().unwrap_or_default().trim_end_matches('.').to_owned();
    let choices: Vec<String> = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|word| Some(word.as_str()?.to_owned()))
        .collect();
    let mut arg = Arg::new(field).value_name(field.to_uppercase()).help(help).required(op.requires(field));
    if field == TIER {
        // `--tier long` and `--tier keyword` share a flag, and their words tell them apart.
        arg = arg.action(ArgAction::Append).value_parser(PossibleValuesParser::new(
            choices.into_iter().chain(feature_tiers().map(Into::into)),
        ));
    } else if !choices.is_empty() {
        arg = arg.value_parser(PossibleValuesParser::new(choices));
    }
    if let Some(place) = op.spelling.positionals.iter().position(|positional| *positional == field) {
        arg = arg.index(place + 1);
        return match schema["type"].as_str() {
            _ if op.rows == Some(field) => {
                arg.value_name("FILE").help("A JSON array, or one object per line; - reads stdin")
            }
            Some("array") => arg.num_args(1..),
            // Words need no quotes around them.
            _ if matches!(field, "context" | "query" | "intent") => arg.num_args(1..),
            _ => arg,
        };
    }
    let short =
        op.spelling.shorts.iter().chain(&SHORTS).find(|(_, name)| *name == field).map(|(short, _)| *short);
    arg = arg.long(field.replace('_', "-")).short(short);
    match (schema["type"].as_str(), field) {
        (_, TIER) if op.name == "recall" => arg.short_alias('T'),
        (_, "kinds") => arg.alias("kind").action(ArgAction::Append),
        (_, "title" | "content" | "pubkey") => arg.allow_hyphen_values(true),
        (Some("boolean"), _) => arg.action(ArgAction::SetTrue),
        (Some("array"), _) => arg.action(ArgAction::Append),
        _ => arg.allow_negative_numbers(true),
    }
}

pub fn input(op: &Op, matches: &ArgMatches) -> Result<Object> {
    let mut input = Object::new();
    for (field, schema) in flags(op) {
        if schema["type"] == "boolean" {
            input.extend(is_set(matches, field).then(|| (field.to_owned(), true.into())));
            continue;
        }
        let mut texts: Vec<&str> = matches
            .try_get_many::<String>(field)
            .ok()
            .flatten()
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        if field == TIER {
            texts = texts
                .into_iter()
                .rfind(|text| !feature_tiers().any(|tier| tier == *text))
                .into_iter()
                .collect();
        }
        let value = match texts[..] {
            [] => continue,
            [source] if op.rows == Some(field) => rows(field, source)?,
            ["-"] if field == "content" => read(field, "-")?.into(),
            _ => op.coerce(field, texts.join(if schema["type"] == "array" { "," } else { " " }).into()),
        };
        input.insert(field.to_owned(), value);
    }
    Ok(input)
}

pub fn is_set(matches: &ArgMatches, switch: &str) -> bool {
    matches!(matches.try_get_one(switch), Ok(Some(&true)))
}

fn read(field: &str, source: &str) -> Result<String, Error> {
    let from_stdin = || {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        files::decode_text(&bytes)
    };
    let text = if source == "-" { from_stdin() } else { files::read_text(Path::new(source)) };
    text.map_err(|why| Error::invalid(field, format_args!("{why:#}")))
}

/// Reads an array, an object that holds one under `field`, or one row after another.
fn rows(field: &str, source: &str) -> Result<Value, Error> {
    let mut rows = Vec::new();
    for value in serde_json::Deserializer::from_str(&read(field, source)?).into_iter::<Value>() {
        let mut value =
            value.map_err(|why| Error::invalid(field, format_args!("{source} is not valid JSON: {why}")))?;
        match value.get_mut(field).map(Value::take).unwrap_or(value) {
            Value::Array(several) => rows.extend(several),
            one => rows.push(one),
        }
    }
    rules::require(!rows.is_empty(), field, format_args!("{source} holds no rows"))?;
    // Spreadsheets and scripts write 3 as `3.0` or `"3"`.
    let store = catalog::op("store");
    for (field, value) in rows.iter_mut().filter_map(Value::as_object_mut).flatten() {
        *value = store.coerce(field, value.take());
    }
    Ok(rows.into())
}
