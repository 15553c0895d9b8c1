//! The end of a session: its page and its handoff land together.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules, shortened, title_for};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::handoffs::{self, Handoff, HandoffState};
use super::observation::Seen;
use super::place::{Place, Project, Whereabouts};
use super::record::{self, Label, Record};
use super::session::{self, OPEN, Session, WhichSession};
use super::summary::Summary;
use super::{EXAMPLE_PROJECT, placed, until_it_lands};
use crate::pages::store::PageWrite;

/// A start must stay quick, so it ends only the last few that were left open.
const MAX_ENDED_BY_A_START: usize = 3;
const MAX_OPEN_LOOKED_AT: usize = 20;

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "finalize_session",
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
struct OfAgent {
    /// Only this agent's, such as `codex`.
    agent: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Ended {
    agent: String,
    session_id: String,
    /// False if it had no prompt and no use of a tool, or nothing new since its last end.
    summarised: bool,
    /// Of its page.
    path: Option<String>,
    handoff_id: Option<String>,
}

async fn finalize(
    call: Call,
    With(place, With(which, of)): With<Place, With<WhichSession, OfAgent>>,
) -> Result<Ended> {
    let (project, authorship) =
        (place.resolve(&call)?, Authorship::of_whole_request(&call, "finalize_session").await?);
    let fits = |session: &Record<Session>| {
        call.caller.counts_as_own(&session.memory)
            && of.agent.iter().all(|agent| session::is_called(&session.label.agent, agent))
    };
    until_it_lands(|| async {
        end(&call, &which.find(&call, &project, OPEN, fits).await?, Time::now(), &authorship).await
    })
    .await
}

/// For the agent that crashed, or has no event for its end.
pub(super) async fn end_the_idle(
    call: &Call,
    project: &Project,
    (here, starting): (&Whereabouts, &str),
    authorship: &Authorship,
) -> Result<()> {
    let mut open = Record::<Session>::newest(call, project, Some(OPEN), MAX_OPEN_LOOKED_AT).await?;
    open.retain(|it| {
        it.memory.id != starting && call.caller.counts_as_own(&it.memory) && it.label.whereabouts.holds(here)
    });
    let (idle_since, mut left) =
        (Time::now().plus_seconds(-i64::from(call.app.config.sessions.idle_secs)), MAX_ENDED_BY_A_START);
    for session in open {
        let last = Record::<Seen>::last_on(call, &session.memory.id, 1).await?.pop();
        let last_at = last.map_or(session.label.started_at, |seen| seen.label.at);
        if last_at <= idle_since && left > 0 {
            left -= 1;
            end(call, &session, last_at, authorship).await?;
        }
    }
    Ok(())
}

pub(super) async fn end(
    call: &Call,
    session: &Record<Session>,
    at: Time,
    authorship: &Authorship,
) -> Result<Ended> {
    let (observations, mut bundle) = (session.observations(call).await?, Bundle::default());
    let substance =
        Vec::from_iter(observations.iter().filter(|it| it.is_of_substance()).map(|it| it.memory.id.as_str()));
    let extent = record::id_from(call.caller.tenant, "extent", &substance);
    let mut label = Session { ended_at: Some(at), ..session.label.clone() };
    let summary = Summary::of(&label, &observations).filter(|_| label.summarised.as_ref() != Some(&extent));
    if let Some(summary) = &summary {
        (label.summarised, label.goal) = (Some(extent), summary.goal.clone());
        let title = &summary.goal.as_deref().map_or(session.memory.fields().title.clone(), title_for);
        stage_page(call, session, (title, summary.page(&label, at)), authorship, &mut bundle).await?;
        handoffs::withdraw(call, session, &mut bundle).await?;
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
            follows: handoffs::taken_by(call, session).await?,
            written_at: at.min(Time::now()),
            accepted: None,
        };
        let id = record::id_from(call.caller.tenant, Handoff::SORT, &[&session.memory.revision]);
        handoffs::stage(
            call,
            (id.clone(), &session.project(), session.scope()),
            (&summary.handoff(), handoff),
            authorship,
            &mut bundle,
        )?;
        label.handoff_id = Some(id);
    }
    if summary.is_some() || session.label.ended_at.is_none() {
        bundle.changes.push(session.relabelled(&call.caller, "end", &label));
        bundle.commit(call).await?;
    }
    if summary.is_some() && call.app.llm.is_some() {
        call.app.reviewing.note(call.caller.tenant, &session.memory.id);
    }
    let Session { agent, session_id, handoff_id, .. } = label;
    let path = handoff_id.as_ref().map(|_| session.page_path());
    Ok(Ended { agent, session_id, summarised: summary.is_some(), path, handoff_id })
}

/// A page that was deleted stays so.
pub(crate) async fn stage_page(
    call: &Call,
    session: &Record<Session>,
    (title, body): (&str, String),
    authorship: &Authorship,
    bundle: &mut Bundle,
) -> Result<()> {
    let id = [session::page_id(call.caller.tenant, &session.memory.id)];
    let mut conn = call.read().await?;
    let (present, was_made) =
        (memories::load(&mut conn, &id).await?.pop(), !revisions::origins(&mut conn, &id).await?.is_empty());
    drop(conn);
    if present.is_none() && was_made {
        return Ok(());
    }
    let write = PageWrite {
        id: Some(id[0].clone()),
        title: Some(title.to_owned()),
        session: Some(session.memory.id.clone()),
        ..PageWrite::new(session.page_path(), shortened(&body, rules::MAX_CONTENT_BYTES), session.scope())
    };
    write.stage(call, &session.project(), present.as_ref(), authorship, bundle).await.map(drop)
}
