//! Operations that acquire, renew, release and read an action's lease directly.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, Scope};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::Access;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{CoordinationEvent, Record};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::action::{Action, LeaseView, Task};
use super::update::{ActionUpdate, LeaseHolderParams, LeaseTtlParams, UpdateKind};
use super::{EXAMPLE_ID, empty_object, home_subject};

pub const LEASE_ACQUIRE: OpId<With<LeaseRequest, LeaseAcquireRequest>, LeaseResponse> =
    OpId::new("lease_acquire");
pub const LEASE_RENEW: OpId<LeaseRequest, LeaseResponse> = OpId::new("lease_renew");
pub const LEASE_RELEASE: OpId<With<ActionIdRequest, LeaseHolderParams>, LeaseReleaseResponse> =
    OpId::new("lease_release");
pub const LEASE_GET: OpId<ActionIdRequest, LeaseResponse> = OpId::new("lease_get");

pub fn ops() -> Vec<Op> {
    let path = "/leases/{action_id}";
    let of_action = |op: Op| op.tool(Family::Power).example(json!({ "action_id": EXAMPLE_ID }));
    let decided = |op: Op| of_action(op).at_home(|input| home_subject(input, "action_id"));
    vec![
        decided(Op::new(
            LEASE_ACQUIRE,
            Access::Write,
            "Take an action's lease, if it is free or yours",
            acquire,
        ))
        .route(Method::Post, path)
        .command("leases acquire", &["action_id"]),
        decided(Op::new(LEASE_RENEW, Access::Write, "Extend your lease before it runs out", renew))
            .route(Method::Put, path)
            .command("leases renew", &["action_id"]),
        decided(Op::new(
            LEASE_RELEASE,
            Access::Write,
            "Give up your lease, which returns the action to the frontier",
            release,
        ))
        .route(Method::Delete, path)
        .command("leases release", &["action_id"]),
        of_action(Op::new(LEASE_GET, Access::Read, "Say who holds an action's lease", get))
            .route(Method::Get, path)
            .command("leases get", &["action_id"]),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ActionIdRequest {
    /// The action's full id.
    pub action_id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LeaseResponse {
    /// The lease, or null if nobody holds the action.
    pub lease: Option<LeaseView>,
}

pub type LeaseRequest = With<With<ActionIdRequest, LeaseHolderParams>, LeaseTtlParams>;

async fn update_lease(
    ctx: RequestContext,
    With(With(target, holder), ttl): LeaseRequest,
    kind: UpdateKind,
) -> Result<(Record<Action>, bool)> {
    let (ctx, update) = ActionUpdate::new(ctx, target.action_id, kind, holder, ttl)?;
    ctx.execute(update).await
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct LeaseAcquireRequest {
    /// As in `action_claim`, refuse even the current holder, and require `fence` on each use.
    #[serde(default)]
    pub exclusive: bool,
}

async fn acquire(
    ctx: RequestContext,
    With(input, LeaseAcquireRequest { exclusive }): With<LeaseRequest, LeaseAcquireRequest>,
) -> Result<LeaseResponse> {
    let kind = if exclusive { UpdateKind::Claim } else { UpdateKind::Acquire };
    Ok(LeaseResponse { lease: LeaseView::from_action(&update_lease(ctx, input, kind).await?.0) })
}

/// Stages an action that exists only so that its lease can lock the memory `guarded`. This does no
/// authorization, so the enclosing write must have done it.
pub fn stage_lock(txn: &mut WriteTxn, id: &str, guarded: &Memory) -> Result<()> {
    let fields = guarded.fields();
    let owner = &guarded.state.owner;
    let assignee = (fields.scope() == Scope::Private).then(|| owner.clone());
    let task = Task {
        kind: "lock".to_owned(),
        title: guarded.id.clone(),
        payload: empty_object(),
        priority: 0,
        assignee,
        metadata: empty_object(),
    };
    let lock =
        Record { id: id.to_owned(), ..Record::new(txn, owner, &fields.namespace, Action::new(task, None)) };
    lock.put(txn, owner, CoordinationEvent::ActionCreate)?;
    Ok(())
}

async fn renew(ctx: RequestContext, input: LeaseRequest) -> Result<LeaseResponse> {
    Ok(LeaseResponse { lease: LeaseView::from_action(&update_lease(ctx, input, UpdateKind::Renew).await?.0) })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LeaseReleaseResponse {
    /// Whether a lease was released. False if there was none.
    pub released: bool,
}

async fn release(
    ctx: RequestContext,
    input: With<ActionIdRequest, LeaseHolderParams>,
) -> Result<LeaseReleaseResponse> {
    Ok(LeaseReleaseResponse {
        released: update_lease(ctx, With(input, LeaseTtlParams::default()), UpdateKind::Release).await?.1,
    })
}

async fn get(ctx: RequestContext, ActionIdRequest { action_id }: ActionIdRequest) -> Result<LeaseResponse> {
    let conn = &mut ctx.read().await?;
    let action = Record::<Action>::find(conn, &ctx.caller, "action_id", &action_id).await?;
    let now = conn.now().await?;
    let lease = action.and_then(|mut action| {
        action.body.expire_lease(now);
        LeaseView::from_action(&action)
    });
    Ok(LeaseResponse { lease })
}
