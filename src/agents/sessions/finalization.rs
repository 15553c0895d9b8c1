//! Ends sessions. A session's page and its handoff are written in the same transaction.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules, title_for, truncate_with_ellipsis};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::handoffs::{self, Handoff, HandoffState};
use super::observation::ObservationLabel;
use super::project_ref::{Project, ProjectRef, WorkingDir};
use super::record::{self, Record, RecordLabel};
use super::session::{self, OPEN, Session, SessionRef};
use super::summary::Summary;
use super::{EXAMPLE_PROJECT, retry_on_conflict, with_project_options};
use crate::pages::store::PageWrite;

/// How many idle sessions one `session_begin` may end. The limit keeps the start of a session fast.
const MAX_IDLE_SESSIONS_ENDED: usize = 3;
const MAX_OPEN_SCANNED: usize = 20;

pub const FINALIZE_SESSION: OpId<With<ProjectRef, With<SessionRef, AgentFilter>>, FinalizeSessionResponse> =
    OpId::new("finalize_session");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            FINALIZE_SESSION,
            Access::Write,
            "End a session whose agent did not, with its page and handoff",
            finalize,
        ))
        .route(Method::Post, "/sessions/finalize")
        .authoring(Authoring::Edits)
        .command("finalize-session", &[])
        .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct AgentFilter {
    /// Match only sessions of this agent, such as `codex`.
    agent: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct FinalizeSessionResponse {
    agent: String,
    session_id: String,
    /// Whether a summary was written. False if the session had no prompt or tool use, or nothing new since it
    /// last ended.
    summarised: bool,
    /// The path of the session's page.
    path: Option<String>,
    handoff_id: Option<String>,
}

async fn finalize(
    ctx: RequestContext,
    With(project_ref, With(session_ref, filter)): With<ProjectRef, With<SessionRef, AgentFilter>>,
) -> Result<FinalizeSessionResponse> {
    let project = project_ref.resolve(&ctx)?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let fits = |session: &Record<Session>| {
        ctx.caller.counts_as_own(&session.memory)
            && filter.agent.iter().all(|agent| session::agent_matches(&session.label.agent, agent))
    };
    retry_on_conflict(|| async {
        end_session(&ctx, &session_ref.find(&ctx, &project, OPEN, fits).await?, Time::now(), &authorship)
            .await
    })
    .await
}

/// Ends the caller's other open sessions in this folder that have been idle for `sessions.idle_secs`. This
/// covers agents that crashed or that send no end event.
pub(super) async fn end_idle_sessions(
    ctx: &RequestContext,
    project: &Project,
    here: &WorkingDir,
    starting: &str,
    authorship: &Authorship,
) -> Result<()> {
    let mut open = Record::<Session>::newest(ctx, project, Some(OPEN), MAX_OPEN_SCANNED).await?;
    open.retain(|it| {
        it.memory.id != starting
            && ctx.caller.counts_as_own(&it.memory)
            && it.label.whereabouts.contains(here)
    });
    let idle_since = Time::now().plus_seconds(-i64::from(ctx.app.config.sessions.idle_secs));
    let mut left = MAX_IDLE_SESSIONS_ENDED;
    for session in open {
        let last = Record::<ObservationLabel>::last_in_bucket(ctx, &session.memory.id, 1).await?.pop();
        let last_at = last.map_or(session.label.started_at, |observation| observation.label.at);
        if last_at <= idle_since && left > 0 {
            left -= 1;
            end_session(ctx, &session, last_at, authorship).await?;
        }
    }
    Ok(())
}

/// Marks a session as ended at `at`. If it has new content since its last summary, this also writes its page,
/// replaces its open handoff and queues it for LLM review.
pub(super) async fn end_session(
    ctx: &RequestContext,
    session: &Record<Session>,
    at: Time,
    authorship: &Authorship,
) -> Result<FinalizeSessionResponse> {
    let observations = session.observations(ctx).await?;
    let mut change_set = ChangeSet::default();
    let content_ids =
        Vec::from_iter(observations.iter().filter(|it| it.has_content()).map(|it| it.memory.id.as_str()));
    let content_digest = record::derive_id(ctx.caller.tenant, "extent", &content_ids);
    let mut label = Session { ended_at: Some(at), ..session.label.clone() };
    let summary = Summary::from_observations(&label, &observations)
        .filter(|_| label.summarised.as_ref() != Some(&content_digest));
    if let Some(summary) = &summary {
        label.summarised = Some(content_digest);
        label.goal = summary.goal.clone();
        let title = &summary.goal.as_deref().map_or(session.memory.fields().title.clone(), title_for);
        stage_session_page(ctx, session, title, summary.render_page(&label, at), authorship, &mut change_set)
            .await?;
    }
    // A scripted run leaves no handoff, which would take the place of the one that its user is waiting for.
    if let Some(summary) = summary.as_ref().filter(|_| !label.is_scripted) {
        handoffs::expire_for_session(ctx, session, &mut change_set).await?;
        let handoff = Handoff {
            state: HandoffState::Open,
            from_agent: label.agent.clone(),
            from_session_id: Some(label.session_id.clone()),
            to_agent: None,
            whereabouts: label.whereabouts.clone(),
            open_questions: Vec::new(),
            next_steps: summary.next_steps(),
            files_touched: summary.files.clone(),
            page: Some(session.page_path()),
            session: Some(session.memory.id.clone()),
            follows: handoffs::accepted_by_session(ctx, session).await?,
            written_at: at.min(Time::now()),
            accepted: None,
        };
        let id = record::derive_id(ctx.caller.tenant, Handoff::KIND, &[&session.memory.revision]);
        handoffs::stage_handoff(
            ctx,
            id.clone(),
            &session.project(),
            session.scope(),
            (&summary.render_handoff(), handoff),
            authorship,
            &mut change_set,
        )?;
        label.handoff_id = Some(id);
    }
    if summary.is_some() || session.label.ended_at.is_none() {
        change_set.changes.push(session.label_change(&ctx.caller, "end", &label));
        change_set.commit(ctx).await?;
    }
    if summary.is_some() && ctx.app.llm.is_some() {
        ctx.app.review_queue.push(ctx.caller.tenant, &session.memory.id);
    }
    let Session { agent, session_id, handoff_id, .. } = label;
    let path = (summary.is_some() || session.has_page()).then(|| session.page_path());
    Ok(FinalizeSessionResponse { agent, session_id, summarised: summary.is_some(), path, handoff_id })
}

/// Adds the write of a session's page to the bundle. A page that was deleted is not created again.
pub(crate) async fn stage_session_page(
    ctx: &RequestContext,
    session: &Record<Session>,
    title: &str,
    body: String,
    authorship: &Authorship,
    change_set: &mut ChangeSet,
) -> Result<()> {
    let id = [session::page_id(ctx.caller.tenant, &session.memory.id)];
    let mut conn = ctx.read().await?;
    let existing = memories::load(&mut conn, &id).await?.pop();
    let was_made = !revisions::origins(&mut conn, &id).await?.is_empty();
    drop(conn);
    if existing.is_none() && was_made {
        return Ok(());
    }
    let write = PageWrite {
        id: Some(id[0].clone()),
        title: Some(title.to_owned()),
        session: Some(session.memory.id.clone()),
        ..PageWrite::new(
            session.page_path(),
            truncate_with_ellipsis(&body, rules::MAX_CONTENT_BYTES),
            session.scope(),
        )
    };
    write.stage(ctx, &session.project(), existing.as_ref(), authorship, change_set).await?;
    Ok(())
}
