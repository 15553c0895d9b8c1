//! Returns a namespace's actions, edges and checkpoints in one response, for drawing the dependency graph.

use std::collections::BTreeSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::rules;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_store::auth::Access;
use ai_memory_store::db::{IDS_PER_QUERY, Sql};
use ai_memory_store::tables::coordination::Record;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::action::{Action, ActionView};
use super::checkpoints::{Checkpoint, CheckpointView};
use super::edges::ActionEdge;
use super::{load_newest, readable_namespaces, sweep};

pub const ACTION_GRAPH: OpId<ActionGraphRequest, ActionGraphResponse> = OpId::new("action_graph");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            ACTION_GRAPH,
            Access::Read,
            "List a namespace's newest actions, with their edges and checkpoints",
            graph,
        )
        .route(Method::Get, "/actions/graph")
        .example(json!({ "namespace": "fleet" })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ActionGraphRequest {
    /// The namespace to graph. The default is the first of the response's `namespaces`.
    namespace: Option<String>,
    /// The most actions to return. The default is 50.
    limit: Option<usize>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct ActionGraphResponse {
    /// The namespaces with actions that you can read.
    namespaces: Vec<String>,
    namespace: Option<String>,
    actions: Vec<ActionView>,
    checkpoints: Vec<CheckpointView>,
    /// The edges between the returned actions and checkpoints.
    edges: Vec<ActionEdge>,
}

async fn graph(
    ctx: RequestContext,
    ActionGraphRequest { namespace, limit }: ActionGraphRequest,
) -> Result<ActionGraphResponse> {
    let namespace = namespace.filter(|namespace| !namespace.is_empty());
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    sweep::run_now(&ctx).await?;
    let of_actions = |query: Sql| query.push(" AND kind = 'action' ORDER BY 1");
    let namespaces = readable_namespaces(&mut ctx.read().await?, &ctx.caller, of_actions).await?;
    let Some(namespace) = namespace.or(namespaces.first().cloned()) else {
        return Ok(ActionGraphResponse::default());
    };
    let actions: Vec<Record<Action>> =
        load_newest(&ctx, Record::<Action>::select().push(" AND born_in = ?").bind(&namespace), limit)
            .await?;

    let conn = &mut ctx.read().await?;
    let mut edges = Vec::new();
    let mut checkpoints = Vec::new();
    for some in actions.chunks(IDS_PER_QUERY) {
        let query =
            Record::<ActionEdge>::select().push(" AND parent").in_list(some.iter().map(|action| &action.id));
        edges.extend(Record::<ActionEdge>::all(conn, query).await?.into_iter().map(|edge| edge.body));
    }
    let awaited = Vec::from_iter(BTreeSet::from_iter(edges.iter().map(|edge| &edge.to_action)));
    for ids in awaited.chunks(IDS_PER_QUERY) {
        let query = Record::<Checkpoint>::select().push(" AND id").in_list(ids.iter().copied());
        checkpoints.extend(Record::<Checkpoint>::all(conn, query).await?);
    }
    checkpoints.retain(|checkpoint| checkpoint.is_visible_to(&ctx.caller));
    let shown =
        BTreeSet::from_iter(actions.iter().map(|it| &it.id).chain(checkpoints.iter().map(|it| &it.id)));
    edges.retain(|edge| shown.contains(&edge.from_action) && shown.contains(&edge.to_action));
    Ok(ActionGraphResponse {
        namespaces,
        namespace: Some(namespace),
        actions: actions.into_iter().map(Into::into).collect(),
        checkpoints: checkpoints.into_iter().map(Into::into).collect(),
        edges,
    })
}
