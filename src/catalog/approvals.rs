//! Operations that approve or reject held requests. They are in the catalog because an approved request goes
//! through the dispatcher again.

use std::sync::Arc;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Object, Remember};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, Reply, RequestContext, With};
use ai_memory_engine::governance::pending::{EXAMPLE_ID, PendingId};
use ai_memory_engine::governance::vote::{self, Vote, VoteOutcome};
use ai_memory_engine::governance::{Held, hooks};
use ai_memory_store::auth::{Access, Approval};
use ai_memory_store::tables::pending::{self, Pending, PendingStatus};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const PENDING_APPROVE: OpId<VerdictInput, PendingDecisionResponse> = OpId::new("pending_approve");
pub const PENDING_REJECT: OpId<VerdictInput, PendingDecisionResponse> = OpId::new("pending_reject");
pub const APPROVAL_DECIDE: OpId<With<VerdictInput, DecisionInput>, PendingDecisionResponse> =
    OpId::new("approval_decide");

pub fn ops() -> Vec<Op> {
    let verdict = |op: Op| op.verdict().at_home(home_subject);
    vec![
        verdict(Op::new(PENDING_APPROVE, Access::Write, "Approve a held request, which then runs", approve))
            .route(Method::Post, "/pending/{id}/approve")
            .or_status(202)
            .tool(Family::Governance)
            .command("pending approve", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
        verdict(Op::new(
            PENDING_REJECT,
            Access::Write,
            "Reject a held request, or withdraw your own",
            reject,
        ))
        .route(Method::Post, "/pending/{id}/reject")
        .tool(Family::Governance)
        .command("pending reject", &["id"])
        .prints("rejected {id}")
        .example(json!({ "id": EXAMPLE_ID })),
        verdict(Op::new(APPROVAL_DECIDE, Access::Write, "Approve or reject a held request", decide))
            .route(Method::Post, "/approvals/{id}")
            .example(json!({ "id": EXAMPLE_ID, "decision": "approve" })),
    ]
}

fn home_subject(input: &Object) -> Option<String> {
    input.get("id")?.as_str().map(pending::home_subject)
}

#[derive(Deserialize, ToSchema)]
pub struct RememberInput {
    #[serde(default)]
    remember: Remember,
}

string_enum! {
    ApprovalDecision { Approve, Deny }
}

#[derive(Deserialize, ToSchema)]
pub struct DecisionInput {
    decision: ApprovalDecision,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PendingDecisionResponse {
    pub id: String,
    pub status: PendingStatus,
    pub approved: bool,
    pub rejected: bool,
    /// Whether the request has been carried out.
    pub executed: bool,
    pub decided_by: Option<String>,
    pub memory_id: Option<String>,
    pub remember: Remember,
    pub votes: usize,
    pub quorum: usize,
    /// The reason why the request could no longer be carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The id of the new held request, if another policy or hook also requires approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_pending_id: Option<String>,
}

type VerdictInput = With<PendingId, RememberInput>;

async fn approve(ctx: RequestContext, verdict: VerdictInput) -> Result<Reply<PendingDecisionResponse>> {
    decide(ctx, With(verdict, DecisionInput { decision: ApprovalDecision::Approve })).await
}

async fn reject(ctx: RequestContext, verdict: VerdictInput) -> Result<Reply<PendingDecisionResponse>> {
    decide(ctx, With(verdict, DecisionInput { decision: ApprovalDecision::Deny })).await
}

async fn decide(
    ctx: RequestContext,
    With(verdict, DecisionInput { decision }): With<VerdictInput, DecisionInput>,
) -> Result<Reply<PendingDecisionResponse>> {
    let With(PendingId { id }, RememberInput { remember }) = verdict;
    let RequestContext { app, caller, .. } = &ctx;
    let vote = Vote { id, voter: caller.clone(), approves: decision == ApprovalDecision::Approve, remember };
    let describe = |pending: &Pending| {
        let Pending { id, requested_by, approval, status, .. } = pending;
        json!({
            "pending_id": id, "namespace": approval.hold.namespace, "action_type": approval.hold.action,
            "memory_id": approval.hold.memory_id, "requested_by": requested_by, "status": status,
            "decision": decision, "remember": remember,
        })
    };
    let open = vote.authorize(&mut ctx.read().await?, caller).await?;
    hooks::run_pre_hooks(app, caller, HookEvent::PreGovernanceDecision, &[], || describe(&open)).await?;
    let (pending, outcome) = match ctx.commit(vote.clone()).await? {
        VoteOutcome::Recorded(pending) => (pending, None),
        VoteOutcome::QuorumReached(pending) => {
            let outcome = replay_or_close(&ctx, &vote, pending).await?;
            (vote::find_for_caller(&mut ctx.read().await?, caller, &vote.id).await?.0, Some(outcome))
        }
    };
    hooks::run_post_hooks(app, caller, HookEvent::PostGovernanceDecision, || describe(&pending)).await;
    let reply = outcome.as_ref().and_then(|outcome| outcome.as_ref().ok());
    // An operation on several rows holds each by itself, and lists those in `pending`.
    let held_again = reply
        .and_then(|reply| reply.held.clone().or_else(|| Held::deserialize(&reply.body["pending"][0]).ok()));
    let Pending { id, status, approval, .. } = pending;
    let decided = PendingDecisionResponse {
        id,
        status,
        approved: outcome.is_some(),
        rejected: status == PendingStatus::Rejected,
        executed: reply.is_some_and(|reply| reply.held.is_none()),
        next_pending_id: held_again.map(|held| held.pending_id),
        failure: outcome.and_then(Result::err).map(|refusal| refusal.message),
        decided_by: approval.decided_by,
        memory_id: approval.hold.memory_id,
        remember,
        votes: approval.votes.len(),
        quorum: approval.hold.approver.quorum(),
    };
    Ok(Reply::with_other_status_if(status == PendingStatus::Pending, decided))
}

/// Runs an approved request. An inner error is a refusal, which has closed the request as failed. After an
/// outer error, the request stays open and can be approved again.
async fn replay_or_close(ctx: &RequestContext, vote: &Vote, pending: Pending) -> Result<Result<Reply>> {
    match replay(ctx, vote, pending).await {
        Err(error) if error.is_server_error() || error.code == Code::QuotaExceeded => Err(error),
        // If a concurrent approval has already closed the request, this commit is refused too.
        Err(refusal) => ctx.commit(vote.failure_change(refusal.code)).await.map(|()| Err(refusal)),
        answer => Ok(answer),
    }
}

/// Runs a held request as its requester, with the permissions that the requester has now.
async fn replay(
    ctx: &RequestContext,
    vote: &Vote,
    Pending { approval, request, requested_at, .. }: Pending,
) -> Result<Reply> {
    let op = crate::op_named(&approval.operation).filter(|op| op.is_holdable);
    let (op, request) = op.zip(request).ok_or_else(|| Error::conflict("this site cannot run the request"))?;
    let mut requester =
        request.delegation.resume(&ctx.app.config, &ctx.app.authenticator, ctx.caller.tenant).await?;
    requester.require(op.access)?;
    let waivers = request.waivers.into_iter().chain([approval.hold.held_by]).collect();
    requester.approval =
        Some(Arc::new(Approval { asked_at: request.asked_at, held_at: requested_at, waivers }));
    let replay = ctx.fork(requester, None);
    replay.add_commit_hook(vote.approval_hook());
    crate::run_or_hold_for_approval(&replay, op, request.sent).await
}
