//! The dispatcher's steps for federation: waiting for the startup catch-up, forwarding to a home site, and
//! reporting the quorum.

use std::sync::Arc;

use ai_memory_agents::coordination;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId, rules};
use ai_memory_engine::app::{App, Op, Reply};
use ai_memory_federation::mesh::ForwardedRequest;
use ai_memory_store::auth::{Access, Caller, ForwardedCaller};
use ai_memory_store::tables::homes;
use serde_json::Value;

/// Waits until a starting daemon has caught up with its peers. Public and operator operations do not wait, so
/// that probes work and the operator can watch the catch-up.
pub async fn wait_for_catch_up(app: &App, caller: Caller, op: &Op) -> Result<Caller> {
    if matches!(op.access, Access::Public | Access::Operator) || !app.mesh.wait_until_caught_up().await? {
        return Ok(caller);
    }
    // Authorize the caller again, since the catch-up may have brought a revocation of its credential.
    app.authenticator.acls.current(caller.tenant).await?;
    app.authenticator.reauthorize(&caller).await
}

/// Forwards the request if another site is the home site of its subject, and returns that site's response.
/// Returns `None` if the request should run here.
pub async fn forward_to_home(app: &App, caller: &Caller, op: &Op, input: &Object) -> Result<Option<Reply>> {
    let Some(subject_of) = op.home else { return Ok(None) };
    // Expand short ids in a copy, since the input must be forwarded exactly as it was signed.
    let mut with_whole_ids = input.clone();
    Box::pin(crate::short_ids::expand(app, caller, op, &mut with_whole_ids)).await?;
    let Some(subject) = subject_of(&with_whole_ids) else { return Ok(None) };
    let mut conn = app.db.read(caller.tenant).await?;
    let record = subject.strip_prefix(coordination::HOME_SUBJECT_PREFIX);
    let home = match record {
        Some(id) => coordination::find_home(&mut conn, &app.db.site(), id).await?,
        None => homes::find(&mut conn, &subject).await?,
    };
    drop(conn);
    let Some(home) = home.filter(|home| home.site != app.db.site()) else { return Ok(None) };
    let named =
        record.map(|_| coordination::caller_for_forwarding(&app.config, caller, input)).transpose()?;
    let caller_there = ForwardedCaller::from_caller(named.as_ref().unwrap_or(caller));
    let request =
        ForwardedRequest { operation: op.name.to_owned(), input: input.clone(), caller: caller_there };
    Ok(Some(Reply::from_json(app.mesh.forward(caller.tenant, &home, request).await?)))
}

/// Runs a request that a peer has forwarded. The request is never forwarded again.
pub async fn run_forwarded(app: &Arc<App>, tenant: TenantId, request: ForwardedRequest) -> Result<Value> {
    let ForwardedRequest { operation, input, caller: vouched } = request;
    let op = crate::op_named(&operation).filter(|op| op.home.is_some());
    let op = op.ok_or_else(|| Error::forbidden("a peer cannot forward this operation"))?;
    rules::no_nul(&input)?;
    app.mesh.wait_until_caught_up().await?;
    let authorized = app.authorize(vouched.identity(tenant)?, vouched.surface, Some(&vouched.agent)).await?;
    let caller = vouched.complete(authorized);
    caller.require(op.access)?;
    Ok(crate::run_idempotently(app, caller, op, input).await?.to_json())
}
