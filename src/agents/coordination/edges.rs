//! What waits for what.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Object, UnixTime, digest, rules};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Decree, Method, Op};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Body, Happening, Keys, Record, Sort};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::action::{Action, ActionState};
use super::{ById, EXAMPLE_ID, add, at_home_of, require_maker, to_decide};

const MAX_AT_ONCE: usize = 1000;
const MAX_SEARCHED: usize = 100_000;

/// Ends a query for the edges, as `edge`, whose other end is still awaited. One that has not arrived is.
pub(super) const UNMET: &str = " AND edge.kind = 'edge' AND edge.state IN ('requires', 'gated_by', 'blocks') AND \
    CASE (SELECT other.state FROM coordination AS other WHERE other.tenant_id = @tenant AND other.id = edge.target) \
    WHEN 'done' THEN FALSE WHEN 'resolved' THEN FALSE \
    WHEN 'failed' THEN edge.state <> 'blocks' WHEN 'abandoned' THEN edge.state <> 'blocks' ELSE TRUE END";

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("action_add_edge", Access::Write, "Make an action wait for another, or for a checkpoint", connect)
            .route(Method::Post, "/actions/edges")
            .created()
            .at_home(home)
            .tool(Family::Power)
            .command("actions add-edge", &["from_action", "edge_type", "to_action"])
            .example(json!({ "from_action": EXAMPLE_ID, "edge_type": "requires", "to_action": "8c2e5b90-1d7f-4a36-9e48-b0f3a6d1c527" })),
        Op::new("action_edges", Access::Read, "List an action's edges, in both directions", list)
            .route(Method::Get, "/actions/{id}/edges")
            .tool(Family::Power)
            .command("actions edges", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

words! {
    /// The first waits until the second is done (`requires`), or done or resolved (`gated_by`). With `blocks`, the
    /// second waits until the first has ended in any way. `unlocks` and `sibling` only inform.
    #[derive(Default)]
    EdgeType { Requires, GatedBy, Blocks, Unlocks, #[default] Sibling }
}

impl EdgeType {
    /// Of its two ends, the later and then the earlier.
    pub fn in_order<T>(self, from: T, to: T) -> (T, T) {
        if matches!(self, Self::Blocks | Self::Unlocks) { (to, from) } else { (from, to) }
    }
}

/// It is decided where the later end is claimed, so that the two cannot race.
fn home(input: &Object) -> Option<String> {
    let edge_type: EdgeType = input.get("edge_type")?.as_str()?.parse().ok()?;
    at_home_of(input, edge_type.in_order("from_action", "to_action").0)
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = ActionEdge)]
pub struct Edge {
    /// An action's whole id.
    pub from_action: String,
    pub edge_type: EdgeType,
    /// Another's, in the same namespace. For `gated_by`, it may be a checkpoint's.
    pub to_action: String,
}

impl Body for Edge {
    const SORT: Sort = Sort::Edge;

    fn keys(&self) -> Keys {
        let (later, earlier) = self.edge_type.in_order(&self.from_action, &self.to_action);
        Keys {
            state: Some(self.edge_type.into()),
            parent: Some(later.clone()),
            target: Some(earlier.clone()),
            ..Keys::default()
        }
    }
}

impl Edge {
    /// The same edge has the same id, so it is there once.
    pub fn record(self, commit: &mut Commit, caller: &Caller, namespace: &str) -> Record<Self> {
        let parts = [&*self.from_action, self.edge_type.into(), &self.to_action].map(str::as_bytes);
        let id = digest("ai-memory/edge/v1", &parts).to_hex()[..32].to_owned();
        Record { id, ..Record::new(commit, &caller.principal, namespace, self) }
    }
}

/// The ids of what an action or a checkpoint still waits for.
pub(super) async fn unmet(conn: &mut Conn, id: &str) -> Result<Vec<String>> {
    let query = Sql::new(
        "SELECT DISTINCT edge.target FROM coordination AS edge WHERE edge.tenant_id = @tenant AND edge.parent = ?",
    );
    conn.map(query.bind(id).push(UNMET).push(" ORDER BY 1"), |row| row.get("target")).await
}

/// Fails unless each is in the namespace, and is something that such an edge can wait for.
async fn require_ends(
    conn: &mut Conn,
    namespace: &str,
    (field, edge_type): (&str, EdgeType),
    ids: &[&String],
) -> Result<()> {
    rules::at_most(field, ids.len(), MAX_AT_ONCE)?;
    ids.iter().try_for_each(|id| rules::memory_id(field, id))?;
    let query = Sql::new("SELECT id, kind, born_in FROM coordination WHERE tenant_id = @tenant AND id")
        .within(ids.iter().copied());
    let found: HashMap<String, (Sort, String)> = conn
        .map(query, |row| Ok((row.get("id")?, (row.word("kind")?, row.get("born_in")?))))
        .await?
        .into_iter()
        .collect();
    let gates = edge_type == EdgeType::GatedBy;
    let fits = |(sort, home): &(Sort, String)| {
        home == namespace && (*sort == Sort::Action || (gates && *sort == Sort::Checkpoint))
    };
    match ids.iter().find(|id| !found.get(**id).is_some_and(fits)) {
        Some(id) => Err(Error::not_found(format_args!(
            "{field}: {} `{id}` in `{namespace}`",
            if gates { "checkpoint or action" } else { "action" }
        ))),
        None => Ok(()),
    }
}

/// Nothing waits for a new record, so these close no cycle.
pub(super) async fn add_from_new<B: Body>(
    commit: &mut Commit,
    caller: &Caller,
    new: &Record<B>,
    kind: (&str, EdgeType),
    ids: &[String],
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let ids = Vec::from_iter(BTreeSet::from_iter(ids));
    require_ends(commit.conn(), &new.namespace, kind, &ids).await?;
    let edge = |id: &String| {
        Edge { from_action: new.id.clone(), edge_type: kind.1, to_action: id.clone() }.record(
            commit,
            caller,
            &new.namespace,
        )
    };
    let edges: Vec<_> = ids.into_iter().map(edge).collect();
    add(commit, caller, &edges, Happening::ActionAddEdge).await
}

#[derive(Serialize, ToSchema)]
struct Connected {
    ok: bool,
}

async fn connect(call: Call, edge: Edge) -> Result<Connected> {
    rules::require(
        edge.from_action != edge.to_action,
        "to_action",
        "an action cannot have an edge to itself",
    )?;
    call.decide(edge).await.map(|()| Connected { ok: true })
}

impl Decree for Edge {
    type Outcome = ();

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<()> {
        let ((field, later), (other_field, earlier)) =
            self.edge_type.in_order(("from_action", &self.from_action), ("to_action", &self.to_action));
        let (action, _) = to_decide::<Action>(commit, caller, field, later).await?;
        require_ends(commit.conn(), &action.namespace, (other_field, self.edge_type), &[earlier]).await?;
        let edge = self.clone().record(commit, caller, &action.namespace);
        if Record::<Self>::find(commit.conn(), caller, "id", &edge.id).await?.is_some() {
            return Ok(());
        }
        if self.edge_type != EdgeType::Sibling {
            require_maker(caller, &action, "put it after another")?;
            refuse_cycle(commit.conn(), later, earlier).await?;
        }
        let state = action.body.state;
        if state != ActionState::Pending && !matches!(self.edge_type, EdgeType::Sibling | EdgeType::Unlocks) {
            return Err(Error::conflict(format!("the action is {state}, so it is too late for it to wait")));
        }
        add(commit, caller, &[edge], Happening::ActionAddEdge).await
    }
}

/// It searches forward from `later`, where a graph that is built in order has nothing yet.
async fn refuse_cycle(conn: &mut Conn, later: &str, earlier: &String) -> Result<()> {
    let (mut ahead, mut seen) = (vec![later.to_owned()], HashSet::new());
    while !ahead.is_empty() {
        let query = Sql::new(
            "SELECT parent FROM coordination WHERE tenant_id = @tenant AND target IS NOT NULL AND target",
        );
        let query = query
            .within(ahead.split_off(ahead.len().saturating_sub(IDS_PER_QUERY)))
            .push(" AND kind = 'edge' AND state <> 'sibling'");
        ahead.extend(
            conn.map(query, |row| row.get::<String>("parent"))
                .await?
                .into_iter()
                .filter(|id| seen.insert(id.clone())),
        );
        if seen.contains(earlier) {
            return Err(Error::conflict(format!(
                "this would close a cycle, since {earlier} already comes after {later}"
            )));
        }
        rules::require(
            seen.len() <= MAX_SEARCHED,
            "from_action",
            format_args!("more than {MAX_SEARCHED} actions come after it"),
        )?;
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
struct ListedEdge {
    #[serde(flatten)]
    edge: Edge,
    created_at: UnixTime,
}

#[derive(Serialize, ToSchema)]
struct Edges {
    edges: Vec<ListedEdge>,
}

async fn list(call: Call, ById { id }: ById) -> Result<Edges> {
    rules::memory_id("id", &id)?;
    let (conn, mut found) = (&mut call.read().await?, Vec::new());
    for end in [" AND parent = ?", " AND target = ?"] {
        found.extend(
            Record::<Edge>::all(
                conn,
                Record::<Edge>::select().push(end).bind(&id).push(" LIMIT ?").bind(MAX_SEARCHED),
            )
            .await?,
        );
    }
    found.retain(|edge| edge.is_for(&call.caller));
    found.sort_by_key(|edge| edge.created_at);
    Ok(Edges {
        edges: found
            .into_iter()
            .map(|Record { body, created_at, .. }| ListedEdge { edge: body, created_at: created_at.into() })
            .collect(),
    })
}
