//! The supported chat sources: where each keeps its history, and how its format is detected.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ai_memory_core::files;
use anyhow::Result;
use serde_json::Value;
use strum::VariantArray;

use super::file_tree::{self, FileTree, file_name};
use super::{Chat, claude_code, codex, records, specstory};

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, strum::EnumString, strum::Display, VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[serde(try_from = "String")]
pub enum Source {
    ClaudeCode,
    Codex,
    Cursor,
    Copilot,
    Windsurf,
    Specstory,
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
    /// The sources whose session files can be read one at a time, with [`Self::read_session`].
    pub const TRANSCRIPT_SOURCES: [Self; 2] = [Self::ClaudeCode, Self::Codex];
    /// The programs that keep their history on this machine, where it is found without a path.
    pub const WITH_LOCAL_HISTORY: [Self; 6] =
        [Self::ClaudeCode, Self::Codex, Self::Cursor, Self::Copilot, Self::Windsurf, Self::Specstory];

    /// Returns the source's history folders that exist on this machine.
    pub fn history_dirs(self) -> Vec<PathBuf> {
        let of_apps = |apps: [&str; 2], below: &[&str]| {
            let users = apps.map(|app| dirs::config_dir().unwrap_or_default().join(app).join("User"));
            Vec::from_iter(users.iter().flat_map(|user| below.iter().map(|below| user.join(below))))
        };
        let mut homes = match self {
            Self::ClaudeCode => {
                vec![files::path_from_env_or("CLAUDE_CONFIG_DIR", "~/.claude").join("projects")]
            }
            Self::Codex => ["sessions", "archived_sessions"]
                .map(|below| files::path_from_env_or("CODEX_HOME", "~/.codex").join(below))
                .into(),
            Self::Cursor => vec![files::expand_home("~/.cursor/projects")],
            Self::Copilot => of_apps(
                ["Code", "Code - Insiders"],
                &["workspaceStorage", "globalStorage/emptyWindowChatSessions"],
            ),
            Self::Windsurf => {
                of_apps(["Windsurf", "Windsurf - Next"], &["workspaceStorage", "globalStorage"])
            }
            Self::Specstory => specstory::history_dirs(),
            Self::Chatgpt | Self::ClaudeAi | Self::Slack => Vec::new(),
        };
        homes.retain(|home| home.is_dir());
        homes
    }

