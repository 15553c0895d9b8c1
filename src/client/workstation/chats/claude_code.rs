//! Parses Claude Code's session files. Each line is a JSON record that names its parent, so the lines form a
//! tree.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use std::sync::LazyLock;

use ai_memory_agents::notes::learning::choices::ARROW;
use ai_memory_agents::notes::learning::fixes::CommandRun;
use ai_memory_agents::sessions::observation::{sanitize_text, truncate_middle};
use ai_memory_core::model::one_line;
use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::file_tree::{FileTree, stem};
use super::records::{self, Record};
use super::{ASSISTANT, Chat, ChatReader, Occasion, Turn, USER, content_texts, has_block, is_of_type, items};

const SKIP_FLAGS: [&str; 4] = ["isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage"];
/// Elements that Claude Code, or an app that runs it, inserts before the text that the user typed.
const INJECTED_ELEMENTS: [&str; 5] =
    ["system-reminder", "ide_opened_file", "ide_selection", "system_instruction", "system-instruction"];
const INJECTED_PREFIXES: [&str; 7] = [
    "<teammate-message",
    "This session is being continued from a previous conversation",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "[Request interrupted",
    "Stop hook feedback:",
];
/// How the result of a rejected tool call begins, and what precedes the user's words in it.
const REJECTION: (&str, &str) = ("The user doesn't want to proceed", "the user said:\n");
/// How Claude Code names the entry point of `claude -p`.
pub const SCRIPTED_ENTRY_POINT: &str = "sdk-cli";
const MAX_ERROR_BYTES: usize = 2000;

#[derive(Default)]
struct SessionParser {
    /// The name and command of each tool call that has no result yet, by its id.
    calls: HashMap<String, (String, Option<String>)>,
    has_custom_title: bool,
    /// The line number, id and parent id of each record.
    nodes: Vec<(usize, String, Option<String>)>,
    /// For each parent id, the index in `nodes` of the latest prompt with that parent.
    prompts: HashMap<Option<String>, usize>,
}

/// Strips the injected elements from a prompt, leaving what the user typed. Returns `None` if Claude Code
/// generated the whole prompt, or if it is a slash command without arguments.
pub fn user_text(text: &str) -> Option<Cow<'_, str>> {
    let mut text = text.trim_start();
    while let Some(rest) = INJECTED_ELEMENTS.iter().find_map(|name| strip_leading_element(text, name)) {
        text = rest.trim_start();
    }
    if text.starts_with("<command-") {
        let element =
            |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0);
        let arguments = element("command-args").map(str::trim).filter(|it| !it.is_empty())?;
        return Some(format!("{} {arguments}", element("command-name")?.trim()).into());
    }
    (!INJECTED_PREFIXES.iter().any(|start| text.starts_with(start))).then_some(text.into())
}

/// Returns the user's answers to `AskUserQuestion`, one on each line with its question. `result` is the tool's
/// structured result, and `text` is what the model was told, which is all that older versions keep.
pub fn answers_text(result: &Value, text: &str) -> String {
    static QUOTED_PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(.+?)"="(.*?)"(?:, |\. |\.?$| user notes)"#).expect("it is valid")
    });
    let line = |question: &str, answer: &str| {
        format!(
            "{}{ARROW}{}\n",
            one_line(question, usize::MAX),
            one_line(&answer.replace(ARROW, " -> "), usize::MAX)
        )
    };
    match result["answers"].as_object() {
        Some(answers) => {
            answers.iter().filter_map(|(question, it)| Some(line(question, it.as_str()?))).collect()
        }
        None => QUOTED_PAIR.captures_iter(text).map(|pair| line(&pair[1], &pair[2])).collect(),
    }
}

fn strip_leading_element<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.strip_prefix(&format!("<{name}>"))?.split_once(&format!("</{name}>"))?.1)
}

/// Reads session files. A forked session starts with a copy of its parent's lines, so the shared turns are
/// kept only in the parent.
pub(super) fn read(reader: &mut ChatReader, tree: &mut FileTree, names: &[String]) -> Result<()> {
    let mut fork_groups = BTreeMap::<String, Vec<&String>>::new();
    for name in names {
        let first_id =
            |input| records::lines(input).flatten().find_map(|line| line["uuid"].as_str().map(String::from));
        fork_groups
            .entry(tree.open(name).ok().and_then(first_id).unwrap_or(name.clone()))
            .or_default()
            .push(name);
    }
    let mut fork_groups = Vec::from_iter(fork_groups.into_values());
    let mut seen_ids = HashSet::new();
    fork_groups.sort();
    for fork_group in fork_groups {
        let read = |name| {
            Some((name, reader.ok_or_warn(tree.open(name).map(|it| parse_session(records::lines(it))))?))
        };
        let mut chats: Vec<(&str, Chat)> =
            fork_group.into_iter().map(String::as_str).filter_map(read).collect();
        let mut copies = HashMap::<Option<String>, usize>::new();
        for turn in chats.iter().flat_map(|(_, chat)| &chat.turns) {
            *copies.entry(turn.id.clone()).or_default() += 1;
        }
        // The parent is sorted first. It is the session that has no turns of its own, or whose own turns
        // start earliest.
        chats.sort_by_key(|(_, chat)| {
            chat.turns.iter().find(|turn| copies[&turn.id] == 1).map(|turn| turn.said_at)
        });
        let has_forks = chats.len() > 1;
        for (name, mut chat) in chats {
            chat.turns.retain(|turn| turn.id.as_ref().is_none_or(|id| seen_ids.insert(id.clone())));
            if has_forks {
                stem(name).clone_into(&mut chat.id);
            }
            reader.emit_file(chat, tree, name)?;
        }
    }
    Ok(())
}

