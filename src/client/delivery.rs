//! Delivers spooled events to the store. The store deduplicates events by key, so sending one twice is
//! harmless.

use std::fs::File;
use std::time::Duration;

use ai_memory_agents::sessions::ingestion::{OBSERVE, ObservationBatch};
use ai_memory_agents::sessions::observation::{Observation, ObservationKind};
use ai_memory_agents::sessions::project_ref::{Sharing, WorkingDir};
use ai_memory_agents::sessions::{MAX_OBSERVATIONS_PER_REQUEST, ProjectRef};
use ai_memory_core::error::{Code, Error};
use ai_memory_engine::app::With;
use anyhow::Result;

use crate::Client;
use crate::workstation::conversation::Conversation;
use crate::workstation::spool::{EventOrigin, Spool, SpooledEvent};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(3);

/// The lock that lets only one process deliver at a time, so that a session's events arrive in order.
pub struct DeliveryLock(#[expect(dead_code, reason = "held only to be dropped")] File);

pub async fn acquire_lock(spool: &Spool) -> Result<DeliveryLock> {
    acquire_named_lock(spool, "delivering").await.map(DeliveryLock)
}

pub(crate) async fn acquire_named_lock(spool: &Spool, name: &str) -> Result<File> {
    loop {
        if let Some(lock) = spool.try_lock(name)? {
            return Ok(lock);
        }
        tokio::time::sleep(LOCK_POLL_INTERVAL).await;
    }
}

/// Whether the store rejected these particular events, in which case delivery can continue with the others.
fn is_batch_rejection(error: &Error) -> bool {
    matches!(error.code.http_status(), 400 | 403 | 413) && error.code != Code::AttestationFailed
}

/// Sends all spooled events, and returns how many session ends were among them. It fails if any events remain
/// to be sent. It is safe to cancel at any point.
pub async fn deliver(client: &Client, spool: &Spool, _lock: &DeliveryLock) -> Result<usize> {
    let mut ended_sessions = 0;
    while let Some(mut batch) = spool.next_batch()? {
        let length = batch.len();
        while let Some(origin) = batch.first().map(|first| first.origin.clone()) {
            let mut has_same_sharing = true;
            let is_of_session = |it: &mut SpooledEvent| {
                let is_of_it =
                    (&it.origin.agent, &it.origin.session_id) == (&origin.agent, &origin.session_id);
                has_same_sharing &= !is_of_it || it.origin.shared == origin.shared;
                is_of_it && has_same_sharing
            };
            let chunk =
                Vec::from_iter(batch.extract_if(.., is_of_session).take(MAX_OBSERVATIONS_PER_REQUEST));
            let mut conversation = Conversation::load(spool, &origin)?;
            chunk.iter().for_each(|event| conversation.add(event));
            let observations = with_what_hooks_miss(client, &mut conversation, &chunk);
            match send(client, &origin, observations).await {
                Ok(()) => {
                    conversation.save(spool)?;
                    ended_sessions +=
                        chunk.iter().filter(|it| it.observation.kind == ObservationKind::SessionEnd).count()
                }
                Err(refusal) if is_batch_rejection(&refusal) => {
                    spool.record_refused(&chunk)?;
                    spool.set_last_error(Some(refusal.message));
                }
                Err(error) => {
                    if chunk.len() + batch.len() < length {
                        spool.finish_batch(&Vec::from_iter(chunk.into_iter().chain(batch)))?;
                    }
                    return Err(error.into());
                }
            }
        }
        spool.finish_batch(&[])?;
    }
    spool.set_last_error(None);
    Ok(ended_sessions)
}

/// Returns the events' observations, after those that no hook reports: messages that were typed while rejecting a
/// call and, at a session's end, where the work stands.
fn with_what_hooks_miss(
    client: &Client,
    conversation: &mut Conversation,
    events: &[SpooledEvent],
) -> Vec<Observation> {
    let has = |kind| events.iter().any(|event| event.observation.kind == kind);
    let mut observations = Vec::new();
    if has(ObservationKind::Stop) || has(ObservationKind::SessionEnd) {
        observations = conversation.take_rejections();
    }
    if has(ObservationKind::SessionEnd) {
        observations.extend(conversation.take_progress(client.config()));
    }
    observations.into_iter().chain(events.iter().map(|event| event.observation.clone())).collect()
}

/// Tells the store where the work stands in the other sessions of a folder that have not ended. Their agents may
/// have been killed, or have run out of allowance.
pub async fn report_unfinished(
    client: &Client,
    spool: &Spool,
    starting: &EventOrigin,
    _lock: &DeliveryLock,
) -> Result<()> {
    let is_unfinished = |it: &Conversation| {
        !it.has_ended && it.origin.cwd == starting.cwd && it.origin.session_id != starting.session_id
    };
    for mut conversation in Conversation::all(spool).filter(is_unfinished) {
        if let Some(progress) = conversation.take_progress(client.config()) {
            send(client, &conversation.origin, vec![progress]).await?;
            conversation.save(spool)?;
        }
    }
    Ok(())
}

async fn send(client: &Client, origin: &EventOrigin, observations: Vec<Observation>) -> Result<(), Error> {
    for observations in observations.chunks(MAX_OBSERVATIONS_PER_REQUEST) {
        let project = ProjectRef { project: origin.project.clone(), ..ProjectRef::default() };
        let place = WorkingDir { cwd: Some(origin.cwd.clone()), folder: Some(origin.folder.clone()) };
        let batch = ObservationBatch { observations: observations.to_vec(), scripted: origin.is_scripted };
        let sharing = Sharing { shared: origin.shared, private: false };
        client
            .call(OBSERVE, With(With(project, place), With(origin.session(), With(batch, sharing))))
            .await?;
    }
    Ok(())
}
