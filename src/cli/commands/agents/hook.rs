//! `hook`: one event in, and at a session's start, its briefing out. Only a start waits for the store, and not long.

use std::fs::{self, File};
use std::io::IsTerminal;
use std::time::Duration;

use ai_memory_agents::sessions::briefing::LEAST_TOKENS;
use ai_memory_agents::sessions::observation::{Observation, ObservationKind};
use ai_memory_client::workstation::agent::Agent;
use ai_memory_client::workstation::capture::{self, Event};
use ai_memory_client::workstation::checkout::Checkout;
use ai_memory_client::workstation::spool::{Origin, Spool, Spooled, age_of};
use ai_memory_client::{Client, delivery};
use ai_memory_core::config::{self, Config, FeatureTier};
use ai_memory_core::error::Code;
use ai_memory_store::auth::Surface;
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tokio::time::timeout;

use super::run::{Attendance, RUN_ID, WORKSTREAM_ID};
use super::{Invocation, spool};
use crate::output::render;

/// Two starts of one session within this time are one, told to two hooks.
const ECHO: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Hook {
    /// Whose event it is
    #[arg(value_parser = super::agent, default_value = "claude-code")]
    agent: Agent,
    /// The event's name, if its JSON has no hook_event_name
    #[arg(long)]
    event: Option<String>,
    #[command(flatten)]
    background: spool::Background,
}

pub async fn run(flags: Hook, invocation: &Invocation<'_>) -> Result<()> {
    if flags.background.deliver {
        return flags.background.work(invocation.config()?).await;
    }
    ensure!(
        !std::io::stdin().is_terminal(),
        "an agent runs this with an event on stdin; `ai-memory install` sets that up"
    );
    let reading = || {
        let payload =
            capture::read_payload(std::io::stdin())?.context("stdin is not the JSON of an event")?;
        Event::of(flags.agent, payload, flags.event.as_deref())
    };
    let note = |cause: &anyhow::Error| {
        let spool = invocation.config().and_then(|config| Spool::of(&config));
        spool.into_iter().for_each(|spool| spool.note_dropped(&format!("{cause:#}")));
    };
    let Some(event) = reading().inspect_err(note)? else { return Ok(()) };
    let mut briefing = String::new();
    let outcome = handle(&event, invocation, &mut briefing).await;
    match event.answer(&briefing) {
        answer if answer.is_empty() => outcome,
        answer => outcome.and(render::print(&(answer + "\n"))),
    }
}

async fn handle(event: &Event, invocation: &Invocation<'_>, briefing: &mut String) -> Result<()> {
    let config = invocation.config()?;
    let spool = Spool::of(&config)?;
    let outcome = capture_into(&spool, event, config, briefing).await;
    outcome.inspect_err(|cause| spool.note(Some(format!("{cause:#}"))))
}

async fn capture_into(spool: &Spool, event: &Event, config: Config, briefing: &mut String) -> Result<()> {
    let checkout = Checkout::at(&event.cwd(), &config).and_then(|checkout| checkout.narrowed());
    let mut checkout = checkout.inspect_err(|cause| spool.note_dropped(&format!("{cause:#}")))?;
    if !checkout.capture.enabled {
        return Ok(());
    }
    let mut origin = origin_of(&checkout, event.agent, &event.session_id);
    let is_of_a_tool = matches!(event.kind, ObservationKind::PreToolUse | ObservationKind::PostToolUse);
    if let Some(run) = config::variable(RUN_ID) {
        // A workstream's ledger is the whole conversation.
        checkout.capture.assistant = true;
        if !is_of_a_tool {
            Attendance { origin: origin.clone(), transcript: event.transcript().map(Into::into) }
                .note(spool, &run)?;
        }
    }
    let observation = event.observation(&checkout);
    let mut background = spool::Background::default();
    // What waits is delivered before this event is added, so that a start waits for one commit less.
    let greeted = match is_to_be_briefed(spool, event)? {
        true => greet(spool, (event, &origin), config, &mut background).await.map(|text| *briefing = text),
        false => Ok(()),
    };
    if origin.project.is_none() {
        // The start may just have given the repository its project.
        origin = origin_of(&checkout, event.agent, &event.session_id);
    }
    let end = observation.as_ref().filter(|_| event.stands_for_the_end()).map(|stop| Observation {
        key: format!("{}-end", stop.key),
        kind: ObservationKind::SessionEnd,
        text: String::new(),
        ..stop.clone()
    });
    let events = Vec::from_iter(
        observation.into_iter().chain(end).map(|observation| Spooled { origin: origin.clone(), observation }),
    );
    let added = if events.is_empty() {
        Ok(false)
    } else {
        spool.add(&events).inspect_err(|cause| spool.note_dropped(&format!("{cause:#}")))
    };
    // A start that went well is delivered with the first prompt, which then has the machine to itself.
    let can_wait = is_of_a_tool
        || (event.kind == ObservationKind::SessionStart && greeted.is_ok() && !background.has_reviews());
    if !can_wait || !matches!(added, Ok(false)) {
        background.start(spool)?;
    }
    added.and(greeted)
}

