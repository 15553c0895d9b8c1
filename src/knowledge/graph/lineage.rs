//! The `lineage` operation, which traces what a memory was derived from, or what was derived from it.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, Relation, Time};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_store::auth::Access;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use ai_memory_store::tables::{links, memories};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{MAX_ROWS, validate_depth};

const MAX_DEPTH: usize = 5;
const MAX_LINKS_PER_LEVEL: usize = 2 * MAX_ROWS;

pub const LINEAGE: OpId<With<MemoryIdParams, LineageRequest>, LineageResponse> = OpId::new("lineage");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            LINEAGE,
            Access::Read,
            "Trace what a memory was derived from, or what was derived from it",
            lineage,
        )
        .route(Method::Get, "/memories/{id}/lineage")
        .for_users()
        .tool(Family::Graph)
        .command("lineage", &["id"])
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

string_enum! {
    /// The direction in which to follow a memory's lineage. The default is `ancestors`.
    #[derive(Default)]
    LineageDirection { #[default] Ancestors, Descendants }
}

#[derive(Deserialize, ToSchema)]
pub struct LineageRequest {
    #[serde(default)]
    direction: LineageDirection,
    /// Shorthand for setting `direction` to `descendants`.
    #[serde(default)]
    descendants: bool,
    /// The most links to follow in a row. The default and maximum are 5.
    max_depth: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Relative)]
pub struct LineageNode {
    pub id: String,
    pub cid: String,
    pub title: String,
    pub relation: Relation,
    pub depth: usize,
    /// Whether the memory is archived, as the sources of a consolidation are.
    pub archived: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LineageResponse {
    pub id: String,
    pub direction: LineageDirection,
    /// The ancestors or descendants. Each is listed once, at its smallest depth.
    pub nodes: Vec<LineageNode>,
    pub count: usize,
    /// Whether the limit of 1000 memories was reached, so that some may be missing.
    pub truncated: bool,
}

async fn lineage(
    ctx: RequestContext,
    With(target, request): With<MemoryIdParams, LineageRequest>,
) -> Result<LineageResponse> {
    let max_depth = validate_depth(request.max_depth, MAX_DEPTH, MAX_DEPTH)?;
    let id = target.find(&ctx).await?.id;
    let direction = if request.descendants { LineageDirection::Descendants } else { request.direction };
    let heading =
        if direction == LineageDirection::Ancestors { LinkDirection::Out } else { LinkDirection::In };
    let traversal = Traversal {
        relations: &Relation::LINEAGE,
        include_archived: true,
        ..Traversal::new(ctx.caller.viewer())
    };
    let conn = &mut ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let mut reached = HashMap::new();
    let mut seen = HashSet::from([id.clone()]);
    let mut frontier = vec![id.clone()];
    let mut truncated = false;
    for depth in 1..=max_depth {
        let query = traversal
            .links(heading, &std::mem::take(&mut frontier))
            .push(" LIMIT ?")
            .bind(MAX_LINKS_PER_LEVEL);
        let mut links = conn.map(query, links::decode).await?;
        truncated |= links.len() == MAX_LINKS_PER_LEVEL;
        links.sort_by_key(|link| (link.created_at, link.relation));
        for link in links {
            let far = if heading == LinkDirection::Out { link.target_id } else { link.source_id };
            if seen.insert(far.clone()) {
                truncated |= reached.len() == MAX_ROWS;
                if reached.len() < MAX_ROWS {
                    reached.insert(far.clone(), (link.relation, depth));
                    frontier.push(far);
                }
            }
        }
        if frontier.is_empty() || (truncated && reached.len() == MAX_ROWS) {
            break;
        }
    }
    let mut relatives = memories::load(conn, &Vec::from_iter(reached.keys().cloned())).await?;
    relatives
        .sort_by_key(|memory| (reached[&memory.id].1, memory.fields().created_at.instant, memory.id.clone()));
    let describe = |memory: Memory| {
        let (relation, depth) = reached[&memory.id];
        let archived = !memory.is_live(Time::now());
        LineageNode {
            id: memory.id,
            cid: memory.state.fields.cid,
            title: memory.state.fields.title,
            relation,
            depth,
            archived,
        }
    };
    let nodes: Vec<LineageNode> = relatives.into_iter().map(describe).collect();
    Ok(LineageResponse { id, direction, count: nodes.len(), nodes, truncated })
}
