//! Splits a tool's answer into parts that no coding agent cuts or refuses.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, truncate_bytes};
use serde_json::json;

const ARGUMENT: &str = "part";
/// The lowest caps are 40,000 characters in Gemini CLI, 10,000 tokens in Codex, and 2000 lines in OpenCode. Ids and
/// JSON escapes make for short tokens, so the margin is wide.
const MAX_BYTES: usize = 24_000;
const MAX_LINES: usize = 1500;

pub fn add_argument(input_schema: &mut Object) {
    input_schema["properties"][ARGUMENT] =
        json!({ "type": "integer", "description": "The part to read, if an answer says that it has more." });
}

/// Removes the number of the part that is asked for from a tool's arguments, and returns it.
pub fn take_part(arguments: &mut Object) -> usize {
    let part =
        arguments.remove(ARGUMENT).and_then(|part| part.as_u64().or_else(|| part.as_str()?.parse().ok()));
    part.unwrap_or(1).max(1) as usize
}

/// Returns one part of a text, counting from 1, and a line that says how to read on. A write cannot be repeated
/// for the rest of its answer.
pub fn part_of(mut text: &str, part: usize, is_repeatable: bool) -> Result<(&str, String)> {
    let mut parts = Vec::new();
    while !text.is_empty() || parts.is_empty() {
        let most = truncate_bytes(text, MAX_BYTES);
        let end = most.match_indices('\n').nth(MAX_LINES).map_or(most.len(), |(at, _)| at);
        let first;
        (first, text) = text.split_at(end);
        parts.push(first);
    }
    let count = parts.len();
    let chosen = if is_repeatable { part } else { 1 };
    let text = parts
        .get(chosen - 1)
        .ok_or_else(|| Error::invalid(ARGUMENT, format_args!("the answer has {count}")))?;
    let sequel = match (chosen < count, is_repeatable) {
        (false, _) => String::new(),
        (true, true) => {
            format!("\n[Part {part} of {count}. For the next, call again with {ARGUMENT}: {}.]", part + 1)
        }
        (true, false) => "\n[The call succeeded. The rest of its answer is left out.]".to_owned(),
    };
    Ok((text, sequel))
}
