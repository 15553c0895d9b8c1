//! Parses Codex's session files, which it calls rollouts. Each message appears both as a response item and as
//! an event, and only the item is read.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::file_tree::FileTree;
use super::records::{self, Record};
use super::{
    ASSISTANT, Chat, ChatReader, Turn, USER, content_texts, has_block, parse_number, parse_time, text_of,
};

/// The prefixes of messages that Codex itself sends in the user's role.
const INJECTED_PREFIXES: [&str; 8] = [
    "# AGENTS.md instructions",
    "<user_instructions>",
    "<environment_context>",
    "<recommended_plugins>",
    "<skill>",
    "<turn_aborted>",
    "<user_shell_command>",
    "<subagent_notification>",
];
const IDE_REQUEST_HEADING: &str = "## My request for Codex:";

#[derive(Default)]
pub(super) struct Rollout {
    pub chat: Chat,
    is_subagent: bool,
    forked_from: Option<String>,
    /// The id of each exchange (a prompt with its replies), keyed by the line at which the exchange starts.
    exchanges: BTreeMap<usize, String>,
    ids_follow_prompts: bool,
    /// The line of each prompt, including prompts that are only an image.
    prompts: Vec<usize>,
}

fn user_text(text: &str) -> Option<&str> {
    let is_injected = INJECTED_PREFIXES.iter().any(|start| text.trim_start().starts_with(start));
    (!is_injected).then(|| text.split_once(IDE_REQUEST_HEADING).map_or(text, |(_, request)| request))
}

/// Reads rollout files. A fork starts with a copy of its parent's exchanges, which are dropped from the fork
/// if the parent's file is present.
pub(super) fn read(reader: &mut ChatReader, tree: &mut FileTree, names: &[String]) -> Result<()> {
    let mut files = HashMap::new();
    for name in names {
        files.extend(
            tree.open(name).ok().map(|it| (Rollout::parse(records::lines(it).take(3)).chat.id, name)),
        );
    }
    for name in names {
        let mut read = |name: &str| tree.open(name).map(|input| Rollout::parse(records::lines(input)));
        let Some(Rollout { mut chat, forked_from, exchanges, .. }) = reader.ok_or_warn(read(name)) else {
            continue;
        };
        let parent = forked_from.filter(|id| *id != chat.id).and_then(|id| read(files.get(&id)?).ok());
        let copied =
            HashSet::<String>::from_iter(parent.into_iter().flat_map(|it| it.exchanges.into_values()));
        chat.turns.retain(|turn| {
            exchanges.range(..=turn.line).next_back().is_none_or(|(_, id)| !copied.contains(id))
        });
        reader.emit_file(chat, tree, name)?;
    }
    Ok(())
}

impl Rollout {
    pub fn parse(records: impl Iterator<Item = Record>) -> Self {
        let mut rollout = Self::default();
        for (number, line) in records.enumerate() {
            match line {
                Some(line) => rollout.read_line(number, &line),
                None => rollout.chat.unreadable_lines += 1,
            }
        }
        rollout
    }

    fn read_line(&mut self, number: usize, line: &Value) {
        // In older files, a record is not wrapped in a `payload` field.
        let (kind, payload) = match line.get("payload") {
            Some(payload) => (line["type"].as_str(), payload),
            None if line.get("type").is_none() && line["id"].is_string() => (Some("session_meta"), line),
            None => (Some("response_item"), line),
        };
        let chat = &mut self.chat;
        let said = content_texts(&payload["content"], &["input_text", "output_text"]);
        let turn = |role| Turn::new(number, role, &Value::Null, &line["timestamp"]);
        match [kind, payload["type"].as_str(), payload["role"].as_str()].map(Option::unwrap_or_default) {
            _ if self.is_subagent => {}
            ["session_meta", ..] if chat.id.is_empty() => {
                chat.id = text_of(&payload["id"]);
                chat.cwd = payload["cwd"].as_str().map(Into::into);
                chat.started_at = parse_time(&payload["timestamp"]);
                self.forked_from = payload["forked_from_id"].as_str().map(Into::into);
                chat.is_scripted = payload["source"] == "exec";
                self.is_subagent = payload["source"].get("subagent").is_some();
            }
            ["turn_context", ..] | ["event_msg", "task_started", _] => {
                let is_new = |id: &&str| self.exchanges.values().next_back().is_none_or(|last| last != id);
                if let Some(id) = payload["turn_id"].as_str().filter(is_new) {
                    // Some versions of Codex write an exchange's id after its prompt. The exchange then
                    // starts at that prompt's line.
                    self.ids_follow_prompts |= self.exchanges.is_empty() && !self.prompts.is_empty();
                    let prompt =
                        chat.turns.last().filter(|turn| self.ids_follow_prompts && turn.role == USER);
                    self.exchanges.insert(prompt.map_or(number, |turn| turn.line), id.to_owned());
                }
            }
            ["response_item", "message", "user"] => {
                let has_text = chat.add_turn(turn(USER), said.filter_map(user_text));
                self.prompts
                    .extend((has_text || has_block(&payload["content"], "input_image")).then_some(number));
            }
            ["response_item", "message", "assistant"] => _ = chat.add_turn(turn(ASSISTANT), said),
            ["event_msg", "thread_rolled_back", _] => {
                let kept = self
                    .prompts
                    .len()
                    .saturating_sub(parse_number(&payload["num_turns"]).unwrap_or(0.0) as usize);
                let first = self.prompts.drain(kept..).next();
                chat.turns.retain(|turn| first.is_none_or(|first| turn.line < first));
            }
            _ => {}
        }
    }
}
