//! The `extract` and `watch` commands, which turn conversations into notes.

use std::collections::HashSet;
use std::time::Duration;

use ai_memory_agents::notes::extraction::{
    Bookmark, ExtractedNote, Extractor, NOTE_BOOKMARKS, NOTE_EXTRACT, NoteBookmarksRequest,
    NoteExtractRequest, PromptAuthor,
};
use ai_memory_agents::notes::keyed::KeyedStatus;
use ai_memory_agents::sessions::ProjectRef;
use ai_memory_client::Client;
use ai_memory_client::workstation::chats::extraction::{Stretch, stretches};
use ai_memory_client::workstation::chats::redaction::Redactor;
use ai_memory_client::workstation::chats::{Chat, Source};
use ai_memory_core::config::chats::Chats;
use ai_memory_core::config::project;
use ai_memory_core::error::Error;
use ai_memory_core::model::{NoteType, Time, truncate_bytes};
use ai_memory_engine::app::With;
use ai_memory_store::auth::Surface;
use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::sources::{self, Sources, is_ignored, turns_digest};
use super::{
    Invocation, ProjectArg, chats, current_checkout, fail_on_problems, parse_date_or_age, parse_note_type,
    render,
};

/// The number of consecutive failures after which the LLM is assumed to be down, and extraction stops.
const MAX_CONSECUTIVE_FAILURES: usize = 3;

#[derive(Args, Clone, Default)]
pub struct ExtractionArgs {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    project_arg: ProjectArg,
    /// Also read conversations held in other folders
    #[arg(long)]
    all_projects: bool,
    /// Credit the notes to this author [default: git's user.name on a local store, else you]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// Extract notes without an LLM, even if one is configured
    #[arg(long)]
    no_llm: bool,
    /// Hide the notes from the project's other members
    #[arg(long)]
    private: bool,
    /// Redact only credentials, which no store accepts
    #[arg(long)]
    no_redact: bool,
    /// Apply full redaction. This is the default
    #[arg(long, hide = true)]
    redact: bool,
}

#[derive(Args, Default)]
pub struct SelectionArgs {
    /// Read only turns that have not been read before. This is the default
    #[arg(long)]
    incremental: bool,
    /// Reread turns that were read before. Existing notes stay unchanged
    #[arg(long, conflicts_with = "incremental")]
    force: bool,
    /// Select conversations by their numbers in `chats`, such as 1,4. With no numbers, choose at a prompt
    #[arg(long, value_name = "N", num_args = 0.., value_delimiter = ',')]
    pick: Option<Vec<usize>>,
    /// Select conversations whose ids start with these prefixes
    #[arg(long, value_delimiter = ',')]
    id: Vec<String>,
    /// Only conversations active since this date, or within an age such as `3 days`
    #[arg(long, value_name = "WHEN", value_parser = parse_date_or_age)]
    since: Option<Time>,
    /// Keep only notes of these types: decision, architecture, convention, todo or issue
    #[arg(long, value_delimiter = ',', value_parser = parse_note_type)]
    r#type: Vec<NoteType>,
    /// Show the notes, and store nothing. A configured LLM is still called
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args, Default)]
pub struct Extract {
    #[command(flatten)]
    extraction: ExtractionArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl Extract {
    /// Reads this checkout's conversations without an LLM, and so at no cost.
    pub fn without_llm() -> Self {
        Self { extraction: ExtractionArgs { no_llm: true, ..ExtractionArgs::default() }, ..Self::default() }
    }
}

#[derive(Args)]
pub struct Watch {
    #[command(flatten)]
    extraction: ExtractionArgs,
    /// How often to check for new turns, in seconds
    #[arg(long, default_value_t = 30, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    interval: u64,
}

#[derive(Default, Serialize)]
struct Report {
    /// The extractor that the store used, or null if there was nothing to read.
    extractor: Option<Extractor>,
    conversations: usize,
    unchanged: usize,
    /// The number of conversations skipped because they were held in another folder, too short, too old or
    /// ignored.
    passed_over: usize,
    unreadable_lines: usize,
    stored: usize,
    known: usize,
    dry_run: bool,
    redacted: std::collections::BTreeMap<String, usize>,
    notes: Vec<ExtractedNote>,
    failures: Vec<String>,
}

struct ExtractionRun<'a> {
    client: &'a Client,
    selection: &'a SelectionArgs,
    project: ProjectRef,
    /// The fields that are the same in every request of this run.
    request: NoteExtractRequest,
    redactor: Redactor,
    report: Report,
}

