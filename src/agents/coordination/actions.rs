//! Operations that create, read and list actions, and change their state.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, UnixTime, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{CoordinationEvent, Record};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::action::{Action, ActionState, ActionView, Task};
use super::edges::{self, EdgeType};
use super::update::{ActionUpdate, LeaseHolderParams, LeaseTtlParams, UpdateKind};
use super::{
    EXAMPLE_ID, RecordIdRequest, check_json, home_subject, insert_records, load_newest, readable_namespaces,
    secret_screen, sweep,
};

pub const ACTION_CREATE: OpId<With<ActionCreateRequest, Task>, ActionCreateResponse> =
    OpId::new("action_create");
pub const ACTION_GET: OpId<RecordIdRequest, ActionGetResponse> = OpId::new("action_get");
pub const ACTION_LIST: OpId<ActionListRequest, ActionListResponse> = OpId::new("action_list");
type TransitionInput =
    With<With<RecordIdRequest, ActionTransitionRequest>, With<LeaseHolderParams, LeaseTtlParams>>;
pub const ACTION_TRANSITION: OpId<TransitionInput, ActionTransitionResponse> = OpId::new("action_transition");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(ACTION_CREATE, Access::Write, "Add a piece of work for an agent to claim", create)
            .route(Method::Post, "/actions")
            .created()
            .aliases(&[("agent_id", "assignee")])
            .tool(Family::Power)
            .command("actions create", &[])
            .prints("created the action {id}")
            .example(json!({ "namespace": "fleet", "kind": "test", "title": "Run the suite", "payload": { "branch": "main" } })),
        Op::new(ACTION_GET, Access::Read, "Read an action, and what it still waits for", get)
            .route(Method::Get, "/actions/{id}")
            .tool(Family::Power)
            .command("actions get", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(ACTION_LIST, Access::Read, "List actions, newest first", list)
            .route(Method::Get, "/actions")
            .tool(Family::Power)
            .command("actions list", &[])
            .example(json!({ "namespace": "fleet" })),
        Op::new(ACTION_TRANSITION, Access::Write, "Move an action on: claimed, in_progress, then done or failed", transition)
            .route(Method::Post, "/actions/{id}/transition")
            .at_home(|input| home_subject(input, "id"))
            .aliases(&[("claimed_by", "holder")])
            .tool(Family::Power)
            .command("actions transition", &["id", "to"])
            .prints("{id} is {state}")
            .example(json!({ "id": EXAMPLE_ID, "to": "claimed" })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ActionCreateRequest {
    /// The action's namespace. Those who share the namespace can see and claim the action.
    namespace: String,
    /// Ids of actions that must be done first. They apply from creation, before anyone can claim.
    #[serde(default)]
    requires: Vec<String>,
    /// Ids of checkpoints that must be resolved first.
    #[serde(default)]
    gated_by: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ActionCreateResponse {
    id: String,
    action: ActionView,
}

async fn create(
    ctx: RequestContext,
    With(request, mut task): With<ActionCreateRequest, Task>,
) -> Result<ActionCreateResponse> {
    rules::namespace("namespace", &request.namespace)?;
    task.validate(&mut secret_screen(&ctx))?;
    let action = ctx.execute(CreateAction(request, task)).await?;
    Ok(ActionCreateResponse { id: action.id.clone(), action: action.into() })
}

struct CreateAction(ActionCreateRequest, Task);

impl Command for CreateAction {
    type Outcome = Record<Action>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Record<Action>> {
        let Self(ActionCreateRequest { namespace, requires, gated_by }, task) = self;
        let action = Record::new(txn, &caller.principal, namespace, Action::new(task.clone(), None));
        insert_records(txn, caller, std::slice::from_ref(&action), CoordinationEvent::ActionCreate).await?;
        edges::add_for_new_record(txn, caller, &action, ("requires", EdgeType::Requires), requires).await?;
        edges::add_for_new_record(txn, caller, &action, ("gated_by", EdgeType::GatedBy), gated_by).await?;
        Ok(action)
    }
}

#[derive(Serialize, ToSchema)]
pub struct ActionGetResponse {
    /// The action, or null if it was not found.
    action: Option<ActionView>,
    /// The ids of the actions and checkpoints that keep this action from being claimed.
    waits_for: Vec<String>,
}

async fn get(ctx: RequestContext, RecordIdRequest { id }: RecordIdRequest) -> Result<ActionGetResponse> {
    sweep::run_now(&ctx).await?;
    let conn = &mut ctx.read().await?;
    let action = Record::<Action>::find(conn, &ctx.caller, "id", &id).await?;
    let waits_for = if action.is_some() { edges::unmet_dependencies(conn, &id).await? } else { Vec::new() };
    Ok(ActionGetResponse { action: action.map(Into::into), waits_for })
}

#[derive(Deserialize, ToSchema)]
pub struct ActionListRequest {
    /// List exactly this namespace. The default is every namespace that you can read.
    namespace: Option<String>,
    state: Option<ActionState>,
    /// The most actions to return.
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ActionListResponse {
    pub actions: Vec<ActionView>,
    pub count: usize,
}

impl From<Vec<Record<Action>>> for ActionListResponse {
    fn from(actions: Vec<Record<Action>>) -> Self {
        Self { count: actions.len(), actions: actions.into_iter().map(Into::into).collect() }
    }
}

async fn list(
    ctx: RequestContext,
    ActionListRequest { namespace, state, limit }: ActionListRequest,
) -> Result<ActionListResponse> {
    let namespaces = match namespace.filter(|namespace| !namespace.is_empty()) {
        Some(namespace) => rules::namespace("namespace", &namespace).map(|()| vec![namespace])?,
        None => readable_namespaces(&mut ctx.read().await?, &ctx.caller, |all| all).await?,
    };
    sweep::run_now(&ctx).await?;
    let query = Record::<Action>::select().push(" AND born_in").in_list(namespaces);
    Ok(load_newest(&ctx, query.and_if("state = ?", state.map(<&str>::from)), limit).await?.into())
}

#[derive(Deserialize, ToSchema)]
pub struct ActionTransitionRequest {
    to: ActionState,
    /// Any JSON to record as the action's result.
    #[schema(value_type = Option<Object>)]
    result: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub struct ActionTransitionResponse {
    id: String,
    state: ActionState,
    claimed_by: Option<String>,
    updated_at: UnixTime,
    action: ActionView,
}

async fn transition(
    ctx: RequestContext,
    input: With<With<RecordIdRequest, ActionTransitionRequest>, With<LeaseHolderParams, LeaseTtlParams>>,
) -> Result<ActionTransitionResponse> {
    let With(With(RecordIdRequest { id }, ActionTransitionRequest { to, mut result }), With(holder, ttl)) =
        input;
    result.iter_mut().try_for_each(|result| check_json(&mut secret_screen(&ctx), "result", result))?;
    let gives_nothing = result.is_none() || !matches!(to, ActionState::Pending | ActionState::Claimed);
    rules::require(gives_nothing, "result", format_args!("is not kept for an action that is {to}"))?;
    // The sweep runs first, so that a checkpoint past its deadline expires before this transition can satisfy
    // its condition.
    if matches!(to, ActionState::Claimed | ActionState::Done) {
        sweep::run_now(&ctx).await?;
    }
    let (ctx, update) = ActionUpdate::new(ctx, id, UpdateKind::Transition(to, result), holder, ttl)?;
    let action = ActionView::from(ctx.execute(update).await?.0);
    Ok(ActionTransitionResponse {
        id: action.id.clone(),
        state: action.state,
        claimed_by: action.claimed_by.clone(),
        updated_at: action.updated_at,
        action,
    })
}
