//! What has happened in a tenant, as each caller may hear of it, and messages between agents.

mod bookmark;
pub(crate) mod feed;
pub mod messages;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Object, Time, covers, rules};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::Conn;
use ai_memory_store::journal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use bookmark::Bookmark;

pub const OPERATION: &str = "events";
/// For `after`.
pub const NOW: &str = "now";
/// How far back the latest events are looked for: first near, then far.
const RECENT_ENTRIES: [i64; 2] = [200, 3000];
const PAGES_PER_CALL: usize = 16;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            OPERATION,
            Access::Read,
            "List what has happened, oldest first. `GET /events` streams the same",
            list,
        )
        .route(Method::Get, "/events/page")
        .tool(Family::Other)
        .command("events", &[]),
    ]
}

words! {
    EventKind {
        MemoryStore, MemoryUpdate, MemoryPromote, MemoryArchive, MemoryRestore, MemoryExpire, MemoryDelete,
        MemoryConsolidated, MemoryLinkCreated, MemoryLinkInvalidated, MemoryLinkRemoved,
        ApprovalRequested, ApprovalDecided, PendingActionExpired,
        ActionCreate, ActionAddEdge, ActionClaim, ActionStart, ActionDone, ActionFail, ActionAbandon,
        LeaseAcquire, LeaseRenew, LeaseRelease, LeaseExpire, SignalSend, SignalRead, SignalAck,
        CheckpointCreate, CheckpointResolve, CheckpointReject, CheckpointExpire, RoutineCreate, RoutineFreeze, RoutineRun,
    }
}

/// It holds no content. Each kind adds members, such as `title` or `pending_id`.
#[derive(Serialize, ToSchema)]
pub struct Event {
    #[schema(value_type = String)]
    pub id: Bookmark,
    pub event: EventKind,
    pub occurred_at: Time,
    pub memory_id: Option<String>,
    pub namespace: String,
    pub agent_id: String,
    pub principal: String,
    #[serde(flatten)]
    #[schema(ignore)]
    details: Object,
}

#[derive(Deserialize, ToSchema)]
pub struct Start {
    /// An event's id, a `next_cursor`, or `now`.
    after: Option<String>,
    /// Start at this time instead. With neither, the latest events are given.
    pub since: Option<Time>,
    /// 100 by default.
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
struct Selection {
    /// Only these kinds.
    #[serde(default)]
    types: Vec<EventKind>,
    /// Only in or below this namespace.
    namespace: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Events {
    events: Vec<Event>,
    count: usize,
    /// The `after` of the next call.
    #[schema(value_type = String)]
    next_cursor: Bookmark,
    has_more: bool,
    /// Whether `after` is from another site, or from before a restore. Events may have been missed.
    reset: bool,
}

async fn list(
    call: Call,
    With(start, Selection { types, namespace }): With<Start, Selection>,
) -> Result<Events> {
    let namespace = namespace.filter(|namespace| !namespace.is_empty());
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let is_wanted = |event: &Event| {
        (types.is_empty() || types.contains(&event.event))
            && namespace.iter().all(|prefix| covers(prefix, &event.namespace))
    };
    gather(&call, start, is_wanted).await
}

pub async fn gather(call: &Call, start: Start, is_wanted: impl Fn(&Event) -> bool) -> Result<Events> {
    let (conn, limit) = (
        &mut call.app.db.read_consistently(call.caller.tenant).await?,
        call.page_size(start.limit, 100).max(1),
    );
    let head = journal::head_seen_by(conn).await?;
    let after = match (start.after.as_deref().filter(|after| !after.is_empty()), start.since) {
        (Some(NOW), _) => Bookmark::after(head),
        (Some(id), _) => id.parse().map_err(|why| Error::invalid("after", why))?,
        (None, Some(time)) => feed::start_of(conn, time).await?,
        (None, None) => {
            let mut found = Events::from(Bookmark::after(head));
            for entries in RECENT_ENTRIES {
                if found.events.len() < limit {
                    let after = feed::bookmark_at(conn, head.position - entries).await?;
                    found = read(conn, &call.caller, after, usize::MAX, &is_wanted).await?;
                }
            }
            found.events.drain(..found.events.len().saturating_sub(limit));
            return Ok(Events { count: found.events.len(), ..found });
        }
    };
    let mut found = read(conn, &call.caller, after, limit, &is_wanted).await?;
    if found.events.len() > limit {
        found.events.truncate(limit);
        (found.next_cursor, found.has_more) = (found.events[limit - 1].id, true);
    }
    Ok(Events { count: found.events.len(), ..found })
}

impl From<Bookmark> for Events {
    fn from(next_cursor: Bookmark) -> Self {
        Self { events: Vec::new(), count: 0, next_cursor, has_more: true, reset: false }
    }
}

/// Whole pages, until there are `enough`.
async fn read(
    conn: &mut Conn,
    caller: &Caller,
    after: Bookmark,
    enough: usize,
    is_wanted: impl Fn(&Event) -> bool,
) -> Result<Events> {
    let mut found = Events::from(after);
    for _ in 0..PAGES_PER_CALL {
        let page = feed::page(conn, caller, found.next_cursor).await?;
        found.events.extend(page.events.into_iter().filter(&is_wanted));
        (found.next_cursor, found.has_more, found.reset) = (page.end, page.has_more, page.was_reset);
        if !found.has_more || found.events.len() >= enough {
            break;
        }
    }
    Ok(found)
}
