//! Reads chat histories and exports in one pass, and passes each conversation to a callback as soon as it is
//! complete.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;

use ai_memory_core::error::Error;
use ai_memory_core::model::digest;
use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::file_tree::{self, FileTree};
use super::{
    Chat, Source, chatgpt, claude_ai, claude_code, codex, copilot, cursor, records, slack, windsurf,
};

/// The problems that a [`ChatReader`] met and skipped.
#[derive(Default)]
pub struct ReadProblems {
    /// How many lines, records and files could not be read.
    pub unreadable: usize,
    pub warnings: Vec<String>,
}

/// Reads conversations from files, and passes each distinct one to a callback.
pub struct ChatReader<'a> {
    source: Source,
    on_chat: &'a mut dyn FnMut(Source, Chat) -> Result<()>,
    seen_ids: HashSet<String>,
    pub problems: ReadProblems,
}

impl<'a> ChatReader<'a> {
    pub fn new(callback: &'a mut dyn FnMut(Source, Chat) -> Result<()>) -> Self {
        Self {
            source: Source::ClaudeCode,
            on_chat: callback,
            seen_ids: HashSet::new(),
            problems: ReadProblems::default(),
        }
    }

    /// Reads a source's history from its default folders on this machine.
    pub fn read_local_history(&mut self, source: Source) -> Result<()> {
        let mut trees = source
            .history_dirs()
            .iter()
            .map(|home| FileTree::load(home))
            .collect::<Result<Vec<_>>>()?
            .into_iter();
        // The folders are merged into one tree, because a fork and its parent may be in different folders.
        if let Some(mut tree) = trees.next() {
            for other in trees {
                tree.merge(other);
            }
            let names = source.files_in(&tree, true);
            self.read(source, &mut tree, &names)?;
        }
        self.problems
            .warnings
            .extend((source == Source::Windsurf).then(windsurf::encrypted_chats_warning).flatten());
        Ok(())
    }

    /// Reads a file, a folder, a zip or a folder of zips. If `source` is `None`, the format is detected.
    pub fn read_path(&mut self, path: &Path, source: Option<Source>) -> Result<()> {
        let refusal =
            |why: anyhow::Error| Error::invalid("path", format_args!("{}: {why:#}", path.display()));
        Ok(self.try_read_path(path, source).map_err(refusal)?)
    }

    fn try_read_path(&mut self, path: &Path, named: Option<Source>) -> Result<()> {
        let mut tree = FileTree::load(path)?;
        let found = Source::detect_tree(&mut tree);
        let mut zips = tree.names(|name| path.is_dir() && file_tree::has_suffix(name, ".zip"));
        // Newer zips are read first. Only the first copy of a conversation is used, and the newer export has
        // more of it.
        zips.sort_by_key(|name| std::cmp::Reverse((tree.modified(name), name.clone())));
        let mut parts = Vec::new();
        for zip in zips.iter().filter(|_| found.is_none()).filter_map(|name| tree.disk_path(name)) {
            let mut part = FileTree::load(zip).with_context(|| zip.display().to_string())?;
            let found = Source::detect_tree(&mut part).filter(|found| named.is_none_or(|it| it == *found));
            parts.extend(found.map(|found| (Some(found), part)));
        }
        if parts.is_empty() {
            parts.push((found, tree));
        }
        parts.into_iter().try_for_each(|(found, mut tree)| self.read_as(named, found, &mut tree))
    }

    fn read_as(&mut self, named: Option<Source>, found: Option<Source>, tree: &mut FileTree) -> Result<()> {
        let source = named.or(found).context("it is no chat history or export that can be recognised")?;
        let names = source.files_in(tree, false);
        let before = (self.seen_ids.len(), self.problems.unreadable);
        let outcome = self.read(source, tree, &names);
        let is_one_file = tree.is_single_file;
        let is_blank =
            |name: &String| tree.read_all(name).is_ok_and(|it| [&b"[]"[..], b""].contains(&it.trim_ascii()));
        match found {
            _ if self.seen_ids.len() > before.0 => outcome,
            Some(other) if other != source => bail!("it is of {other}, and not of {source}"),
            _ if names.is_empty() && source == Source::Slack => {
                bail!("it has no channels.json; give the whole export, as a folder or a zip")
            }
            _ if names.is_empty() => bail!("it has none of the files of {source}"),
            _ if outcome.is_ok()
                && (found.is_none() || (is_one_file && self.problems.unreadable > before.1))
                && !names.iter().all(is_blank) =>
            {
                bail!(
                    "nothing in it is a conversation of {source}; {} lines or records are no valid JSON, or of another shape",
                    self.problems.unreadable - before.1
                )
            }
            _ => outcome,
        }
    }

