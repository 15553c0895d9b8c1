//! The `hook` command: captures one agent event from stdin, and prints the briefing or a reminder. It waits for
//! the store only until a short timeout.

use std::fs::{self, File};
use std::io::IsTerminal;
use std::time::Duration;

use ai_memory_agents::sessions::ProjectRef;
use ai_memory_agents::sessions::briefing::{
    BRIEFING, BriefingLimits, BriefingResponse, MIN_TOKENS, SESSION_BEGIN, SessionBeginRequest,
};
use ai_memory_agents::sessions::observation::{Observation, ObservationKind};
use ai_memory_agents::sessions::project_ref::WorkingDir;
use ai_memory_client::workstation::agent::Agent;
use ai_memory_client::workstation::capture::{self, AgentHookEvent};
use ai_memory_client::workstation::checkout::Checkout;
use ai_memory_client::workstation::spool::{Aside, EventOrigin, Spool, SpooledEvent, age_of};
use ai_memory_client::{Client, delivery};
use ai_memory_core::config::{self, Config, FeatureTier};
use ai_memory_core::error::Code;
use ai_memory_engine::app::With;
use ai_memory_store::auth::Surface;
use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::time::{Instant, timeout};

use super::run::{RUN_ID, RunSession, WORKSTREAM_ID};
use super::{Invocation, remind, resident, spool};
use crate::output::render;
use ai_memory_client::workstation::chats::Source;
use ai_memory_client::workstation::told;
use ai_memory_core::model::truncate_bytes;
use std::path::PathBuf;

/// Two start events for one session within this time count as a single start that the agent reported to two
/// hooks.
const DUPLICATE_START_WINDOW: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Hook {
    /// The agent that sent the event
    #[arg(value_parser = super::parse_agent, default_value = "claude-code")]
    agent: Agent,
    /// The event's name, if its JSON has no hook_event_name
    #[arg(long)]
    event: Option<String>,
    #[command(flatten)]
    background: spool::DeliveryWorker,
}

pub async fn run(flags: Hook, invocation: &Invocation<'_>) -> Result<()> {
    if flags.background.deliver {
        return flags.background.run(invocation).await;
    }
    ensure!(
        !std::io::stdin().is_terminal(),
        "an agent runs this with an event on stdin; `ai-memory install` sets that up"
    );
    let started = Instant::now();
    let reading = || {
        let payload =
            capture::read_payload(std::io::stdin())?.context("stdin is not the JSON of an event")?;
        AgentHookEvent::parse(flags.agent, payload, flags.event.as_deref())
    };
    let note = |cause: &anyhow::Error| {
        let spool = invocation.config().and_then(|config| Spool::open(&config));
        if let Ok(spool) = spool {
            spool.record_dropped(&format!("{cause:#}"));
        }
    };
    let Some(event) = reading().inspect_err(note)? else { return Ok(()) };
    let mut context = String::new();
    let outcome = handle(&event, invocation, started, &mut context).await;
    match event.hook_output(&context) {
        answer if answer.is_empty() => outcome,
        answer => outcome.and(render::print(&(answer + "\n"))),
    }
}

/// Handles an event, and sets `context` to the text for the agent. That may be set even if the handling then fails.
async fn handle(
    event: &AgentHookEvent,
    invocation: &Invocation<'_>,
    started: Instant,
    context: &mut String,
) -> Result<()> {
    let config = invocation.config()?;
    let spool = Spool::open(&config)?;
    let outcome = capture_into(&spool, event, invocation, config, started, context).await;
    outcome.inspect_err(|cause| spool.set_last_error(Some(format!("{cause:#}"))))
}

async fn capture_into(
    spool: &Spool,
    event: &AgentHookEvent,
    invocation: &Invocation<'_>,
    config: Config,
    started: Instant,
    context: &mut String,
) -> Result<()> {
    let checkout =
        Checkout::discover(&event.cwd(), &config).and_then(|checkout| checkout.with_capture_overrides());
    let mut checkout = checkout.inspect_err(|cause| spool.record_dropped(&format!("{cause:#}")))?;
    if !checkout.capture.enabled {
        return Ok(());
    }
    let run = config::variable(RUN_ID);
    let is_scripted = run.is_none() && !checkout.capture.attend_scripts && event.is_scripted();
    let mut origin = EventOrigin { is_scripted, ..session_origin(&checkout, event.agent, &event.session_id) };
    let is_of_a_tool = matches!(event.kind, ObservationKind::PreToolUse | ObservationKind::PostToolUse);
    if let Some(run) = run {
        // Within a `run`, capture the assistant's replies too, because a workstream's ledger holds the whole
        // conversation.
        checkout.capture.assistant = true;
        if !is_of_a_tool {
            RunSession { origin: origin.clone(), transcript: event.transcript().map(Into::into) }
                .record(spool, &run)?;
        }
    }
    let observation = event.observation(&checkout);
    let mut background = spool::DeliveryWorker::default();
    // Fetching the briefing delivers the spooled events. Do that before spooling this event, so that a
    // session start waits for one commit fewer.
    let briefed = if claim_briefing(spool, event)? {
        let briefed = fetch_briefing(spool, event, &origin, config.clone(), &mut background).await;
        if checkout.capture.remind && resident::has_a_local_model(&config) {
            // The model loads while the user types their first prompt, which starts it again if this fails.
            resident::start(invocation, &config).await.ok();
        }
        briefed.map(|text| *context = text)
    } else {
        Ok(())
    };
    if origin.project.is_none() {
        // Fetching the briefing may have just assigned the repository its project.
        origin = EventOrigin { is_scripted, ..session_origin(&checkout, event.agent, &event.session_id) };
    }
    let end = observation.as_ref().filter(|_| event.implies_session_end()).map(|stop| Observation {
        key: format!("{}-end", stop.key),
        kind: ObservationKind::SessionEnd,
        text: String::new(),
        ..stop.clone()
    });
    let is_readable = Source::TRANSCRIPT_SOURCES.iter().any(|source| source.to_string() == origin.agent);
    let transcript = event.transcript().map(PathBuf::from).filter(|path| is_readable && path.is_file());
    let aside = Aside {
        reply: transcript.is_none().then(|| event.reply()).flatten(),
        transcript,
        is_answer: is_of_a_tool
            && observation.as_ref().is_some_and(|it| it.kind == ObservationKind::UserPrompt),
    };
    let spooled = |(observation, aside)| SpooledEvent { origin: origin.clone(), observation, aside };
    let events =
        Vec::from_iter(observation.into_iter().chain(end).zip([aside, Aside::default()]).map(spooled));
    let added = if events.is_empty() {
        Ok(false)
    } else {
        spool.add(&events).inspect_err(|cause| spool.record_dropped(&format!("{cause:#}")))
    };
    let mut reminded = Ok(());
    if let Some(spooled) = events.first().filter(|_| checkout.capture.remind && event.takes_reminders()) {
        reminded = remind::reminder(invocation, &config, spool, spooled, started)
            .await
            .map(|text| *context += &text);
    }
    // Tool events and a successful session start can wait in the spool. The start is delivered with the first
    // prompt, so that no delivery process competes with the agent before then.
    let can_wait = is_of_a_tool
        || (event.kind == ObservationKind::SessionStart && briefed.is_ok() && !background.has_reviews());
    if !can_wait || !matches!(added, Ok(false)) {
        background.spawn(spool)?;
    }
    added.and(briefed).and(reminded)
}

