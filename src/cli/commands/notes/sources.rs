//! Selects the chat histories that a command reads, and reads them on a separate thread while the command
//! works.

use std::path::PathBuf;

use ai_memory_client::workstation::chats::{Chat, ChatReader, Source, USER};
use ai_memory_core::config::chats::Chats;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::digest;
use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc;

use crate::output::render;

#[derive(Args, Clone, Default)]
pub struct Sources {
    /// The sources to read: claude-code, codex, cursor, copilot, windsurf, specstory, chatgpt, claude-ai or slack
    #[arg(long, value_delimiter = ',', value_parser = parse_source)]
    pub source: Vec<Source>,
    /// A file, folder or zip to read instead of the editors' own histories
    #[arg(long)]
    pub path: Vec<PathBuf>,
}

pub fn parse_source(name: &str) -> Result<Source, String> {
    name.to_owned().try_into()
}

impl Sources {
    pub fn editors(&self, settings: &Chats) -> Result<Vec<Source>> {
        let configured = settings
            .sources
            .iter()
            .map(|it| parse_source(it).map_err(|why| Error::invalid("chats.sources", why)));
        let chosen =
            if self.source.is_empty() { configured.collect::<Result<_, _>>()? } else { self.source.clone() };
        if let Some(export) = chosen.iter().find(|it| !Source::WITH_LOCAL_HISTORY.contains(it)) {
            return Err(
                Error::invalid("path", format_args!("is needed for {export}, to name its export")).into()
            );
        }
        Ok(if chosen.is_empty() { Source::WITH_LOCAL_HISTORY.into() } else { chosen })
    }

    /// Calls `take` for each conversation, holding only a few in memory at a time. Returns the number of
    /// unreadable lines and records.
    pub async fn for_each_chat(
        &self,
        settings: &Chats,
        mut take: impl AsyncFnMut(Source, Chat) -> Result<()>,
    ) -> Result<usize> {
        let editors = if self.path.is_empty() { self.editors(settings)? } else { Vec::new() };
        ai_memory_core::model::rules::require(
            self.path.is_empty() || self.source.len() < 2,
            "source",
            "takes one name with --path",
        )?;
        let (sender, mut chats) = mpsc::channel(2);
        let Self { source, path } = self.clone();
        let reader = tokio::task::spawn_blocking(move || {
            let mut send =
                |source, chat| sender.blocking_send((source, chat)).ok().context("nobody takes them");
            let mut reading = ChatReader::new(&mut send);
            editors.into_iter().try_for_each(|editor| reading.read_local_history(editor))?;
            path.iter()
                .try_for_each(|path| reading.read_path(&files::expand_home(path), source.first().copied()))?;
            anyhow::Ok(reading.problems)
        });
        while let Some((source, chat)) = chats.recv().await {
            take(source, chat).await?;
        }
        let tally = reader.await??;
        for warning in tally.warnings.iter() {
            render::print_warning(&render::printable(warning));
        }
        if tally.unreadable > 0 {
            render::print_warning(&format!("skipped {} unreadable lines or records", tally.unreadable));
        }
        Ok(tally.unreadable)
    }
}

/// Returns a spinner that counts conversations. It is drawn only on a terminal.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {human_pos} conversations, {elapsed} {wide_msg}");
    ProgressBar::no_length()
        .with_style(style.expect("it is valid"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}

pub fn is_ignored(settings: &Chats, chat: &Chat) -> bool {
    let names = |it: &String| {
        (it.len() >= 4 && chat.id.starts_with(it)) || it.trim().to_lowercase() == chat.title.to_lowercase()
    };
    settings.ignore.iter().any(names)
}

/// Hashes the first `turns` turns of a conversation, or returns `None` if it has fewer. Only the user's text
/// is hashed, so a reply that was still being written does not change the digest.
pub fn turns_digest(chat: &Chat, turns: usize) -> Option<String> {
    let texts = chat
        .turns
        .get(..turns)?
        .iter()
        .map(|turn| if turn.role == USER { turn.text.as_bytes() } else { &[] });
    Some(digest("ai-memory/turns/v1", &Vec::from_iter(texts)).to_hex()[..32].to_owned())
}