impl ExtractionRun<'_> {
    async fn extract_chat(&mut self, source: Source, chat: &Chat) -> Result<(), Error> {
        let id = truncate_bytes(&chat.id, 300);

        let name = format!("{source}:{id}");
        let request = With(self.project.clone(), NoteBookmarksRequest { conversations: vec![name.clone()] });
        let known = self
            .client
            .call(NOTE_BOOKMARKS, request)
            .await?
            .bookmarks
            .remove(&name)
            .filter(|_| !self.selection.force);
        let done = known
            .filter(|it| turns_digest(chat, it.turns).as_ref() == Some(&it.digest))
            .map_or(0, |it| it.turns);
        if done == chat.turns.len() {
            self.report.unchanged += 1;
            return Ok(());
        }

        let title = self.redactor.redact_title(&chat.title);
        let request = NoteExtractRequest {
            source: source.to_string(),
            conversation_id: id.to_owned(),
            conversation: (!title.trim().is_empty()).then_some(title),
            private: chat.is_private || self.request.private,
            ..self.request.clone()
        };
        let prompts_by = match source {
            _ if chat.is_scripted && !self.client.config().capture.attend_scripts => PromptAuthor::Script,
            // SpecStory's histories are committed, so they may be anyone's.
            Source::Specstory => PromptAuthor::Anyone,
            _ => request.prompts_by,
        };
        let request = NoteExtractRequest { prompts_by, ..request };
        for stretch in stretches(chat, done, &mut self.redactor) {
            self.send_stretch(&request, stretch, chat).await?;
        }
        self.report.conversations += 1;
        Ok(())
    }

    async fn send_stretch(
        &mut self,
        request: &NoteExtractRequest,
        Stretch { turns, commands, turns_read }: Stretch,
        chat: &Chat,
    ) -> Result<(), Error> {
        // Save no bookmark when `--type` is given, so that a later run can still find notes of the other
        // types.
        let bookmark = turns_digest(chat, turns_read)
            .filter(|_| self.selection.r#type.is_empty())
            .map(|digest| Bookmark { turns: turns_read, digest });
        let request = NoteExtractRequest { turns, commands, bookmark, ..request.clone() };
        let answer = self.client.call(NOTE_EXTRACT, With(self.project.clone(), request)).await?;
        self.report.extractor = Some(answer.extractor);
        for note in answer.notes {
            if note.status == KeyedStatus::Stored {
                self.report.stored += 1;
            } else {
                self.report.known += 1;
            }
            self.report.notes.push(note);
        }
        Ok(())
    }
}

/// Resolves the numbers given to `--pick` to (source, id) pairs, prompting for numbers if there are none.
async fn pick_chats(
    client: &Client,
    extraction: &ExtractionArgs,
    mut numbers: Vec<usize>,
) -> Result<HashSet<(String, String)>> {
    let mut all = chats::list_chats(&extraction.sources, client.config()).await?;
    if numbers.is_empty() {
        chats::load_extraction_states(client, &extraction.project_arg, &mut all).await?;
        eprint!("{}Which ones? ", chats::format_table(&all));
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        let words = answer.split([',', ' ']).filter(|word| !word.is_empty());
        numbers = words
            .map(|word| word.parse().map_err(|_| Error::invalid("pick", "takes numbers, such as 1,4")))
            .collect::<Result<_, _>>()?;
    }
    let of_number = |number: usize| {
        let none = || {
            Error::not_found(format_args!("conversation {number}, of the {} that `chats` lists,", all.len()))
        };
        all.iter()
            .find(|it| it.number == number)
            .map(|it| (it.source.clone(), it.id.clone()))
            .ok_or_else(none)
    };
    Ok(numbers.into_iter().map(of_number).collect::<Result<_, _>>()?)
}

