//! A project's sessions, for people to look through.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, PAGE_FAMILIES, Time};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::handoffs::Handoff;
use super::observation::{ObservationKind, Seen, ToolUse};
use super::place::Place;
use super::record::{self, Record, count, count_query};
use super::session::{ENDED, OPEN, Session, WhichSession};
use super::withdrawal::withdrawn;
use super::{EXAMPLE_PROJECT, placed};
use crate::pages::proposals::Proposal;

pub fn ops() -> Vec<Op> {
    let of_project = |op: Op| placed(op).example(json!({ "project": EXAMPLE_PROJECT }));
    vec![
        of_project(Op::new(
            "session_list",
            Access::Read,
            "List a project's sessions, the last changed first",
            list,
        ))
        .route(Method::Get, "/sessions")
        .command("sessions list", &[]),
        of_project(Op::new("session_get", Access::Read, "Read what was captured of a session", get))
            .route(Method::Get, "/sessions/observations")
            .command("sessions show", &["session_id"]),
        of_project(Op::new(
            "status",
            Access::Read,
            "Count a project's pages, sessions, handoffs and proposals",
            status,
        ))
        .route(Method::Get, "/sessions/status")
        .tool(Family::Sessions)
        .command("status", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct Limit {
    /// 10 by default.
    limit: Option<usize>,
}

impl Limit {
    pub fn within(&self, call: &Call) -> usize {
        call.page_size(self.limit, 10)
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = AgentSession)]
struct SessionView {
    session_id: String,
    agent: String,
    owner: String,
    project: String,
    cwd: Option<String>,
    started_at: Time,
    ended_at: Option<Time>,
    /// Its first prompt, once it has ended.
    goal: Option<String>,
    /// Of its page.
    path: Option<String>,
}

impl From<Record<Session>> for SessionView {
    fn from(session: Record<Session>) -> Self {
        let (project, path) =
            (session.project().0, session.label.handoff_id.as_ref().map(|_| session.page_path()));
        let Session { session_id, agent, whereabouts, started_at, ended_at, goal, .. } = session.label;
        let owner = session.memory.state.owner;
        Self { session_id, agent, owner, project, cwd: whereabouts.cwd, started_at, ended_at, goal, path }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = AgentSessions)]
struct Sessions {
    sessions: Vec<SessionView>,
    count: usize,
}

async fn list(call: Call, With(place, limit): With<Place, Limit>) -> Result<Sessions> {
    let mut found =
        Record::<Session>::newest(&call, &place.resolve(&call)?, None, limit.within(&call)).await?;
    let gone = withdrawn(&call, Vec::from_iter(found.iter().map(|it| &it.memory.id))).await?;
    found.retain(|it| !gone.contains(&it.memory.id) || call.caller.counts_as_own(&it.memory));
    Ok(Sessions { count: found.len(), sessions: found.into_iter().map(Into::into).collect() })
}

#[derive(Serialize, ToSchema)]
struct StoredObservation {
    id: String,
    kind: ObservationKind,
    at: Time,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<ToolUse>,
}

#[derive(Serialize, ToSchema)]
struct SessionLog {
    #[serde(flatten)]
    session: SessionView,
    observations: Vec<StoredObservation>,
}

async fn get(call: Call, With(place, which): With<Place, WhichSession>) -> Result<SessionLog> {
    let session = which.find(&call, &place.resolve(&call)?, ENDED, |_| true).await?;
    let show = |seen: Record<Seen>| {
        let (text, Seen { kind, at, tool, .. }) = (seen.text().to_owned(), seen.label);
        StoredObservation { id: seen.memory.id, kind, at, text, tool }
    };
    let observations = session.observations(&call).await?.into_iter().map(show).collect();
    Ok(SessionLog { session: session.into(), observations })
}

#[derive(Serialize, ToSchema)]
struct ProjectStatus {
    project: String,
    /// Pages included.
    memories: i64,
    pages: i64,
    observations: i64,
    open_sessions: i64,
    ended_sessions: i64,
    open_handoffs: i64,
    pending_proposals: i64,
    has_llm: bool,
}

async fn status(call: Call, place: Place) -> Result<ProjectStatus> {
    let project = place.resolve(&call)?;
    let on_stage = count_query().push(" AND namespace = ?").bind(&project.0);
    fn records<L: record::Label>(
        project: &super::place::Project,
        shelf: Option<&str>,
    ) -> ai_memory_store::db::Sql {
        Record::<L>::in_project(count_query(), project, shelf)
    }
    Ok(ProjectStatus {
        memories: count(&call, on_stage.clone()).await?,
        pages: count(&call, memories::of_families(on_stage, PAGE_FAMILIES)).await?,
        observations: count(&call, records::<Seen>(&project, None)).await?,
        open_sessions: count(&call, records::<Session>(&project, Some(OPEN))).await?,
        ended_sessions: count(&call, records::<Session>(&project, Some(ENDED))).await?,
        open_handoffs: count(&call, records::<Handoff>(&project, Some("open"))).await?,
        pending_proposals: count(&call, records::<Proposal>(&project, Some("pending"))).await?,
        has_llm: call.app.llm.is_some(),
        project: project.0,
    })
}
