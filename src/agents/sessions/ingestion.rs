//! The `observe` operation, which stores the events that agent hooks captured.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Scope, Time, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::revisions;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::observation::{Observation, ObservationKind, ObservationLabel};
use super::project_ref::{Project, ProjectRef, WorkingDir};
use super::record::{self, NewRecord, Record, RecordLabel};
use super::session::{AgentSessionId, Session};
use super::{
    EXAMPLE_PROJECT, finalization, handoffs, is_write_conflict, retry_on_conflict, with_project_options,
};

pub const MAX_OBSERVATIONS_PER_REQUEST: usize = 100;

pub const OBSERVE: OpId<ObserveRequest, ObserveResponse> = OpId::new("observe");

pub fn ops() -> Vec<Op> {
    let prompt = json!({ "key": "1", "kind": "user-prompt", "text": "Why are prices integers?" });
    vec![
        with_project_options(Op::new(OBSERVE, Access::Write, "Store events of an agent's session, each once", observe))
            .lenient_in(&["observations"])
.route(Method::Post, "/sessions/observations")
            .authoring(Authoring::Edits)
            .large_body()
            .example(json!({ "project": EXAMPLE_PROJECT, "agent": "codex", "session_id": "a41f", "observations": [prompt] })),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ObservationBatch {
    /// Up to 100 observations. Secrets are redacted, and long texts are truncated.
    pub observations: Vec<Observation>,
    /// Whether a script runs the session, which then leaves no handoff.
    #[serde(default)]
    pub scripted: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ObserveResponse {
    pub stored: usize,
    /// The number of observations that were already stored, are excluded, or belong to a deleted session.
    pub skipped: usize,
}

type ObserveRequest = With<
    With<ProjectRef, WorkingDir>,
    With<AgentSessionId, With<ObservationBatch, super::project_ref::Sharing>>,
>;

async fn observe(
    ctx: RequestContext,
    With(With(project_ref, whereabouts), With(name, With(batch, sharing))): ObserveRequest,
) -> Result<ObserveResponse> {
    let project = project_ref.resolve(&ctx)?;
    let id = name.record_id(&ctx.caller)?;
    let count = batch.observations.len();
    rules::require(
        (1..=MAX_OBSERVATIONS_PER_REQUEST).contains(&count),
        "observations",
        format_args!("takes from 1 to {MAX_OBSERVATIONS_PER_REQUEST}"),
    )?;
    batch.observations.iter().try_for_each(|it| rules::short_text("observations.key", &it.key))?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let now = Time::now();
    let dated = |it: Observation| (it.at.unwrap_or(now), it.sanitized());
    let observations = Vec::from_iter(batch.observations.into_iter().map(dated));
    let label = Session {
        agent: name.agent,
        session_id: name.session_id,
        whereabouts: whereabouts.validated()?,
        started_at: observations.iter().map(|(at, _)| *at).min().unwrap_or(now),
        ended_at: None,
        summarised: None,
        goal: None,
        handoff_id: None,
        is_scripted: batch.scripted,
    };
    let title = format!("{} session {}", label.agent, label.session_id);
    let scope = project.scope(&ctx, sharing.is_private());
    let new = NewRecord {
        id: id.clone(),
        project: &project,
        scope,
        title: &title,
        content: &title,
        label,
        expires_at: None,
    };
    // An end event alone creates no session, because Claude Code sends one even when it has only listed its
    // MCP servers.
    if observations.iter().any(|(_, it)| it.kind != ObservationKind::SessionEnd) {
        store_once(&ctx, vec![new.draft(&ctx, &authorship)?]).await?;
    }
    let Some(session) = Record::<Session>::load(&ctx, std::slice::from_ref(&id)).await?.pop() else {
        return Ok(ObserveResponse { stored: 0, skipped: count });
    };

    // Observations keep the project and scope of their session, even if the agent has since moved to another
    // folder.
    let project = session.project();
    // If a session began as shared and capture is now private, observations with text or a tool call are
    // dropped, since they would be shared too.
    let may_store = |(_, it): &&(Time, Observation)| {
        !sharing.is_private()
            || session.scope() == Scope::Private
            || (it.text.is_empty() && it.tool.is_none() && it.progress.is_none())
    };
    let draft =
        |(at, it): &(Time, Observation)| observation_draft(&ctx, &session, &project, *at, it, &authorship);
    let stored =
        store_once(&ctx, observations.iter().filter(may_store).map(draft).collect::<Result<_>>()?).await?;
    // This runs even if every observation was a duplicate, because the first delivery may have been
    // interrupted just before this step.
    retry_on_conflict(|| update_session_state(&ctx, &id, &observations, &authorship)).await?;
    Ok(ObserveResponse { stored, skipped: count - stored })
}

fn observation_draft(
    ctx: &RequestContext,
    session: &Record<Session>,
    project: &Project,
    at: Time,
    observation: &Observation,
    authorship: &Authorship,
) -> Result<Draft> {
    let Observation { key, kind, text, tool, progress, .. } = observation;
    let title =
        tool.as_ref().map_or_else(|| kind.to_string(), |tool| format!("{}: {}", tool.name, tool.input));
    let label = ObservationLabel {
        session: session.memory.id.clone(),
        kind: *kind,
        at,
        has_text: !text.is_empty(),
        tool: tool.clone(),
        progress: progress.clone(),
    };
    NewRecord {
        id: record::derive_id(ctx.caller.tenant, ObservationLabel::KIND, &[&session.memory.id, key]),
        project,
        scope: session.scope(),
        title: &title,
        content: if label.has_text { text } else { &title },
        label,
        expires_at: record::retention_expiry(ctx),
    }
    .draft(ctx, authorship)
}

/// Stores the drafts whose ids have never been used, and returns how many that was. A deleted record is not
/// created again.
pub(crate) async fn store_once(ctx: &RequestContext, mut drafts: Vec<Draft>) -> Result<usize> {
    let ids = Vec::from_iter(drafts.iter().filter_map(|draft| draft.id.clone()));
    let known = revisions::origins(&mut ctx.read().await?, &ids).await?;
    let mut unique_ids = std::collections::HashSet::new();
    drafts.retain(|draft| draft.id.iter().all(|id| !known.contains_key(id) && unique_ids.insert(id.clone())));
    let changes = drafts.into_iter().map(|draft| MemoryChange::create(&ctx.caller, draft));
    let mut outcomes = write::commit_all(ctx, changes.collect()).await?;
    outcomes.retain(|outcome| !outcome.as_ref().is_err_and(is_write_conflict));
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.len())
}

/// Ends or reopens the session according to a batch of events. Events can arrive late and out of order, so
/// their timestamps decide.
async fn update_session_state(
    ctx: &RequestContext,
    id: &str,
    batch: &[(Time, Observation)],
    authorship: &Authorship,
) -> Result<()> {
    use ObservationKind::{PreToolUse, SessionEnd, SessionStart, UserPrompt};
    let session = Record::<Session>::get(ctx, "session_id", id).await?;
    let last = |kinds: &[ObservationKind]| {
        batch.iter().filter(|(_, it)| kinds.contains(&it.kind)).map(|(at, _)| *at).max()
    };
    let Some(ended_at) = last(&[SessionEnd]).max(session.label.ended_at) else { return Ok(()) };
    if last(&[SessionStart, UserPrompt, PreToolUse]) <= Some(ended_at) {
        return finalization::end_session(ctx, &session, ended_at, authorship).await.map(drop);
    }
    // The session is active again. If it both ended and resumed within this batch, it is still marked open
    // and nothing needs to change: its next end summarises all of it.
    if session.label.ended_at.is_some() {
        let mut change_set = ChangeSet::default();
        handoffs::expire_for_session(ctx, &session, &mut change_set).await?;
        let label = Session { ended_at: None, summarised: None, ..session.label.clone() };
        change_set.changes.push(session.label_change(&ctx.caller, "resume", &label));
        change_set.commit(ctx).await?;
    }
    Ok(())
}
