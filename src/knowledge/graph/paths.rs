//! Finds the paths between two memories, ignoring the direction of links.
//!
//! The search is breadth-first from both ends. Once the two radii add up to `n`, the links read so far
//! contain every path of `n` hops. A hub, which is a memory with very many links, is not expanded: only its
//! links to memories found by other routes are read.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::Family;
use ai_memory_engine::app::{EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, OpId, RequestContext};
use ai_memory_store::auth::Access;
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::traversal::{LinkDirection, NODES_PER_STEP, Traversal, Validity};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::subgraph::{Node, Subgraph};
use super::validate_depth;

const MAX_DEPTH: usize = 7;
const MAX_RESULTS: usize = 50;
const LINKS_PER_QUERY: usize = 1024;
/// A memory with at least this many links in one query's result is treated as a hub.
const HUB_LINKS: usize = LINKS_PER_QUERY / 2;
const MAX_LINKS_READ: usize = 20_000;
const MAX_HUBS: usize = 16;

pub const FIND_PATHS: OpId<FindPathsRequest, FindPathsResponse> = OpId::new("find_paths");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            FIND_PATHS,
            Access::Read,
            "Find how two memories are connected, shortest path first",
            find_paths,
        )
        .route(Method::Post, "/kg/find_paths")
        .for_users()
        .route(Method::Post, "/find_paths")
        .tool(Family::Graph)
        .command("find-paths", &[])
        .example(json!({ "source_id": EXAMPLE_ID, "target_id": OTHER_EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct FindPathsRequest {
    /// The memory to start from.
    source_id: String,
    /// The memory to reach.
    target_id: String,
    /// The most links in a path. The default is 4, and the maximum 7.
    max_depth: Option<usize>,
    /// The most paths to return. The default is 10, and the maximum 50.
    max_results: Option<usize>,
    /// Also follow links that are no longer valid.
    #[serde(default)]
    include_invalidated: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FindPathsResponse {
    pub source_id: String,
    pub target_id: String,
    /// The paths found. Each is a list of memory ids that includes both ends.
    pub paths: Vec<Vec<String>>,
    pub count: usize,
    /// Whether a path may have been missed, because the search hit a limit or a memory with very many links.
    pub truncated: bool,
}

async fn find_paths(ctx: RequestContext, request: FindPathsRequest) -> Result<FindPathsResponse> {
    let max_depth = validate_depth(request.max_depth, 4, MAX_DEPTH)?;
    let wanted = request.max_results.unwrap_or(10).min(MAX_RESULTS);
    let validity = if request.include_invalidated { Validity::Ever } else { Validity::Now };
    let traversal = Traversal { validity, ..Traversal::new(ctx.caller.viewer()) };
    let mut conn = ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let source_id =
        memories::find_live(&mut conn, &traversal.viewer, "source_id", &request.source_id).await?.id;
    let target_id =
        memories::find_live(&mut conn, &traversal.viewer, "target_id", &request.target_id).await?.id;
    let mut search = BidirectionalSearch {
        conn,
        traversal,
        subgraph: Subgraph::default(),
        hubs: Vec::new(),
        links_read: 0,
    };
    let [from, to] = [&source_id, &target_id].map(|id| search.subgraph.intern(id));
    let mut sides =
        [from, to].map(|end| SearchSide { frontier: vec![end], seen: [end].into(), skipped_hub: false });
    for radius in 1..=max_depth {
        // Prefer to expand a side that has not skipped a hub, because one that has may be missing nodes
        // within its radius.
        let Some(side) = sides
            .iter_mut()
            .filter(|side| !side.frontier.is_empty())
            .min_by_key(|side| (side.skipped_hub, side.frontier.len()))
        else {
            break;
        };
        search.expand(side).await?;
        let has_seen_all = side.frontier.is_empty() && !side.skipped_hub;
        if has_seen_all
            || search.is_over_budget()
            || search.subgraph.paths(from, to, radius, wanted).0.len() == wanted
        {
            break;
        }
    }
    let (paths, was_given_up) = search.subgraph.paths(from, to, max_depth, wanted);
    let named = |path: Vec<Node>| path.into_iter().map(|node| search.subgraph.ids[node].clone()).collect();
    let truncated = was_given_up || search.is_over_budget() || !search.hubs.is_empty();
    Ok(FindPathsResponse {
        source_id,
        target_id,
        count: paths.len(),
        paths: paths.into_iter().map(named).collect(),
        truncated,
    })
}

struct SearchSide {
    frontier: Vec<Node>,
    seen: HashSet<Node>,
    skipped_hub: bool,
}

struct BidirectionalSearch {
    conn: Conn,
    traversal: Traversal,
    subgraph: Subgraph,
    hubs: Vec<Hub>,
    links_read: usize,
}

struct Hub {
    node: Node,
    heading: LinkDirection,
    /// The hub's links to all nodes with a lower index than this have been read.
    probed_up_to: Node,
}

impl BidirectionalSearch {
    fn is_over_budget(&self) -> bool {
        self.links_read >= MAX_LINKS_READ || self.hubs.len() > MAX_HUBS
    }

    async fn expand(&mut self, side: &mut SearchSide) -> Result<()> {
        let frontier = std::mem::take(&mut side.frontier);
        for heading in [LinkDirection::Out, LinkDirection::In] {
            let mut batches: Vec<Vec<Node>> = frontier.chunks(NODES_PER_STEP).map(Vec::from).collect();
            while let Some(mut batch) = batches.pop().filter(|_| !self.is_over_budget()) {
                let asked = batch.len();
                batch.retain(|node| !self.hubs.iter().any(|hub| hub.node == *node && hub.heading == heading));
                side.skipped_hub |= batch.len() < asked;
                let ids: Vec<String> = batch.iter().map(|node| self.subgraph.ids[*node].clone()).collect();
                let links = self
                    .read_links(
                        self.traversal.ends(heading, &ids).push(" LIMIT ?").bind(LINKS_PER_QUERY),
                        heading,
                    )
                    .await?;
                if links.len() < LINKS_PER_QUERY {
                    side.frontier
                        .extend(self.add_links(links).into_iter().filter(|node| side.seen.insert(*node)));
                } else if let Some(hub) = find_hub(&links) {
                    self.hubs.push(Hub { node: self.subgraph.intern(hub), heading, probed_up_to: 0 });
                    batches.push(batch);
                } else {
                    batches.extend([batch.split_off(batch.len() / 2), batch]);
                }
            }
        }
        self.probe_hubs().await
    }

    /// Reads the links between each hub and the nodes discovered since that hub was last probed.
    async fn probe_hubs(&mut self) -> Result<()> {
        for index in 0..self.hubs.len().min(MAX_HUBS) {
            let Hub { node, heading, probed_up_to } = self.hubs[index];
            let hub = [self.subgraph.ids[node].clone()];
            let others = self.subgraph.ids[probed_up_to..].to_vec();
            self.hubs[index].probed_up_to = self.subgraph.ids.len();
            for others in others.chunks(IDS_PER_QUERY) {
                let query =
                    self.traversal.ends(heading, &hub).push(" AND ").push(heading.ends().1).in_list(others);
                let links = self.read_links(query, heading).await?;
                self.add_links(links);
            }
        }
        Ok(())
    }

    /// Runs a query for links, and returns the (near, far) memory ids of each.
    async fn read_links(&mut self, query: Sql, heading: LinkDirection) -> Result<Vec<(String, String)>> {
        let (near, far) = heading.ends();
        let mut links = self.conn.map(query, |row| Ok((row.get(near)?, row.get(far)?))).await?;
        // Sort the links, so that SQLite and Postgres find the same paths first.
        links.sort_unstable();
        self.links_read += links.len();
        Ok(links)
    }

    /// Adds the links to the subgraph, and returns their far ends.
    fn add_links(&mut self, links: Vec<(String, String)>) -> Vec<Node> {
        let learn = |(near, far): (String, String)| {
            let near = self.subgraph.intern(&near);
            let far = self.subgraph.intern(&far);
            self.subgraph.connect(near, far);
            far
        };
        links.into_iter().map(learn).collect()
    }
}

fn find_hub(links: &[(String, String)]) -> Option<&String> {
    links
        .chunk_by(|(one, _), (next, _)| one == next)
        .find(|links| links.len() >= HUB_LINKS)
        .map(|links| &links[0].0)
}