pub fn origin_of(checkout: &Checkout, agent: impl ToString, session_id: &str) -> Origin {
    Origin {
        project: checkout.known_project(),
        agent: agent.to_string(),
        session_id: session_id.to_owned(),
        cwd: checkout.cwd.to_string_lossy().into_owned(),
        folder: checkout.folder(),
        shared: checkout.capture.shares(),
    }
}

fn is_to_be_briefed(spool: &Spool, event: &Event) -> Result<bool> {
    let mark = || spool.mark(&["briefed", event.agent.into(), &event.session_id]);
    Ok(match (event.agent, event.kind) {
        // Kimi Code discards what a start prints, so the first prompt after it carries that.
        (Agent::KimiCode, ObservationKind::SessionStart) => {
            fs::remove_file(mark()?).ok();
            false
        }
        (Agent::KimiCode, ObservationKind::UserPrompt) => File::create_new(mark()?).is_ok(),
        (_, ObservationKind::SessionStart) if event.may_come_twice() => {
            let mark = mark()?;
            if age_of(&mark).is_some_and(|age| age > ECHO) {
                fs::remove_file(&mark).ok();
            }
            File::create_new(mark).is_ok()
        }
        (_, kind) => kind == ObservationKind::SessionStart,
    })
}

async fn greet(
    spool: &Spool,
    (event, origin): (&Event, &Origin),
    mut config: Config,
    background: &mut spool::Background,
) -> Result<String> {
    let patience = Duration::from_millis(config.capture.start_timeout_ms);
    // The client finds the project from `cwd`, and so tells the store of a new remote or a first commit.
    let briefing =
        json!({ "cwd": origin.cwd, "budget_tokens": config.capture.budget_tokens.max(LEAST_TOKENS) });
    let mut request = json!({
        "agent": origin.agent, "session_id": origin.session_id,
        "compacted": event.follows_a_compaction(), "workstream_id": config::variable(WORKSTREAM_ID),
    });
    request
        .as_object_mut()
        .into_iter()
        .for_each(|it| it.extend(ai_memory_core::model::members(briefing.clone())));
    let has_llm = config.has_llm();
    // No model may be loaded in the agent's time.
    config.tier = FeatureTier::Keyword;
    let greeting = async {
        let client = Client::connect(config, Surface::Cli).await?;
        // The end of the last session may still be here.
        let delivering =
            async { delivery::deliver(&client, spool, &delivery::wait_for_turn(spool).await?).await };
        timeout(patience / 2, delivering).await.ok();
        let answer = match client.ask("session_begin", request).await {
            Err(error) if error.code == Code::Forbidden => client.ask("briefing", briefing).await,
            answer => answer,
        };
        client.local().filter(|_| has_llm).into_iter().for_each(|app| background.take_over_reviews(app));
        anyhow::Ok(answer?["text"].as_str().unwrap_or_default().to_owned())
    };
    timeout(patience, greeting)
        .await
        .context("the store did not answer in time, so the session starts without its briefing")?
}
