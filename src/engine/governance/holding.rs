//! Turns an `APPROVAL_REQUIRED` error into a stored request that waits for approval.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::USER_ID;
use ai_memory_core::model::secrets::{ScreenMode, SecretScreen};
use ai_memory_core::model::{Act, Memory, Time, digest, rules};
use ai_memory_store::acl::precedents::Case;
use ai_memory_store::auth::{Caller, Delegation};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::homes;
use ai_memory_store::tables::pending::{
    self, ApprovalState, Hold, MAX_REQUEST_BYTES, Pending, PendingStatus, Request, SentInput,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::policy::governance_error;
use crate::app::{Command, RequestContext};

const HOLD: &str = "hold";
const MAX_OPEN_PER_PRINCIPAL: i64 = 1000;

/// The request waits for approval, and has not run yet.
#[derive(Clone, Serialize, serde::Deserialize, ToSchema)]
pub struct Held {
    #[schema(inline)]
    pub status: PendingStatus,
    pub pending_id: String,
    pub reason: String,
    pub action: Act,
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_id: Option<String>,
}

/// Fails with `APPROVAL_REQUIRED`, unless an approval or a precedent has already decided this hold. A
/// precedent that denies the action causes a refusal.
pub(super) fn require_approval(caller: &Caller, hold: Hold, reason: String) -> Result<()> {
    if caller.approval.iter().any(|approval| approval.waivers.contains(&hold.held_by)) {
        return Ok(());
    }
    let case =
        Case { principal: caller.principal.clone(), action: hold.action, namespace: hold.namespace.clone() };
    let mut precedents = caller.acl.precedents.iter().filter(|precedent| precedent.is_active());
    match precedents.find(|precedent| precedent.case == case && precedent.held_by == hold.held_by) {
        Some(precedent) if precedent.verdict.allows => Ok(()),
        Some(precedent) => Err(governance_error(format!(
            "{reason}, and `{}` has refused that in advance",
            precedent.verdict.decided_by
        ))),
        None => Err(Error::new(Code::ApprovalRequired, reason)
            .with(HOLD, serde_json::to_value((hold, case.principal))?)),
    }
}

/// Fails if `source` has changed since the request was held. A request that refers to a memory's text only by
/// id was approved for the text as it was then.
pub fn require_unchanged_since_held(caller: &Caller, source: &Memory) -> Result<()> {
    if caller.approval.iter().all(|approval| source.updated_at < approval.held_at) {
        Ok(())
    } else {
        Err(Error::conflict(format!("memory `{}` has changed since this was asked; ask again", source.id)))
    }
}

/// Stores the request as pending if `error` asks for approval. Any other error is returned unchanged.
pub async fn hold_for_approval(
    ctx: &RequestContext,
    operation: &str,
    sent: SentInput,
    mut error: Error,
) -> Result<Held> {
    let Some(hold) = error.details.remove(HOLD) else { return Err(error) };
    // A held request is read by its approvers, and would outlive the erasure of its user.
    if ctx.caller.user_id().is_some() || sent.input.get(USER_ID).is_some_and(|id| !id.is_null()) {
        return Err(Error::new(
            Code::GovernanceRefused,
            format!("{}; a call for a user cannot wait for that", error.message),
        ));
    }
    // Take the requester from the error and not from the caller, since the input may have named the principal
    // that the policy was evaluated for.
    let (hold, requested_by): (Hold, String) = serde_json::from_value(hold)?;
    let RequestContext { app, caller, .. } = ctx;
    // The input is stored exactly as it was signed, so a secret in it must be refused and cannot be redacted.
    if app.config.storage.secret_screen_mode != ScreenMode::Off {
        SecretScreen::new(ScreenMode::Refuse).input(&sent.input)?;
    }
    let text = serde_json::to_vec(&sent)?;
    let parts = [requested_by.as_bytes(), operation.as_bytes(), hold.held_by.as_bytes(), &text];
    let request = Request {
        fingerprint: digest("ai-memory/request-fingerprint/v1", &parts).to_string(),
        sent,
        reason: error.message,
        delegation: Delegation::from_caller(caller),
        asked_at: caller.asked_at(),
        waivers: caller.approval.as_ref().map(|approval| approval.waivers.clone()).unwrap_or_default(),
        salt: hex::encode(rand::random::<[u8; 16]>()),
    };
    let fits = serde_json::to_vec(&request)?.len() <= MAX_REQUEST_BYTES;
    rules::require(
        fits,
        "body",
        format_args!("must wait for approval, and so may have {MAX_REQUEST_BYTES} bytes"),
    )?;
    let Hold { action, namespace, memory_id, .. } = hold.clone();
    let approval_state = ApprovalState {
        operation: operation.to_owned(),
        hold,
        votes: Vec::new(),
        decided_by: None,
        failure: None,
    };
    let reason = request.reason.clone();
    let ttl_secs = app.config.permissions.approval_ttl_secs;
    let pending_id = ctx.execute(CreatePending { requested_by, approval_state, request, ttl_secs }).await?;
    Ok(Held { status: PendingStatus::Pending, pending_id, reason, action, namespace, memory_id })
}

struct CreatePending {
    requested_by: String,
    approval_state: ApprovalState,
    request: Request,
    ttl_secs: u32,
}

impl Command for CreatePending {
    type Outcome = String;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<String> {
        let query = Sql::new(
            "SELECT COUNT(*) AS count, MAX(CASE WHEN fingerprint = ? THEN id END) AS same FROM pending \
             WHERE tenant_id = @tenant AND status = 'pending' AND requested_by = ? AND expires_at > ?",
        );
        let open = txn
            .conn()
            .one(query.bind(&self.request.fingerprint).bind(&self.requested_by).bind(Time::now()))
            .await?;
        if let Some(same) = open.get("same")? {
            return Ok(same);
        }
        if open.get::<i64>("count")? >= MAX_OPEN_PER_PRINCIPAL {
            let message = format!(
                "`{}` already has {MAX_OPEN_PER_PRINCIPAL} requests that wait for approval",
                self.requested_by
            );
            return Err(Error::new(Code::QuotaExceeded, message).with("limit", "pending_requests"));
        }
        let id = uuid::Uuid::new_v4().to_string();
        let now = txn.stamp();
        homes::claim(txn, &caller.principal, pending::home_subject(&id)).await?;
        let pending = Pending {
            id,
            requested_by: self.requested_by.clone(),
            status: PendingStatus::Pending,
            requested_at: now,
            expires_at: now.plus_seconds(self.ttl_secs.into()),
            stamp: now,
            approval: self.approval_state.clone(),
            request: Some(self.request.clone()),
        };
        pending.put(txn, &caller.principal)?;
        Ok(pending.id)
    }
}
