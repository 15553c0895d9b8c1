//! Operations that list held requests and precedents, and the expiry of held requests.

use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::{Act, Family, Object, SYSTEM, TenantId, Time};
use ai_memory_store::acl::precedents::{self, Case, Precedent};
use ai_memory_store::auth::signing::envelope::ATTESTATION;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::{SingleChange, WriteTxn};
use ai_memory_store::tables::pending::{self, ApprovalState, Pending, PendingStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::vote;
use crate::app::{App, Command, Method, NoInput, Op, OpId, RequestContext};

pub const EXAMPLE_ID: &str = "4ec5b047-ed52-4ea2-8498-8b73ab8a6e8e";
const EXPIRED_PER_COMMIT: usize = 100;

pub const PENDING_LIST: OpId<Selection, PendingListResponse> = OpId::new("pending_list");
pub const PENDING_GET: OpId<PendingId, PendingRequest> = OpId::new("pending_get");
pub const PRECEDENT_LIST: OpId<NoInput, Precedents> = OpId::new("precedent_list");
pub const PRECEDENT_FORGET: OpId<Case, Withdrawn> = OpId::new("precedent_forget");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            PENDING_LIST,
            Access::Read,
            "List the requests that were held for approval, newest first",
            list,
        )
        .route(Method::Get, "/pending")
        .tool(Family::Governance)
        .command("pending list", &[]),
        Op::new(PENDING_GET, Access::Read, "Show one held request, with what it would do", get)
            .route(Method::Get, "/pending/{id}")
            .tool(Family::Other)
            .command("pending show", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(PRECEDENT_LIST, Access::Read, "List the verdicts that are remembered", list_precedents)
            .route(Method::Get, "/precedents")
            .tool(Family::Other)
            .command("pending precedents", &[]),
        Op::new(
            PRECEDENT_FORGET,
            Access::Write,
            "Withdraw a remembered verdict, as its approver or an admin",
            forget,
        )
        .route(Method::Delete, "/precedents")
        .tool(Family::Other)
        .command("pending forget", &[])
        .example(json!({ "principal": "ana", "action": "store", "namespace": "shop/billing" })),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PendingRequest {
    pub id: String,
    pub action_type: Act,
    /// The operation that runs once the request is approved.
    pub operation: String,
    pub memory_id: Option<String>,
    pub namespace: String,
    /// The operation's input, shown to the requester and approvers. It is erased once the request is decided.
    #[schema(value_type = Option<Object>)]
    pub payload: Option<Object>,
    pub reason: Option<String>,
    pub requested_by: String,
    pub requested_at: Time,
    pub expires_at: Time,
    pub status: PendingStatus,
    /// Who may approve the request, in the form of a policy's `approver`.
    #[schema(value_type = Value)]
    pub approver: Value,
    pub approvals: Vec<PendingApproval>,
    pub quorum: usize,
    pub decided_by: Option<String>,
    /// The error code, if the operation failed after approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Code>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PendingApproval {
    pub agent_id: String,
    pub approved_at: Time,
}

impl From<Pending> for PendingRequest {
    fn from(pending: Pending) -> Self {
        let status = pending.effective_status();
        let is_open = pending.is_open();
        let ApprovalState { operation, hold, votes, decided_by, failure } = pending.approval;
        let (mut payload, reason) =
            pending.request.filter(|_| is_open).map(|it| (it.sent.input, it.reason)).unzip();
        // Remove the signature, or a reader could replay the request in its requester's name.
        for input in payload.iter_mut() {
            input.retain(|field, _| field != ATTESTATION && field != "signature");
        }
        Self {
            id: pending.id,
            action_type: hold.action,
            operation,
            memory_id: hold.memory_id,
            namespace: hold.namespace,
            payload,
            reason,
            requested_by: pending.requested_by,
            requested_at: pending.requested_at,
            expires_at: pending.expires_at,
            status,
            quorum: hold.approver.quorum(),
            approver: json!(hold.approver),
            approvals: votes
                .into_iter()
                .map(|it| PendingApproval { agent_id: it.agent_id, approved_at: it.approved_at })
                .collect(),
            decided_by,
            failure,
        }
    }
}

#[derive(Deserialize, ToSchema)]
pub struct Selection {
    status: Option<PendingStatus>,
    /// The most requests to return. The default is 100.
    limit: Option<usize>,
    /// The number of requests to skip.
    offset: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PendingListResponse {
    pub count: usize,
    /// `admin` if all requests are listed. `caller` if only the caller's own, and those that name the caller
    /// as an approver.
    pub owner_scope: String,
    pub pending: Vec<PendingRequest>,
}

async fn list(
    ctx: RequestContext,
    Selection { status, limit, offset }: Selection,
) -> Result<PendingListResponse> {
    let query = pending::listed_for(&ctx.caller);
    let query = match status {
        Some(PendingStatus::Pending) => {
            query.push(" AND status = 'pending' AND expires_at > ?").bind(Time::now())
        }
        Some(PendingStatus::Expired) => {
            query.push(" AND status IN ('pending', 'expired') AND expires_at <= ?").bind(Time::now())
        }
        other => query.and_if("status = ?", other.map(|status| status.to_string())),
    };
    let query = query
        .push(" ORDER BY requested_at DESC, id LIMIT ? OFFSET ?")
        .bind(ctx.page_size(limit, 100))
        .bind(offset.unwrap_or(0));
    let mut conn = ctx.read().await?;
    let mut pending = Vec::new();
    for held in conn.map(query, pending::decode).await? {
        let is_approver = held.is_open() && vote::is_approver(&mut conn, &ctx.caller, &held).await?;
        pending.push(redact_for(&ctx.caller, (held, is_approver)));
    }
    let owner_scope = if ctx.caller.require(Access::Admin).is_ok() { "admin" } else { "caller" };
    Ok(PendingListResponse { count: pending.len(), owner_scope: owner_scope.to_owned(), pending })
}

#[derive(Deserialize, ToSchema)]
pub struct PendingId {
    /// The pending request's full id.
    pub id: String,
}

async fn get(ctx: RequestContext, PendingId { id }: PendingId) -> Result<PendingRequest> {
    Ok(redact_for(&ctx.caller, vote::find_for_caller(&mut ctx.read().await?, &ctx.caller, &id).await?))
}

/// Hides a request's input unless the caller is its requester, is an approver or may see everything. An admin
/// may reject any request, but the text may be private.
fn redact_for(caller: &Caller, (mut pending, is_approver): (Pending, bool)) -> PendingRequest {
    pending
        .request
        .take_if(|_| !is_approver && !caller.sees_all() && pending.requested_by != caller.principal);
    pending.into()
}

#[derive(Serialize, ToSchema)]
pub struct Precedents {
    count: usize,
    precedents: Vec<Precedent>,
}

fn may_withdraw(caller: &Caller, precedent: &Precedent) -> bool {
    precedent.verdict.decided_by == caller.principal || caller.require(Access::Admin).is_ok()
}

async fn list_precedents(RequestContext { caller, .. }: RequestContext, _: NoInput) -> Result<Precedents> {
    let concerns = |it: &&Precedent| {
        it.is_active() && (it.case.principal == caller.principal || may_withdraw(&caller, it))
    };
    let precedents: Vec<_> = caller.acl.precedents.iter().filter(concerns).cloned().collect();
    Ok(Precedents { count: precedents.len(), precedents })
}

#[derive(Serialize, ToSchema)]
pub struct Withdrawn {
    removed: bool,
}

async fn forget(ctx: RequestContext, case: Case) -> Result<Withdrawn> {
    Ok(Withdrawn { removed: ctx.execute(WithdrawPrecedent(case)).await? })
}

struct WithdrawPrecedent(Case);

impl Command for WithdrawPrecedent {
    type Outcome = bool;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<bool> {
        let mut exists = false;
        for it in caller.acl.precedents.iter().filter(|it| it.case == self.0 && may_withdraw(caller, it)) {
            precedents::put(txn, &caller.principal, &it.case, &it.held_by, None)?;
            exists = true;
        }
        Ok(exists)
    }
}

/// Rejects and erases the held requests whose stored text satisfies `is_in`, as part of a purge. Returns how
/// many matched.
pub async fn reject_matching(
    ctx: &RequestContext,
    is_in: impl Fn(&str) -> bool,
    dry_run: bool,
) -> Result<usize> {
    let mut scan = pending::AUDITED.table.scan();
    let mut count = 0;
    loop {
        let Some(rows) = scan.next_rows(&mut ctx.read().await?).await? else { return Ok(count) };
        for row in rows {
            if row.get::<Option<&str>>("request")?.is_some_and(&is_in) {
                count += 1;
                if !dry_run {
                    ctx.execute(RejectPending(row.get("id")?)).await?;
                }
            }
        }
    }
}

struct RejectPending(String);

impl Command for RejectPending {
    type Outcome = ();

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<()> {
        let found = pending::find(txn.conn(), &self.0).await?;
        let Some(mut pending) = found.filter(|it| it.request.is_some()) else { return Ok(()) };
        pending.status = PendingStatus::Rejected;
        pending.stamp = txn.stamp();
        pending.request = None;
        pending.approval.decided_by = Some(caller.principal.clone());
        pending.put(txn, &caller.principal)
    }
}

/// Marks overdue requests as expired, which erases their inputs and emits an event for each.
pub async fn expire(app: &App, tenant: TenantId) -> Result<()> {
    while app.writer.commit(tenant, ExpirePending).await? == EXPIRED_PER_COMMIT {}
    Ok(())
}

struct ExpirePending;

impl SingleChange for ExpirePending {
    type Outcome = usize;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<usize> {
        let query =
            pending::AUDITED.table.select().push(" AND status = 'pending' AND expires_at <= ? LIMIT ?");
        let due = txn.conn().map(query.bind(Time::now()).bind(EXPIRED_PER_COMMIT), pending::decode).await?;
        for pending in &due {
            // Use the expiry time as the stamp, so that every site that expires the request writes an
            // identical row.
            let stamp = pending.expires_at;
            Pending { status: PendingStatus::Expired, stamp, request: None, ..pending.clone() }
                .put(txn, SYSTEM)?;
        }
        Ok(due.len())
    }
}
