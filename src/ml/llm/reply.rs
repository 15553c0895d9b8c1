//! Finds what was asked for in whatever a model has written around it.

use std::sync::LazyLock;

use ai_memory_core::model::secrets;
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value, json};

use super::{Completion, Failure};

/// Keeps a reply that is all brackets from costing the square of its length.
const MAX_STARTS: usize = 256;
const CUT_OFF: &str = "its reply was cut off; see llm.max_output_tokens";

static REASONING: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    ["^<", "</"].map(|start| {
        Regex::new(&format!("(?i){start}(think|thinking|thought|reasoning)>")).expect("the pattern is valid")
    })
});

/// `schema` is that of `T`. The reply's texts come without secrets or control characters.
pub fn read<T: DeserializeOwned>(completion: &Completion, schema: &Value) -> Result<T, Failure> {
    if completion.is_cut_off {
        return Err(CUT_OFF.into());
    }
    let text = without_reasoning(completion.text.trim()).ok_or(CUT_OFF)?;
    if text.is_empty() {
        return Err("its reply was empty".into());
    }
    let (values, ends_early) = values_in(text);
    // A reply with one member often comes without it.
    let only =
        schema["properties"].as_object().filter(|all| all.len() == 1).and_then(|all| all.keys().next());
    let bare =
        values.iter().filter(|value| value.is_array()).cloned().chain(yes_or_no(text).map(Value::Bool));
    let wrapped = bare.filter_map(|value| Some(json!({ only?: value })));
    let mut candidates = values.iter().filter(|value| value.is_object()).cloned().chain(wrapped);
    let found = candidates.find_map(|value| serde_json::from_value(cleaned(value)).ok());
    found.ok_or_else(|| {
        if ends_early { CUT_OFF } else { "its reply holds no JSON of the shape asked for" }.into()
    })
}

/// `None` if the reasoning never ends. Some templates open the block themselves, so only its end shows.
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

/// The outermost objects and arrays, those in a code fence first, and whether the text ends within one.
fn values_in(text: &str) -> (Vec<Value>, bool) {
    let (mut found, mut rest, mut ends_early) = (Vec::new(), text, false);
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find(['{', '[']) else { break };
        let is_fenced = rest[..start].trim_end().rsplit('\n').next().is_some_and(|line| line.contains("```"));
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        rest = match values.next() {
            Some(Ok(value)) => {
                found.push((!is_fenced, value));
                &rest[start + values.byte_offset()..]
            }
            // What lies within it is a part, and must not pass for the whole.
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

fn cleaned(value: Value) -> Value {
    match value {
        Value::String(text) => secrets::cleaned(text.trim()).into(),
        Value::Array(items) => items.into_iter().map(cleaned).collect(),
        Value::Object(members) => members.into_iter().map(|(key, value)| (key, cleaned(value))).collect(),
        other => other,
    }
}
