//! Dependency edges between actions, and between actions and checkpoints.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Object, UnixTime, digest, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{
    Body, CoordinationEvent, CoordinationKind, IndexedColumns, Record,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::action::{Action, ActionState};
use super::{EXAMPLE_ID, RecordIdRequest, home_subject, insert_records, load_for_update, require_creator};

const MAX_EDGES_PER_REQUEST: usize = 1000;
const MAX_SEARCHED: usize = 100_000;

/// An SQL condition that selects the edges, aliased `edge`, whose prerequisite is not yet satisfied. A
/// prerequisite that has not been replicated to this site counts as unsatisfied.
pub(super) const UNMET_CONDITION: &str = " AND edge.kind = 'edge' AND edge.state IN ('requires', 'gated_by', 'blocks') AND \
    CASE (SELECT other.state FROM coordination AS other WHERE other.tenant_id = @tenant AND other.id = edge.target) \
    WHEN 'done' THEN FALSE WHEN 'resolved' THEN FALSE \
    WHEN 'failed' THEN edge.state <> 'blocks' WHEN 'abandoned' THEN edge.state <> 'blocks' ELSE TRUE END";

pub const ACTION_ADD_EDGE: OpId<ActionEdge, ActionAddEdgeResponse> = OpId::new("action_add_edge");
pub const ACTION_EDGES: OpId<RecordIdRequest, ActionEdgesResponse> = OpId::new("action_edges");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(ACTION_ADD_EDGE, Access::Write, "Make an action wait for another, or for a checkpoint", add_edge)
            .route(Method::Post, "/actions/edges")
            .created()
            .at_home(edge_home_subject)
            .tool(Family::Power)
            .command("actions add-edge", &["from_action", "edge_type", "to_action"])
            .example(json!({ "from_action": EXAMPLE_ID, "edge_type": "requires", "to_action": "8c2e5b90-1d7f-4a36-9e48-b0f3a6d1c527" })),
        Op::new(ACTION_EDGES, Access::Read, "List an action's edges, in both directions", list)
            .route(Method::Get, "/actions/{id}/edges")
            .tool(Family::Power)
            .command("actions edges", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

string_enum! {
    /// How `from` relates to `to`. `requires`: `from` waits until `to` is done. `gated_by`: until done or
    /// resolved. `blocks`: `to` waits until `from` ends in any way. `unlocks` and `sibling` are
    /// informational.
    #[derive(Default)]
    EdgeType { Requires, GatedBy, Blocks, Unlocks, #[default] Sibling }
}

impl EdgeType {
    /// Orders an edge's two ends as (dependent, prerequisite).
    pub fn dependent_first<T>(self, from: T, to: T) -> (T, T) {
        if matches!(self, Self::Blocks | Self::Unlocks) { (to, from) } else { (from, to) }
    }
}

/// An edge is added at the home site of its dependent action, so that adding the edge cannot race with
/// claiming the action.
fn edge_home_subject(input: &Object) -> Option<String> {
    let edge_type: EdgeType = input.get("edge_type")?.as_str()?.parse().ok()?;
    home_subject(input, edge_type.dependent_first("from_action", "to_action").0)
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = ActionEdge)]
pub struct ActionEdge {
    /// The full id of the edge's source action.
    pub from_action: String,
    pub edge_type: EdgeType,
    /// The full id of the target action, in the same namespace. `gated_by` also accepts a checkpoint's id.
    pub to_action: String,
}

impl Body for ActionEdge {
    const KIND: CoordinationKind = CoordinationKind::Edge;

    fn indexed_columns(&self) -> IndexedColumns {
        let (dependent, prerequisite) = self.edge_type.dependent_first(&self.from_action, &self.to_action);
        IndexedColumns {
            state: Some(self.edge_type.into()),
            parent: Some(dependent.clone()),
            target: Some(prerequisite.clone()),
            ..IndexedColumns::default()
        }
    }
}

impl ActionEdge {
    /// Wraps the edge in a record whose id is a hash of the edge, so that an edge is stored only once.
    pub fn into_record(self, txn: &mut WriteTxn, caller: &Caller, namespace: &str) -> Record<Self> {
        let parts = [&*self.from_action, self.edge_type.into(), &self.to_action].map(str::as_bytes);
        let id = digest("ai-memory/edge/v1", &parts).to_hex()[..32].to_owned();
        Record { id, ..Record::new(txn, &caller.principal, namespace, self) }
    }
}

/// Returns the ids of the prerequisites that an action or a checkpoint still waits for.
pub(super) async fn unmet_dependencies(conn: &mut Conn, id: &str) -> Result<Vec<String>> {
    let query = Sql::new(
        "SELECT DISTINCT edge.target FROM coordination AS edge WHERE edge.tenant_id = @tenant AND edge.parent = ?",
    );
    conn.map(query.bind(id).push(UNMET_CONDITION).push(" ORDER BY 1"), |row| row.get("target")).await
}

/// Fails unless each id names a record in `namespace` that an edge of this type can wait for.
async fn validate_targets(
    conn: &mut Conn,
    namespace: &str,
    (field, edge_type): (&str, EdgeType),
    ids: &[&String],
) -> Result<()> {
    rules::at_most(field, ids.len(), MAX_EDGES_PER_REQUEST)?;
    ids.iter().try_for_each(|id| rules::memory_id(field, id))?;
    let query = Sql::new("SELECT id, kind, born_in FROM coordination WHERE tenant_id = @tenant AND id")
        .in_list(ids.iter().copied());
    let found: HashMap<String, (CoordinationKind, String)> = conn
        .map(query, |row| Ok((row.get("id")?, (row.parse("kind")?, row.get("born_in")?))))
        .await?
        .into_iter()
        .collect();
    let gates = edge_type == EdgeType::GatedBy;
    let fits = |(sort, home): &(CoordinationKind, String)| {
        home == namespace
            && (*sort == CoordinationKind::Action || (gates && *sort == CoordinationKind::Checkpoint))
    };
    match ids.iter().find(|id| !found.get(**id).is_some_and(fits)) {
        Some(id) => Err(Error::not_found(format_args!(
            "{field}: {} `{id}` in `{namespace}`",
            if gates { "checkpoint or action" } else { "action" }
        ))),
        None => Ok(()),
    }
}

/// Adds edges from a new record to each of `ids`. Nothing depends on a new record yet, so no cycle check is
/// needed.
pub(super) async fn add_for_new_record<B: Body>(
    txn: &mut WriteTxn,
    caller: &Caller,
    new: &Record<B>,
    kind: (&str, EdgeType),
    ids: &[String],
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let ids = Vec::from_iter(BTreeSet::from_iter(ids));
    validate_targets(txn.conn(), &new.namespace, kind, &ids).await?;
    let edge = |id: &String| {
        ActionEdge { from_action: new.id.clone(), edge_type: kind.1, to_action: id.clone() }.into_record(
            txn,
            caller,
            &new.namespace,
        )
    };
    let edges: Vec<_> = ids.into_iter().map(edge).collect();
    insert_records(txn, caller, &edges, CoordinationEvent::ActionAddEdge).await
}

#[derive(Serialize, ToSchema)]
pub struct ActionAddEdgeResponse {
    ok: bool,
}

async fn add_edge(ctx: RequestContext, edge: ActionEdge) -> Result<ActionAddEdgeResponse> {
    rules::require(
        edge.from_action != edge.to_action,
        "to_action",
        "an action cannot have an edge to itself",
    )?;
    ctx.execute(edge).await?;
    Ok(ActionAddEdgeResponse { ok: true })
}

impl Command for ActionEdge {
    type Outcome = ();

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<()> {
        let ((field, dependent), (other_field, prerequisite)) = self
            .edge_type
            .dependent_first(("from_action", &self.from_action), ("to_action", &self.to_action));
        let (action, _) = load_for_update::<Action>(txn, caller, field, dependent).await?;
        validate_targets(txn.conn(), &action.namespace, (other_field, self.edge_type), &[prerequisite])
            .await?;
        let edge = self.clone().into_record(txn, caller, &action.namespace);
        if Record::<Self>::find(txn.conn(), caller, "id", &edge.id).await?.is_some() {
            return Ok(());
        }
        if self.edge_type != EdgeType::Sibling {
            require_creator(caller, &action, "put it after another")?;
            reject_cycle(txn.conn(), dependent, prerequisite).await?;
        }
        let state = action.body.state;
        if state != ActionState::Pending && !matches!(self.edge_type, EdgeType::Sibling | EdgeType::Unlocks) {
            return Err(Error::conflict(format!("the action is {state}, so it is too late for it to wait")));
        }
        insert_records(txn, caller, &[edge], CoordinationEvent::ActionAddEdge).await
    }
}

/// Fails if making `dependent` wait for `prerequisite` would create a cycle. The search follows the
/// dependents of `dependent`, of which there are none when a graph is built in dependency order.
async fn reject_cycle(conn: &mut Conn, dependent: &str, prerequisite: &String) -> Result<()> {
    let mut to_visit = vec![dependent.to_owned()];
    let mut seen = HashSet::new();
    while !to_visit.is_empty() {
        let query = Sql::new(
            "SELECT parent FROM coordination WHERE tenant_id = @tenant AND target IS NOT NULL AND target",
        );
        let query = query
            .in_list(to_visit.split_off(to_visit.len().saturating_sub(IDS_PER_QUERY)))
            .push(" AND kind = 'edge' AND state <> 'sibling'");
        to_visit.extend(
            conn.map(query, |row| row.get::<String>("parent"))
                .await?
                .into_iter()
                .filter(|id| seen.insert(id.clone())),
        );
        if seen.contains(prerequisite) {
            return Err(Error::conflict(format!(
                "this would close a cycle, since {prerequisite} already comes after {dependent}"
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
    edge: ActionEdge,
    created_at: UnixTime,
}

#[derive(Serialize, ToSchema)]
pub struct ActionEdgesResponse {
    edges: Vec<ListedEdge>,
}

async fn list(ctx: RequestContext, RecordIdRequest { id }: RecordIdRequest) -> Result<ActionEdgesResponse> {
    rules::memory_id("id", &id)?;
    let conn = &mut ctx.read().await?;
    let mut found = Vec::new();
    for end in [" AND parent = ?", " AND target = ?"] {
        found.extend(
            Record::<ActionEdge>::all(
                conn,
                Record::<ActionEdge>::select().push(end).bind(&id).push(" LIMIT ?").bind(MAX_SEARCHED),
            )
            .await?,
        );
    }
    found.retain(|edge| edge.is_visible_to(&ctx.caller));
    found.sort_by_key(|edge| edge.created_at);
    Ok(ActionEdgesResponse {
        edges: found
            .into_iter()
            .map(|Record { body, created_at, .. }| ListedEdge { edge: body, created_at: created_at.into() })
            .collect(),
    })
}
