//! The `context` and `summary` commands, which output a digest of the project's notes.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ai_memory_client::Client;
use ai_memory_core::config::project;
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::Time;
use anyhow::{Context as _, Result};
use clap::Args;
use serde_json::{Value, json};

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
    place: ProjectArg,
    #[command(flatten)]
    filter: NoteFilter,
    /// Put it on the clipboard
    #[arg(long)]
    copy: bool,
    /// Write it to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the conversations that the notes are from
    #[arg(long, conflicts_with_all = ["copy", "output", "all_matching"])]
    list_sources: bool,
    /// Take all that --convo matches, instead of the latest
    #[arg(long, requires = "convo")]
    all_matching: bool,
}

#[derive(Args)]
pub struct Context {
    /// Only what bears on this
    #[arg(long, conflicts_with = "list_sources")]
    topic: Option<String>,
    /// Only those of the last so many days
    #[arg(long, value_name = "DAYS", conflicts_with = "since")]
    recent: Option<u16>,
    /// Have the LLM condense them
    #[arg(long, conflicts_with = "list_sources")]
    summarize: bool,
    #[command(flatten)]
    delivery: DigestArgs,
}

#[derive(Args)]
pub struct Summary {
    /// What to dwell on
    #[arg(long, conflicts_with = "list_sources")]
    focus: Option<String>,
    #[command(flatten)]
    delivery: DigestArgs,
}

pub async fn run(client: &Client, mut flags: Context, invocation: &Invocation<'_>) -> Result<()> {
    let since = &mut flags.delivery.filter.since;
    *since = flags.recent.map(|days| Time::now().minus_days(days.into())).or(*since);
    flags
        .delivery
        .write_digest(client, json!({ "query": flags.topic, "summarize": flags.summarize }), invocation)
        .await
}

pub async fn summary(client: &Client, flags: Summary, invocation: &Invocation<'_>) -> Result<()> {
    flags.delivery.write_digest(client, json!({ "focus": flags.focus, "summarize": true }), invocation).await
}

impl DigestArgs {
    /// Lists the conversations that the matching notes came from, starting with the one that has the newest
    /// note.
    async fn conversations(&self, client: &Client) -> Result<Vec<Value>> {
        let mut by_id = BTreeMap::<String, Value>::new();
        for note in self.filter.fetch_notes(client, &self.place).await?.into_iter().map(|it| it.note) {
            let Some(id) = &note.provenance.conversation_id else { continue };
            let source = &note.provenance.mined_from;
            let title = &note.provenance.conversation;
            let row = by_id
                .entry(id.clone())
                .or_insert(json!({ "source_id": id, "source": source, "title": title, "latest": note.date }));
            row["notes"] = (row["notes"].as_u64().unwrap_or(0) + 1).into();
        }
        let mut rows = Vec::from_iter(by_id.into_values());
        rows.sort_by(|a, b| b["latest"].as_str().cmp(&a["latest"].as_str()));
        Ok(rows)
    }

    async fn write_digest(self, client: &Client, options: Value, invocation: &Invocation<'_>) -> Result<()> {
        if self.list_sources {
            return render::show(&json!({ "sources": self.conversations(client).await? }), invocation);
        }
        let mut input = ai_memory_core::model::into_object(self.filter.to_input(&self.place));
        input.extend(ai_memory_core::model::into_object(options.clone()));
        input.insert("language".to_owned(), json!(project::chats_in(&std::env::current_dir()?)?.language));
        if self.filter.convo.is_some() && !self.all_matching {
            let matching = self.conversations(client).await?;
            let latest = matching
                .first()
                .ok_or_else(|| Error::not_found("a note from a conversation with such a title"))?;
            input.insert("source_id".to_owned(), latest["source_id"].clone());
            if matching.len() > 1 {
                render::print_warning(&format!(
                    "{} conversations match, and this is the latest; --all-matching takes all",
                    matching.len()
                ));
            }
        }
        let digest = client.ask("note_digest", input.into()).await?;
        let text = render::text(&digest["text"]);
        let warnings = [
            (digest["count"] == 0, "there are no such notes; `extract` finds some in your chats".to_owned()),
            (
                digest["count"] != 0 && options["summarize"] != digest["summarized"],
                "there is no LLM, so the notes stand as they are".to_owned(),
            ),
            (
                digest["left_out"] != 0,
                format!("{} notes did not fit; --type or --since chooses fewer", digest["left_out"]),
            ),
        ];
        for (_, warning) in warnings.iter().filter(|(applies, _)| *applies) {
            render::print_warning(warning);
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
                render::print(&format!("{} notes are in {place}\n", digest["count"]))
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