async fn extract(client: &Client, extraction: &ExtractionArgs, selection: &SelectionArgs) -> Result<Report> {
    let checkout = current_checkout(client.config())?.with_capture_overrides()?;
    let settings: Chats = project::chats_in(&checkout.cwd)?;
    let picked = match selection.pick.clone() {
        Some(numbers) => Some(pick_chats(client, extraction, numbers).await?),
        None => None,
    };
    let author = extraction
        .author
        .clone()
        .or_else(|| client.local_app().and_then(|_| checkout.git(&["config", "user.name"])));
    let project = ProjectRef::named(&extraction.project_arg.resolve(client, !selection.dry_run).await?);
    let request = NoteExtractRequest {
        author,
        language: settings.language.clone(),
        r#type: selection.r#type.clone(),
        prompts_by: if extraction.sources.path.is_empty() { PromptAuthor::You } else { PromptAuthor::Anyone },
        no_llm: extraction.no_llm,
        private: extraction.private || checkout.capture.private,
        dry_run: selection.dry_run,
        ..NoteExtractRequest::default()
    };
    let redactor = Redactor::new(&settings.redact, !extraction.no_redact)?;
    let mut run = ExtractionRun {
        client,
        selection,
        project,
        request,
        redactor,
        report: Report { dry_run: selection.dry_run, ..Report::default() },
    };
    let progress = sources::progress_bar();
    let mut failures_in_a_row = 0;
    let mut is_any_wanted = false;
    let unreadable = extraction
        .sources
        .for_each_chat(&settings, async |source, chat| {
            let is_wanted = match &picked {
                None if selection.id.is_empty() => {
                    (extraction.all_projects
                        || !extraction.sources.path.is_empty()
                        || chat.is_in_folder(&checkout.root))
                        && chat.turns.len() >= settings.min_turns.unwrap_or(1)
                        && !is_ignored(&settings, &chat)
                }
                picked => {
                    picked.iter().any(|it| it.contains(&(source.to_string(), chat.id.clone())))
                        || selection.id.iter().any(|start| chat.id.starts_with(start))
                }
            };
            is_any_wanted |= is_wanted;
            if !is_wanted || chat.last_active() < selection.since {
                run.report.passed_over += 1;
                return Ok(());
            }
            progress.inc(1);
            match run.extract_chat(source, &chat).await {
                Ok(()) => failures_in_a_row = 0,
                Err(why)
                    if failures_in_a_row + 1 == MAX_CONSECUTIVE_FAILURES
                        || matches!(why.code.http_status(), 401 | 403 | 429) =>
                {
                    return Err(why
                        .with_context_note("what came before is stored; run it again to go on")
                        .into());
                }
                Err(why) => {
                    failures_in_a_row += usize::from(why.code.http_status() >= 500);
                    run.report.failures.push(format!("{source} {}: {why}", chat.id));
                }
            }
            Ok(())
        })
        .await?;
    if !selection.id.is_empty() && !is_any_wanted {
        return Err(Error::not_found("a conversation with such an id").into());
    }
    Ok(Report { unreadable_lines: unreadable, redacted: run.redactor.counts, ..run.report })
}

