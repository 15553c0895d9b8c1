//! `chats`.

use std::cmp::Reverse;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use ai_memory_agents::notes::extraction::MAX_ASKED;
use ai_memory_client::Client;
use ai_memory_core::config::{self, project};
use ai_memory_core::model::Time;
use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::sources::{self, Sources, digest_of, is_ignored};
use super::{InProject, Invocation, here, moment, render};
use crate::{with_a_store, with_client};

#[derive(Args)]
pub struct Chats {
    #[command(flatten)]
    sources: Sources,
    /// Print what was said, and open no store
    #[arg(long)]
    turns: bool,
    /// Only those that were held in this checkout
    #[arg(long, conflicts_with = "turns")]
    here: bool,
    /// A date, or an age such as `3 days`
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Time>,
    #[command(flatten)]
    place: InProject,
}

#[derive(Serialize)]
pub struct Listed {
    /// For `extract --pick`.
    pub number: usize,
    pub id: String,
    pub source: String,
    title: String,
    turns: usize,
    last_active: Option<Time>,
    folder: Option<PathBuf>,
    /// new, extracted, changed or ignored.
    state: &'static str,
    #[serde(skip)]
    digest: Option<String>,
    #[serde(skip)]
    is_here: bool,
}

/// The newest first.
pub async fn listed(sources: &Sources, config: &config::Config) -> Result<Vec<Listed>> {
    let (checkout, mut all, progress) = (here(config)?, Vec::new(), sources::progress());
    let settings = project::chats_in(&checkout.cwd)?;
    sources
        .each(&settings, async |source, chat| {
            progress.inc(1);
            all.push(Listed {
                number: 0,
                source: source.to_string(),
                turns: chat.turns.len(),
                last_active: chat.last_active(),
                state: if is_ignored(&settings, &chat) { "ignored" } else { "new" },
                digest: digest_of(&chat, chat.turns.len()),
                is_here: chat.was_held_in(&checkout.root),
                id: chat.id,
                title: chat.title,
                folder: chat.cwd,
            });
            Ok(())
        })
        .await?;
    all.sort_by_key(|it| Reverse(it.last_active));
    all.iter_mut().zip(1..).for_each(|(it, number)| it.number = number);
    Ok(all)
}

pub async fn note_states(client: &Client, place: &InProject, all: &mut [Listed]) -> Result<()> {
    for some in all.chunks_mut(MAX_ASKED) {
        let names = Vec::from_iter(some.iter().map(|it| format!("{}:{}", it.source, it.id)));
        let answer =
            client.ask("note_bookmarks", json!({ "project": place.project, "conversations": names })).await?;
        for (chat, name) in some.iter_mut().zip(names).filter(|(chat, _)| chat.state == "new") {
            if let Some(digest) = answer["bookmarks"][name]["digest"].as_str() {
                chat.state = if chat.digest.as_deref() == Some(digest) { "extracted" } else { "changed" };
            }
        }
    }
    Ok(())
}

pub fn table(all: &[Listed]) -> String {
    let row = |it: &Listed| {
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
    let mut all = listed(&flags.sources, &config).await?;
    all.retain(|it| (it.is_here || !flags.here) && it.last_active >= flags.since);
    // Where there is no store yet, all is new.
    if let Ok(config) = with_a_store(config) {
        with_client(config, false, async |client| note_states(client, &flags.place, &mut all).await).await?;
    }
    if invocation.wants_json() { render::print_json(&json!(all)) } else { render::print(&table(&all)) }
}

async fn print_turns(flags: &Chats, as_json: bool) -> Result<()> {
    let (mut output, mut before) = (BufWriter::new(std::io::stdout()), "[\n");
    flags
        .sources
        .each(&project::chats_in(&std::env::current_dir()?)?, async |_, chat| {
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
