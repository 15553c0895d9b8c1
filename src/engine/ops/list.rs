use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Memory, MemoryView};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{links, without};
use crate::app::{Call, EXAMPLE_ID, Method, Op, With};
use crate::lookup::ById;
use crate::recall::cursor::{Cursor, ORDER, Place};
use crate::recall::filters::{Author, Filters};
use crate::recall::succession;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("get", Access::Read, "Read one memory, with its links", get)
            .route(Method::Get, "/memories/{id}")
            .tool(Family::Core)
            .tool_answer(|answer, _| without("memory", answer))
            .command("get", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new("list", Access::Read, "List memories by priority, then by latest update", list)
            .reads_a_project()
            .route(Method::Get, "/memories")
            .table("memories")
            .tool(Family::Core)
            .command("list", &[])
            .example(json!({ "namespace": "shop/billing" })),
    ]
}

/// Clients of ai-memory 0.10 look for the fields in two places.
#[derive(Serialize, ToSchema)]
struct Found {
    #[serde(flatten)]
    fields: MemoryView,
    memory: MemoryView,
    links: Vec<links::AttestedLink>,
}

async fn get(call: Call, target: ById) -> Result<Found> {
    let memory = target.find_live(&call).await?;
    let links = links::of(&call, &memory).await?;
    let memory = succession::marked(&call, vec![memory]).await?.remove(0);
    Ok(Found { fields: memory.clone(), memory, links })
}

#[derive(Deserialize, ToSchema)]
struct Paging {
    /// 20 by default.
    limit: Option<usize>,
    /// How many to skip.
    offset: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Page {
    memories: Vec<MemoryView>,
    count: usize,
    /// Absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

async fn list(
    call: Call,
    With(filters, With(author, paging)): With<Filters, With<Author, Paging>>,
) -> Result<Page> {
    let query = filters.for_database(&call)?.and_if("agent = ?", author.agent_id.filter(|id| !id.is_empty()));
    let parse = |text: String| {
        Cursor::parse(&text).ok_or_else(|| Error::invalid("cursor", "is not the next_cursor of any page"))
    };
    let cursor = paging.cursor.filter(|cursor| !cursor.is_empty()).map(parse).transpose()?;
    let (limit, offset) = (call.page_size(paging.limit, 20), paging.offset.unwrap_or(0));

    let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
    let mut page = match &cursor {
        Some(cursor) => {
            ai_memory_core::model::rules::require(
                offset == 0,
                "offset",
                "would have no effect beside `cursor`",
            )?;
            cursor.next(&mut conn, query, limit + 1).await?
        }
        None => {
            let placed = |row: &_| memories::decode(row).map(|memory| (Place::of(&memory), memory));
            conn.map(query.push(ORDER).bind(limit + 1).bind(offset), placed).await?
        }
    };
    let has_more = page.len() > limit;
    page.truncate(limit);
    let mut next_cursor = None;
    if let Some((last, _)) = page.last().filter(|_| has_more) {
        let began_at = match cursor {
            Some(cursor) => cursor.began_at,
            None => crate::recall::cursor::beginning(&mut conn).await?,
        };
        next_cursor = Some(Cursor { began_at, last: last.clone() }.to_string());
    }
    drop(conn);
    let memories = succession::marked(&call, page.into_iter().map(|(_, memory)| memory).collect()).await?;
    Ok(Page { count: memories.len(), memories, next_cursor })
}

pub async fn in_list_order(call: &Call, query: Sql, limit: usize, offset: usize) -> Result<Vec<Memory>> {
    call.read().await?.map(query.push(ORDER).bind(limit).bind(offset), memories::decode).await
}
