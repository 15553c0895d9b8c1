//! The `kg_query` and `kg_timeline` operations, which follow a memory's outgoing links by depth or list them
//! by time.

use std::collections::{BTreeSet, HashMap};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Kind, LifecycleState, Memory, Relation, Time, rules};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext};
use ai_memory_engine::recall::hits;
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Conn;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal, Validity};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{MAX_ROWS, validate_depth};

const MAX_DEPTH: usize = 5;
const DEFAULT_ROWS: usize = 200;

pub const KG_QUERY: OpId<KgQueryRequest, KgQueryResponse> = OpId::new("kg_query");
pub const KG_TIMELINE: OpId<KgTimelineRequest, KgTimelineResponse> = OpId::new("kg_timeline");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(KG_QUERY, Access::Read, "Follow a memory's links outward, nearest first", query)
            .excluding(&[("by_source_uri", &["source_id", "valid_at"])])
            .route(Method::Post, "/kg/query")
            .for_users()
            .tool(Family::Graph)
            .command("kg-query", &[])
            .example(json!({ "source_id": EXAMPLE_ID, "max_depth": 2 })),
        Op::new(
            KG_TIMELINE,
            Access::Read,
            "List a memory's outward links by when they began to hold, ended ones too",
            timeline,
        )
        .route(Method::Get, "/kg/timeline")
        .for_users()
        .tool(Family::Graph)
        .command("kg-timeline", &[])
        .example(json!({ "source_id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct KgQueryRequest {
    /// The memory to start from.
    source_id: Option<String>,
    /// The most links in a path. The default is 1, and the maximum 5.
    max_depth: Option<usize>,
    /// Follow the links that were valid at this time, rather than now.
    valid_at: Option<Time>,
    /// Also follow links that are no longer valid.
    #[serde(default)]
    include_invalidated: bool,
    /// Follow only the links that these agents made.
    allowed_agents: Option<Vec<String>>,
    /// Visit only memories in this namespace.
    namespace: Option<String>,
    /// The most results to return. The default is 200, and the maximum 1000.
    limit: Option<usize>,
    /// List the memories with this `source_uri`, instead of following links.
    by_source_uri: Option<String>,
}

/// A memory, and the link by which it was reached.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Reached)]
pub struct ReachedMemory {
    pub target_id: String,
    pub title: String,
    pub target_namespace: String,
    pub memory_kind: Kind,
    pub lifecycle_state: LifecycleState,
    pub relation: Option<Relation>,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
    pub observed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<usize>,
    /// The ids of the memories on the path, joined by `->`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

impl ReachedMemory {
    fn from_memory(memory: &Memory) -> Self {
        let fields = memory.fields();
        Self {
            target_id: memory.id.clone(),
            title: fields.title.clone(),
            target_namespace: fields.namespace.clone(),
            memory_kind: fields.memory_kind,
            lifecycle_state: fields.lifecycle_state,
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KgQueryResponse {
    pub source_id: Option<String>,
    pub max_depth: usize,
    /// The memories reached, one entry for each path. No path visits a memory twice.
    pub memories: Vec<ReachedMemory>,
    pub paths: Vec<String>,
    pub count: usize,
    /// Whether there may be more results than `limit`.
    pub truncated: bool,
}

async fn query(ctx: RequestContext, request: KgQueryRequest) -> Result<KgQueryResponse> {
    let max_depth = validate_depth(request.max_depth, 1, MAX_DEPTH)?;
    let limit = request.limit.unwrap_or(DEFAULT_ROWS).min(MAX_ROWS);
    let viewer = ctx.caller.viewer();
    let namespace = request.namespace.filter(|namespace| !namespace.is_empty());
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    if let Some(source_uri) = request.by_source_uri.filter(|uri| !uri.is_empty()) {
        let filter = Filter { namespace, source_uri: Some(source_uri), ..Filter::new(viewer) };
        let found = hits::top_hits(&ctx, &Query::everything(), &filter, limit + 1).await?;
        let memories: Vec<_> =
            found.iter().take(limit).map(|found| ReachedMemory::from_memory(&found.memory)).collect();
        let count = memories.len();
        let truncated = found.len() > limit;
        return Ok(KgQueryResponse {
            source_id: None,
            max_depth,
            memories,
            paths: Vec::new(),
            count,
            truncated,
        });
    }
    let source_id = request
        .source_id
        .ok_or_else(|| Error::invalid("source_id", "is required, unless by_source_uri is given"))?;
    rules::at_most("allowed_agents", request.allowed_agents.as_ref().map_or(0, Vec::len), MAX_ROWS)?;
    let validity = match (request.valid_at, request.include_invalidated) {
        (Some(time), _) => Validity::At(time),
        (None, true) => Validity::Ever,
        (None, false) => Validity::Now,
    };
    let traversal =
        Traversal { validity, observers: request.allowed_agents, namespace, ..Traversal::new(viewer) };
    let conn = &mut ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let source_id = memories::find_live(conn, &traversal.viewer, "source_id", &source_id).await?.id;
    let (steps, truncated) = paths_from(conn, &traversal, &source_id, max_depth, limit).await?;
    let (links, paths): (Vec<Link>, Vec<Vec<String>>) = steps.into_iter().unzip();
    let mut memories = load_targets(conn, links).await?;
    for (row, path) in memories.iter_mut().zip(&paths) {
        row.depth = Some(path.len() - 1);
        row.path = Some(path.join("->"));
    }
    let paths = memories.iter().filter_map(|row| row.path.clone()).collect();
    Ok(KgQueryResponse {
        source_id: Some(source_id),
        max_depth,
        count: memories.len(),
        memories,
        paths,
        truncated,
    })
}

/// Finds the outgoing paths from `start`, shortest first. Returns each path with its last link, and whether
/// there may be more.
async fn paths_from(
    conn: &mut Conn,
    traversal: &Traversal,
    start: &str,
    max_depth: usize,
    limit: usize,
) -> Result<(Vec<(Link, Vec<String>)>, bool)> {
    let mut found = Vec::new();
    let mut frontier = vec![vec![start.to_owned()]];
    let mut is_truncated = false;
    for depth in 1..=max_depth {
        let tips: BTreeSet<String> = frontier.iter().filter_map(|path| path.last().cloned()).collect();
        // Read enough links to reach the limit even after dropping those that lead back into their own path.
        let room = limit + 1 - found.len() + (frontier.len() * (depth - 1)).min(MAX_ROWS);
        let query = traversal.links(LinkDirection::Out, &Vec::from_iter(tips)).push(" LIMIT ?").bind(room);
        let mut links = conn.map(query, links::decode).await?;
        is_truncated |= links.len() == room;
        links.sort_by(|one, other| {
            (one.valid_from, &one.target_id, one.relation).cmp(&(
                other.valid_from,
                &other.target_id,
                other.relation,
            ))
        });
        let mut by_tip: HashMap<&String, Vec<&Link>> = HashMap::new();
        for link in links.iter() {
            by_tip.entry(&link.source_id).or_default().push(link);
        }
        let level = found.len();
        for path in &frontier {
            for link in by_tip
                .get(&path[depth - 1])
                .into_iter()
                .flatten()
                .filter(|link| !path.contains(&link.target_id))
            {
                if found.len() == limit {
                    return Ok((found, true));
                }
                found.push((Link::clone(link), [&path[..], std::slice::from_ref(&link.target_id)].concat()));
            }
        }
        // Two relations between the same memories give two results, but only one path to extend.
        frontier =
            BTreeSet::from_iter(found[level..].iter().map(|(_, path)| path.clone())).into_iter().collect();
        if frontier.is_empty() {
            break;
        }
    }
    Ok((found, is_truncated))
}

/// Loads the target memory of each link. `conn` must be on the snapshot from which the links were read, or a
/// missing target would panic.
async fn load_targets(conn: &mut Conn, links: Vec<Link>) -> Result<Vec<ReachedMemory>> {
    let ids: BTreeSet<String> = links.iter().map(|link| link.target_id.clone()).collect();
    let targets = memories::load(conn, &Vec::from_iter(ids)).await?;
    let targets: HashMap<&String, &Memory> = targets.iter().map(|memory| (&memory.id, memory)).collect();
    let describe = |link: Link| ReachedMemory {
        relation: Some(link.relation),
        valid_from: Some(link.valid_from),
        valid_until: link.valid_until,
        observed_by: Some(link.observed_by),
        ..ReachedMemory::from_memory(targets[&link.target_id])
    };
    Ok(links.into_iter().map(describe).collect())
}

#[derive(Deserialize, ToSchema)]
pub struct KgTimelineRequest {
    /// The memory whose links to list.
    source_id: String,
    /// Only links that became valid at or after this time.
    since: Option<Time>,
    /// Only links that became valid at or before this time.
    until: Option<Time>,
    /// The most links to return. The default is 200, and the maximum 1000.
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KgTimelineResponse {
    pub source_id: String,
    pub events: Vec<ReachedMemory>,
    pub count: usize,
    /// Whether there are more links than `limit`.
    pub truncated: bool,
}

async fn timeline(
    ctx: RequestContext,
    KgTimelineRequest { source_id, since, until, limit }: KgTimelineRequest,
) -> Result<KgTimelineResponse> {
    let limit = limit.unwrap_or(DEFAULT_ROWS).min(MAX_ROWS);
    let traversal = Traversal { validity: Validity::Ever, ..Traversal::new(ctx.caller.viewer()) };
    let conn = &mut ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let source_id = memories::find_live(conn, &traversal.viewer, "source_id", &source_id).await?.id;
    let query = traversal
        .links(LinkDirection::Out, std::slice::from_ref(&source_id))
        .and_if("COALESCE(valid_from, created_at) >= ?", since)
        .and_if("COALESCE(valid_from, created_at) <= ?", until)
        .push(" ORDER BY COALESCE(valid_from, created_at), target_id, relation LIMIT ?")
        .bind(limit + 1);
    let mut links = conn.map(query, links::decode).await?;
    let truncated = links.len() > limit;
    links.truncate(limit);
    let events = load_targets(conn, links).await?;
    Ok(KgTimelineResponse { source_id, count: events.len(), events, truncated })
}
