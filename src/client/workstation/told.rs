//! The log of the memories that each session on this machine has been told. It keeps a session from being told
//! anything twice, and `status` shows it.

use ai_memory_agents::sessions::briefing::Mention;
use ai_memory_agents::sessions::reminders::{MAX_TOLD, Occasion};
use ai_memory_core::model::Time;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::spool::{self, EventOrigin, Spool, TOLD_DIR};

#[derive(Serialize, Deserialize)]
pub struct Told {
    pub id: String,
    pub at: Time,
    pub project: String,
    pub agent: String,
    /// The occasion of the reminder, or `None` for the briefing.
    pub occasion: Option<Occasion>,
}

pub fn record(
    spool: &Spool,
    origin: &EventOrigin,
    project: &str,
    occasion: Option<Occasion>,
    memories: &[Mention],
) -> Result<()> {
    let told = |memory: &Mention| Told {
        id: memory.id.clone(),
        at: Time::now(),
        project: project.to_owned(),
        agent: origin.agent.clone(),
        occasion,
    };
    if !memories.is_empty() {
        spool::append(&spool.session_path(TOLD_DIR, origin)?, &Vec::from_iter(memories.iter().map(told)))?;
    }
    Ok(())
}

/// Returns the ids of the memories that a session has been told, the latest first.
pub fn ids_of_session(spool: &Spool, origin: &EventOrigin) -> Result<Vec<String>> {
    let told = spool::read_lines::<Told>(&spool.session_path(TOLD_DIR, origin)?)?;
    Ok(told.into_iter().rev().take(MAX_TOLD).map(|told| told.id).collect())
}

/// Returns what the sessions of a project have been told, the latest first.
pub fn in_project(spool: &Spool, project: &str) -> Result<Vec<Told>> {
    let mut all = Vec::new();
    for file in spool.files_in(TOLD_DIR) {
        all.extend(spool::read_lines::<Told>(&file)?.into_iter().filter(|told| told.project == project));
    }
    all.sort_by_key(|told| std::cmp::Reverse(told.at));
    Ok(all)
}
