//! The part of the hook that tells an agent what bears on a prompt, an edit or a failure. It has a deadline, after
//! which the agent is told nothing.

use std::fs::File;
use std::time::Duration;

use ai_memory_agents::sessions::ProjectRef;
use ai_memory_agents::sessions::observation::{Observation, ObservationKind};
use ai_memory_agents::sessions::reminders::{Occasion, REMIND, RemindRequest};
use ai_memory_client::Client;
use ai_memory_client::workstation::spool::{EventOrigin, Spool, SpooledEvent};
use ai_memory_client::workstation::told;
use ai_memory_core::config::{Config, FeatureTier};
use ai_memory_engine::app::With;
use ai_memory_store::auth::Surface;
use anyhow::Result;
use tokio::time::{Instant, timeout_at};

use super::{Invocation, resident};

const LOCAL_TIMEOUT_MS: u64 = 80;
const DAEMON_TIMEOUT_MS: u64 = 400;

/// Returns what to look up for an event, if it is an occasion for a reminder.
fn subject_of(
    spool: &Spool,
    origin: &EventOrigin,
    observation: &Observation,
) -> Result<Option<(Occasion, String)>> {
    let Observation { kind, text, tool, .. } = observation;
    let Some(tool) = tool.as_ref().filter(|_| *kind == ObservationKind::PostToolUse) else {
        return Ok((*kind == ObservationKind::UserPrompt).then(|| (Occasion::Prompt, text.clone())));
    };
    if tool.failed {
        return Ok(tool.is_shell().then(|| (Occasion::Failure, format!("{}\n{text}", tool.input))));
    }
    let mut new_files = Vec::new();
    for file in &tool.files {
        let marker = spool.marker_path(&["edited", &origin.agent, &origin.session_id, file])?;
        new_files.extend(File::create_new(marker).is_ok().then_some(file.as_str()));
    }
    Ok((!new_files.is_empty()).then(|| (Occasion::Edit, new_files.join("\n"))))
}

/// Returns the text to add to the agent's context, which is empty if there is none or if it was not found in time.
pub async fn reminder(
    invocation: &Invocation<'_>,
    config: &Config,
    spool: &Spool,
    SpooledEvent { origin, observation, .. }: &SpooledEvent,
    started: Instant,
) -> Result<String> {
    let Some((occasion, text)) = subject_of(spool, origin, observation)? else { return Ok(String::new()) };
    let usual = if config.url.is_some() { DAEMON_TIMEOUT_MS } else { LOCAL_TIMEOUT_MS };
    let deadline = started + Duration::from_millis(config.capture.remind_timeout_ms.unwrap_or(usual));
    let request = With(
        ProjectRef { project: origin.project.clone(), ..ProjectRef::default() },
        RemindRequest {
            occasion,
            text,
            session_id: Some(origin.session_id.clone()),
            told: told::ids_of_session(spool, origin)?,
        },
    );
    let running = resident::client_if_running(invocation, config).await?;
    let has_resident = running.is_some();
    // Without the resident process, there is no time to load a model.
    let by_words = Config { tier: FeatureTier::Keyword, ..config.clone() };
    // The search is a task of its own, so that the deadline holds even while it computes.
    let search = tokio::spawn(async move {
        let client = match running {
            Some(client) => client,
            None => Client::connect(by_words, Surface::Cli).await?,
        };
        anyhow::Ok(client.call(REMIND, request).await?)
    });
    let outcome = timeout_at(deadline, search).await;
    if !has_resident && (outcome.is_err() || config.tier != FeatureTier::Keyword) {
        resident::start(invocation, config).await?;
    }
    // A store that is down or refuses is reported by the delivery of this event.
    let Ok(Ok(Ok(found))) = outcome else { return Ok(String::new()) };
    told::record(spool, origin, &found.project, Some(occasion), &found.memories)?;
    Ok(found.text)
}
