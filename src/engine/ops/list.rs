//! The `get` and `list` operations.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Memory, MemoryView, rules};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{links, remove_field};
use crate::app::{EXAMPLE_ID, Method, Op, OpId, Reply, RequestContext, With};
use crate::lookup::MemoryIdParams;
use crate::recall::cursor::{ListCursor, Listing, SortKey};
use crate::recall::filters::{AuthorFilter, FilterParams};
use crate::recall::supersession;

pub const GET: OpId<MemoryIdParams, GetResponse> = OpId::new("get");
pub const LIST: OpId<With<FilterParams, With<AuthorFilter, ListRequest>>, ListResponse> = OpId::new("list");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(GET, Access::Read, "Read one memory, with its links", get)
            .route(Method::Get, "/memories/{id}")
            .for_users()
            .tool(Family::Core)
            .tool_response(|answer, _| remove_field("memory", answer))
            .command("get", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(LIST, Access::Read, "List memories by priority, then by latest update", list)
            .reads_a_project()
            .route(Method::Get, "/memories")
            .for_users()
            .table("memories")
            .tool(Family::Core)
            .command("list", &[])
            .example(json!({ "namespace": "shop/billing" })),
    ]
}

/// A memory and its links. The memory's fields appear both at the top level and in `memory`, for clients of
/// ai-memory 0.10.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct GetResponse {
    #[serde(flatten)]
    pub fields: MemoryView,
    pub memory: MemoryView,
    pub links: Vec<links::AttestedLink>,
}

async fn get(ctx: RequestContext, target: MemoryIdParams) -> Result<Reply<GetResponse>> {
    let memory = target.find_live(&ctx).await?;
    let links = links::load_links(&ctx, &memory).await?;
    let memory = supersession::with_successors(&ctx, vec![memory]).await?.remove(0);
    let version = memory.fields.version;
    Ok(Reply::with_version(GetResponse { fields: memory.clone(), memory, links }, version))
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct ListRequest {
    /// 20 by default.
    pub limit: Option<usize>,
    /// How many to skip.
    pub offset: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListResponse {
    pub memories: Vec<MemoryView>,
    pub count: usize,
    /// The cursor for the next page. Absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

async fn list(
    ctx: RequestContext,
    With(mut filters, With(author, paging)): With<FilterParams, With<AuthorFilter, ListRequest>>,
) -> Result<ListResponse> {
    let metadata_filter = filters.take_metadata_filter()?;
    let query = filters.into_sql(&ctx)?.and_if("agent = ?", author.agent_id.filter(|id| !id.is_empty()));
    let listing = Listing { query, user_id: ctx.caller.user_id() };
    let parse = |text: String| {
        ListCursor::parse(&text).ok_or_else(|| Error::invalid("cursor", "is not the next_cursor of any page"))
    };
    let cursor = paging.cursor.filter(|cursor| !cursor.is_empty()).map(parse).transpose()?;
    let limit = ctx.page_size(paging.limit, 20);
    let offset = paging.offset.unwrap_or(0);

    let mut conn = ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    rules::require(offset == 0 || cursor.is_none(), "offset", "would have no effect beside `cursor`")?;
    let mut page = match (&metadata_filter, &cursor) {
        (Some(filter), _) => {
            let start = match cursor.clone() {
                Some(cursor) => cursor,
                None => ListCursor::at_start(&mut conn).await?,
            };
            let is_wanted = |memory: &Memory| filter.matches(&memory.fields().shown_metadata());
            start.next_wanted(&mut conn, listing, is_wanted, offset, limit + 1).await?
        }
        (None, Some(cursor)) => cursor.next_page(&mut conn, listing, limit + 1).await?,
        (None, None) => {
            let found = listing.load(&mut conn, limit + 1, offset).await?;
            found.into_iter().map(|memory| (SortKey::of(&memory), memory)).collect()
        }
    };
    let has_more = page.len() > limit;
    page.truncate(limit);
    let mut next_cursor = None;
    if let Some((last, _)) = page.last().filter(|_| has_more) {
        let began_at = match cursor {
            Some(cursor) => cursor.began_at,
            None => crate::recall::cursor::tenant_clock(&mut conn).await?,
        };
        next_cursor = Some(ListCursor { began_at, last: last.clone() }.to_string());
    }
    drop(conn);
    let memories =
        supersession::with_successors(&ctx, page.into_iter().map(|(_, memory)| memory).collect()).await?;
    Ok(ListResponse { count: memories.len(), memories, next_cursor })
}

pub async fn load_in_list_order(
    ctx: &RequestContext,
    query: Sql,
    limit: usize,
    offset: usize,
) -> Result<Vec<Memory>> {
    Listing { query, user_id: ctx.caller.user_id() }.load(&mut ctx.read().await?, limit, offset).await
}
