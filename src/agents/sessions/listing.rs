//! Read-only operations that list a project's sessions, show one session and count the project's records.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, PAGE_FAMILY_PREFIX, Time};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::deletion::hidden_sessions;
use super::handoffs::Handoff;
use super::observation::{ObservationKind, ObservationLabel, ToolUse};
use super::project_ref::ProjectRef;
use super::record::{self, Record, count, count_query};
use super::session::{ENDED, OPEN, Session, SessionRef};
use super::{EXAMPLE_PROJECT, with_project_options};
use crate::notes::selection::{self, NoteView};
use crate::pages::proposals::Proposal;

const RECENT_NOTES: usize = 10;

pub const SESSION_LIST: OpId<With<ProjectRef, ListLimit>, SessionListResponse> = OpId::new("session_list");
pub const SESSION_GET: OpId<With<ProjectRef, SessionRef>, SessionGetResponse> = OpId::new("session_get");
pub const STATUS: OpId<ProjectRef, ProjectStatusResponse> = OpId::new("status");

pub fn ops() -> Vec<Op> {
    let of_project = |op: Op| with_project_options(op).example(json!({ "project": EXAMPLE_PROJECT }));
    vec![
        of_project(Op::new(
            SESSION_LIST,
            Access::Read,
            "List a project's sessions, the last changed first",
            list,
        ))
        .route(Method::Get, "/sessions")
        .command("sessions list", &[]),
        of_project(Op::new(SESSION_GET, Access::Read, "Read what was captured of a session", get))
            .route(Method::Get, "/sessions/observations")
            .command("sessions show", &["session_id"]),
        of_project(Op::new(
            STATUS,
            Access::Read,
            "Show what a project has, and what was learnt lately",
            status,
        ))
        .route(Method::Get, "/sessions/status")
        .tool(Family::Sessions)
        .command("status", &[]),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ListLimit {
    /// The most items to return. The default is 10.
    limit: Option<usize>,
}

impl ListLimit {
    pub fn page_size(&self, ctx: &RequestContext) -> usize {
        ctx.page_size(self.limit, 10)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AgentSession)]
pub struct SessionView {
    pub session_id: String,
    pub agent: String,
    pub owner: String,
    pub project: String,
    pub cwd: Option<String>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// The session's first prompt that states a task. Set once the session has ended.
    pub goal: Option<String>,
    /// The path of the session's page.
    pub path: Option<String>,
}

impl From<Record<Session>> for SessionView {
    fn from(session: Record<Session>) -> Self {
        let project = session.project().0;
        let path = session.has_page().then(|| session.page_path());
        let Session { session_id, agent, whereabouts, started_at, ended_at, goal, .. } = session.label;
        let owner = session.memory.state.owner;
        Self { session_id, agent, owner, project, cwd: whereabouts.cwd, started_at, ended_at, goal, path }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AgentSessions)]
pub struct SessionListResponse {
    pub sessions: Vec<SessionView>,
    pub count: usize,
}

async fn list(
    ctx: RequestContext,
    With(project_ref, limit): With<ProjectRef, ListLimit>,
) -> Result<SessionListResponse> {
    let mut found =
        Record::<Session>::newest(&ctx, &project_ref.resolve(&ctx)?, None, limit.page_size(&ctx)).await?;
    let gone = hidden_sessions(&ctx, Vec::from_iter(found.iter().map(|it| &it.memory.id))).await?;
    found.retain(|it| !gone.contains(&it.memory.id) || ctx.caller.counts_as_own(&it.memory));
    Ok(SessionListResponse { count: found.len(), sessions: found.into_iter().map(Into::into).collect() })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StoredObservation {
    pub id: String,
    pub kind: ObservationKind,
    pub at: Time,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionGetResponse {
    #[serde(flatten)]
    pub session: SessionView,
    pub observations: Vec<StoredObservation>,
}

async fn get(
    ctx: RequestContext,
    With(project_ref, session_ref): With<ProjectRef, SessionRef>,
) -> Result<SessionGetResponse> {
    let session = session_ref.find(&ctx, &project_ref.resolve(&ctx)?, ENDED, |_| true).await?;
    let show = |observation: Record<ObservationLabel>| {
        let text = observation.text().to_owned();
        let ObservationLabel { kind, at, tool, .. } = observation.label;
        StoredObservation { id: observation.memory.id, kind, at, text, tool }
    };
    let observations = session.observations(&ctx).await?.into_iter().map(show).collect();
    Ok(SessionGetResponse { session: session.into(), observations })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProjectStatusResponse {
    pub project: String,
    /// The number of memories, including pages.
    memories: i64,
    pages: i64,
    observations: i64,
    open_sessions: i64,
    ended_sessions: i64,
    open_handoffs: i64,
    pending_proposals: i64,
    has_llm: bool,
    /// The last ten notes that were learnt from your conversations.
    pub learnt: Vec<NoteView>,
}

async fn status(ctx: RequestContext, project_ref: ProjectRef) -> Result<ProjectStatusResponse> {
    let project = project_ref.resolve(&ctx)?;
    let in_project = count_query().push(" AND namespace").in_list(project.listed_namespaces(&ctx));
    fn records<L: record::RecordLabel>(
        project: &super::project_ref::Project,
        bucket: Option<&str>,
    ) -> ai_memory_store::db::Sql {
        Record::<L>::project_query(count_query(), project, bucket)
    }
    let mut learnt = selection::newest_learnt(&ctx, &project, RECENT_NOTES).await?;
    let successors = ai_memory_engine::recall::supersession::successors_of(&ctx, &learnt).await?;
    learnt.retain(|note| !successors.contains_key(&note.id));
    Ok(ProjectStatusResponse {
        learnt: learnt.iter().map(Into::into).collect(),
        memories: count(&ctx, in_project.clone()).await?,
        pages: count(&ctx, memories::of_families(in_project, PAGE_FAMILY_PREFIX)).await?,
        observations: count(&ctx, records::<ObservationLabel>(&project, None)).await?,
        open_sessions: count(&ctx, records::<Session>(&project, Some(OPEN))).await?,
        ended_sessions: count(&ctx, records::<Session>(&project, Some(ENDED))).await?,
        open_handoffs: count(&ctx, records::<Handoff>(&project, Some("open"))).await?,
        pending_proposals: count(&ctx, records::<Proposal>(&project, Some("pending"))).await?,
        has_llm: ctx.app.llm.is_some(),
        project: project.0,
    })
}
