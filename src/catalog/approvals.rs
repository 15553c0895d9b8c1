//! Verdicts on held requests. They are here because an approved request goes through the dispatcher again.

use std::sync::Arc;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Object, Remember};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::governance::ballot::{self, Ballot, Count};
use ai_memory_engine::governance::pending::{EXAMPLE_ID, OfRequest};
use ai_memory_engine::governance::{hooks, is_held};
use ai_memory_store::auth::{Access, Approval};
use ai_memory_store::tables::pending::{self, Pending, PendingStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

pub fn ops() -> Vec<Op> {
    let verdict = |op: Op| op.verdict().at_home(home);
    vec![
        verdict(Op::new(
            "pending_approve",
            Access::Write,
            "Approve a held request, which then runs",
            approve,
        ))
        .route(Method::Post, "/pending/{id}/approve")
        .or_status(202, |answer| answer["status"] == "pending")
        .tool(Family::Governance)
        .command("pending approve", &["id"])
        .example(json!({ "id": EXAMPLE_ID })),
        verdict(Op::new(
            "pending_reject",
            Access::Write,
            "Reject a held request, or withdraw your own",
            reject,
        ))
        .route(Method::Post, "/pending/{id}/reject")
        .tool(Family::Governance)
        .command("pending reject", &["id"])
        .says("rejected {id}")
        .example(json!({ "id": EXAMPLE_ID })),
        verdict(Op::new("approval_decide", Access::Write, "Approve or reject a held request", decide))
            .route(Method::Post, "/approvals/{id}")
            .example(json!({ "id": EXAMPLE_ID, "decision": "approve" })),
    ]
}

fn home(input: &Object) -> Option<String> {
    input.get("id")?.as_str().map(pending::home_of)
}

#[derive(Deserialize, ToSchema)]
struct Remembering {
    #[serde(default)]
    remember: Remember,
}

words! {
    ApprovalDecision { Approve, Deny }
}

#[derive(Deserialize, ToSchema)]
struct Deciding {
    decision: ApprovalDecision,
}

#[derive(Serialize, ToSchema)]
struct Decided {
    id: String,
    status: PendingStatus,
    approved: bool,
    rejected: bool,
    /// Whether the request has been carried out.
    executed: bool,
    decided_by: Option<String>,
    memory_id: Option<String>,
    remember: Remember,
    votes: usize,
    quorum: usize,
    /// Why it could no longer be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    /// If another policy or hook holds it too, the request that waits now.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_pending_id: Option<String>,
}

type Verdict = With<OfRequest, Remembering>;

async fn approve(call: Call, verdict: Verdict) -> Result<Decided> {
    decide(call, With(verdict, Deciding { decision: ApprovalDecision::Approve })).await
}

async fn reject(call: Call, verdict: Verdict) -> Result<Decided> {
    decide(call, With(verdict, Deciding { decision: ApprovalDecision::Deny })).await
}

async fn decide(
    call: Call,
    With(verdict, Deciding { decision }): With<Verdict, Deciding>,
) -> Result<Decided> {
    let (With(OfRequest { id }, Remembering { remember }), Call { app, caller, .. }) = (verdict, &call);
    let ballot =
        Ballot { id, voter: caller.clone(), approves: decision == ApprovalDecision::Approve, remember };
    let describe = |pending: &Pending| {
        let Pending { id, requested_by, docket, status, .. } = pending;
        json!({
            "pending_id": id, "namespace": docket.hold.namespace, "action_type": docket.hold.action,
            "memory_id": docket.hold.memory_id, "requested_by": requested_by, "status": status,
            "decision": decision, "remember": remember,
        })
    };
    let open = ballot.admit(&mut call.read().await?, caller).await?;
    hooks::before(app, caller, HookEvent::PreGovernanceDecision, &[], || describe(&open)).await?;
    let (pending, outcome) = match call.commit(ballot.clone()).await? {
        Count::Recorded(pending) => (pending, None),
        Count::Due(pending) => {
            let outcome = execute(&call, &ballot, pending).await?;
            (ballot::look_up(&mut call.read().await?, caller, &ballot.id).await?.0, Some(outcome))
        }
    };
    hooks::after(app, caller, HookEvent::PostGovernanceDecision, || describe(&pending)).await;
    let answer = outcome.as_ref().and_then(|outcome| outcome.as_ref().ok());
    let Pending { id, status, docket, .. } = pending;
    Ok(Decided {
        id,
        status,
        approved: outcome.is_some(),
        rejected: status == PendingStatus::Rejected,
        executed: answer.is_some_and(|answer| !is_held(answer)),
        next_pending_id: answer
            .and_then(|answer| [answer, &answer["pending"][0]].into_iter().find(|it| is_held(it)))
            .and_then(|held| held["pending_id"].as_str())
            .map(Into::into),
        failure: outcome.and_then(Result::err).map(|refusal| refusal.message),
        decided_by: docket.decided_by,
        memory_id: docket.hold.memory_id,
        remember,
        votes: docket.votes.len(),
        quorum: docket.hold.approver.quorum(),
    })
}

/// The inner error is a refusal that has closed the request. After the outer one, it can be approved again.
async fn execute(call: &Call, ballot: &Ballot, pending: Pending) -> Result<Result<Value>> {
    match replay(call, ballot, pending).await {
        Err(error) if error.is_ours() || error.code == Code::QuotaExceeded => Err(error),
        // If a rival's approval came first, this is refused too.
        Err(refusal) => call.commit(ballot.failed(refusal.code)).await.map(|()| Err(refusal)),
        answer => Ok(answer),
    }
}

/// As its requester, with the rights that the requester has now.
async fn replay(
    call: &Call,
    ballot: &Ballot,
    Pending { docket, request, requested_at, .. }: Pending,
) -> Result<Value> {
    let op = crate::ops().iter().find(|op| op.name == docket.operation && op.is_holdable);
    let (op, request) = op.zip(request).ok_or_else(|| Error::conflict("this site cannot run the request"))?;
    let mut requester =
        request.delegation.resume(&call.app.config, &call.app.gate, call.caller.tenant).await?;
    requester.require(op.access)?;
    let waivers = request.waivers.into_iter().chain([docket.hold.held_by]).collect();
    requester.approval =
        Some(Arc::new(Approval { asked_at: request.asked_at, held_at: requested_at, waivers }));
    let replay = call.branch(requester, None);
    replay.carry(ballot.passed());
    crate::perform(&replay, op, request.sent).await
}
