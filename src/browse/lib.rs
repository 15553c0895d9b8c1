//! The console's read operations. None counts as a recall, so browsing never extends a memory's expiry.

pub mod conversations;
pub mod memories;
pub mod neighbourhood;
pub mod overview;
pub mod quality;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Audience, Kind, MAX_PRIORITY, Memory, Page, Scope, Signal, Tier, Time, rules, truncate_with_ellipsis,
};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::recall::cursor::{edited_since, tenant_clock};
use ai_memory_store::auth::{Access, Viewer};
use ai_memory_store::db::Sql;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const EXCERPT_BYTES: usize = 400;

/// A memory's summary, as shown in lists.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = MemoryCard)]
struct MemoryCard {
    id: String,
    title: String,
    /// The start of the memory's text, or the passage that matches the query.
    excerpt: String,
    namespace: String,
    kind: Kind,
    tier: Tier,
    scope: Scope,
    tags: Vec<String>,
    owner: String,
    agent: String,
    signed_by: Option<String>,
    /// The memory's version. Above 1, the last writer may differ from `owner` and `agent`; see `history`.
    version: i64,
    updated_at: Time,
    archived: bool,
    /// Present if someone has reported this text as `stale` or `wrong`.
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<Signal>,
    /// Whether the caller has the right to edit this memory. A policy may still refuse the edit.
    may_change: bool,
    may_delete: bool,
}

impl MemoryCard {
    fn new(ctx: &RequestContext, memory: &Memory) -> Self {
        let fields = memory.fields();
        let writes = ctx.caller.require(Access::Write).is_ok();
        Self {
            id: memory.id.clone(),
            title: fields.title.clone(),
            excerpt: truncate_with_ellipsis(fields.content.trim(), EXCERPT_BYTES),
            namespace: fields.namespace.clone(),
            kind: fields.memory_kind,
            tier: fields.tier,
            scope: Audience::from_memory(memory).scope,
            tags: fields.tags.clone(),
            owner: memory.state.owner.clone(),
            agent: fields.agent_id().to_owned(),
            signed_by: memory.state.signed_by.clone(),
            version: fields.version,
            updated_at: memory.updated_at,
            archived: !memory.is_live(Time::now()),
            feedback: Page::from_fields(fields).complaint(),
            may_change: writes && ctx.caller.may_change(memory),
            may_delete: writes && ctx.caller.may_delete(memory),
        }
    }
}

#[derive(Deserialize, ToSchema)]
pub struct NamespaceFilter {
    /// Only this namespace and those below it.
    namespace: Option<String>,
}

impl NamespaceFilter {
    /// The validated namespace, or an empty string for all namespaces.
    fn prefix(&self) -> Result<&str> {
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
        Ok(namespace.unwrap_or_default())
    }

    /// Narrows a query on `memories` to those that the caller can see in or below this namespace, excluding
    /// session records.
    fn restrict_to_visible(&self, ctx: &RequestContext, query: Sql) -> Result<Sql> {
        Ok(Viewer::restrict_to_prefix(
            ai_memory_store::tables::memories::exclude_session_namespaces(
                ctx.caller.viewer().restrict(query),
            ),
            self.prefix()?,
        ))
    }

    fn restrict_to_live(&self, ctx: &RequestContext, query: Sql) -> Result<Sql> {
        self.restrict_to_visible(ctx, ai_memory_store::tables::memories::live(query, Time::now()))
    }
}

/// The position in a list sorted by update time. A memory that is edited between pages keeps its original
/// position.
struct RecencyCursor {
    began_at: Time,
    last: (Time, String),
}

impl RecencyCursor {
    fn parse(text: Option<&str>) -> Result<Option<Self>> {
        let parse = |text: &str| {
            let [began_at, updated_at, id] = Vec::from_iter(text.splitn(3, '_')).try_into().ok()?;
            let time = |micros: &str| micros.parse().ok().map(Time::from_micros);
            Some(Self { began_at: time(began_at)?, last: (time(updated_at)?, id.to_owned()) })
        };
        let invalid = || Error::invalid("cursor", "is not the next_cursor of any page");
        text.filter(|text| !text.is_empty()).map(|text| parse(text).ok_or_else(invalid)).transpose()
    }
}

/// Loads a page of the memories that `narrow` selects, most recently updated first, and returns the cursor of
/// the next page.
///
/// The indexes sort by priority before time, so this runs one short query for each of the ten priorities and
/// merges the results. That spares every write the cost of another index.
async fn list_newest(
    ctx: &RequestContext,
    narrow: impl Fn(Sql) -> Result<Sql>,
    cursor: Option<&str>,
    limit: usize,
) -> Result<(Vec<Memory>, Option<String>)> {
    let cursor = RecencyCursor::parse(cursor)?;
    let mut conn = ctx.read().await?;
    let mut heads = Vec::new();
    let began_at = match &cursor {
        Some(cursor) => cursor.began_at,
        None => tenant_clock(&mut conn).await?,
    };
    for priority in 1..=MAX_PRIORITY {
        let query = narrow(Sql::new("SELECT updated_at, id FROM memories WHERE tenant_id = @tenant"))?;
        let mut query = query.push(" AND priority = ?").bind(priority);
        if let Some(RecencyCursor { last: (time, id), .. }) = &cursor {
            query = query.push(" AND (updated_at, id) < (?, ?)").bind(*time).bind(id);
        }
        let query = query.push(" ORDER BY updated_at DESC, id DESC LIMIT ?").bind(limit + 1);
        heads.extend(conn.map(query, |row| Ok((row.time("updated_at")?, row.get::<String>("id")?))).await?);
    }
    if let Some(cursor) = &cursor {
        let edited =
            edited_since(&mut conn, narrow(ai_memory_store::tables::memories::select())?, began_at).await?;
        let places = edited.into_iter().map(|(place, _)| (place.updated_at, place.id));
        heads.extend(places.filter(|place| *place < cursor.last));
    }
    heads.sort_unstable_by(|a, b| b.cmp(a));
    heads.dedup();
    let has_more = heads.len() > limit;
    heads.truncate(limit);
    let next = heads
        .last()
        .filter(|_| has_more)
        .map(|(time, id)| format!("{}_{}_{id}", began_at.micros(), time.micros()));
    let ids = Vec::from_iter(heads.into_iter().map(|(_, id)| id));
    let mut page = ai_memory_store::tables::memories::load(&mut conn, &ids).await?;
    let viewer = ctx.caller.viewer();
    page.retain(|memory| viewer.sees(memory));
    page.sort_by_cached_key(|memory| ids.iter().position(|id| *id == memory.id));
    Ok((page, next))
}
