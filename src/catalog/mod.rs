//! Every operation, and the one way to run any of them.

mod approvals;
mod capabilities;
mod checks;
mod format;
mod idempotency;
mod observed;
mod openapi;
mod short_ids;
mod sites;
mod tools;

use std::sync::{Arc, LazyLock};

pub use format::{FORMAT, Format, table};
pub use idempotency::{IDEMPOTENCY_KEY, REPLAYED};
pub use observed::count;
pub use openapi::openapi;
use serde_json::Value;
pub use sites::answer_for_peer;
pub use tools::{ToolDefinition, is_crowded, listed_tools, tool};

use crate::access::attestation::Verifier;
use crate::access::capability::{CAPABILITY, Token};
use crate::access::{Access, Caller};
use crate::app::{App, Call, Op, take_signed};
use crate::error::{Error, Result};
use crate::journal::{Entry, RecordKind};
use crate::model::{Object, fill_in, rules};
use crate::records::pending::Sent;
use crate::{
    admin, audit, browsing, coordination, events, governance, graph, knowledge, memory, notes, sessions,
    transfer, webhooks,
};

/// The prefix of every operation's routes.
pub const API: &str = "/api/v1";
/// The member of any input with which an operator chooses the tenant.
pub const TENANT: &str = "tenant";

static OPS: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let modules = [
        memory::store::ops::<knowledge::storing::WithTheLlm>,
        memory::bulk::ops,
        memory::recall::ops,
        memory::duplicates::ops,
        memory::observations::ops,
        memory::reembed::ops,
        memory::search::ops,
        memory::list::ops,
        memory::history::ops,
        memory::conflicts::ops,
        memory::update::ops,
        memory::promote::ops,
        memory::delete::ops,
        memory::sharing::ops,
        memory::purge::ops,
        memory::links::ops,
        memory::archive::ops,
        memory::gc::ops,
        memory::lasting::ops,
        memory::redating::ops,
        memory::stats::ops,
        memory::families::ops,
        memory::undo::ops,
        graph::query::ops,
        graph::paths::ops,
        graph::lineage::ops,
        graph::validity::ops,
        graph::entities::ops,
        graph::taxonomy::ops,
        graph::compaction::ops,
        graph::resolve::ops,
        knowledge::llm::ops,
        knowledge::tagging::ops,
        knowledge::contradictions::ops,
        knowledge::atoms::ops,
        knowledge::ingest::ops,
        knowledge::reflection::ops,
        knowledge::reflection_files::ops,
        knowledge::personas::ops,
        knowledge::calibration::ops,
        knowledge::skills::ops,
        knowledge::offload::ops,
        knowledge::turns::ops,
        knowledge::transcripts::ops,
        knowledge::replay::ops,
        knowledge::curator::ops,
        governance::standards::ops,
        governance::pending::ops,
        approvals::ops,
        governance::action_rules::ops,
        governance::hooks::ops,
        events::ops,
        events::messages::ops,
        webhooks::ops::ops,
        coordination::actions::ops,
        coordination::edges::ops,
        coordination::frontier::ops,
        coordination::leases::ops,
        coordination::signals::ops,
        coordination::checkpoints::ops,
        coordination::routines::ops,
        coordination::runs::ops,
        coordination::plan::ops,
        sessions::observing::ops,
        sessions::ending::ops,
        sessions::listing::ops,
        sessions::withdrawal::ops,
        sessions::handoffs::ops,
        sessions::briefing::ops,
        sessions::pages::ops,
        sessions::feedback::ops,
        sessions::query::ops,
        sessions::retention::ops,
        sessions::lint::ops,
        sessions::consolidation::ops,
        sessions::improvement::ops,
        sessions::proposals::ops,
        sessions::workstreams::ops,
        sessions::repositories::ops,
        notes::remembering::ops,
        notes::selection::ops,
        notes::digest::ops,
        notes::extraction::ops,
        notes::keyed::ops,
        notes::mirror::ops,
        browsing::overview::ops,
        browsing::browse::ops,
        browsing::neighbourhood::ops,
        browsing::quality::ops,
        browsing::conversations::ops,
        transfer::export::ops,
        transfer::import::ops,
        admin::agents::ops,
        admin::signing_keys::ops,
        admin::key_succession::ops,
        admin::tenants::ops,
        admin::tenant_data::ops,
        admin::api_keys::ops,
        admin::principals::ops,
        admin::grants::ops,
        admin::projects::ops,
        admin::quotas::ops,
        admin::federation::ops,
        admin::doctor::ops,
        admin::health::ops,
        audit::ops::ops,
        audit::forensic::ops,
        capabilities::ops,
    ];
    modules.into_iter().flat_map(|ops| ops()).collect()
});

pub fn ops() -> &'static [Op] {
    &OPS
}

