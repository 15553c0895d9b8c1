//! The `mine` command, which stores the turns of conversations as memories.

use std::path::PathBuf;

use ai_memory_agents::notes::keyed::{KeyedRow, ReplaceMode};
use ai_memory_client::Client;
use ai_memory_client::workstation::chats::redaction::Redactor;
use ai_memory_client::workstation::chats::{Chat, Source};
use ai_memory_core::config::project;
use ai_memory_core::model::{
    Kind, MINED_FAMILY, Provenance, Scope, Time, digest, into_object, metadata, one_line, rules,
    truncate_bytes,
};
use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::exchange::BatchUploader;
use super::sources::{self, Sources, is_ignored};
use super::{Invocation, ProjectArg, current_checkout, parse_date_or_age};
use ai_memory_client::workstation::chats::extraction::split_into_parts;

/// The priority of a mined turn. It is low so that raw conversation ranks below the notes derived from it.
const PRIORITY: u8 = 2;

#[derive(Args)]
pub struct Mine {
    /// The files, folders or zips to read, optionally preceded by their format. An editor's name alone reads
    /// that editor's history for this checkout
    #[arg(value_name = "[FORMAT] PATH", required_unless_present_any = ["path", "source", "format"])]
    what: Vec<PathBuf>,
    /// The input format, as for --source. Without either flag, the format is detected
    #[arg(long, short, value_parser = sources::parse_source)]
    format: Option<Source>,
    #[command(flatten)]
    sources: Sources,
    /// The namespace to store in. The default is `<format>-export` for an export, and this checkout's project
    /// for an editor's history
    #[arg(long, short, visible_alias = "project")]
    namespace: Option<String>,
    /// The memories' tier (short, mid or long; the default is long), or a feature tier, which chooses the
    /// models
    #[arg(long, short, value_parser = ["short", "mid", "long"].into_iter().chain(crate::shared_flags::feature_tiers()).collect::<Vec<_>>())]
    tier: Vec<String>,
    /// Skip conversations with fewer turns than this [default: chats.min_turns, else 1]
    #[arg(long, value_name = "N")]
    min_messages: Option<usize>,
    /// Only conversations active since this date or age, such as `3 days`
    #[arg(long, value_name = "WHEN", value_parser = parse_date_or_age)]
    since: Option<Time>,
    /// Also read an editor's conversations from outside this checkout
    #[arg(long)]
    all_projects: bool,
    /// Let the project's members read the memories, except those from private Slack channels
    #[arg(long)]
    shared: bool,
    /// Redact only credentials, which the store never accepts
    #[arg(long)]
    no_redact: bool,
    /// Count what would be stored, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl Mine {
    fn sources(&self) -> Result<Sources> {
        let mut chosen = self.sources.clone();
        let mut what = self.what.iter().peekable();
        let is_a_format = |word: &PathBuf| self.what.len() > 1 || !word.exists();
        let named = what
            .peek()
            .filter(|word| is_a_format(word))
            .and_then(|word| sources::parse_source(word.to_str()?).ok());
        chosen.path.extend(what.skip(named.iter().count()).cloned());
        chosen.source.extend(self.format.into_iter().chain(named));
        chosen.source.dedup();
        self.namespace.iter().try_for_each(|name| rules::namespace("namespace", name))?;
        Ok(chosen)
    }

