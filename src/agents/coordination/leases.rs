//! An action's lease by itself.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, Scope};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_store::auth::Access;
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Happening, Record};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::action::{Action, LeaseView, Task};
use super::step::{Holding, Move, Step, Term};
use super::{EXAMPLE_ID, at_home_of, empty};

pub fn ops() -> Vec<Op> {
    let (path, of_action) =
        ("/leases/{action_id}", |op: Op| op.tool(Family::Power).example(json!({ "action_id": EXAMPLE_ID })));
    let decided = |op: Op| of_action(op).at_home(|input| at_home_of(input, "action_id"));
    vec![
        decided(Op::new(
            "lease_acquire",
            Access::Write,
            "Take an action's lease, if it is free or yours",
            acquire,
        ))
        .route(Method::Post, path)
        .command("leases acquire", &["action_id"]),
        decided(Op::new("lease_renew", Access::Write, "Extend your lease before it runs out", renew))
            .route(Method::Put, path)
            .command("leases renew", &["action_id"]),
        decided(Op::new(
            "lease_release",
            Access::Write,
            "Give up your lease, which returns the action to the frontier",
            release,
        ))
        .route(Method::Delete, path)
        .command("leases release", &["action_id"]),
        of_action(Op::new("lease_get", Access::Read, "Say who holds an action's lease", get))
            .route(Method::Get, path)
            .command("leases get", &["action_id"]),
    ]
}

#[derive(Deserialize, ToSchema)]
struct OfAction {
    /// The action's whole id.
    action_id: String,
}

#[derive(Serialize, ToSchema)]
struct Leased {
    /// Null if nobody holds it.
    lease: Option<LeaseView>,
}

type Leasing = With<With<OfAction, Holding>, Term>;

async fn take(
    call: Call,
    With(With(of, holding), term): Leasing,
    how: Move,
) -> Result<(Record<Action>, bool)> {
    let (call, step) = Step::new(call, of.action_id, how, holding, term)?;
    call.decide(step).await
}

#[derive(Deserialize, ToSchema)]
struct Exclusion {
    /// As `action_claim`: refuse even its holder, and demand the fence for each use.
    #[serde(default)]
    exclusive: bool,
}

async fn acquire(
    call: Call,
    With(input, Exclusion { exclusive }): With<Leasing, Exclusion>,
) -> Result<Leased> {
    let how = if exclusive { Move::Claim } else { Move::Acquire };
    Ok(Leased { lease: LeaseView::of(&take(call, input, how).await?.0) })
}

/// Adds an action that is there only for its lease, to a commit whose checks cover it.
pub fn stage_lock(commit: &mut Commit, id: &str, guarded: &Memory) -> Result<()> {
    let (fields, owner) = (guarded.fields(), &guarded.state.owner);
    let assignee = (fields.scope() == Scope::Private).then(|| owner.clone());
    let task = Task {
        kind: "lock".to_owned(),
        title: guarded.id.clone(),
        payload: empty(),
        priority: 0,
        assignee,
        metadata: empty(),
    };
    let lock = Record {
        id: id.to_owned(),
        ..Record::new(commit, owner, &fields.namespace, Action::new(task, None))
    };
    lock.put(commit, owner, Happening::ActionCreate).map(drop)
}

async fn renew(call: Call, input: Leasing) -> Result<Leased> {
    Ok(Leased { lease: LeaseView::of(&take(call, input, Move::Renew).await?.0) })
}

#[derive(Serialize, ToSchema)]
struct Released {
    /// False if there was no lease.
    released: bool,
}

async fn release(call: Call, input: With<OfAction, Holding>) -> Result<Released> {
    Ok(Released { released: take(call, With(input, Term::default()), Move::Release).await?.1 })
}

async fn get(call: Call, OfAction { action_id }: OfAction) -> Result<Leased> {
    let conn = &mut call.read().await?;
    let (action, now) =
        (Record::<Action>::find(conn, &call.caller, "action_id", &action_id).await?, conn.now().await?);
    let lease = action.and_then(|mut action| {
        action.body.lapse(now);
        LeaseView::of(&action)
    });
    Ok(Leased { lease })
}
