//! One pass over histories and exports, which hands over each conversation as soon as it is whole.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;

use ai_memory_core::error::Error;
use ai_memory_core::model::digest;
use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::tree::{self, Tree};
use super::{
    Chat, Source, chatgpt, claude_ai, claude_code, codex, copilot, cursor, records, slack, windsurf,
};

#[derive(Default)]
pub struct Tally {
    /// Of lines and records.
    pub unreadable: usize,
    pub warnings: Vec<String>,
}

pub struct Reading<'a> {
    source: Source,
    take: &'a mut dyn FnMut(Source, Chat) -> Result<()>,
    met: HashSet<String>,
    pub tally: Tally,
}

impl<'a> Reading<'a> {
    pub fn new(take: &'a mut dyn FnMut(Source, Chat) -> Result<()>) -> Self {
        Self { source: Source::ClaudeCode, take, met: HashSet::new(), tally: Tally::default() }
    }

    /// Where it lives on this machine.
    pub fn at_home(&mut self, source: Source) -> Result<()> {
        let mut trees =
            source.homes().iter().map(|home| Tree::at(home)).collect::<Result<Vec<_>>>()?.into_iter();
        // A fork and its parent may lie in different ones.
        if let Some(mut tree) = trees.next() {
            trees.for_each(|other| tree.absorb(other));
            let names = source.files_in(&tree, true);
            self.read(source, &mut tree, &names)?;
        }
        self.tally.warnings.extend((source == Source::Windsurf).then(windsurf::encrypted).flatten());
        Ok(())
    }

    /// A file, a folder, a zip, or a folder of zips.
    pub fn at(&mut self, path: &Path, source: Option<Source>) -> Result<()> {
        let refusal =
            |why: anyhow::Error| Error::invalid("path", format_args!("{}: {why:#}", path.display()));
        Ok(self.try_at(path, source).map_err(refusal)?)
    }

    fn try_at(&mut self, path: &Path, named: Option<Source>) -> Result<()> {
        let mut tree = Tree::at(path)?;
        let found = Source::of_tree(&mut tree);
        let mut zips = tree.names(|name| path.is_dir() && tree::ends_in(name, ".zip"));
        // Of a conversation that is in two, the newer export has more.
        zips.sort_by_key(|name| std::cmp::Reverse((tree.modified(name), name.clone())));
        let mut parts = Vec::new();
        for zip in zips.iter().filter(|_| found.is_none()).filter_map(|name| tree.on_disk(name)) {
            let mut part = Tree::at(zip).with_context(|| zip.display().to_string())?;
            let found = Source::of_tree(&mut part).filter(|found| named.is_none_or(|it| it == *found));
            parts.extend(found.map(|found| (Some(found), part)));
        }
        if parts.is_empty() {
            parts.push((found, tree));
        }
        parts.into_iter().try_for_each(|(found, mut tree)| self.read_as(named, found, &mut tree))
    }

    fn read_as(&mut self, named: Option<Source>, found: Option<Source>, tree: &mut Tree) -> Result<()> {
        let source = named.or(found).context("it is no chat history or export that can be recognised")?;
        let (names, before) = (source.files_in(tree, false), (self.met.len(), self.tally.unreadable));
        let (outcome, is_one_file) = (self.read(source, tree, &names), tree.is_one_file);
        let is_blank =
            |name: &String| tree.whole(name).is_ok_and(|it| [&b"[]"[..], b""].contains(&it.trim_ascii()));
        match found {
            _ if self.met.len() > before.0 => outcome,
            Some(other) if other != source => bail!("it is of {other}, and not of {source}"),
            _ if names.is_empty() && source == Source::Slack => {
                bail!("it has no channels.json; give the whole export, as a folder or a zip")
            }
            _ if names.is_empty() => bail!("it has none of the files of {source}"),
            _ if outcome.is_ok()
                && (found.is_none() || (is_one_file && self.tally.unreadable > before.1))
                && !names.iter().all(is_blank) =>
            {
                bail!(
                    "nothing in it is a conversation of {source}; {} lines or records are no valid JSON, or of another shape",
                    self.tally.unreadable - before.1
                )
            }
            _ => outcome,
        }
    }

