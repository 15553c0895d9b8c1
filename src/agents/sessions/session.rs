//! The record of one agent's session.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time, rules};
use ai_memory_engine::app::Call;
use ai_memory_store::auth::Caller;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::observation::Seen;
use super::place::{Project, Whereabouts};
use super::record::{self, Label, Record};
use super::withdrawal::withdrawn;

pub const OPEN: &str = "open";
pub const ENDED: &str = "ended";
/// Of a longer session, only the last so many observations are read.
const MAX_OBSERVATIONS: usize = 5000;
const MAX_CANDIDATES: usize = 200;
const SHORT_ID_BYTES: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub agent: String,
    /// The agent's own name for it.
    pub session_id: String,
    #[serde(flatten)]
    pub whereabouts: Whereabouts,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// Stands for the observations that its page was made from.
    pub summarised: Option<String>,
    /// Its first prompt, which outlasts the observations.
    pub goal: Option<String>,
    pub handoff_id: Option<String>,
}

impl Label for Session {
    const SORT: &str = "session";
    const PRIORITY: u8 = 2;

    fn shelf(&self) -> &str {
        if self.ended_at.is_some() { ENDED } else { OPEN }
    }
}

/// How an agent names its session.
#[derive(Clone, Deserialize, ToSchema)]
pub struct SessionName {
    /// Such as `claude-code` or `codex`.
    pub agent: String,
    /// The agent's own id for the session.
    pub session_id: String,
}

impl SessionName {
    /// Each principal has its own, so that none can write into another's session.
    pub fn record_id(&self, caller: &Caller) -> Result<String> {
        rules::tenant_name("agent", &self.agent)?;
        rules::short_text("session_id", &self.session_id)?;
        Ok(record_id(caller.tenant, &caller.principal, &self.agent, &self.session_id))
    }
}

#[derive(Deserialize, ToSchema)]
pub struct WhichSession {
    /// The agent's id for the session. By default, the last.
    pub session_id: Option<String>,
}

impl WhichSession {
    /// With no id, the newest on `shelf` that passes `fits`, and the caller's own for preference.
    pub async fn find(
        &self,
        call: &Call,
        project: &Project,
        shelf: &str,
        fits: impl Fn(&Record<Session>) -> bool,
    ) -> Result<Record<Session>> {
        let mut found = match self.session_id.as_deref().filter(|id| !id.is_empty()) {
            None => Record::<Session>::newest(call, project, Some(shelf), MAX_CANDIDATES).await?,
            Some(id) => {
                rules::short_text("session_id", id)?;
                let query =
                    Record::<Session>::in_project(record::visible(call, memories::select()), project, None);
                let query = memories::mentioning(query, serde_json::to_string(id)?.trim_end_matches('"'))
                    .push(" ORDER BY updated_at DESC");
                let mut named = Record::<Session>::all(call, query).await?;
                named.retain(|session| session.label.session_id.starts_with(id));
                let is_one = named.iter().all(|it| it.label.session_id == named[0].label.session_id);
                named.retain(|session| {
                    session.label.session_id == id || (is_one && id.len() >= SHORT_ID_BYTES)
                });
                named
            }
        };
        found.retain(fits);
        // Its owner must still find it, to erase it.
        let gone = withdrawn(call, Vec::from_iter(found.iter().map(|it| &it.memory.id))).await?;
        found.retain(|it| !gone.contains(&it.memory.id) || call.caller.counts_as_own(&it.memory));
        let first = found.into_iter().min_by_key(|session| !call.caller.counts_as_own(&session.memory));
        first.ok_or_else(|| match &self.session_id {
            Some(id) => Error::not_found(format_args!("the session `{id}` of `{}`", project.0)),
            None => Error::not_found(format_args!("an {shelf} session of `{}`", project.0)),
        })
    }
}

pub fn record_id(tenant: TenantId, principal: &str, agent: &str, session_id: &str) -> String {
    record::id_from(tenant, Session::SORT, &[principal, agent, session_id])
}

/// `claude` will do for `claude-code`.
pub fn is_called(agent: &str, name: &str) -> bool {
    agent.strip_prefix(&name.to_lowercase()).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

pub fn page_id(tenant: TenantId, session: &str) -> String {
    record::id_from(tenant, "page", &[session])
}

impl Record<Session> {
    pub fn page_path(&self) -> String {
        let id = &self.label.session_id;
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        format!("sessions/{}.md", if is_plain { id } else { &self.memory.id })
    }

    /// In the order in which they happened.
    pub(crate) async fn observations(&self, call: &Call) -> Result<Vec<Record<Seen>>> {
        let mut seen = Record::<Seen>::last_on(call, &self.memory.id, MAX_OBSERVATIONS).await?;
        seen.sort_by_key(|it| it.label.at);
        Ok(seen)
    }
}