impl Report {
    fn to_text(&self) -> String {
        let Self { conversations, unchanged, passed_over, stored, known, .. } = self;
        let line = |ExtractedNote { note, .. }: &ExtractedNote| {
            let r#type = note.r#type.map(|it| it.to_string()).unwrap_or_default();
            format!("  {type:12}  {}{}\n", render::printable(&note.title), note.marks())
        };
        let mut text =
            String::from_iter(self.notes.iter().filter(|note| note.status == KeyedStatus::Stored).map(line));
        let done = if self.dry_run { "would store" } else { "stored" };
        text += &format!("notes: {done} {stored} new, {known} known; conversations read: {conversations}\n");
        if unchanged + passed_over > 0 {
            text += &format!("with nothing new: {unchanged}; held elsewhere or left out: {passed_over}\n");
        }
        if !self.redacted.is_empty() {
            text += &format!(
                "redacted: {}\n",
                Vec::from_iter(self.redacted.iter().map(|(rule, count)| format!("{count} {rule}")))
                    .join(", ")
            );
        }
        if self.extractor == Some(Extractor::Rules) {
            text += "No LLM was used. With one, --force finds more.\n";
        }
        if self.notes.iter().any(|it| it.note.inferred && it.status == KeyedStatus::Stored) {
            text += "Your agents use inferred notes at once. Teammates get them once you repeat or confirm them; see `ai-memory status`.\n";
        }
        text
    }
}

pub async fn run(client: &Client, flags: Extract, invocation: &Invocation<'_>) -> Result<()> {
    let report = extract(client, &flags.extraction, &flags.selection).await?;
    if invocation.wants_json() {
        render::print_json(&json!(report))
    } else {
        render::print(&report.to_text())
    }?;
    fail_on_problems(&report.failures)
}

/// Extracts notes whenever the chat histories change. It polls, because editors replace their files in too
/// many ways for file system notifications to be reliable.
pub async fn watch(Watch { extraction, interval }: Watch, invocation: &Invocation<'_>) -> Result<()> {
    let client = Client::connect(invocation.config()?, Surface::Cli).await?;
    let settings = project::chats_in(&std::env::current_dir()?)?;
    let stop = ai_memory_server::daemon::stop_signal()?;
    let roots = if extraction.sources.path.is_empty() {
        None
    } else {
        Some(Vec::from_iter(extraction.sources.path.iter().map(ai_memory_core::files::expand_home)))
    };
    let watching = async {
        let mut seen = None;
        loop {
            let homes = || {
                anyhow::Ok(
                    extraction
                        .sources
                        .editors(&settings)?
                        .into_iter()
                        .flat_map(Source::history_dirs)
                        .collect::<Vec<_>>(),
                )
            };
            let now = Some(tree_fingerprint(&roots.clone().map_or_else(homes, Ok)?));
            if now != seen {
                match extract(&client, &extraction, &SelectionArgs::default()).await {
                    Ok(report) => {
                        for failure in report.failures.iter() {
                            render::print_warning(&render::printable(failure));
                        }
                        let shown = if invocation.wants_json() {
                            format!("{}\n", json!(report))
                        } else {
                            report.to_text()
                        };
                        (seen.is_none() || report.stored > 0).then(|| render::print(&shown)).transpose()?;
                        seen = now;
                    }
                    Err(why) if seen.is_none() => return Err(why),
                    Err(why) => render::print_warning(&render::printable(&format!("{why:#}"))),
                }
            }
            tokio::time::sleep(Duration::from_secs(interval)).await;
        }
    };
    let watching = async {
        tokio::select! {
            outcome = watching => outcome,
            () = stop => Ok(()),
        }
    };
    crate::with_background_jobs(&client, watching).await
}

/// Returns the total size and latest modification time of the files under `roots`, which changes when any of
/// those files does.
fn tree_fingerprint(roots: &[std::path::PathBuf]) -> (u64, Option<std::time::SystemTime>) {
    let files =
        roots.iter().flat_map(walkdir::WalkDir::new).flatten().filter_map(|entry| entry.metadata().ok());
    files.fold((0, None), |(bytes, newest), file| (bytes + file.len(), newest.max(file.modified().ok())))
}
