//! The sources: where each lives, and how to tell one from another.

use std::path::{Path, PathBuf};

use ai_memory_core::files;
use anyhow::Result;
use serde_json::Value;
use strum::VariantArray;

use super::tree::{self, Tree, file_name};
use super::{Chat, claude_code, codex, records};

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, strum::EnumString, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[serde(try_from = "String")]
pub enum Source {
    ClaudeCode,
    Codex,
    Cursor,
    Copilot,
    Windsurf,
    Chatgpt,
    #[strum(to_string = "claude-ai", serialize = "claude")]
    ClaudeAi,
    Slack,
}

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let all = || Vec::from_iter(Self::VARIANTS.iter().map(Self::to_string)).join(", ");
        name.trim().replace(['_', '.', ' '], "-").parse().map_err(|_| format!("expected one of {}", all()))
    }
}

impl Source {
    /// Those whose sessions can be followed file by file.
    pub const HOSTS: [Self; 2] = [Self::ClaudeCode, Self::Codex];
    pub const EDITORS: [Self; 5] =
        [Self::ClaudeCode, Self::Codex, Self::Cursor, Self::Copilot, Self::Windsurf];

    /// The folders of its history that exist on this machine.
    pub fn homes(self) -> Vec<PathBuf> {
        let of_apps = |apps: [&str; 2], below: &[&str]| {
            let users = apps.map(|app| dirs::config_dir().unwrap_or_default().join(app).join("User"));
            Vec::from_iter(users.iter().flat_map(|user| below.iter().map(|below| user.join(below))))
        };
        let mut homes = match self {
            Self::ClaudeCode => vec![files::chosen_by("CLAUDE_CONFIG_DIR", "~/.claude").join("projects")],
            Self::Codex => ["sessions", "archived_sessions"]
                .map(|below| files::chosen_by("CODEX_HOME", "~/.codex").join(below))
                .into(),
            Self::Cursor => vec![files::expand_home("~/.cursor/projects")],
            Self::Copilot => of_apps(
                ["Code", "Code - Insiders"],
                &["workspaceStorage", "globalStorage/emptyWindowChatSessions"],
            ),
            Self::Windsurf => {
                of_apps(["Windsurf", "Windsurf - Next"], &["workspaceStorage", "globalStorage"])
            }
            Self::Chatgpt | Self::ClaudeAi | Self::Slack => Vec::new(),
        };
        homes.retain(|home| home.is_dir());
        homes
    }

    /// Whether a file so named is one of its conversations, or lists them.
    fn owns(self, path: &str) -> bool {
        let name = file_name(path).to_lowercase();
        let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let is_a_session = !path.rsplit('/').take(2).any(|folder| folder == "subagents")
            && !name.starts_with("agent-")
            && name != "history.jsonl";
        match self {
            Self::ClaudeCode | Self::Codex => is_a_session && ends(&[".jsonl", ".jsonl.zst"]),
            Self::Cursor => is_a_session && ends(&[".jsonl", ".txt"]),
            Self::Copilot => ends(&[".json", ".jsonl"]) && name != "workspace.json",
            Self::Windsurf => ends(&[".vscdb"]),
            Self::Chatgpt | Self::ClaudeAi => name.starts_with("conversations") && ends(&[".json", ".jsonl"]),
            Self::Slack => super::slack::LISTS.contains(&name.as_str()),
        }
    }

    /// An editor's own tree holds much else, so there only this folder counts.
    fn folder(self) -> Option<&'static str> {
        match self {
            Self::Cursor => Some("agent-transcripts/"),
            Self::Copilot => Some("hatSessions/"),
            _ => None,
        }
    }

    pub(super) fn files_in(self, tree: &Tree, is_a_home: bool) -> Vec<String> {
        let mut names = tree.names(|name| self.owns(name) || (tree.is_one_file && self != Self::Slack));
        if let Some(folder) =
            self.folder().filter(|it| is_a_home || names.iter().any(|name| name.contains(it)))
        {
            names.retain(|name| name.contains(folder));
        }
        names
    }

    /// In no order.
    pub fn files(self) -> Vec<PathBuf> {
        let of_home = |tree: Tree| {
            Vec::from_iter(
                self.files_in(&tree, true).iter().filter_map(|name| tree.on_disk(name).map(Into::into)),
            )
        };
        self.homes().iter().flat_map(|home| Tree::at(home).map_or(Vec::new(), of_home)).collect()
    }

    fn of_record(record: &Value) -> Option<Self> {
        let has = |keys: &[&str]| keys.iter().all(|key| record.get(key).is_some());
        Some(match () {
            () if has(&["mapping"]) => Self::Chatgpt,
            () if has(&["chat_messages"]) => Self::ClaudeAi,
            () if has(&["payload"]) || has(&["record_type"]) || has(&["type", "role", "content"]) => {
                Self::Codex
            }
            () if has(&["requests"]) || has(&["kind", "v"]) => Self::Copilot,
            () if has(&["role", "message"]) => Self::Cursor,
            () if has(&["type", "sessionId"]) || has(&["type", "message"]) || has(&["leafUuid"]) => {
                Self::ClaudeCode
            }
            () => return None,
        })
    }

    /// By its names where they tell, and else by the first records of its first files.
    pub(super) fn of_tree(tree: &mut Tree) -> Option<Self> {
        const LOOKS: usize = 50;
        let any = |tree: &Tree, test: &dyn Fn(&str) -> bool| !tree.names(test).is_empty();
        let by_folder =
            |source: &Self| source.folder().is_some_and(|it| any(tree, &|name| name.contains(it)));
        // An export of another service may have any files beside its own.
        let is_an_export = any(tree, &|name| Self::Chatgpt.owns(name));
        let by_name = [Self::Slack, Self::Windsurf]
            .into_iter()
            .find(|it| !is_an_export && any(tree, &|name| it.owns(name)));
        if let Some(source) = [Self::Cursor, Self::Copilot].into_iter().find(by_folder).or(by_name) {
            return Some(source);
        }
        let mut names = tree.names(|name| tree.is_one_file || Self::VARIANTS.iter().any(|it| it.owns(name)));
        names.sort_by_key(|name| (!Self::Chatgpt.owns(name), !Self::Codex.owns(name)));
        names.iter().take(LOOKS).find_map(|name| {
            let mut input = tree.open(name).ok()?;
            if input.fill_buf().ok()?.trim_ascii_start().starts_with(b"user:") {
                return Some(Self::Cursor);
            }
            let marks = ["mapping", "chat_messages", "payload", "sessionId", "message", "v"];
            let records = records::objects(input, &marks).take(LOOKS).map_while(Result::ok);
            records.flatten().find_map(|record| Self::of_record(&record))
        })
    }

    /// By the first line that is some source's.
    pub fn of_file(path: &Path) -> Result<Option<Self>> {
        Ok(records::lines(tree::open(path)?).flatten().find_map(|line| Self::of_record(&line)))
    }

    /// It reads only as far as it takes to tell.
    pub fn cwd_of(path: &Path) -> Option<PathBuf> {
        records::lines(tree::open(path).ok()?)
            .flatten()
            .find_map(|line| Some(line["cwd"].as_str().or(line["payload"]["cwd"].as_str())?.into()))
    }

    /// One session of one of [`Self::HOSTS`], with each message as a turn of its own.
    pub fn read_session(self, path: &Path) -> Result<Chat> {
        let lines = records::lines(tree::open(path)?);
        Ok(if self == Self::Codex { codex::Rollout::of(lines).chat } else { claude_code::session(lines) })
    }
}
