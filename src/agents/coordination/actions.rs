//! Making actions, looking at them, and moving them along.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, UnixTime, rules};
use ai_memory_engine::app::{Call, Decree, Method, Op, With};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Happening, Record};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::action::{Action, ActionState, ActionView, Task};
use super::edges::{self, EdgeType};
use super::step::{Holding, Move, Step, Term};
use super::{ById, EXAMPLE_ID, add, at_home_of, check_json, newest, readable_namespaces, screen_of, tending};

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("action_create", Access::Write, "Add a piece of work for an agent to claim", create)
            .route(Method::Post, "/actions")
            .created()
            .aliases(&[("agent_id", "assignee")])
            .tool(Family::Power)
            .command("actions create", &[])
            .says("created the action {id}")
            .example(json!({ "namespace": "fleet", "kind": "test", "title": "Run the suite", "payload": { "branch": "main" } })),
        Op::new("action_get", Access::Read, "Read an action, and what it still waits for", get)
            .route(Method::Get, "/actions/{id}")
            .tool(Family::Power)
            .command("actions get", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new("action_list", Access::Read, "List actions, newest first", list)
            .route(Method::Get, "/actions")
            .tool(Family::Power)
            .command("actions list", &[])
            .example(json!({ "namespace": "fleet" })),
        Op::new("action_transition", Access::Write, "Move an action on: claimed, in_progress, then done or failed", transition)
            .route(Method::Post, "/actions/{id}/transition")
            .at_home(|input| at_home_of(input, "id"))
            .aliases(&[("claimed_by", "holder")])
            .tool(Family::Power)
            .command("actions transition", &["id", "to"])
            .says("{id} is {state}")
            .example(json!({ "id": EXAMPLE_ID, "to": "claimed" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Placing {
    /// Those who share it can see and claim the action.
    namespace: String,
    /// Actions that must be done first. Given here, they hold before anyone can claim it.
    #[serde(default)]
    requires: Vec<String>,
    /// Checkpoints that must be resolved first.
    #[serde(default)]
    gated_by: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct ActionCreated {
    id: String,
    action: ActionView,
}

async fn create(call: Call, With(placing, mut task): With<Placing, Task>) -> Result<ActionCreated> {
    rules::namespace("namespace", &placing.namespace)?;
    task.check(&mut screen_of(&call))?;
    let action = call.decide(Creation(placing, task)).await?;
    Ok(ActionCreated { id: action.id.clone(), action: action.into() })
}

struct Creation(Placing, Task);

impl Decree for Creation {
    type Outcome = Record<Action>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Record<Action>> {
        let Self(Placing { namespace, requires, gated_by }, task) = self;
        let action = Record::new(commit, &caller.principal, namespace, Action::new(task.clone(), None));
        add(commit, caller, std::slice::from_ref(&action), Happening::ActionCreate).await?;
        edges::add_from_new(commit, caller, &action, ("requires", EdgeType::Requires), requires).await?;
        edges::add_from_new(commit, caller, &action, ("gated_by", EdgeType::GatedBy), gated_by)
            .await
            .map(|()| action)
    }
}

#[derive(Serialize, ToSchema)]
struct ActionFound {
    /// Null if there is none.
    action: Option<ActionView>,
    /// The actions and checkpoints that keep it from being claimed.
    waits_for: Vec<String>,
}

async fn get(call: Call, ById { id }: ById) -> Result<ActionFound> {
    tending::catch_up(&call).await?;
    let conn = &mut call.read().await?;
    let action = Record::<Action>::find(conn, &call.caller, "id", &id).await?;
    let waits_for = if action.is_some() { edges::unmet(conn, &id).await? } else { Vec::new() };
    Ok(ActionFound { action: action.map(Into::into), waits_for })
}

#[derive(Deserialize, ToSchema)]
struct Selection {
    /// Exactly this one. By default, all that you can read.
    namespace: Option<String>,
    state: Option<ActionState>,
    /// How many, at most.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Actions {
    actions: Vec<ActionView>,
    count: usize,
}

impl From<Vec<Record<Action>>> for Actions {
    fn from(actions: Vec<Record<Action>>) -> Self {
        Self { count: actions.len(), actions: actions.into_iter().map(Into::into).collect() }
    }
}

async fn list(call: Call, Selection { namespace, state, limit }: Selection) -> Result<Actions> {
    let namespaces = match namespace.filter(|namespace| !namespace.is_empty()) {
        Some(namespace) => rules::namespace("namespace", &namespace).map(|()| vec![namespace])?,
        None => readable_namespaces(&mut call.read().await?, &call.caller, |all| all).await?,
    };
    tending::catch_up(&call).await?;
    let query = Record::<Action>::select().push(" AND born_in").within(namespaces);
    Ok(newest(&call, query.and_if("state = ?", state.map(<&str>::from)), limit).await?.into())
}

#[derive(Deserialize, ToSchema)]
struct Transition {
    to: ActionState,
    /// Any JSON to hand on with the action.
    #[schema(value_type = Option<Object>)]
    result: Option<Value>,
}

#[derive(Serialize, ToSchema)]
struct Transitioned {
    id: String,
    state: ActionState,
    claimed_by: Option<String>,
    updated_at: UnixTime,
    action: ActionView,
}

async fn transition(
    call: Call,
    input: With<With<ById, Transition>, With<Holding, Term>>,
) -> Result<Transitioned> {
    let With(With(ById { id }, Transition { to, mut result }), With(holding, term)) = input;
    result.iter_mut().try_for_each(|result| check_json(&mut screen_of(&call), "result", result))?;
    let gives_nothing = result.is_none() || !matches!(to, ActionState::Pending | ActionState::Claimed);
    rules::require(gives_nothing, "result", format_args!("is not kept for an action that is {to}"))?;
    // A checkpoint that is past its deadline must expire before this can meet its condition.
    if matches!(to, ActionState::Claimed | ActionState::Done) {
        tending::catch_up(&call).await?;
    }
    let (call, step) = Step::new(call, id, Move::To(to, result), holding, term)?;
    let action = ActionView::from(call.decide(step).await?.0);
    Ok(Transitioned {
        id: action.id.clone(),
        state: action.state,
        claimed_by: action.claimed_by.clone(),
        updated_at: action.updated_at,
        action,
    })
}