    /// Whether a file at this path could hold the source's conversations, or a list of them.
    fn matches_file(self, path: &str) -> bool {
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
            Self::Specstory => ends(&[".md"]) && !name.starts_with('.'),
            Self::Chatgpt | Self::ClaudeAi => name.starts_with("conversations") && ends(&[".json", ".jsonl"]),
            Self::Slack => super::slack::CHANNEL_LISTS.contains(&name.as_str()),
        }
    }

    /// The part of a path that marks the source's chat folder. An editor's directory holds many other files,
    /// which are ignored.
    fn chat_subfolder(self) -> Option<&'static str> {
        match self {
            Self::Cursor => Some("agent-transcripts/"),
            // This matches both `chatSessions` and `emptyWindowChatSessions`.
            Self::Copilot => Some("hatSessions/"),
            _ => None,
        }
    }

    pub(super) fn files_in(self, tree: &FileTree, is_history_dir: bool) -> Vec<String> {
        let mut names =
            tree.names(|name| self.matches_file(name) || (tree.is_single_file && self != Self::Slack));
        if let Some(folder) =
            self.chat_subfolder().filter(|it| is_history_dir || names.iter().any(|name| name.contains(it)))
        {
            names.retain(|name| name.contains(folder));
        }
        names
    }

    /// Lists the source's history files on this machine, in no particular order.
    pub fn files(self) -> Vec<PathBuf> {
        let of_home = |tree: FileTree| {
            Vec::from_iter(
                self.files_in(&tree, true).iter().filter_map(|name| tree.disk_path(name).map(Into::into)),
            )
        };
        self.history_dirs().iter().flat_map(|home| FileTree::load(home).map_or(Vec::new(), of_home)).collect()
    }

    fn detect_record(record: &Value) -> Option<Self> {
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

    /// Detects the source of a file tree from its file names if possible, and otherwise from the first
    /// records of its first files.
    pub(super) fn detect_tree(tree: &mut FileTree) -> Option<Self> {
        const MAX_PROBES: usize = 50;
        let any = |tree: &FileTree, test: &dyn Fn(&str) -> bool| !tree.names(test).is_empty();
        let by_folder =
            |source: &Self| source.chat_subfolder().is_some_and(|it| any(tree, &|name| name.contains(it)));
        // A ChatGPT or Claude.ai export may contain arbitrary other files, so their names must not make it
        // pass for Slack or Windsurf.
        let is_an_export = any(tree, &|name| Self::Chatgpt.matches_file(name));
        let by_name = [Self::Slack, Self::Windsurf]
            .into_iter()
            .find(|it| !is_an_export && any(tree, &|name| it.matches_file(name)));
        if let Some(source) = [Self::Cursor, Self::Copilot].into_iter().find(by_folder).or(by_name) {
            return Some(source);
        }
        let mut names =
            tree.names(|name| tree.is_single_file || Self::VARIANTS.iter().any(|it| it.matches_file(name)));
        names.sort_by_key(|name| (!Self::Chatgpt.matches_file(name), !Self::Codex.matches_file(name)));
        names.iter().take(MAX_PROBES).find_map(|name| {
            let mut input = tree.open(name).ok()?;
            if Self::Specstory.matches_file(name) {
                let first_line = input.lines().map_while(Result::ok).find(|line| !line.trim().is_empty())?;
                return specstory::is_history(&first_line).then_some(Self::Specstory);
            }
            if input.fill_buf().ok()?.trim_ascii_start().starts_with(b"user:") {
                return Some(Self::Cursor);
            }
            let record_keys = ["mapping", "chat_messages", "payload", "sessionId", "message", "v"];
            let records = records::objects(input, &record_keys).take(MAX_PROBES).map_while(Result::ok);
            records.flatten().find_map(|record| Self::detect_record(&record))
        })
    }

    /// Detects the source of a JSON Lines file from its first recognisable line.
    pub fn detect_file(path: &Path) -> Result<Option<Self>> {
        Ok(records::lines(file_tree::open(path)?).flatten().find_map(|line| Self::detect_record(&line)))
    }

    /// Returns the working folder that a session file records. It stops reading at the first line that has
    /// one.
    pub fn cwd_of(path: &Path) -> Option<PathBuf> {
        records::lines(file_tree::open(path).ok()?)
            .flatten()
            .find_map(|line| Some(line["cwd"].as_str().or(line["payload"]["cwd"].as_str())?.into()))
    }

    /// Reads one session file of a source in [`Self::TRANSCRIPT_SOURCES`]. Consecutive replies are not
    /// merged, so each message is its own turn.
    pub fn read_session(self, path: &Path) -> Result<Chat> {
        Ok(self.parse_session(records::lines(file_tree::open(path)?)))
    }

    /// Like [`Self::read_session`], for the last few megabytes of a plain file.
    pub fn read_session_end(self, path: &Path) -> Result<Chat> {
        const BYTES: u64 = 4 << 20;
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
        Ok(self.parse_session(records::lines(Box::new(BufReader::new(file)))))
    }

    /// Whether `codex exec` wrote this session file.
    pub fn is_codex_exec(path: &Path) -> bool {
        let first_line = || Some(records::lines(file_tree::open(path).ok()?).take(1));
        path.is_file() && first_line().is_some_and(|line| Self::Codex.parse_session(line).is_scripted)
    }

    fn parse_session(self, lines: impl Iterator<Item = records::Record>) -> Chat {
        if self == Self::Codex {
            codex::Rollout::parse(lines).chat
        } else {
            claude_code::parse_session(lines)
        }
    }
}
