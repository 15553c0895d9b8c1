//! Taking a session back. Its page stands for it, so what hides the page hides what was captured too.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Time};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::write;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::handoffs::Handoff;
use super::observation::Seen;
use super::place::Place;
use super::record::Record;
use super::session::{self, OPEN, Session, WhichSession};
use super::{EXAMPLE_PROJECT, placed};

const ROWS_PER_COMMIT: usize = 500;

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "session_delete",
            Access::Write,
            "Erase a session, with its page, observations and handoffs",
            delete,
        ))
        .route(Method::Delete, "/sessions")
        .command("sessions delete", &["session_id"])
        .says("erased the session, and {records_deleted} records of it")
        .example(json!({ "project": EXAMPLE_PROJECT, "session_id": "a41f" })),
    ]
}

/// Of these sessions' records, the ids of those whose page was made, and is now gone, archived or not the caller's to read.
pub(super) async fn withdrawn<'a>(
    call: &Call,
    sessions: impl IntoIterator<Item = &'a String>,
) -> Result<HashSet<String>> {
    let sessions = HashSet::<&String>::from_iter(sessions);
    let page_of = |session: &String| session::page_id(call.caller.tenant, session);
    let (pages, viewer, mut conn) =
        (Vec::from_iter(sessions.iter().copied().map(page_of)), call.caller.viewer(), call.read().await?);
    let mut made = revisions::origins(&mut conn, &pages).await?;
    for page in memories::load(&mut conn, &pages).await? {
        if viewer.sees(&page) && page.is_live(Time::now()) {
            made.remove(&page.id);
        }
    }
    Ok(sessions.into_iter().filter(|session| made.contains_key(&page_of(session))).cloned().collect())
}

/// `session_of` gives the id of the record of the session that each is from, if any.
pub(crate) async fn drop_withdrawn<T>(
    call: &Call,
    items: &mut Vec<T>,
    session_of: fn(&T) -> Option<&String>,
) -> Result<()> {
    let gone = withdrawn(call, Vec::from_iter(items.iter().filter_map(session_of))).await?;
    items.retain(|item| session_of(item).is_none_or(|session| !gone.contains(session)));
    Ok(())
}

#[derive(Deserialize, ToSchema)]
struct OfSession {
    /// The agent's id for it.
    session_id: String,
}

#[derive(Serialize, ToSchema)]
struct SessionDeleted {
    records_deleted: usize,
}

async fn delete(
    call: Call,
    With(place, OfSession { session_id }): With<Place, OfSession>,
) -> Result<SessionDeleted> {
    ai_memory_core::model::rules::short_text("session_id", &session_id)?;
    let session = WhichSession { session_id: Some(session_id) }
        .find(&call, &place.resolve(&call)?, OPEN, |_| true)
        .await?;
    Ok(SessionDeleted { records_deleted: erase(&call, &session).await? })
}

/// Says how many went besides its record. That goes last, so that an erasure which was cut off can be asked for again.
pub(crate) async fn erase(call: &Call, session: &Record<Session>) -> Result<usize> {
    let erasure = |memory: &Memory| MemoryChange::alter(&call.caller, &memory.id, Alteration::Delete);
    let (id, owned) =
        (&session.memory.id, memories::select().push(" AND owner = ?").bind(&session.memory.state.owner));
    let handoffs = memories::mentioning(
        Record::<Handoff>::in_project(owned.clone(), &session.project(), None),
        &format!("\"session\":\"{id}\""),
    );
    let (page, mut count) =
        (memories::select().push(" AND id = ?").bind(session::page_id(call.caller.tenant, id)), 0);
    for query in [page, handoffs, Record::<Seen>::on_shelf(owned, id)] {
        let mut pages = memories::Pages::of(query, ROWS_PER_COMMIT);
        while let Some(rows) = pages.next(call.read().await?).await? {
            let outcomes = write::commit_all(call, rows.iter().map(erasure).collect()).await?;
            count += outcomes.into_iter().collect::<Result<Vec<_>>>()?.len();
        }
    }
    // Whatever of it is still on its way is dropped from now on.
    write::commit(call, erasure(&session.memory)).await.map(|_| count)
}
