//! What the dispatcher does because there are other sites.

use std::sync::Arc;

use ai_memory_agents::coordination;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId, rules};
use ai_memory_engine::app::{App, Op};
use ai_memory_federation::mesh::{Forward, Tally};
use ai_memory_store::auth::{Access, Caller, Vouched};
use ai_memory_store::tables::homes;
use serde_json::Value;

/// The operator must be able to watch a catch-up, and probes to see that the daemon lives.
pub async fn once_caught_up(app: &App, caller: Caller, op: &Op) -> Result<Caller> {
    if matches!(op.access, Access::Public | Access::Operator) || !app.mesh.until_caught_up().await? {
        return Ok(caller);
    }
    // Its revocation may have been among what arrived.
    app.gate.rosters.current(caller.tenant).await?;
    app.gate.readmit(&caller).await
}

/// The answer of another site, if the decision is that site's to make.
pub async fn forward(app: &App, caller: &Caller, op: &Op, input: &Object) -> Result<Option<Value>> {
    let Some(subject_of) = op.home else { return Ok(None) };
    // The input itself travels as it was signed.
    let mut with_whole_ids = input.clone();
    Box::pin(crate::short_ids::expand(app, caller, op, &mut with_whole_ids)).await?;
    let Some(subject) = subject_of(&with_whole_ids) else { return Ok(None) };
    let mut conn = app.db.read(caller.tenant).await?;
    let record = subject.strip_prefix(coordination::SUBJECT);
    let home = match record {
        Some(id) => coordination::home_of(&mut conn, &app.db.site(), id).await?,
        None => homes::find(&mut conn, &subject).await?,
    };
    drop(conn);
    let Some(home) = home.filter(|home| home.site != app.db.site()) else { return Ok(None) };
    let named = record.map(|_| coordination::caller_named_in(&app.config, caller, input)).transpose()?;
    let caller_there = Vouched::of(named.as_ref().unwrap_or(caller));
    let request = Forward { operation: op.name.to_owned(), input: input.clone(), caller: caller_there };
    app.mesh.forward(caller.tenant, &home, request).await.map(Some)
}

/// Runs what a peer has forwarded. It is never forwarded again.
pub async fn answer_for_peer(app: &Arc<App>, tenant: TenantId, request: Forward) -> Result<Value> {
    let Forward { operation, input, caller: vouched } = request;
    let op = crate::ops().iter().find(|op| op.name == operation && op.home.is_some());
    let op = op.ok_or_else(|| Error::forbidden("a peer cannot forward this operation"))?;
    rules::no_nul(&input)?;
    app.mesh.until_caught_up().await?;
    let admitted = app.admit(vouched.pass(tenant)?, vouched.surface, Some(&vouched.agent)).await?;
    let caller = vouched.complete(admitted);
    caller.require(op.access)?;
    crate::run(app, caller, op, input).await
}

pub fn with_tally(mut answer: Value, tally: Option<Tally>) -> Result<Value> {
    match (answer.as_object_mut(), tally) {
        (Some(members), Some(Tally::Met { acks })) => {
            drop(members.insert("quorum_acks".to_owned(), acks.into()))
        }
        (Some(members), Some(Tally::Missed(shortfall))) => {
            members.extend(serde_json::from_value::<Object>(serde_json::to_value(shortfall)?)?);
        }
        _ => {}
    }
    Ok(answer)
}
