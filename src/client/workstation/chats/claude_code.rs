//! Claude Code's sessions: a tree of lines, each of which names its parent.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::records::{self, Record};
use super::tree::{Tree, stem};
use super::{ASSISTANT, Chat, Reading, Turn, USER, has_block, texts_in};

const NO_TURN: [&str; 4] = ["isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage"];
/// The host puts these before what the user typed.
const WRAPPERS: [&str; 3] = ["system-reminder", "ide_opened_file", "ide_selection"];
const NOT_TYPED: [&str; 6] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "[Request interrupted",
    "Stop hook feedback:",
];

#[derive(Default)]
struct Lines {
    has_a_chosen_title: bool,
    /// The number, id and parent of each line.
    nodes: Vec<(usize, String, Option<String>)>,
    /// By its parent, the place in `nodes` of the latest prompt.
    prompts: HashMap<Option<String>, usize>,
}

/// What the user typed, of what the host sends as a prompt.
pub fn typed(text: &str) -> Option<&str> {
    let mut text = text.trim_start();
    while let Some(rest) = WRAPPERS.iter().find_map(|name| unwrapped(text, name)) {
        text = rest.trim_start();
    }
    (!NOT_TYPED.iter().any(|start| text.starts_with(start))).then_some(text)
}

fn unwrapped<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.strip_prefix(&format!("<{name}>"))?.split_once(&format!("</{name}>"))?.1)
}

/// A fork starts with a copy of its parent's lines, which count for the parent alone.
pub(super) fn read(reading: &mut Reading, tree: &mut Tree, names: &[String]) -> Result<()> {
    let mut families = BTreeMap::<String, Vec<&String>>::new();
    for name in names {
        let first_id =
            |input| records::lines(input).flatten().find_map(|line| line["uuid"].as_str().map(String::from));
        families
            .entry(tree.open(name).ok().and_then(first_id).unwrap_or(name.clone()))
            .or_default()
            .push(name);
    }
    let (mut families, mut met) = (Vec::from_iter(families.into_values()), HashSet::new());
    families.sort();
    for family in families {
        let read =
            |name| Some((name, reading.or_warn(tree.open(name).map(|it| session(records::lines(it))))?));
        let mut chats: Vec<(&str, Chat)> = family.into_iter().map(String::as_str).filter_map(read).collect();
        let mut copies = HashMap::<Option<String>, usize>::new();
        chats
            .iter()
            .flat_map(|(_, chat)| &chat.turns)
            .for_each(|turn| *copies.entry(turn.id.clone()).or_default() += 1);
        // The parent went its own way first, if at all.
        chats.sort_by_key(|(_, chat)| {
            chat.turns.iter().find(|turn| copies[&turn.id] == 1).map(|turn| turn.said_at)
        });
        let has_forks = chats.len() > 1;
        for (name, mut chat) in chats {
            chat.turns.retain(|turn| turn.id.as_ref().is_none_or(|id| met.insert(id.clone())));
            if has_forks {
                stem(name).clone_into(&mut chat.id);
            }
            reading.hand_over_file(chat, tree, name)?;
        }
    }
    Ok(())
}

pub(super) fn session(records: impl Iterator<Item = Record>) -> Chat {
    let (mut chat, mut lines) = (Chat::default(), Lines::default());
    for (number, line) in records.enumerate() {
        match line {
            Some(line) => lines.read(&mut chat, number, &line),
            None => chat.unreadable_lines += 1,
        }
    }
    chat
}

impl Lines {
    fn read(&mut self, chat: &mut Chat, number: usize, line: &Value) {
        let text = |key: &str| line[key].as_str().map(String::from);
        // A fork starts with its parent's lines.
        text("sessionId").into_iter().for_each(|id| chat.id = id);
        chat.cwd = chat.cwd.take().or(text("cwd").map(Into::into));
        let parent = text("parentUuid").or(text("logicalParentUuid"));
        self.nodes.extend(text("uuid").map(|id| (number, id, parent)));
        if NO_TURN.iter().any(|flag| line[flag] == true) || line["message"]["model"] == "<synthetic>" {
            return;
        }
        let said = |content| texts_in(content, &["text"]);
        let turn = |role| Turn::new(number, role, &line["uuid"], &line["timestamp"]);
        match line["type"].as_str() {
            Some("custom-title") => {
                (chat.title, self.has_a_chosen_title) = (text("customTitle").unwrap_or_default(), true)
            }
            Some("ai-title") if !self.has_a_chosen_title => chat.title = text("aiTitle").unwrap_or_default(),
            Some("assistant") => _ = chat.add(turn(ASSISTANT), said(&line["message"]["content"])),
            Some("attachment") if line["attachment"]["type"] == "queued_command" => {
                chat.add(turn(USER), said(&line["attachment"]["prompt"]).filter_map(typed));
            }
            Some("user") => {
                let content = &line["message"]["content"];
                let is_a_prompt = chat.add(turn(USER), said(content).filter_map(typed))
                    || (has_block(content, "image") && !has_block(content, "tool_result"));
                if is_a_prompt
                    && line["uuid"].is_string()
                    && let Some(rewound) = self.prompts.insert(text("parentUuid"), self.nodes.len() - 1)
                {
                    self.take_back(chat, rewound);
                }
            }
            _ => {}
        }
    }

    /// A second prompt at one point means that the user went back there.
    fn take_back(&self, chat: &mut Chat, prompt: usize) {
        let (first, id, _) = &self.nodes[prompt];
        let (mut ids, mut lines) = (HashSet::from([id]), HashSet::from([*first]));
        for (number, id, parent) in &self.nodes[prompt + 1..] {
            if parent.as_ref().is_some_and(|parent| ids.contains(parent)) {
                ids.insert(id);
                lines.insert(*number);
            }
        }
        chat.turns.retain(|turn| !lines.contains(&turn.line));
    }
}
