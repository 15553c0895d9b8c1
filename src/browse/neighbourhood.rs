//! The `neighbourhood` operation, which returns a part of the link graph that is small enough to draw.

use std::collections::BTreeSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{MemoryCard, NamespaceFilter};

const MAX_NODES: usize = 300;
const MAX_DEPTH: usize = 3;
const LINKS_PER_NODE: usize = 4;
const RECENT_LINKS: usize = 3000;

pub const NEIGHBOURHOOD: OpId<With<NamespaceFilter, NeighbourhoodRequest>, NeighbourhoodResponse> =
    OpId::new("neighbourhood");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            NEIGHBOURHOOD,
            Access::Read,
            "List the links around a memory, or the newest, with their ends",
            neighbourhood,
        )
        .route(Method::Get, "/neighbourhood")
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct NeighbourhoodRequest {
    /// The id of the memory at the graph's centre. If set, `namespace` is ignored.
    id: Option<String>,
    /// The most hops from the central memory, in either direction: 1 by default, at most 3.
    depth: Option<usize>,
    /// The most memories to return. The default is 150, and the maximum 300.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct NeighbourhoodResponse {
    memories: Vec<MemoryCard>,
    /// The links that are currently valid.
    links: Vec<Link>,
    truncated: bool,
}

struct NeighbourhoodBuilder {
    max_nodes: usize,
    ids: BTreeSet<String>,
    links: Vec<Link>,
    truncated: bool,
}

impl NeighbourhoodBuilder {
    fn max_links(&self) -> usize {
        self.max_nodes * LINKS_PER_NODE
    }

    /// Adds the links whose ends fit within the node limit, and returns the ids of the newly added memories.
    fn add(&mut self, links: Vec<Link>) -> Vec<String> {
        let mut added = Vec::new();
        self.truncated |= links.len() >= self.max_links();
        for link in links {
            let ends = [&link.source_id, &link.target_id];
            let new = Vec::from_iter(ends.into_iter().filter(|id| !self.ids.contains(*id)).cloned());
            let is_it = |known: &Link| {
                known.relation == link.relation && [&known.source_id, &known.target_id] == ends
            };
            if self.ids.len() + new.len() > self.max_nodes {
                self.truncated = true;
            } else if !self.links.iter().any(is_it) {
                self.ids.extend(new.iter().cloned());
                added.extend(new);
                self.links.push(link);
            }
        }
        added
    }

    fn order_newest_first(&self, query: Sql) -> Sql {
        query.push(" ORDER BY created_at DESC, source_id, target_id LIMIT ?").bind(self.max_links())
    }
}

async fn neighbourhood(
    ctx: RequestContext,
    With(subtree, request): With<NamespaceFilter, NeighbourhoodRequest>,
) -> Result<NeighbourhoodResponse> {
    let depth = request.depth.unwrap_or(1);
    let max_nodes = request.limit.unwrap_or(150).clamp(2, MAX_NODES);
    rules::require((1..=MAX_DEPTH).contains(&depth), "depth", format_args!("must be from 1 to {MAX_DEPTH}"))?;
    let mut builder =
        NeighbourhoodBuilder { max_nodes, ids: BTreeSet::new(), links: Vec::new(), truncated: false };
    if let Some(id) = request.id.filter(|id| !id.is_empty()) {
        let centre = ai_memory_engine::lookup::find(&ctx, "id", &id).await?;
        let mut frontier = Vec::from_iter(centre.is_live(Time::now()).then_some(centre.id));
        builder.ids.extend(frontier.iter().cloned());
        let traversal = Traversal::new(ctx.caller.viewer());
        let mut conn = ctx.read().await?;
        for _ in 0..depth {
            let from = std::mem::take(&mut frontier);
            for heading in [LinkDirection::Out, LinkDirection::In].into_iter().filter(|_| !from.is_empty()) {
                let found = conn
                    .map(builder.order_newest_first(traversal.links(heading, &from)), links::decode)
                    .await?;
                frontier.extend(builder.add(found));
            }
        }
    } else {
        builder.add(newest_links(&ctx, &subtree, &builder).await?);
    }
    let mut ends = memories::load(&mut ctx.read().await?, &Vec::from_iter(builder.ids)).await?;
    let viewer = ctx.caller.viewer();
    ends.retain(|memory| viewer.sees(memory) && memory.is_live(Time::now()));
    ends.sort_by(|a, b| a.id.cmp(&b.id));
    let is_there = |id: &String| ends.binary_search_by(|memory| memory.id.cmp(id)).is_ok();
    builder.links.retain(|link| is_there(&link.source_id) && is_there(&link.target_id));
    let memories = ends.iter().map(|memory| MemoryCard::new(&ctx, memory)).collect();
    Ok(NeighbourhoodResponse { memories, links: builder.links, truncated: builder.truncated })
}

/// Loads the newest visible links. Checking each link's ends is slow, so this first tries only the most
/// recent links, which are usually enough.
async fn newest_links(
    ctx: &RequestContext,
    subtree: &NamespaceFilter,
    builder: &NeighbourhoodBuilder,
) -> Result<Vec<Link>> {
    let all = select_visible_links(ctx, subtree)?;
    let mut conn = ctx.read().await?;
    let recent = all.clone().push(
        " AND created_at >= (SELECT created_at FROM links WHERE tenant_id = @tenant \
         ORDER BY created_at DESC LIMIT 1 OFFSET ?)",
    );
    let found = conn.map(builder.order_newest_first(recent.bind(RECENT_LINKS)), links::decode).await?;
    if found.len() == builder.max_links() {
        return Ok(found);
    }
    conn.map(builder.order_newest_first(all), links::decode).await
}

/// A query for the currently valid links whose ends are both live, visible to the caller and within the
/// namespace filter.
pub(crate) fn select_visible_links(ctx: &RequestContext, subtree: &NamespaceFilter) -> Result<Sql> {
    let mut query = links::valid_now(Sql::new(links::SELECT), Time::now());
    for end in ["source_id", "target_id"] {
        let probe =
            query.push(" AND (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = links.").push(end);
        query = subtree.restrict_to_live(ctx, probe)?.push(") = 1");
    }
    Ok(query)
}
