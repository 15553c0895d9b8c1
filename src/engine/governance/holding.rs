//! From a verdict of "not without approval" to a request that waits.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::secrets::{Screen, ScreenMode};
use ai_memory_core::model::{Act, Memory, Time, digest, rules};
use ai_memory_store::acl::precedents::Case;
use ai_memory_store::auth::{Caller, Delegation};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::homes;
use ai_memory_store::tables::pending::{
    self, Docket, Hold, MAX_REQUEST_BYTES, Pending, PendingStatus, Request, Sent,
};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::judge::refused;
use crate::app::{Call, Decree};

const HOLD: &str = "hold";
const MAX_OPEN_PER_PRINCIPAL: i64 = 1000;

/// Nothing has been done yet. It is, once it is approved.
#[derive(Clone, Serialize, ToSchema)]
pub struct Held {
    #[schema(inline)]
    status: PendingStatus,
    pending_id: String,
    reason: String,
    action: Act,
    namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory_id: Option<String>,
}

/// Whether an operation's answer is a [`Held`].
pub fn is_held(answer: &Value) -> bool {
    answer["status"] == "pending" && answer["pending_id"].is_string()
}

/// Fails with `APPROVAL_REQUIRED`, unless an approval or a precedent has answered this hold.
pub(super) fn raise(caller: &Caller, hold: Hold, reason: String) -> Result<()> {
    if caller.approval.iter().any(|approval| approval.waivers.contains(&hold.held_by)) {
        return Ok(());
    }
    let case =
        Case { principal: caller.principal.clone(), action: hold.action, namespace: hold.namespace.clone() };
    let mut precedents = caller.roster.precedents.iter().filter(|precedent| precedent.holds());
    match precedents.find(|precedent| precedent.case == case && precedent.held_by == hold.held_by) {
        Some(precedent) if precedent.terms.allows => Ok(()),
        Some(precedent) => Err(refused(format!(
            "{reason}, and `{}` has refused that in advance",
            precedent.terms.decided_by
        ))),
        None => Err(Error::new(Code::ApprovalRequired, reason)
            .with(HOLD, serde_json::to_value((hold, case.principal))?)),
    }
}

/// For a request that only names the memory whose text it writes: the approval is for what that said.
pub fn require_as_reviewed(caller: &Caller, source: &Memory) -> Result<()> {
    match caller.approval.iter().all(|approval| source.updated_at < approval.held_at) {
        true => Ok(()),
        false => Err(Error::conflict(format!(
            "memory `{}` has changed since this was asked; ask again",
            source.id
        ))),
    }
}

/// Makes the request wait, if that is what `error` asks for. Any other error is given back.
pub async fn hold(call: &Call, operation: &str, sent: Sent, mut error: Error) -> Result<Held> {
    let Some(hold) = error.details.remove(HOLD) else { return Err(error) };
    // The input may have named the requester, so that is whoever was judged.
    let ((hold, requested_by), Call { app, caller, .. }): ((Hold, String), _) =
        (serde_json::from_value(hold)?, call);
    // It is kept as it was signed, so a secret in it cannot be redacted.
    if app.config.storage.secret_screen_mode != ScreenMode::Off {
        Screen::new(ScreenMode::Refuse).input(&sent.input)?;
    }
    let text = serde_json::to_vec(&sent)?;
    let parts = [requested_by.as_bytes(), operation.as_bytes(), hold.held_by.as_bytes(), &text];
    let request = Request {
        fingerprint: digest("ai-memory/request-fingerprint/v1", &parts).to_string(),
        sent,
        reason: error.message,
        delegation: Delegation::of(caller),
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
    let docket =
        Docket { operation: operation.to_owned(), hold, votes: Vec::new(), decided_by: None, failure: None };
    let (reason, ttl_secs) = (request.reason.clone(), app.config.permissions.approval_ttl_secs);
    let pending_id = call.decide(Filing { requested_by, docket, request, ttl_secs }).await?;
    Ok(Held { status: PendingStatus::Pending, pending_id, reason, action, namespace, memory_id })
}

struct Filing {
    requested_by: String,
    docket: Docket,
    request: Request,
    ttl_secs: u32,
}

impl Decree for Filing {
    type Outcome = String;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<String> {
        let query = Sql::new(
            "SELECT COUNT(*) AS count, MAX(CASE WHEN fingerprint = ? THEN id END) AS same FROM pending \
             WHERE tenant_id = @tenant AND status = 'pending' AND requested_by = ? AND expires_at > ?",
        );
        let open = commit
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
        let (id, now) = (uuid::Uuid::new_v4().to_string(), commit.stamp());
        homes::claim(commit, &caller.principal, pending::home_of(&id)).await?;
        let pending = Pending {
            id,
            requested_by: self.requested_by.clone(),
            status: PendingStatus::Pending,
            requested_at: now,
            expires_at: now.plus_seconds(self.ttl_secs.into()),
            stamp: now,
            docket: self.docket.clone(),
            request: Some(self.request.clone()),
        };
        pending.put(commit, &caller.principal).map(|()| pending.id)
    }
}
