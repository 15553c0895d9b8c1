//! The commands that import chats, extract notes from them, and export those notes.

mod chats;
mod commits;
mod context;
mod demo;
pub(crate) mod exchange;
pub mod extract;
mod init;
mod instructions;
mod mine;
mod reindex;
mod sources;
mod wiki;

use ai_memory_agents::notes::selection::{
    MAX_LISTED, NOTE_SEARCH_MEMORIES, NoteListResponse, NoteSearchRequest, NoteView,
};
use ai_memory_agents::sessions::ProjectRef;
use ai_memory_client::Client;
use ai_memory_client::workstation::checkout::Checkout;
use ai_memory_core::config::Config;
use ai_memory_core::model::{NoteType, Time};
use ai_memory_engine::app::With;
use anyhow::Result;
use clap::{Args, Subcommand};

use crate::output::render;
use crate::shared_flags::Invocation;
use crate::with_client;

pub use init::add_doctor_checks;

/// The name of the command for which `rules --target` is an alias.
pub const WRITE_RULES: &str = "write-rules";

#[derive(Subcommand)]
pub enum NoteAction {
    /// Run a demo on a sample chat in a temporary folder
    Try(demo::Try),
    /// Set this repository up for extraction
    Init(init::Init),
    /// List the conversations in editors' histories or in an export
    Chats(chats::Chats),
    /// Store conversations as searchable memories, with their real dates
    Mine(mine::Mine),
    /// Extract notes from past chats. A note is a decision, architecture, convention, todo or issue
    Extract(extract::Extract),
    /// Extract notes whenever a conversation grows
    Watch(extract::Watch),
    /// Print the project's notes, to paste into a new chat
    Context(context::Context),
    /// Summarise the project's notes, using the LLM if one is configured
    Summary(context::Summary),
    /// Write conventions and decisions to AGENTS.md, Cursor's rules or skills. `rules --target` does the same
    WriteRules(instructions::WriteRules),
    /// Keep memories as a folder of Markdown files
    #[command(subcommand)]
    Wiki(wiki::Wiki),
    /// Link notes to the commits that implemented them
    LinkCommits(commits::LinkCommits),
    /// Embed memories that lack vectors, and optionally archive duplicate notes
    Reindex(reindex::Reindex),
}

pub async fn run(action: NoteAction, invocation: &Invocation<'_>) -> Result<()> {
    match action {
        NoteAction::Try(flags) => demo::run(flags),
        NoteAction::Init(flags) => run_with_client(init::run, flags, invocation).await,
        NoteAction::Chats(flags) => chats::run(flags, invocation).await,
        NoteAction::Watch(flags) => extract::watch(flags, invocation).await,
        NoteAction::Mine(flags) => run_with_client(mine::run, flags, invocation).await,
        NoteAction::Extract(flags) => run_with_client(extract::run, flags, invocation).await,
        NoteAction::Context(flags) => run_with_client(context::run, flags, invocation).await,
        NoteAction::Summary(flags) => run_with_client(context::summary, flags, invocation).await,
        NoteAction::WriteRules(flags) => run_with_client(instructions::run, flags, invocation).await,
        NoteAction::Wiki(action) => run_with_client(wiki::run, action, invocation).await,
        NoteAction::LinkCommits(flags) => run_with_client(commits::run, flags, invocation).await,
        NoteAction::Reindex(flags) => run_with_client(reindex::run, flags, invocation).await,
    }
}

