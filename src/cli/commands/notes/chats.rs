//! The `chats` command, which lists the conversations in editors' histories or in an export.

use std::cmp::Reverse;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use ai_memory_agents::notes::extraction::{MAX_BOOKMARKS_PER_REQUEST, NOTE_BOOKMARKS, NoteBookmarksRequest};
use ai_memory_client::Client;
use ai_memory_core::config::{self, project};
use ai_memory_core::model::Time;
use ai_memory_engine::app::With;
use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::sources::{self, Sources, is_ignored, turns_digest};
use super::{Invocation, ProjectArg, current_checkout, parse_date_or_age, render};
use crate::{require_existing_store, with_client};

#[derive(Args)]
pub struct Chats {
    #[command(flatten)]
    sources: Sources,
    /// Print the conversations' turns, without opening a store
    #[arg(long)]
    turns: bool,
    /// List only conversations held in this checkout
    #[arg(long, conflicts_with = "turns")]
    here: bool,
    /// Only conversations active since this date, or within an age such as `3 days`
    #[arg(long, value_name = "WHEN", value_parser = parse_date_or_age)]
    since: Option<Time>,
    #[command(flatten)]
    project_arg: ProjectArg,
}

/// One conversation in the output of `chats`.
#[derive(Serialize)]
pub struct ChatSummary {
    /// The position in the listing, from 1, which `extract --pick` takes.
    pub number: usize,
    pub id: String,
    pub source: String,
    title: String,
    turns: usize,
    last_active: Option<Time>,
    folder: Option<PathBuf>,
    /// The extraction state: `new`, `extracted`, `changed` or `ignored`.
    state: &'static str,
    #[serde(skip)]
    digest: Option<String>,
    #[serde(skip)]
    is_here: bool,
}

/// Lists the conversations in `sources`, numbered from the most recently active.
pub async fn list_chats(sources: &Sources, config: &config::Config) -> Result<Vec<ChatSummary>> {
    let checkout = current_checkout(config)?;
    let mut all = Vec::new();
    let progress = sources::progress_bar();
    let settings = project::chats_in(&checkout.cwd)?;
    sources
        .for_each_chat(&settings, async |source, chat| {
            progress.inc(1);
            all.push(ChatSummary {
                number: 0,
                source: source.to_string(),
                turns: chat.turns.len(),
                last_active: chat.last_active(),
                state: if is_ignored(&settings, &chat) { "ignored" } else { "new" },
                digest: turns_digest(&chat, chat.turns.len()),
                is_here: chat.is_in_folder(&checkout.root),
                id: chat.id,
                title: chat.title,
                folder: chat.cwd,
            });
            Ok(())
        })
        .await?;
    all.sort_by_key(|it| Reverse(it.last_active));
    for (it, number) in all.iter_mut().zip(1..) {
        it.number = number;
    }
    Ok(all)
}

/// Marks conversations as `extracted` or `changed`, by comparing their digests with the store's bookmarks.
pub async fn load_extraction_states(
    client: &Client,
    place: &ProjectArg,
    all: &mut [ChatSummary],
) -> Result<()> {
    for some in all.chunks_mut(MAX_BOOKMARKS_PER_REQUEST) {
        let names = Vec::from_iter(some.iter().map(|it| format!("{}:{}", it.source, it.id)));
        let request = With(place.to_ref(), NoteBookmarksRequest { conversations: names.clone() });
        let bookmarks = client.call(NOTE_BOOKMARKS, request).await?.bookmarks;
        for (chat, name) in some.iter_mut().zip(names).filter(|(chat, _)| chat.state == "new") {
            if let Some(digest) = bookmarks.get(&name).map(|bookmark| bookmark.digest.as_str()) {
                chat.state = if chat.digest.as_deref() == Some(digest) { "extracted" } else { "changed" };
            }
        }
    }
    Ok(())
}

pub fn format_table(all: &[ChatSummary]) -> String {
    let row = |it: &ChatSummary| {
        let folder = it.folder.as_ref().and_then(|it| it.file_name()).map(|name| name.to_string_lossy());
        let day = it.last_active.map(|time| format!("{:.10}", time.to_string())).unwrap_or_default();
        let line = format!(
            "{:>4}  {:8.8}  {:11}  {day:10}  {:>5}  {:9}  {:16.16}  {}\n",
            it.number,
            it.id,
            it.source,
            it.turns,
            it.state,
            folder.unwrap_or_default(),
            it.title
        );
        render::printable(&line)
    };
    match all {
        [] => "No conversations were found. --path names an export.\n".to_owned(),
        _ => {
            "   #  id        source       active      turns  state      folder            title\n".to_owned()
                + &String::from_iter(all.iter().map(row))
        }
    }
}

pub async fn run(flags: Chats, invocation: &Invocation<'_>) -> Result<()> {
    if flags.turns {
        return print_turns(&flags, invocation.wants_json()).await;
    }
    let config = invocation.config()?;
    let mut all = list_chats(&flags.sources, &config).await?;
    all.retain(|it| (it.is_here || !flags.here) && it.last_active >= flags.since);
    // If the store does not exist yet, no conversation has been extracted, so there are no states to load.
    if let Ok(config) = require_existing_store(config) {
        with_client(config, false, async |client| {
            load_extraction_states(client, &flags.project_arg, &mut all).await
        })
        .await?;
    }
    if invocation.wants_json() { render::print_json(&json!(all)) } else { render::print(&format_table(&all)) }
}

async fn print_turns(flags: &Chats, as_json: bool) -> Result<()> {
    let mut output = BufWriter::new(std::io::stdout());
    let mut before = "[\n";
    flags
        .sources
        .for_each_chat(&project::chats_in(&std::env::current_dir()?)?, async |_, chat| {
            if chat.last_active() < flags.since {
                return Ok(());
            }
            if as_json {
                let turns = Value::from_iter(
                    chat.turns.iter().map(|turn| json!({ "role": turn.role, "text": turn.text })),
                );
                write!(output, "{before}{}", json!({ "id": chat.id, "title": chat.title, "turns": turns }))?;
            } else {
                let turns = chat
                    .turns
                    .iter()
                    .map(|it| format!("{}: {}\n\n", it.speaker.as_deref().unwrap_or(it.role), it.text));
                write!(
                    output,
                    "{}",
                    render::printable(&format!(
                        "# {} ({})\n\n{}",
                        chat.title,
                        chat.id,
                        String::from_iter(turns)
                    ))
                )?;
            }
            before = ",\n";
            Ok(())
        })
        .await?;
    if as_json {
        writeln!(output, "{}", if before == "[\n" { "[]" } else { "\n]" })?;
    }
    Ok(output.flush()?)
}
