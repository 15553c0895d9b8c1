//! The `context` and `summary` commands, which output a digest of the project's notes.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ai_memory_agents::notes::digest::{NOTE_DIGEST, NoteDigestRequest};
use ai_memory_agents::notes::selection::NoteSearchRequest;
use ai_memory_client::Client;
use ai_memory_core::config::project;
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::{Provenance, Time};
use ai_memory_engine::app::With;
use anyhow::{Context as _, Result};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{Invocation, NoteFilter, ProjectArg, render};

/// The clipboard programs to try, in order, until one accepts the text.
const CLIPBOARD_COMMANDS: [&[&str]; 5] = [
    &["pbcopy"],
    &["wl-copy"],
    &["xclip", "-selection", "clipboard"],
    &["xsel", "--clipboard", "--input"],
    &["clip.exe"],
];

#[derive(Args)]
pub struct DigestArgs {
    #[command(flatten)]
    project_arg: ProjectArg,
    #[command(flatten)]
    filter: NoteFilter,
    /// Copy the output to the clipboard
    #[arg(long)]
    copy: bool,
    /// Write the output to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the conversations that the notes are from
    #[arg(long, conflicts_with_all = ["copy", "output", "all_matching"])]
    list_sources: bool,
    /// Use every conversation that --convo matches, instead of only the latest
    #[arg(long, requires = "convo")]
    all_matching: bool,
}

#[derive(Args)]
pub struct Context {
    /// Use only notes relevant to this topic
    #[arg(long, conflicts_with = "list_sources")]
    topic: Option<String>,
    /// Use only notes from the last DAYS days
    #[arg(long, value_name = "DAYS", conflicts_with = "since")]
    recent: Option<u16>,
    /// Have the LLM condense the notes
    #[arg(long, conflicts_with = "list_sources")]
    summarize: bool,
    #[command(flatten)]
    digest: DigestArgs,
}

#[derive(Args)]
pub struct Summary {
    /// The topic that the summary should focus on
    #[arg(long, conflicts_with = "list_sources")]
    focus: Option<String>,
    #[command(flatten)]
    digest: DigestArgs,
}

pub async fn run(client: &Client, mut flags: Context, invocation: &Invocation<'_>) -> Result<()> {
    let since = &mut flags.digest.filter.since;
    *since = flags.recent.map(|days| Time::now().minus_days(days.into())).or(*since);
    let options = NoteDigestRequest { summarize: flags.summarize, ..NoteDigestRequest::default() };
    flags.digest.write_digest(client, flags.topic, options, invocation).await
}

pub async fn summary(client: &Client, flags: Summary, invocation: &Invocation<'_>) -> Result<()> {
    let options = NoteDigestRequest { focus: flags.focus, summarize: true, language: None };
    flags.digest.write_digest(client, None, options, invocation).await
}

/// A conversation that notes were extracted from.
#[derive(Serialize)]
struct SourceConversation {
    source_id: String,
    source: Option<String>,
    title: Option<String>,
    latest: Time,
    notes: usize,
}

impl DigestArgs {
    /// Lists the conversations that the matching notes came from, starting with the one that has the newest
    /// note.
    async fn conversations(&self, client: &Client) -> Result<Vec<SourceConversation>> {
        let mut by_id = BTreeMap::new();
        for note in self.filter.fetch_notes(client, &self.project_arg).await?.into_iter().map(|it| it.note) {
            let Provenance { conversation_id: Some(id), mined_from: source, conversation: title, .. } =
                note.provenance
            else {
                continue;
            };
            let first =
                SourceConversation { source_id: id.clone(), source, title, latest: note.date, notes: 0 };
            by_id.entry(id).or_insert(first).notes += 1;
        }
        let mut rows: Vec<_> = by_id.into_values().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.latest));
        Ok(rows)
    }

    async fn write_digest(
        self,
        client: &Client,
        topic: Option<String>,
        mut options: NoteDigestRequest,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        if self.list_sources {
            return render::show(&json!({ "sources": self.conversations(client).await? }), invocation);
        }
        let mut selection = NoteSearchRequest { query: topic, ..self.filter.to_request() };
        options.language = project::chats_in(&std::env::current_dir()?)?.language;
        if self.filter.convo.is_some() && !self.all_matching {
            let matching = self.conversations(client).await?;
            let latest = matching
                .first()
                .ok_or_else(|| Error::not_found("a note from a conversation with such a title"))?;
            selection.source_id = Some(latest.source_id.clone());
            if matching.len() > 1 {
                render::print_warning(&format!(
                    "{} conversations match, and this is the latest; --all-matching takes all",
                    matching.len()
                ));
            }
        }
        let wants_summary = options.summarize;
        let digest =
            client.call(NOTE_DIGEST, With(self.project_arg.to_ref(), With(selection, options))).await?;
        let text = render::printable(&digest.text);
        if digest.count == 0 {
            render::print_warning("there are no such notes; `extract` finds some in your chats");
        } else if wants_summary && !digest.summarized {
            render::print_warning("there is no LLM, so the notes stand as they are");
        }
        if digest.left_out > 0 {
            render::print_warning(&format!(
                "{} notes did not fit; --type or --since chooses fewer",
                digest.left_out
            ));
        }
        if let Some(file) = self.output.as_ref().map(files::expand_home) {
            files::replace(&file, text.as_bytes(), false)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        if self.copy && !CLIPBOARD_COMMANDS.iter().any(|command| copy_to_clipboard(command, &text).is_some())
        {
            let problem = "no clipboard took it; install wl-clipboard, xclip or xsel, or use --output";
            return Err(Error::new(Code::Unavailable, problem).into());
        }
        match (invocation.wants_json(), self.copy, &self.output) {
            (true, ..) => render::print_json(&digest),
            (_, false, None) => render::print(&text),
            (_, _, file) => {
                let place = file.as_ref().map_or("the clipboard".into(), |file| file.to_string_lossy());
                render::print(&format!("{} notes are in {place}\n", digest.count))
            }
        }
    }
}

fn copy_to_clipboard(command: &[&str], text: &str) -> Option<()> {
    let mut program = Command::new(command[0]);
    let mut child = program
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    // `clip.exe` needs UTF-16, and reads any other input in the legacy Windows code page.
    let bytes = if command[0] == "clip.exe" {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else {
        text.as_bytes().to_vec()
    };
    let is_written = child.stdin.take()?.write_all(&bytes).is_ok();
    (child.wait().ok()?.success() && is_written).then_some(())
}