    fn rows(&self, source: Source, chat: &Chat, redactor: &mut Redactor) -> Vec<KeyedRow> {
        let title = redactor.redact_title(&chat.title);
        let id = truncate_bytes(&chat.id, 300);
        let provenance = Provenance {
            mined_from: Some(source.to_string()),
            conversation_id: Some(id.into()),
            conversation: Some(title.clone()),
            turn: None,
        };
        let tier = self.tier.iter().rev().find_map(|tier| tier.parse().ok());
        let mut rows = Vec::new();
        // Add a hash of the conversation's id to each title, because titles repeat and some ids share a
        // prefix.
        let short_hash = &digest("ai-memory/chat/v1", &[id.as_bytes()]).to_hex()[..6];
        for (turn, number) in chat.turns.iter().zip(1..) {
            let text = redactor.redact(&turn.text);
            let speaker = turn.speaker.as_ref().map(|it| redactor.redact(it));
            let mut metadata = into_object(json!(provenance));
            metadata::FAMILY.set(&mut metadata, MINED_FAMILY);
            metadata::ROLE.set(&mut metadata, turn.role);
            let turn_address =
                ai_memory_core::model::Turn { conversation: id.to_owned(), position: Some(number) };
            metadata.extend(turn_address.as_metadata());
            if let Some(name) = &speaker {
                metadata::SPEAKER.set(&mut metadata, name);
            }
            let who = one_line(speaker.as_deref().unwrap_or(turn.role), 80);
            // A turn's key includes the conversation's id, since turn ids need not be unique across
            // conversations. Claude Code is the exception: its forked sessions share turns, which should be
            // stored once.
            let within = if source == Source::ClaudeCode && turn.id.is_some() { "" } else { id };
            let key = turn
                .id
                .as_deref()
                .map_or_else(|| turn.line.to_string(), |id| truncate_bytes(id, 300).to_owned());
            rows.extend(split_into_parts(&text).enumerate().map(|(part, text)| {
                let part_name = if part == 0 { String::new() } else { format!(".{}", part + 1) };
                KeyedRow {
                    key: json!([source.to_string(), within, key, part]).to_string(),
                    title: Some(format!("{title} · {who} {number}{part_name} · {short_hash}")),
                    content: text.to_owned(),
                    kind: Some(Kind::Conversation),
                    tier,
                    priority: Some(PRIORITY.into()),
                    metadata: metadata.clone(),
                    source_uri: provenance.uri(),
                    created_at: turn.said_at.or(chat.started_at),
                    scope: (chat.is_private || !self.shared).then_some(Scope::Private),
                    ..KeyedRow::default()
                }
            }));
        }
        rows
    }
}

pub async fn run(client: &Client, flags: Mine, invocation: &Invocation<'_>) -> Result<()> {
    let sources = flags.sources()?;
    let checkout = current_checkout(client.config())?;
    let settings = project::chats_in(&checkout.cwd)?;
    let project = ProjectArg { project: flags.namespace.clone() }.resolve(client, !flags.dry_run).await?;
    let mut redactor = Redactor::new(&settings.redact, !flags.no_redact)?;
    let mut upload = BatchUploader::new(client, ReplaceMode::Changed, flags.dry_run);
    let progress = sources::progress_bar();
    let mut passed_over = 0;
    let unreadable = sources
        .for_each_chat(&settings, async |source, chat| {
            let is_an_editor = Source::WITH_LOCAL_HISTORY.contains(&source);
            if sources.path.is_empty() && !flags.all_projects && !chat.is_in_folder(&checkout.root) {
                return Ok(());
            }
            let min_turns = flags.min_messages.or(settings.min_turns).unwrap_or(1);
            if chat.turns.len() < min_turns
                || is_ignored(&settings, &chat)
                || chat.last_active() < flags.since
            {
                passed_over += 1;
                return Ok(());
            }
            let default_project = if is_an_editor {
                project.clone()
            } else {
                format!("{}-export", source.to_string().trim_end_matches("-ai"))
            };
            upload.set_project(flags.namespace.as_ref().unwrap_or(&default_project)).await?;
            for row in flags.rows(source, &chat, &mut redactor) {
                upload.add(row).await?;
            }
            progress.inc(1);
            Ok(())
        })
        .await?;
    progress.finish_and_clear();
    let report = json!({
        "conversations": progress.position(), "too_short_old_or_ignored": passed_over, "unreadable_lines": unreadable,
        "redacted": redactor.counts,
    });
    upload.finish(report, invocation).await
}
