//! Takes spooled events to the store. It knows each by its key, so sending one again does no harm.

use std::fs::File;
use std::time::Duration;

use ai_memory_agents::sessions::MAX_PER_REQUEST;
use ai_memory_agents::sessions::observation::ObservationKind;
use ai_memory_core::error::{Code, Error};
use anyhow::Result;
use serde_json::json;

use crate::Client;
use crate::workstation::spool::{Spool, Spooled};

const LOOK_INTERVAL: Duration = Duration::from_millis(3);

/// One process delivers at a time, so that a session's events arrive in order.
pub struct Turn(#[expect(dead_code, reason = "held only to be dropped")] File);

pub async fn wait_for_turn(spool: &Spool) -> Result<Turn> {
    loop {
        if let Some(lock) = spool.try_lock("delivering")? {
            return Ok(Turn(lock));
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

/// Whether it is about these events, so that others may still pass.
fn is_a_refusal(error: &Error) -> bool {
    matches!(error.code.http_status(), 400 | 403 | 413) && error.code != Code::AttestationFailed
}

/// Says how many sessions have ended, or fails if events are still to be sent. It may be cancelled at any point.
pub async fn deliver(client: &Client, spool: &Spool, _turn: &Turn) -> Result<usize> {
    let mut ends = 0;
    while let Some(mut batch) = spool.next_batch()? {
        let length = batch.len();
        while let Some(origin) = batch.first().map(|first| first.origin.clone()) {
            let mut is_as_private = true;
            let is_of_session = |it: &mut Spooled| {
                let is_of_it =
                    (&it.origin.agent, &it.origin.session_id) == (&origin.agent, &origin.session_id);
                is_as_private &= !is_of_it || it.origin.shared == origin.shared;
                is_of_it && is_as_private
            };
            let piece = Vec::from_iter(batch.extract_if(.., is_of_session).take(MAX_PER_REQUEST));
            let mut request = json!(origin);
            request["observations"] = piece.iter().map(|it| json!(it.observation)).collect();
            match client.ask("observe", request).await {
                Ok(_) => {
                    ends +=
                        piece.iter().filter(|it| it.observation.kind == ObservationKind::SessionEnd).count()
                }
                Err(refusal) if is_a_refusal(&refusal) => {
                    spool.set_aside(&piece)?;
                    spool.note(Some(refusal.message));
                }
                Err(error) => {
                    if piece.len() + batch.len() < length {
                        spool.leave(&Vec::from_iter(piece.into_iter().chain(batch)))?;
                    }
                    return Err(error.into());
                }
            }
        }
        spool.leave(&[])?;
    }
    spool.note(None);
    Ok(ends)
}
