//! `mine`.

use std::path::PathBuf;

use ai_memory_client::Client;
use ai_memory_client::workstation::chats::redaction::Redactor;
use ai_memory_client::workstation::chats::{Chat, Source};
use ai_memory_core::config::project;
use ai_memory_core::model::{Kind, MINED_FAMILY, Provenance, Time, cut, digest, one_line, rules};
use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::exchange::Upload;
use super::sources::{self, Sources, is_ignored};
use super::{InProject, Invocation, here, moment};

/// What was said is raw, and yields to whatever was made of it.
const PRIORITY: u8 = 2;
/// A longer turn is stored in parts.
const PART_BYTES: usize = 16_000;

#[derive(Args)]
pub struct Mine {
    /// Files, folders or zips, perhaps after their format. An editor's name alone reads its history of this checkout
    #[arg(value_name = "[FORMAT] PATH", required_unless_present_any = ["path", "source", "format"])]
    what: Vec<PathBuf>,
    /// The same as --source. Without either, it is recognised
    #[arg(long, short, value_parser = sources::source)]
    format: Option<Source>,
    #[command(flatten)]
    sources: Sources,
    /// By default `<format>-export` for an export, and this checkout's project for an editor
    #[arg(long, short, visible_alias = "project")]
    namespace: Option<String>,
    /// short, mid or long, which is the default; or the models to use
    #[arg(long, short, value_parser = ["short", "mid", "long"].into_iter().chain(crate::settings::feature_tiers()).collect::<Vec<_>>())]
    tier: Vec<String>,
    /// Pass over conversations with fewer turns [default: chats.min_turns, else 1]
    #[arg(long, value_name = "N")]
    min_messages: Option<usize>,
    /// A date, or an age such as `3 days`
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Time>,
    /// An editor's conversations in other folders too
    #[arg(long)]
    all_projects: bool,
    /// Let the project's members read them, except for Slack's closed channels
    #[arg(long)]
    shared: bool,
    /// Take out only credentials, which no store accepts
    #[arg(long)]
    no_redact: bool,
    /// Count them, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl Mine {
    fn sources(&self) -> Result<Sources> {
        let (mut chosen, mut what) = (self.sources.clone(), self.what.iter().peekable());
        let is_a_format = |word: &PathBuf| self.what.len() > 1 || !word.exists();
        let named = what
            .peek()
            .filter(|word| is_a_format(word))
            .and_then(|word| sources::source(word.to_str()?).ok());
        chosen.path.extend(what.skip(named.iter().count()).cloned());
        chosen.source.extend(self.format.into_iter().chain(named));
        chosen.source.dedup();
        self.namespace.iter().try_for_each(|name| rules::namespace("namespace", name))?;
        Ok(chosen)
    }

    fn rows(&self, source: Source, chat: &Chat, redactor: &mut Redactor) -> Vec<Value> {
        let (title, id) = (redactor.clean_title(&chat.title), cut(&chat.id, 300));
        let provenance = Provenance {
            mined_from: Some(source.to_string()),
            conversation_id: Some(id.into()),
            conversation: Some(title.clone()),
        };
        let (tier, mut rows) =
            (self.tier.iter().rfind(|it| it.parse::<ai_memory_core::model::Tier>().is_ok()), Vec::new());
        // Titles repeat, and some ids start alike.
        let mark = &digest("ai-memory/chat/v1", &[id.as_bytes()]).to_hex()[..6];
        for (turn, number) in chat.turns.iter().zip(1..) {
            let (text, speaker) =
                (redactor.clean(&turn.text), turn.speaker.as_ref().map(|it| redactor.clean(it)));
            let mut metadata = json!(provenance);
            (metadata["family"], metadata["role"]) = (MINED_FAMILY.into(), turn.role.into());
            let place = ai_memory_core::model::Turn { conversation: id.to_owned(), position: Some(number) };
            place.as_metadata().into_iter().for_each(|(key, value)| metadata[key] = value);
            speaker.iter().for_each(|name| metadata["speaker"] = name.as_str().into());
            let who = one_line(speaker.as_deref().unwrap_or(turn.role), 80);
            // Only Claude Code's forks share turns, and other sources' ids need not be unique beyond a conversation.
            let within = if source == Source::ClaudeCode && turn.id.is_some() { "" } else { id };
            let key = turn.id.as_deref().map_or_else(|| turn.line.to_string(), |id| cut(id, 300).to_owned());
            rows.extend(parts(&text).enumerate().map(|(part, text)| {
                let part_name = if part == 0 { String::new() } else { format!(".{}", part + 1) };
                json!({
                    "key": json!([source.to_string(), within, key, part]).to_string(), "title": format!("{title} · {who} {number}{part_name} · {mark}"),
                    "content": text, "kind": Kind::Conversation, "tier": tier, "priority": PRIORITY, "metadata": metadata,
                    "source_uri": provenance.uri(), "created_at": turn.said_at.or(chat.started_at),
                    "scope": (chat.is_private || !self.shared).then_some("private"),
                })
            }));
        }
        rows
    }
}

/// Cut between lines or words, where there are any.
pub fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let most = cut(text, PART_BYTES);
        let gap =
            ["\n\n", "\n", " "].into_iter().filter_map(|gap| most.rfind(gap)).find(|at| *at > PART_BYTES / 2);
        let part;
        (part, text) = text.split_at(gap.filter(|_| most.len() < text.len()).unwrap_or(most.len()));
        (!part.is_empty()).then_some(part)
    })
}

pub async fn run(client: &Client, flags: Mine, invocation: &Invocation<'_>) -> Result<()> {
    let (sources, checkout) = (flags.sources()?, here(client.config())?);
    let (settings, project) = (
        project::chats_in(&checkout.cwd)?,
        InProject { project: flags.namespace.clone() }.name(client, !flags.dry_run).await?,
    );
    let mut redactor = Redactor::new(&settings.redact, !flags.no_redact)?;
    let mut upload = Upload::new(client, json!({ "replace": "changed", "dry_run": flags.dry_run }));
    let (progress, mut passed_over) = (sources::progress(), 0);
    let unreadable = sources
        .each(&settings, async |source, chat| {
            let is_an_editor = Source::EDITORS.contains(&source);
            if sources.path.is_empty() && !flags.all_projects && !chat.was_held_in(&checkout.root) {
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
            let usual = if is_an_editor {
                project.clone()
            } else {
                format!("{}-export", source.to_string().trim_end_matches("-ai"))
            };
            upload.aim_at(flags.namespace.as_ref().unwrap_or(&usual)).await?;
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
