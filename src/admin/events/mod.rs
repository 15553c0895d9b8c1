//! A tenant's event feed, filtered by what each caller may see, and messages between agents.

mod cursor;
pub(crate) mod feed;
pub mod messages;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Object, Time, covers, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::Conn;
use ai_memory_store::journal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use cursor::EventCursor;

/// The value of `after` that starts at the journal's current head.
pub const NOW: &str = "now";
/// How many journal entries to look back for the latest events. The second, longer range is tried if the
/// first has too few.
const LOOKBACK_ENTRIES: [i64; 2] = [200, 3000];
const PAGES_PER_CALL: usize = 16;

pub const EVENTS: OpId<With<EventRange, EventsRequest>, EventsResponse> = OpId::new("events");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(EVENTS, Access::Read, "List what has happened, oldest first", list)
            .route(Method::Get, "/events/page")
            .for_users()
            .tool(Family::Other)
            .command("events", &[]),
    ]
}

string_enum! {
    EventKind {
        MemoryStore, MemoryUpdate, MemoryPromote, MemoryArchive, MemoryRestore, MemoryExpire, MemoryDelete,
        MemoryConsolidated, MemoryLinkCreated, MemoryLinkInvalidated, MemoryLinkRemoved,
        ApprovalRequested, ApprovalDecided, PendingActionExpired,
        ActionCreate, ActionAddEdge, ActionClaim, ActionStart, ActionDone, ActionFail, ActionAbandon,
        LeaseAcquire, LeaseRenew, LeaseRelease, LeaseExpire, SignalSend, SignalRead, SignalAck,
        CheckpointCreate, CheckpointResolve, CheckpointReject, CheckpointExpire, RoutineCreate, RoutineFreeze, RoutineRun,
    }
}

/// An event in the store, without any memory content. Each kind of event adds fields, such as `title` or
/// `pending_id`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Event {
    #[schema(value_type = String)]
    pub id: EventCursor,
    pub event: EventKind,
    pub occurred_at: Time,
    pub memory_id: Option<String>,
    pub namespace: String,
    pub agent_id: String,
    pub principal: String,
    #[serde(flatten)]
    #[schema(ignore)]
    pub details: Object,
}

#[derive(Deserialize, ToSchema)]
pub struct EventRange {
    /// Start after this point: an event's id, a `next_cursor`, or `now`.
    after: Option<String>,
    /// Start at this time instead of at `after`. With neither, the latest events are returned.
    pub since: Option<Time>,
    /// The most events to return. The default is 100.
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
pub struct EventsRequest {
    /// Only events of these kinds.
    #[serde(default)]
    types: Vec<EventKind>,
    /// Only events in or below this namespace.
    namespace: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EventsResponse {
    pub events: Vec<Event>,
    pub count: usize,
    /// The cursor to pass as `after` in the next call.
    #[schema(value_type = String)]
    pub next_cursor: EventCursor,
    pub has_more: bool,
    /// Whether `after` came from another site or predates a restore. If so, events may have been missed.
    pub reset: bool,
}

async fn list(
    ctx: RequestContext,
    With(start, EventsRequest { types, namespace }): With<EventRange, EventsRequest>,
) -> Result<EventsResponse> {
    let namespace = namespace.filter(|namespace| !namespace.is_empty());
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let is_wanted = |event: &Event| {
        (types.is_empty() || types.contains(&event.event))
            && namespace.iter().all(|prefix| covers(prefix, &event.namespace))
    };
    list_matching(&ctx, start, is_wanted).await
}

/// Lists the events in the requested range that the caller may see and that `is_wanted` accepts.
pub async fn list_matching(
    ctx: &RequestContext,
    start: EventRange,
    is_wanted: impl Fn(&Event) -> bool,
) -> Result<EventsResponse> {
    let conn = &mut ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let limit = ctx.page_size(start.limit, 100).max(1);
    let head = journal::read_head(conn).await?;
    let after = match (start.after.as_deref().filter(|after| !after.is_empty()), start.since) {
        (Some(NOW), _) => EventCursor::after(head),
        (Some(id), _) => id.parse().map_err(|why| Error::invalid("after", why))?,
        (None, Some(time)) => feed::cursor_before(conn, time).await?,
        (None, None) => {
            let mut found = EventsResponse::from(EventCursor::after(head));
            for entries in LOOKBACK_ENTRIES {
                if found.events.len() < limit {
                    let after = feed::cursor_at(conn, head.position - entries).await?;
                    found = read_pages(conn, &ctx.caller, after, usize::MAX, &is_wanted).await?;
                }
            }
            found.events.drain(..found.events.len().saturating_sub(limit));
            return Ok(EventsResponse { count: found.events.len(), ..found });
        }
    };
    let mut found = read_pages(conn, &ctx.caller, after, limit, &is_wanted).await?;
    if found.events.len() > limit {
        found.events.truncate(limit);
        found.next_cursor = found.events[limit - 1].id;
        found.has_more = true;
    }
    Ok(EventsResponse { count: found.events.len(), ..found })
}

impl From<EventCursor> for EventsResponse {
    fn from(next_cursor: EventCursor) -> Self {
        Self { events: Vec::new(), count: 0, next_cursor, has_more: true, reset: false }
    }
}

/// Reads whole pages of the feed until it has `enough` wanted events, the feed ends, or `PAGES_PER_CALL` is
/// reached.
async fn read_pages(
    conn: &mut Conn,
    caller: &Caller,
    after: EventCursor,
    enough: usize,
    is_wanted: impl Fn(&Event) -> bool,
) -> Result<EventsResponse> {
    let mut found = EventsResponse::from(after);
    for _ in 0..PAGES_PER_CALL {
        let page = feed::page(conn, caller, found.next_cursor).await?;
        found.events.extend(page.events.into_iter().filter(&is_wanted));
        found.next_cursor = page.end;
        found.has_more = page.has_more;
        found.reset = page.was_reset;
        if !found.has_more || found.events.len() >= enough {
            break;
        }
    }
    Ok(found)
}
