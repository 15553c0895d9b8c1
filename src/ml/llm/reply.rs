//! Extracts the requested JSON from a model's reply, ignoring any text around it.

use std::sync::LazyLock;

use ai_memory_core::model::secrets;
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value, json};

use super::{Completion, Failure};

/// The most opening brackets at which parsing is tried, so that a reply full of brackets cannot take
/// quadratic time.
const MAX_STARTS: usize = 256;
const CUT_OFF: &str = "its reply was cut off; see llm.max_output_tokens";

static REASONING: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    ["^<", "</"].map(|start| {
        Regex::new(&format!("(?i){start}(think|thinking|thought|reasoning)>")).expect("the pattern is valid")
    })
});

/// Extracts a `T` from a reply, given the JSON schema of `T`. Secrets and control characters are removed from
/// its strings.
pub fn read<T: DeserializeOwned>(completion: &Completion, schema: &Value) -> Result<T, Failure> {
    if completion.is_cut_off {
        return Err(CUT_OFF.into());
    }
    let text = without_reasoning(completion.text.trim()).ok_or(CUT_OFF)?;
    if text.is_empty() {
        return Err("its reply was empty".into());
    }
    let (values, ends_early) = find_json_values(text);
    // If the schema has a single property, models often reply with just its value, so bare values are wrapped
    // and tried too.
    let only =
        schema["properties"].as_object().filter(|all| all.len() == 1).and_then(|all| all.keys().next());
    let bare =
        values.iter().filter(|value| value.is_array()).cloned().chain(yes_or_no(text).map(Value::Bool));
    let wrapped = bare.filter_map(|value| Some(json!({ only?: value })));
    let mut candidates = values.iter().filter(|value| value.is_object()).cloned().chain(wrapped);
    let found = candidates.find_map(|value| serde_json::from_value(sanitize_strings(value)).ok());
    found.ok_or_else(|| {
        if ends_early { CUT_OFF } else { "its reply holds no JSON of the shape asked for" }.into()
    })
}

/// Strips the model's reasoning block, or returns `None` if the block never ends. Some chat templates open
/// the block themselves, so only its closing tag appears.
fn without_reasoning(text: &str) -> Option<&str> {
    let [opening, closing] = &*REASONING;
    if serde_json::from_str::<Value>(text).is_ok() {
        return Some(text);
    }
    match closing.find(text) {
        Some(end) => Some(text[end.end()..].trim()),
        None => (!opening.is_match(text)).then_some(text),
    }
}

/// Returns the outermost JSON objects and arrays in the text, those in code fences first, and whether the
/// text ends inside one.
fn find_json_values(text: &str) -> (Vec<Value>, bool) {
    let mut found = Vec::new();
    let mut rest = text;
    let mut ends_early = false;
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find(['{', '[']) else { break };
        let is_fenced = rest[..start].trim_end().rsplit('\n').next().is_some_and(|line| line.contains("```"));
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        rest = match values.next() {
            Some(Ok(value)) => {
                found.push((!is_fenced, value));
                &rest[start + values.byte_offset()..]
            }
            // Stop at a truncated value, so that something nested in it is not mistaken for the whole reply.
            Some(Err(error)) if error.is_eof() => {
                ends_early = true;
                ""
            }
            _ => &rest[start + 1..],
        };
    }
    found.sort_by_key(|(is_loose, _)| *is_loose);
    (found.into_iter().map(|(_, value)| value).collect(), ends_early)
}

fn yes_or_no(text: &str) -> Option<bool> {
    let first = text.split(['.', ',', '!', '\n']).next()?.trim_matches(|c: char| !c.is_alphabetic());
    match first.to_lowercase().as_str() {
        "yes" | "true" => Some(true),
        "no" | "false" => Some(false),
        _ => None,
    }
}

fn sanitize_strings(value: Value) -> Value {
    match value {
        Value::String(text) => secrets::sanitize(text.trim()).into(),
        Value::Array(items) => items.into_iter().map(sanitize_strings).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (key, sanitize_strings(value))).collect()
        }
        other => other,
    }
}