    fn read(&mut self, source: Source, tree: &mut FileTree, names: &[String]) -> Result<()> {
        self.source = source;
        match source {
            Source::ClaudeCode => claude_code::read(self, tree, names),
            Source::Codex => codex::read(self, tree, names),
            Source::Cursor => cursor::read(self, tree, names),
            Source::Copilot => copilot::read(self, tree, names),
            Source::Windsurf => windsurf::read(self, tree, names),
            Source::Specstory => super::specstory::read(self, tree, names),
            Source::Chatgpt => self.read_export(tree, names, chatgpt::parse_conversation),
            Source::ClaudeAi => self.read_export(tree, names, claude_ai::parse_conversation),
            Source::Slack => slack::read(self, tree, names),
        }
    }

    fn read_export(
        &mut self,
        tree: &mut FileTree,
        names: &[String],
        read: fn(&Value) -> Option<Chat>,
    ) -> Result<()> {
        let mut callback = |reader: &mut Self, record: Value| {
            reader.emit(read(&record).unwrap_or(Chat { unreadable_lines: 1, ..Chat::default() }))
        };
        names.iter().try_for_each(|name| {
            self.for_each_object(tree, name, &["mapping", "chat_messages"], &mut callback)
        })
    }

    /// Calls `callback` with each JSON object in a file, and counts the unreadable ones. `record_keys` is
    /// passed to [`records::objects`].
    pub(super) fn for_each_object(
        &mut self,
        tree: &mut FileTree,
        name: &str,
        record_keys: &[&str],
        mut callback: impl FnMut(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        for record in records::objects(tree.open(name)?, record_keys) {
            match record {
                Ok(Some(record)) => callback(self, record)?,
                Ok(None) => self.problems.unreadable += 1,
                Err(bomb) if bomb.kind() == ErrorKind::FileTooLarge => bail!("cannot read {name}: {bomb}"),
                Err(failure) => {
                    self.ok_or_warn::<()>(Err(failure).with_context(|| format!("cannot read all of {name}")));
                    break;
                }
            }
        }
        Ok(())
    }

    /// Turns an error into a warning, so that one unreadable file does not stop the rest of a history from
    /// being read.
    pub(super) fn ok_or_warn<T>(&mut self, outcome: Result<T>) -> Option<T> {
        self.problems.unreadable += usize::from(outcome.is_err());
        outcome.map_err(|why| self.problems.warnings.push(format!("{why:#}"))).ok()
    }

    /// Emits a conversation that has a file to itself. If it has no id or start time, they are derived from
    /// the file.
    pub(super) fn emit_file(&mut self, mut chat: Chat, tree: &FileTree, name: &str) -> Result<()> {
        if let Some(first) = chat.turns.first().filter(|_| chat.id.is_empty()) {
            // Editors name their files by session id, but every export is called `chat.json`. A name that is
            // not an id therefore gets a digest of the conversation's start.
            let stem = file_tree::stem(name);
            let began = chat.started_at.or(first.said_at);
            let is_an_id =
                stem.rsplit(|c: char| !c.is_ascii_hexdigit() && c != '-').any(|run| run.len() >= 32);
            let when = began.map_or_else(|| name.to_owned(), |time| time.to_string());
            let opening = digest("ai-memory/chat/v1", &[when.as_bytes(), first.text.as_bytes()]).to_hex();
            chat.id = if is_an_id { stem.to_owned() } else { format!("{stem}-{}", &opening[..12]) };
        }
        chat.started_at =
            chat.started_at.or(chat.turns.iter().find_map(|it| it.said_at)).or(tree.modified(name));
        self.emit(chat)
    }

    /// Completes a conversation's id, start time and title, and passes it to the callback, unless it is empty
    /// or a duplicate.
    pub(super) fn emit(&mut self, mut chat: Chat) -> Result<()> {
        self.problems.unreadable += chat.unreadable_lines;
        let Some(first) = chat.turns.first() else { return Ok(()) };
        if chat.id.is_empty() {
            chat.id = digest("ai-memory/chat/v1", &[chat.title.as_bytes(), first.text.as_bytes()]).to_hex()
                [..32]
                .into();
        }
        chat.started_at = chat.started_at.or(first.said_at);
        chat.join_replies();
        chat.ensure_title();
        let is_new = self.seen_ids.insert(format!("{}:{}", self.source, chat.id));
        if is_new { (self.on_chat)(self.source, chat) } else { Ok(()) }
    }
}