pub(super) fn parse_session(records: impl Iterator<Item = Record>) -> Chat {
    let mut chat = Chat::default();
    let mut lines = SessionParser::default();
    for (number, line) in records.enumerate() {
        match line {
            Some(line) => lines.read_line(&mut chat, number, &line),
            None => chat.unreadable_lines += 1,
        }
    }
    chat
}

impl SessionParser {
    fn read_line(&mut self, chat: &mut Chat, number: usize, line: &Value) {
        let text = |key: &str| line[key].as_str().map(String::from);
        // The last session id in the file wins, because a fork starts with its parent's lines.
        if let Some(id) = text("sessionId") {
            chat.id = id;
        }
        chat.cwd = chat.cwd.take().or(text("cwd").map(Into::into));
        chat.is_scripted |= line["entrypoint"] == SCRIPTED_ENTRY_POINT;
        let parent = text("parentUuid").or(text("logicalParentUuid"));
        self.nodes.extend(text("uuid").map(|id| (number, id, parent)));
        if SKIP_FLAGS.iter().any(|flag| line[flag] == true) || line["message"]["model"] == "<synthetic>" {
            return;
        }
        let said = |content| content_texts(content, &["text"]);
        let turn = |role| Turn::new(number, role, &line["uuid"], &line["timestamp"]);
        match line["type"].as_str() {
            Some("custom-title") => {
                (chat.title, self.has_custom_title) = (text("customTitle").unwrap_or_default(), true)
            }
            Some("ai-title") if !self.has_custom_title => chat.title = text("aiTitle").unwrap_or_default(),
            Some("assistant") => {
                let content = &line["message"]["content"];
                chat.add_turn(turn(ASSISTANT), said(content));
                for call in items(content).filter(|block| is_of_type(block, "tool_use")) {
                    let command = call["input"]["command"].as_str().map(String::from);
                    self.calls.insert(super::text_of(&call["id"]), (super::text_of(&call["name"]), command));
                }
            }
            Some("attachment") if line["attachment"]["type"] == "queued_command" => {
                chat.add_turn(turn(USER), said(&line["attachment"]["prompt"]).filter_map(user_text));
            }
            Some("user") => {
                let content = &line["message"]["content"];
                let is_a_prompt = chat.add_turn(turn(USER), said(content).filter_map(user_text))
                    || (has_block(content, "image") && !has_block(content, "tool_result"));
                for result in items(content).filter(|block| is_of_type(block, "tool_result")) {
                    self.read_result(chat, turn(USER), result, &line["toolUseResult"]);
                }
                if is_a_prompt
                    && line["uuid"].is_string()
                    && let Some(rewound) = self.prompts.insert(text("parentUuid"), self.nodes.len() - 1)
                {
                    self.rewind(chat, rewound);
                }
            }
            _ => {}
        }
    }

    /// Reads a tool call's result for the user's words in it, or for how a command ended. Only a result that
    /// Claude Code wrote counts as the user's, since a file or a page could imitate its wording.
    fn read_result(&mut self, chat: &mut Chat, turn: Turn, result: &Value, structured: &Value) {
        let (tool, command) =
            result["tool_use_id"].as_str().and_then(|id| self.calls.remove(id)).unwrap_or_default();
        let text = Vec::from_iter(content_texts(&result["content"], &["text"])).join("\n");
        let has_failed = result["is_error"] == true;
        if has_failed && text.starts_with(REJECTION.0) && !tool.starts_with("mcp__") {
            // Claude Code may append a note of its own to the user's words.
            let words = text.split_once(REJECTION.1).and_then(|(_, words)| words.split("\n\nNote: ").next());
            chat.add_turn(Turn { occasion: Occasion::Rejection, ..turn }, words);
        } else if tool == "AskUserQuestion" && !has_failed {
            chat.add_turn(Turn { occasion: Occasion::Answer, ..turn }, [answers_text(structured, &text)]);
        } else if let Some(command) = command.filter(|_| tool == "Bash") {
            let error = has_failed.then(|| truncate_middle(&sanitize_text(&text), MAX_ERROR_BYTES));
            chat.commands.push((turn.line, CommandRun { command, error, at: turn.said_at, turn: None }));
        }
    }

    /// Removes a prompt and its descendants from the chat. A second prompt with the same parent means that
    /// the user rewound to that point.
    fn rewind(&self, chat: &mut Chat, prompt: usize) {
        let (first, id, _) = &self.nodes[prompt];
        let mut ids = HashSet::from([id]);
        let mut lines = HashSet::from([*first]);
        for (number, id, parent) in &self.nodes[prompt + 1..] {
            if parent.as_ref().is_some_and(|parent| ids.contains(parent)) {
                ids.insert(id);
                lines.insert(*number);
            }
        }
        chat.turns.retain(|turn| !lines.contains(&turn.line));
    }
}