pub fn session_origin(checkout: &Checkout, agent: impl ToString, session_id: &str) -> EventOrigin {
    EventOrigin {
        project: checkout.known_project(),
        agent: agent.to_string(),
        session_id: session_id.to_owned(),
        cwd: checkout.cwd.to_string_lossy().into_owned(),
        folder: checkout.portable_path(),
        shared: checkout.capture.shares(),
        is_scripted: false,
    }
}

/// Whether this event should be answered with the briefing. For some agents this sets a marker file, so that
/// each start is briefed only once.
fn claim_briefing(spool: &Spool, event: &AgentHookEvent) -> Result<bool> {
    let mark = || spool.marker_path(&["briefed", event.agent.into(), &event.session_id]);
    Ok(match (event.agent, event.kind) {
        // Kimi Code discards the output of a session-start hook, so the briefing is sent with the first
        // prompt after the start.
        (Agent::KimiCode, ObservationKind::SessionStart) => {
            fs::remove_file(mark()?).ok();
            false
        }
        (Agent::KimiCode, ObservationKind::UserPrompt) => File::create_new(mark()?).is_ok(),
        (_, ObservationKind::SessionStart) if event.may_be_duplicated() => {
            let mark = mark()?;
            if age_of(&mark).is_some_and(|age| age > DUPLICATE_START_WINDOW) {
                fs::remove_file(&mark).ok();
            }
            File::create_new(mark).is_ok()
        }
        (_, kind) => kind == ObservationKind::SessionStart,
    })
}

/// Delivers the spool, begins the session and returns its briefing, all within `capture.start_timeout_ms`.
async fn fetch_briefing(
    spool: &Spool,
    event: &AgentHookEvent,
    origin: &EventOrigin,
    mut config: Config,
    background: &mut spool::DeliveryWorker,
) -> Result<String> {
    let start_timeout = Duration::from_millis(config.capture.start_timeout_ms);
    // Send `cwd` and not a project: the client then resolves the project, which also tells the store about a
    // new remote or a first commit.
    let place = WorkingDir { cwd: Some(origin.cwd.clone()), folder: None };
    let limits =
        BriefingLimits { budget_tokens: Some(config.capture.budget_tokens.max(MIN_TOKENS)), limit: None };
    let briefing = || With(With(ProjectRef::default(), place.clone()), limits.clone());
    let start = SessionBeginRequest {
        compacted: event.follows_compaction(),
        scripted: origin.is_scripted,
        workstream_id: config::variable(WORKSTREAM_ID),
    };
    let request = With(briefing(), With(origin.session(), start));
    let has_llm = config.has_llm();
    // Do not load a model while the agent is waiting.
    config.tier = FeatureTier::Keyword;
    let fetching = async {
        let client = Client::connect(config, Surface::Cli).await?;
        // Deliver the spool first, since it may still hold the end of the previous session.
        let delivering = async {
            let lock = delivery::acquire_lock(spool).await?;
            delivery::deliver(&client, spool, &lock).await?;
            delivery::report_unfinished(&client, spool, origin, &lock).await
        };
        timeout(start_timeout / 2, delivering).await.ok();
        let answer = match client.call(SESSION_BEGIN, request).await {
            Err(error) if error.code == Code::Forbidden => client.call(BRIEFING, briefing()).await,
            answer => answer,
        };
        if let Some(app) = client.local_app().filter(|_| has_llm) {
            background.take_over_reviews(app);
        }
        let BriefingResponse { project, text, mut memories, .. } = answer?;
        // The budget may have cut some of the chosen memories from the text.
        memories.retain(|it| text.contains(truncate_bytes(&it.id, 8)) || text.contains(&it.title));
        told::record(spool, origin, &project, None, &memories).ok();
        anyhow::Ok(text)
    };
    timeout(start_timeout, fetching)
        .await
        .context("the store did not answer in time, so the session starts without its briefing")?
}
