//! Hides and deletes sessions. A session's page represents the session, so anything that hides the page also
//! hides the session's observations and handoffs.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{INFERRED_TAG, LEARNT_FAMILY, Memory, Time};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::handoffs::Handoff;
use super::observation::ObservationLabel;
use super::project_ref::ProjectRef;
use super::record::Record;
use super::session::{self, OPEN, Session, SessionRef};
use super::{EXAMPLE_PROJECT, with_project_options};

const ROWS_PER_COMMIT: usize = 500;

pub const SESSION_DELETE: OpId<With<ProjectRef, SessionDeleteRequest>, SessionDeleteResponse> =
    OpId::new("session_delete");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            SESSION_DELETE,
            Access::Write,
            "Erase a session, with its page, observations and handoffs",
            delete,
        ))
        .route(Method::Delete, "/sessions")
        .command("sessions delete", &["session_id"])
        .prints("erased the session, and {records_deleted} records of it")
        .example(json!({ "project": EXAMPLE_PROJECT, "session_id": "a41f" })),
    ]
}

/// Returns which of these session record ids are hidden. A session is hidden if it had a page that is now
/// deleted, archived or unreadable to the caller.
pub(super) async fn hidden_sessions<'a>(
    ctx: &RequestContext,
    sessions: impl IntoIterator<Item = &'a String>,
) -> Result<HashSet<String>> {
    let sessions = HashSet::<&String>::from_iter(sessions);
    let page_of = |session: &String| session::page_id(ctx.caller.tenant, session);
    let pages = Vec::from_iter(sessions.iter().copied().map(page_of));
    let viewer = ctx.caller.viewer();
    let mut conn = ctx.read().await?;
    let mut made = revisions::origins(&mut conn, &pages).await?;
    for page in memories::load(&mut conn, &pages).await? {
        if viewer.sees(&page) && page.is_live(Time::now()) {
            made.remove(&page.id);
        }
    }
    Ok(sessions.into_iter().filter(|session| made.contains_key(&page_of(session))).cloned().collect())
}

/// Removes the items that belong to hidden sessions. `session_of` returns the record id of an item's session,
/// if it has one.
pub(crate) async fn drop_hidden<T>(
    ctx: &RequestContext,
    items: &mut Vec<T>,
    session_of: fn(&T) -> Option<&String>,
) -> Result<()> {
    let gone = hidden_sessions(ctx, Vec::from_iter(items.iter().filter_map(session_of))).await?;
    items.retain(|item| session_of(item).is_none_or(|session| !gone.contains(session)));
    Ok(())
}

#[derive(Deserialize, ToSchema)]
pub struct SessionDeleteRequest {
    /// The agent's id for the session.
    session_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct SessionDeleteResponse {
    records_deleted: usize,
}

async fn delete(
    ctx: RequestContext,
    With(project_ref, SessionDeleteRequest { session_id }): With<ProjectRef, SessionDeleteRequest>,
) -> Result<SessionDeleteResponse> {
    ai_memory_core::model::rules::short_text("session_id", &session_id)?;
    let session = SessionRef { session_id: Some(session_id) }
        .find(&ctx, &project_ref.resolve(&ctx)?, OPEN, |_| true)
        .await?;
    Ok(SessionDeleteResponse { records_deleted: erase(&ctx, &session).await? })
}

/// Erases a session with its page, handoffs, observations and unconfirmed notes, and returns how many were erased besides the
/// session's record. That record goes last, so that an interrupted erasure can be requested again.
pub(crate) async fn erase(ctx: &RequestContext, session: &Record<Session>) -> Result<usize> {
    let erasure = |memory: &Memory| MemoryChange::alter(&ctx.caller, &memory.id, Alteration::Delete);
    let id = &session.memory.id;
    let owned = memories::select().push(" AND owner = ?").bind(&session.memory.state.owner);
    let handoffs = memories::state_contains(
        Record::<Handoff>::project_query(owned.clone(), &session.project(), None),
        &format!("\"session\":\"{id}\""),
    );
    let page = memories::select().push(" AND id = ?").bind(session::page_id(ctx.caller.tenant, id));
    let conversation = format!("\"conversation_id\":{}", json!(session.label.session_id));
    let learnt = memories::state_contains(memories::of_family(owned.clone(), LEARNT_FAMILY), &conversation);
    let inferred = memories::state_contains(learnt, &json!(INFERRED_TAG).to_string());
    let mut count = 0;
    for query in [inferred, page, handoffs, Record::<ObservationLabel>::bucket_query(owned, id)] {
        let mut pages = memories::Pager::new(query, ROWS_PER_COMMIT);
        while let Some(rows) = pages.next(ctx.read().await?).await? {
            let outcomes = write::commit_all(ctx, rows.iter().map(erasure).collect()).await?;
            count += outcomes.into_iter().collect::<Result<Vec<_>>>()?.len();
        }
    }
    // Once the record is deleted, any of the session's observations that arrive late are dropped.
    write::commit(ctx, erasure(&session.memory)).await.map(|_| count)
}