    fn read(&mut self, source: Source, tree: &mut Tree, names: &[String]) -> Result<()> {
        self.source = source;
        match source {
            Source::ClaudeCode => claude_code::read(self, tree, names),
            Source::Codex => codex::read(self, tree, names),
            Source::Cursor => cursor::read(self, tree, names),
            Source::Copilot => copilot::read(self, tree, names),
            Source::Windsurf => windsurf::read(self, tree, names),
            Source::Chatgpt => self.read_export(tree, names, chatgpt::conversation),
            Source::ClaudeAi => self.read_export(tree, names, claude_ai::conversation),
            Source::Slack => slack::read(self, tree, names),
        }
    }

    fn read_export(
        &mut self,
        tree: &mut Tree,
        names: &[String],
        read: fn(&Value) -> Option<Chat>,
    ) -> Result<()> {
        let mut take = |reading: &mut Self, record: Value| {
            reading.hand_over(read(&record).unwrap_or(Chat { unreadable_lines: 1, ..Chat::default() }))
        };
        names
            .iter()
            .try_for_each(|name| self.each_object(tree, name, &["mapping", "chat_messages"], &mut take))
    }

    /// `marks` are as for [`records::objects`].
    pub(super) fn each_object(
        &mut self,
        tree: &mut Tree,
        name: &str,
        marks: &[&str],
        mut take: impl FnMut(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        for record in records::objects(tree.open(name)?, marks) {
            match record {
                Ok(Some(record)) => take(self, record)?,
                Ok(None) => self.tally.unreadable += 1,
                Err(bomb) if bomb.kind() == ErrorKind::FileTooLarge => bail!("cannot read {name}: {bomb}"),
                Err(failure) => {
                    self.or_warn::<()>(Err(failure).with_context(|| format!("cannot read all of {name}")));
                    break;
                }
            }
        }
        Ok(())
    }

    /// One file that cannot be opened must not hide the rest of a history.
    pub(super) fn or_warn<T>(&mut self, outcome: Result<T>) -> Option<T> {
        self.tally.unreadable += usize::from(outcome.is_err());
        outcome.map_err(|why| self.tally.warnings.push(format!("{why:#}"))).ok()
    }

    /// For a conversation that has a file to itself.
    pub(super) fn hand_over_file(&mut self, mut chat: Chat, tree: &Tree, name: &str) -> Result<()> {
        if let Some(first) = chat.turns.first().filter(|_| chat.id.is_empty()) {
            // Editors name their files by ids, but an export is called `chat.json` every time.
            let (stem, began) = (tree::stem(name), chat.started_at.or(first.said_at));
            let is_an_id =
                stem.rsplit(|c: char| !c.is_ascii_hexdigit() && c != '-').any(|run| run.len() >= 32);
            let when = began.map_or_else(|| name.to_owned(), |time| time.to_string());
            let opening = digest("ai-memory/chat/v1", &[when.as_bytes(), first.text.as_bytes()]).to_hex();
            chat.id = if is_an_id { stem.to_owned() } else { format!("{stem}-{}", &opening[..12]) };
        }
        chat.started_at =
            chat.started_at.or(chat.turns.iter().find_map(|it| it.said_at)).or(tree.modified(name));
        self.hand_over(chat)
    }

    pub(super) fn hand_over(&mut self, mut chat: Chat) -> Result<()> {
        self.tally.unreadable += chat.unreadable_lines;
        let Some(first) = chat.turns.first() else { return Ok(()) };
        if chat.id.is_empty() {
            chat.id = digest("ai-memory/chat/v1", &[chat.title.as_bytes(), first.text.as_bytes()]).to_hex()
                [..32]
                .into();
        }
        chat.started_at = chat.started_at.or(first.said_at);
        chat.join_replies();
        chat.entitle();
        let is_new = self.met.insert(format!("{}:{}", self.source, chat.id));
        if is_new { (self.take)(self.source, chat) } else { Ok(()) }
    }
}
