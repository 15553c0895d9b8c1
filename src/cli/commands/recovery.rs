//! The `recover-previous-session` command, which stores the turns of a coding agent's session that no hook
//! captured.

use std::cmp::Reverse;
use std::path::PathBuf;

use ai_memory_client::Client;
use ai_memory_client::workstation::chats::{Source, Turn};
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::rules::MAX_CONTENT_BYTES;
use ai_memory_core::model::{Time, secrets, truncate_bytes};
use ai_memory_knowledge::attachments::turns::{CAPTURE_TURN, CaptureTurnRequest};
use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Args)]
pub struct Recovery {
    /// The coding agent whose session to recover
    #[arg(long, default_value = "auto", value_parser = ["auto", "claude-code", "codex"])]
    host: String,
    /// The session's transcript file. The default is the latest session that ran in this folder
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Only turns from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// The namespace to store the turns in
    #[arg(long, short)]
    namespace: Option<String>,
    /// The most turns to store. Another run continues where this one stopped
    #[arg(long, default_value_t = 100)]
    limit: usize,
    /// Count the turns, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl Recovery {
    fn source(&self) -> Result<(Source, PathBuf)> {
        let named: Option<Source> = self.host.parse().ok();
        if let Some(path) = self.transcript.as_ref().map(files::expand_home) {
            let found = Source::detect_file(&path)
                .map_err(|why| Error::invalid("transcript", format_args!("{why:#}")))?;
            let unknown = || Error::invalid("transcript", "is no session of Claude Code or Codex");
            return Ok((
                found
                    .filter(|found| {
                        Source::TRANSCRIPT_SOURCES.contains(found) && named.is_none_or(|it| it == *found)
                    })
                    .ok_or_else(unknown)?,
                path,
            ));
        }
        let hosts = Source::TRANSCRIPT_SOURCES.into_iter().filter(|host| named.is_none_or(|it| it == *host));
        let mut all =
            Vec::from_iter(hosts.flat_map(|host| host.files().into_iter().map(move |path| (host, path))));
        all.sort_by_cached_key(|(_, path)| Reverse(path.metadata().and_then(|it| it.modified()).ok()));
        let here = std::env::current_dir()?.canonicalize()?;
        let is_of_here = |(host, path): &(Source, PathBuf)| {
            Source::cwd_of(path).and_then(|cwd| cwd.canonicalize().ok()).is_some_and(|cwd| cwd == here)
                && host.read_session(path).is_ok_and(|chat| !chat.turns.is_empty())
        };
        let none = || {
            Error::not_found(format_args!("a session in {}", here.display()))
                .with_context_note("--transcript names a file")
        };
        Ok(all.into_iter().find(is_of_here).ok_or_else(none)?)
    }
}

pub async fn run(client: &Client, flags: Recovery, invocation: &Invocation<'_>) -> Result<()> {
    let since = flags
        .since
        .as_ref()
        .map(|time| time.parse::<Time>().map_err(|why| Error::invalid("since", why)))
        .transpose()?;
    let (host, path) = flags.source()?;
    let chat = host.read_session(&path)?;
    let session = Some(chat.id)
        .filter(|id| !id.is_empty())
        .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    let mut ids = Vec::new();
    let mut known = 0;
    let mut held = 0;
    let mut shortened = 0;
    let mut left = 0;
    for Turn { line, role, text, said_at, .. } in
        chat.turns.into_iter().filter(|turn| since.zip(turn.said_at).is_none_or(|(since, at)| at >= since))
    {
        let text = secrets::sanitize(&text);
        if text.trim().is_empty() {
            continue;
        }
        if ids.len() + held == flags.limit {
            left += 1;
            continue;
        }
        // Prefix the session id. A hook numbers turns by count and this command numbers them by line, so the
        // two must not share a session id.
        let turn = CaptureTurnRequest {
            host_session_id: format!("recovered:{}", truncate_bytes(&session, 100)),
            host_turn_index: line.try_into()?,
            host_kind: Some(host.to_string()),
            role: role.to_owned(),
            content: truncate_bytes(&text, MAX_CONTENT_BYTES).to_owned(),
            timestamp_iso: said_at,
            namespace: flags.namespace.clone(),
            dry_run: flags.dry_run,
            ..CaptureTurnRequest::default()
        };
        match client.call(CAPTURE_TURN, turn).await {
            Err(error) if ai_memory_client::is_held(&error) => held += 1,
            Err(error) => return Err(error.into()),
            Ok(captured) if captured.dedup_hit => known += 1,
            Ok(captured) => {
                ids.push(captured.memory_id);
                shortened += usize::from(text.len() > MAX_CONTENT_BYTES);
            }
        }
    }
    let mut report = json!({
        "host": host.to_string(), "transcript": path, "dry_run": flags.dry_run, "recovered": ids.len(), "already_stored": known,
        "awaiting_approval": held, "left_by_limit": left, "cut_to_64_kib": shortened, "unreadable_lines": chat.unreadable_lines,
    });
    if invocation.wants_json() && !flags.dry_run {
        report["memory_ids"] = ids.into();
    }
    render::show(&report, invocation)
}
