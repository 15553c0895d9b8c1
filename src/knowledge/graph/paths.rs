//! How two memories are connected, whichever way the links point.
//!
//! Both ends are explored a level at a time. Once the two radii add up to `n`, every path of `n` hops is
//! among the links that were read. A hub's links are not read: it is only asked about the memories that
//! are known otherwise.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::Family;
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op};
use ai_memory_store::auth::Access;
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::way::{Heading, NODES_PER_STEP, Validity, Way};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::depth;
use super::search::{Known, Node};

const MAX_DEPTH: usize = 7;
const MAX_RESULTS: usize = 50;
const LINKS_PER_QUERY: usize = 1024;
/// A memory that fills this much of one query is a hub.
const HUB_LINKS: usize = LINKS_PER_QUERY / 2;
const MAX_LINKS_READ: usize = 20_000;
const MAX_HUBS: usize = 16;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "find_paths",
            Access::Read,
            "Find how two memories are connected, shortest path first",
            find_paths,
        )
        .route(Method::Post, "/kg/find_paths")
        .route(Method::Post, "/find_paths")
        .tool(Family::Graph)
        .command("find-paths", &[])
        .example(json!({ "source_id": EXAMPLE_ID, "target_id": OTHER_EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Ends {
    /// The memory to start from.
    source_id: String,
    /// The memory to reach.
    target_id: String,
    /// How many hops: 4 by default, and at most 7.
    max_depth: Option<usize>,
    /// 10 by default, and at most 50.
    max_results: Option<usize>,
    /// Follow links that have ended, too.
    #[serde(default)]
    include_invalidated: bool,
}

#[derive(Serialize, ToSchema)]
struct Paths {
    source_id: String,
    target_id: String,
    /// Each is the ids on the way, with both ends.
    paths: Vec<Vec<String>>,
    count: usize,
    /// Whether a hub or a bound cut the search short, so that a path may have been missed.
    truncated: bool,
}

async fn find_paths(call: Call, ends: Ends) -> Result<Paths> {
    let (max_depth, wanted) =
        (depth(ends.max_depth, 4, MAX_DEPTH)?, ends.max_results.unwrap_or(10).min(MAX_RESULTS));
    let validity = if ends.include_invalidated { Validity::Ever } else { Validity::Now };
    let way = Way { validity, ..Way::of(call.caller.viewer()) };
    let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
    let source_id = memories::find_live(&mut conn, &way.viewer, "source_id", &ends.source_id).await?.id;
    let target_id = memories::find_live(&mut conn, &way.viewer, "target_id", &ends.target_id).await?.id;
    let mut survey = Survey { conn, way, known: Known::default(), hubs: Vec::new(), links_read: 0 };
    let [from, to] = [&source_id, &target_id].map(|id| survey.known.node(id));
    let mut sides =
        [from, to].map(|end| Side { frontier: vec![end], seen: [end].into(), has_met_a_hub: false });
    for radius in 1..=max_depth {
        // A side that has passed a hub over has not seen all within its radius.
        let Some(side) = sides
            .iter_mut()
            .filter(|side| !side.frontier.is_empty())
            .min_by_key(|side| (side.has_met_a_hub, side.frontier.len()))
        else {
            break;
        };
        survey.widen(side).await?;
        let has_seen_all = side.frontier.is_empty() && !side.has_met_a_hub;
        if has_seen_all || survey.is_spent() || survey.known.paths(from, to, radius, wanted).0.len() == wanted
        {
            break;
        }
    }
    let (paths, was_given_up) = survey.known.paths(from, to, max_depth, wanted);
    let named = |path: Vec<Node>| path.into_iter().map(|node| survey.known.ids[node].clone()).collect();
    let truncated = was_given_up || survey.is_spent() || !survey.hubs.is_empty();
    Ok(Paths {
        source_id,
        target_id,
        count: paths.len(),
        paths: paths.into_iter().map(named).collect(),
        truncated,
    })
}

struct Side {
    frontier: Vec<Node>,
    seen: HashSet<Node>,
    has_met_a_hub: bool,
}

struct Survey {
    conn: Conn,
    way: Way,
    known: Known,
    hubs: Vec<Hub>,
    links_read: usize,
}

struct Hub {
    node: Node,
    heading: Heading,
    /// It has been asked about the nodes before this one.
    asked_up_to: Node,
}

impl Survey {
    fn is_spent(&self) -> bool {
        self.links_read >= MAX_LINKS_READ || self.hubs.len() > MAX_HUBS
    }

    async fn widen(&mut self, side: &mut Side) -> Result<()> {
        let frontier = std::mem::take(&mut side.frontier);
        for heading in [Heading::Out, Heading::In] {
            let mut batches: Vec<Vec<Node>> = frontier.chunks(NODES_PER_STEP).map(Vec::from).collect();
            while let Some(mut batch) = batches.pop().filter(|_| !self.is_spent()) {
                let asked = batch.len();
                batch.retain(|node| !self.hubs.iter().any(|hub| hub.node == *node && hub.heading == heading));
                side.has_met_a_hub |= batch.len() < asked;
                let ids: Vec<String> = batch.iter().map(|node| self.known.ids[*node].clone()).collect();
                let links = self
                    .read(self.way.ends(heading, &ids).push(" LIMIT ?").bind(LINKS_PER_QUERY), heading)
                    .await?;
                if links.len() < LINKS_PER_QUERY {
                    side.frontier
                        .extend(self.learn(links).into_iter().filter(|node| side.seen.insert(*node)));
                } else if let Some(hub) = busiest(&links) {
                    self.hubs.push(Hub { node: self.known.node(hub), heading, asked_up_to: 0 });
                    batches.push(batch);
                } else {
                    batches.extend([batch.split_off(batch.len() / 2), batch]);
                }
            }
        }
        self.ask_hubs().await
    }

    /// Reads the links between each hub and the memories that have become known since it was last asked.
    async fn ask_hubs(&mut self) -> Result<()> {
        for place in 0..self.hubs.len().min(MAX_HUBS) {
            let Hub { node, heading, asked_up_to } = self.hubs[place];
            let (hub, others) = ([self.known.ids[node].clone()], self.known.ids[asked_up_to..].to_vec());
            self.hubs[place].asked_up_to = self.known.ids.len();
            for others in others.chunks(IDS_PER_QUERY) {
                let query = self.way.ends(heading, &hub).push(" AND ").push(heading.ends().1).within(others);
                let links = self.read(query, heading).await?;
                self.learn(links);
            }
        }
        Ok(())
    }

    /// The near end of each link, and the far one.
    async fn read(&mut self, query: Sql, heading: Heading) -> Result<Vec<(String, String)>> {
        let (near, far) = heading.ends();
        let mut links = self.conn.map(query, |row| Ok((row.get(near)?, row.get(far)?))).await?;
        // So that both databases find the same paths first.
        links.sort_unstable();
        self.links_read += links.len();
        Ok(links)
    }

    /// Returns the far ends.
    fn learn(&mut self, links: Vec<(String, String)>) -> Vec<Node> {
        let learn = |(near, far): (String, String)| {
            let (near, far) = (self.known.node(&near), self.known.node(&far));
            self.known.connect(near, far);
            far
        };
        links.into_iter().map(learn).collect()
    }
}

fn busiest(links: &[(String, String)]) -> Option<&String> {
    links
        .chunk_by(|(one, _), (next, _)| one == next)
        .find(|links| links.len() >= HUB_LINKS)
        .map(|links| &links[0].0)
}
