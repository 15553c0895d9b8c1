//! The record of one agent session, and how requests refer to it.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time, rules};
use ai_memory_engine::app::RequestContext;
use ai_memory_store::auth::Caller;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::deletion::hidden_sessions;
use super::observation::ObservationLabel;
use super::project_ref::{Project, WorkingDir};
use super::record::{self, Record, RecordLabel};

pub const OPEN: &str = "open";
pub const ENDED: &str = "ended";
/// The most observations that are read for one session. A longer session is read from its end.
const MAX_OBSERVATIONS: usize = 5000;
const MAX_CANDIDATES: usize = 200;
const SHORT_ID_BYTES: usize = 8;

/// The label of a session's record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub agent: String,
    /// The id that the agent itself gave the session.
    pub session_id: String,
    #[serde(flatten)]
    pub whereabouts: WorkingDir,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// A digest of the ids of the observations that the session's page was last built from. It shows whether
    /// there is anything new to summarise.
    pub summarised: Option<String>,
    /// The first prompt that states a task, kept here because the observations expire.
    pub goal: Option<String>,
    pub handoff_id: Option<String>,
    /// Whether a script ran the agent, as with `claude -p`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_scripted: bool,
}

impl RecordLabel for Session {
    const KIND: &str = "session";
    const PRIORITY: u8 = 2;

    fn bucket(&self) -> &str {
        if self.ended_at.is_some() { ENDED } else { OPEN }
    }
}

/// An agent's name, and its own id for a session.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub struct AgentSessionId {
    /// The agent's name, such as `claude-code` or `codex`.
    pub agent: String,
    /// The agent's own id for the session.
    pub session_id: String,
}

impl AgentSessionId {
    /// Validates the agent's name and session id, and derives the session's record id. The id includes the
    /// caller's principal, so nobody can write into another principal's session.
    pub fn record_id(&self, caller: &Caller) -> Result<String> {
        rules::tenant_name("agent", &self.agent)?;
        rules::short_text("session_id", &self.session_id)?;
        Ok(record_id(caller.tenant, &caller.principal, &self.agent, &self.session_id))
    }
}

#[derive(Deserialize, ToSchema)]
pub struct SessionRef {
    /// The agent's id for the session. The default is the latest session.
    pub session_id: Option<String>,
}

impl SessionRef {
    /// Finds the session with the given id or unique id prefix, or with no id, the newest one in `bucket`.
    /// The session must pass `fits`, and the caller's own sessions are preferred.
    pub async fn find(
        &self,
        ctx: &RequestContext,
        project: &Project,
        bucket: &str,
        fits: impl Fn(&Record<Session>) -> bool,
    ) -> Result<Record<Session>> {
        let mut found = match self.session_id.as_deref().filter(|id| !id.is_empty()) {
            None => Record::<Session>::newest(ctx, project, Some(bucket), MAX_CANDIDATES).await?,
            Some(id) => {
                rules::short_text("session_id", id)?;
                let query = Record::<Session>::project_query(
                    record::restrict_to_visible(ctx, memories::select()),
                    project,
                    None,
                );
                let query = memories::state_contains(query, serde_json::to_string(id)?.trim_end_matches('"'))
                    .push(" ORDER BY updated_at DESC");
                let mut named = Record::<Session>::fetch_all(ctx, query).await?;
                named.retain(|session| session.label.session_id.starts_with(id));
                let is_one = named.iter().all(|it| it.label.session_id == named[0].label.session_id);
                named.retain(|session| {
                    session.label.session_id == id || (is_one && id.len() >= SHORT_ID_BYTES)
                });
                named
            }
        };
        found.retain(fits);
        // A hidden session can still be found by its owner, who may want to erase it.
        let gone = hidden_sessions(ctx, Vec::from_iter(found.iter().map(|it| &it.memory.id))).await?;
        found.retain(|it| !gone.contains(&it.memory.id) || ctx.caller.counts_as_own(&it.memory));
        let first = found.into_iter().min_by_key(|session| !ctx.caller.counts_as_own(&session.memory));
        first.ok_or_else(|| match &self.session_id {
            Some(id) => Error::not_found(format_args!("the session `{id}` of `{}`", project.0)),
            None => Error::not_found(format_args!("an {bucket} session of `{}`", project.0)),
        })
    }
}

pub fn record_id(tenant: TenantId, principal: &str, agent: &str, session_id: &str) -> String {
    record::derive_id(tenant, Session::KIND, &[principal, agent, session_id])
}

/// Whether `name` refers to `agent`, in full or as a prefix that ends at a hyphen. For example, `claude`
/// matches `claude-code`.
pub fn agent_matches(agent: &str, name: &str) -> bool {
    agent.strip_prefix(&name.to_lowercase()).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// Derives the id of a session's page from the session's record id.
pub fn page_id(tenant: TenantId, session: &str) -> String {
    record::derive_id(tenant, "page", &[session])
}

impl Record<Session> {
    pub fn has_page(&self) -> bool {
        self.label.handoff_id.is_some() || self.label.summarised.is_some()
    }

    pub fn page_path(&self) -> String {
        let id = &self.label.session_id;
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        format!("sessions/{}.md", if is_plain { id } else { &self.memory.id })
    }

    /// Loads the session's observations in chronological order.
    pub(crate) async fn observations(&self, ctx: &RequestContext) -> Result<Vec<Record<ObservationLabel>>> {
        let mut observations =
            Record::<ObservationLabel>::last_in_bucket(ctx, &self.memory.id, MAX_OBSERVATIONS).await?;
        observations.sort_by_key(|it| it.label.at);
        Ok(observations)
    }
}
