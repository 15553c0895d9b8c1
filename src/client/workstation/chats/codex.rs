//! Codex's rollouts. Each message is also there as an event, which is not read.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::records::{self, Record};
use super::tree::Tree;
use super::{ASSISTANT, Chat, Reading, Turn, USER, has_block, number_of, text_of, texts_in, time_of};

/// The host sends these as the user.
const INJECTED: [&str; 8] = [
    "# AGENTS.md instructions",
    "<user_instructions>",
    "<environment_context>",
    "<recommended_plugins>",
    "<skill>",
    "<turn_aborted>",
    "<user_shell_command>",
    "<subagent_notification>",
];
const REQUEST_FROM_AN_IDE: &str = "## My request for Codex:";

#[derive(Default)]
pub(super) struct Rollout {
    pub chat: Chat,
    is_a_subagents: bool,
    forked_from: Option<String>,
    /// By the line at which each starts, the ids that Codex gives a prompt with its replies.
    exchanges: BTreeMap<usize, String>,
    names_come_late: bool,
    /// Their lines, also of those that are only an image.
    prompts: Vec<usize>,
}

fn typed(text: &str) -> Option<&str> {
    let is_injected = INJECTED.iter().any(|start| text.trim_start().starts_with(start));
    (!is_injected).then(|| text.split_once(REQUEST_FROM_AN_IDE).map_or(text, |(_, request)| request))
}

/// A fork starts with a copy of its parent, which counts for the parent alone if that is there.
pub(super) fn read(reading: &mut Reading, tree: &mut Tree, names: &[String]) -> Result<()> {
    let mut files = HashMap::new();
    for name in names {
        files.extend(tree.open(name).ok().map(|it| (Rollout::of(records::lines(it).take(3)).chat.id, name)));
    }
    for name in names {
        let mut read = |name: &str| tree.open(name).map(|input| Rollout::of(records::lines(input)));
        let Some(Rollout { mut chat, forked_from, exchanges, .. }) = reading.or_warn(read(name)) else {
            continue;
        };
        let parent = forked_from.filter(|id| *id != chat.id).and_then(|id| read(files.get(&id)?).ok());
        let copied =
            HashSet::<String>::from_iter(parent.into_iter().flat_map(|it| it.exchanges.into_values()));
        chat.turns.retain(|turn| {
            exchanges.range(..=turn.line).next_back().is_none_or(|(_, id)| !copied.contains(id))
        });
        reading.hand_over_file(chat, tree, name)?;
    }
    Ok(())
}

impl Rollout {
    pub fn of(records: impl Iterator<Item = Record>) -> Self {
        let mut rollout = Self::default();
        for (number, line) in records.enumerate() {
            match line {
                Some(line) => rollout.read(number, &line),
                None => rollout.chat.unreadable_lines += 1,
            }
        }
        rollout
    }

    fn read(&mut self, number: usize, line: &Value) {
        // Older files have no envelope.
        let (kind, payload) = match line.get("payload") {
            Some(payload) => (line["type"].as_str(), payload),
            None if line.get("type").is_none() && line["id"].is_string() => (Some("session_meta"), line),
            None => (Some("response_item"), line),
        };
        let (chat, said) = (&mut self.chat, texts_in(&payload["content"], &["input_text", "output_text"]));
        let turn = |role| Turn::new(number, role, &Value::Null, &line["timestamp"]);
        match [kind, payload["type"].as_str(), payload["role"].as_str()].map(Option::unwrap_or_default) {
            _ if self.is_a_subagents => {}
            ["session_meta", ..] if chat.id.is_empty() => {
                (chat.id, chat.cwd) = (text_of(&payload["id"]), payload["cwd"].as_str().map(Into::into));
                chat.started_at = time_of(&payload["timestamp"]);
                self.forked_from = payload["forked_from_id"].as_str().map(Into::into);
                self.is_a_subagents = payload["source"].get("subagent").is_some();
            }
            ["turn_context", ..] | ["event_msg", "task_started", _] => {
                let is_new = |id: &&str| self.exchanges.values().next_back().is_none_or(|last| last != id);
                if let Some(id) = payload["turn_id"].as_str().filter(is_new) {
                    // Some versions name an exchange only after its prompt.
                    self.names_come_late |= self.exchanges.is_empty() && !self.prompts.is_empty();
                    let prompt = chat.turns.last().filter(|turn| self.names_come_late && turn.role == USER);
                    self.exchanges.insert(prompt.map_or(number, |turn| turn.line), id.to_owned());
                }
            }
            ["response_item", "message", "user"] => {
                let has_text = chat.add(turn(USER), said.filter_map(typed));
                self.prompts
                    .extend((has_text || has_block(&payload["content"], "input_image")).then_some(number));
            }
            ["response_item", "message", "assistant"] => _ = chat.add(turn(ASSISTANT), said),
            ["event_msg", "thread_rolled_back", _] => {
                let kept = self
                    .prompts
                    .len()
                    .saturating_sub(number_of(&payload["num_turns"]).unwrap_or(0.0) as usize);
                let first = self.prompts.drain(kept..).next();
                chat.turns.retain(|turn| first.is_none_or(|first| turn.line < first));
            }
            _ => {}
        }
    }
}