async fn run_with_client<F>(
    command: impl AsyncFnOnce(&Client, F, &Invocation<'_>) -> Result<()>,
    flags: F,
    invocation: &Invocation<'_>,
) -> Result<()> {
    with_client(invocation.config()?, false, async |client| command(client, flags, invocation).await).await
}

fn current_checkout(config: &Config) -> Result<Checkout> {
    Checkout::discover(&std::env::current_dir()?, config)
}

#[derive(Args, Clone, Default)]
pub struct ProjectArg {
    /// The project's namespace. The default is this checkout's project
    #[arg(long, short = 'n', visible_alias = "namespace", value_name = "NAMESPACE")]
    pub project: Option<String>,
}

impl ProjectArg {
    fn to_ref(&self) -> ProjectRef {
        ProjectRef { project: self.project.clone(), ..ProjectRef::default() }
    }

    /// Returns the project named by `--project`, or else the current checkout's. A command that writes to the
    /// project sets `claims`, so that the repository claims the project's name.
    async fn resolve(&self, client: &Client, claims: bool) -> Result<String> {
        match &self.project {
            Some(project) => Ok(project.clone()),
            None => Ok(client.project_of(&current_checkout(client.config())?, claims).await?),
        }
    }
}

#[derive(Args, Default, PartialEq)]
pub struct NoteFilter {
    /// Only notes of these types: decision, architecture, convention, todo or issue
    #[arg(long, value_delimiter = ',', value_parser = parse_note_type)]
    r#type: Vec<NoteType>,
    /// Only notes by this author
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// Include notes by all authors, which is the default
    #[arg(long, conflicts_with = "author")]
    all_authors: bool,
    /// Also include resolved notes
    #[arg(long)]
    include_resolved: bool,
    /// Only notes since this date or age, such as `3 days` or `2w`
    #[arg(long, value_name = "WHEN", value_parser = parse_date_or_age)]
    since: Option<Time>,
    /// Only notes from the conversation whose id has this prefix
    #[arg(long, value_name = "ID")]
    source_id: Option<String>,
    /// Only notes from conversations whose titles contain this text
    #[arg(long, value_name = "TEXT")]
    convo: Option<String>,
}

impl NoteFilter {
    fn to_request(&self) -> NoteSearchRequest {
        NoteSearchRequest {
            r#type: self.r#type.clone(),
            author: self.author.clone(),
            include_resolved: self.include_resolved,
            since: self.since,
            source_id: self.source_id.clone(),
            conversation: self.convo.clone(),
            ..NoteSearchRequest::default()
        }
    }

    /// Fetches the notes that match the filter, newest first. Warns if there are more than `MAX_LISTED`.
    async fn fetch_notes(&self, client: &Client, place: &ProjectArg) -> Result<Vec<NoteView>> {
        let request = NoteSearchRequest { limit: Some(MAX_LISTED), ..self.to_request() };
        // The project is named, so that a command which changes or exports notes never reaches beyond it.
        let project = ProjectRef::named(&place.resolve(client, false).await?);
        let NoteListResponse { notes, total, .. } =
            client.call(NOTE_SEARCH_MEMORIES, With(project, request)).await?;
        if total > notes.len() {
            render::print_warning(&format!("of {total} notes, only the newest {MAX_LISTED} are taken"));
        }
        Ok(notes)
    }
}

fn parse_note_type(word: &str) -> Result<NoteType, &'static str> {
    let known = word.trim().to_lowercase().parse().ok().or(NoteType::from_folder(word.trim()));
    known.ok_or("expected decision, architecture, convention, todo or issue")
}

fn parse_date_or_age(text: &str) -> Result<Time, &'static str> {
    let ago = || {
        let (count, unit) = text.trim().split_at(text.trim().find(|c: char| !c.is_ascii_digit())?);
        let hours = match unit.trim_end_matches("ago").trim().trim_end_matches('s') {
            "h" | "hour" => 1,
            "d" | "day" => 24,
            "w" | "week" => 7 * 24,
            "month" => 30 * 24,
            "y" | "year" => 365 * 24,
            _ => return None,
        };
        Some(
            Time::now()
                .plus_seconds(-3600 * hours * i64::from(count.parse::<u16>().ok()?))
                .max(Time::default()),
        )
    };
    let day = ai_memory_core::model::Zone::system().day(text).map(|(first, _)| first);
    day.or(text.parse().ok())
        .or_else(ago)
        .ok_or("expected a date such as 2026-03-02, or an age such as `3 days`")
}

/// Returns a validation error that lists `problems`, if there are any. Call it after the rest of the work is
/// done and reported.
fn fail_on_problems(problems: &[String]) -> Result<()> {
    let some = problems[..problems.len().min(ai_memory_core::model::MAX_LISTED)].join("\n  ");
    let message = format!("{} could not be taken, and the rest is done:\n  {some}", problems.len());
    if problems.is_empty() {
        Ok(())
    } else {
        Err(ai_memory_core::error::Error::new(ai_memory_core::error::Code::ValidationFailed, message).into())
    }
}