/// For our own callers, who know the name.
pub fn op(name: &str) -> &'static Op {
    ops().iter().find(|op| op.name == name).unwrap_or_else(|| panic!("the catalog has no `{name}`"))
}

pub async fn dispatch(app: &Arc<App>, caller: Caller, op: &Op, input: Object) -> Result<Value> {
    observed::observed(op, (caller.surface, caller.tenant), Box::pin(route(app, caller, op, input))).await
}

/// To the tenant and the site where it is to run.
async fn route(app: &Arc<App>, caller: Caller, op: &Op, mut input: Object) -> Result<Value> {
    caller.require(op.access)?;
    let caller = sites::once_caught_up(app, caller, op).await?;
    // One bad row must not refuse the others, so rows are checked one by one.
    let rows = op.rows.and_then(|field| input.remove_entry(field));
    rules::no_nul(&input)?;
    input.extend(rows);
    checks::check(op, &input)?;

    let caller = match input.get(TENANT).filter(|tenant| !tenant.is_null() && op.access != Access::Public) {
        Some(Value::String(tenant)) => app.enter(caller, TENANT, tenant).await?,
        Some(_) => return Err(Error::invalid(TENANT, "must be a tenant's name or id")),
        None => caller,
    };
    if op.is_a_verdict {
        governance::ballot::require_proof(&app.config, &caller)?;
    }
    if let Some(answer) = sites::forward(app, &caller, op, &input).await? {
        return Ok(answer);
    }
    run(app, caller, op, input).await
}

/// At this site, and in the caller's tenant.
async fn run(app: &Arc<App>, caller: Caller, op: &Op, mut input: Object) -> Result<Value> {
    let caller = honour_capability(app, caller, op, input.remove(CAPABILITY)).await?;
    let call = Call::new(app, caller);
    match call.caller.idempotency_key.as_deref().filter(|_| op.writes()) {
        Some(key) => Box::pin(idempotency::once(&call, op, key, input)).await,
        None => complete(&call, op, input).await,
    }
}

/// As far as its quorum.
async fn complete(call: &Call, op: &Op, input: Object) -> Result<Value> {
    let answer = perform(call, op, input.into()).await?;
    sites::with_tally(answer, call.replicate().await)
}

/// Carries a request out, or else makes it wait for approval.
async fn perform(call: &Call, op: &Op, sent: Sent) -> Result<Value> {
    let kept = op.is_holdable.then(|| sent.clone());
    match (carry_out(call, op, sent).await, kept) {
        (Err(error), Some(sent)) => {
            Ok(serde_json::to_value(Box::pin(governance::hold(call, op.name, sent, error)).await?)?)
        }
        (outcome, _) => outcome,
    }
}

async fn carry_out(whole: &Call, op: &Op, Sent { mut input, defaults }: Sent) -> Result<Value> {
    // On a branch, so that a request which is held leaves its signature unspent.
    let (app, mut call) = (&whole.app, whole.branch(whole.caller.clone(), take_signed(&mut input)?));
    if op.authoring.is_none()
        && let Some(signed) = call.signed.take()
    {
        rules::require(op.writes(), "attestation", "only a write can be signed")?;
        let verifier = Verifier::load(&app.db, &app.config, &call.caller, false).await?;
        verifier.verify_request(op.name, signed)?.into_iter().for_each(|proof| call.carry(proof));
    }
    fill_in(&mut input, defaults);
    op.complete(&mut input, call.caller.surface);
    (call.zone, call.project) = (checks::localise(&mut input)?, checks::project_in(op, &input)?);
    Box::pin(short_ids::expand(app, &call.caller, op, &mut input)).await?;
    let turn = if op.scans { Some(app.scans.wait(Some(call.caller.tenant)).await) } else { None };
    let answer = op.run(call.clone(), input).await?;
    drop(turn);
    call.land_riders().await.map(|()| answer)
}

/// Adds what a capability token lends. If that is for a write, the journal has the verdict first.
async fn honour_capability(
    app: &App,
    mut caller: Caller,
    op: &Op,
    in_input: Option<Value>,
) -> Result<Caller> {
    let text = in_input
        .as_ref()
        .and_then(Value::as_str)
        .filter(|text| !text.is_empty())
        .or(caller.capability.as_deref());
    let Some(text) = text.filter(|_| app.config.capabilities.enabled && op.access != Access::Public) else {
        return Ok(caller);
    };
    let token = Token::decode(text)?;
    let Some(grant) = token.lends(&app.config, &caller, (op.name, op.access))? else { return Ok(caller) };
    if op.writes() {
        let subjects = vec![format!("{}#{}", token.issuer, token.id), op.name.to_owned()];
        app.writer
            .commit(caller.tenant, Entry::new(&caller.principal, RecordKind::Verdict, "allow", subjects))
            .await?;
    }
    caller.borrowed = Some(grant);
    Ok(caller)
}
