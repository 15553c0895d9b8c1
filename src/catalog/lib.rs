//! Every operation, and the one way to run any of them.

mod approvals;
mod capabilities;
mod checks;
mod format;
mod idempotency;
mod observed;
pub mod openapi;
mod short_ids;
mod sites;
mod tools;

use std::sync::{Arc, LazyLock};

use ai_memory_admin::{audit, events, transfer, webhooks};
use ai_memory_agents::pages::{consolidation, feedback, improvement, lint, ops, proposals, query, retention};
use ai_memory_agents::{coordination, notes, sessions};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, fill_in, rules};
use ai_memory_engine::app::{App, Call, Op, take_signed};
use ai_memory_engine::governance;
use ai_memory_engine::ops::{
    archive, bulk, conflicts, delete, duplicates, families, gc, history, lasting, links, list, observations,
    promote, purge, recall, redating, reembed, search, sharing, stats, store, undo, update,
};
use ai_memory_knowledge::graph;
use ai_memory_store::auth::capability::{CAPABILITY, Token};
use ai_memory_store::auth::signing::attestation::Verifier;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::{Entry, RecordKind};
use ai_memory_store::tables::pending::Sent;
use serde_json::Value;

pub use format::{FORMAT, Format, table};
pub use idempotency::{IDEMPOTENCY_KEY, REPLAYED};
pub use observed::count;
pub use openapi::openapi;
pub use sites::answer_for_peer;
pub use tools::{ToolDefinition, is_crowded, listed_tools, tool};

/// The prefix of every operation's routes.
pub const API: &str = "/api/v1";
/// The member of any input with which an operator chooses the tenant.
pub const TENANT: &str = "tenant";

static OPS: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let modules = [
        store::ops::<ai_memory_knowledge::derive::storing::WithTheLlm>,
        bulk::ops,
        recall::ops,
        duplicates::ops,
        observations::ops,
        reembed::ops,
        search::ops,
        list::ops,
        history::ops,
        conflicts::ops,
        update::ops,
        promote::ops,
        delete::ops,
        sharing::ops,
        purge::ops,
        links::ops,
        archive::ops,
        gc::ops,
        lasting::ops,
        redating::ops,
        stats::ops,
        families::ops,
        undo::ops,
        graph::query::ops,
        graph::paths::ops,
        graph::lineage::ops,
        graph::validity::ops,
        graph::entities::ops,
        graph::taxonomy::ops,
        graph::compaction::ops,
        graph::resolve::ops,
        ai_memory_knowledge::derive::llm::ops,
        ai_memory_knowledge::derive::tagging::ops,
        ai_memory_knowledge::derive::contradictions::ops,
        ai_memory_knowledge::derive::atoms::ops,
        ai_memory_knowledge::derive::ingest::ops,
        ai_memory_knowledge::derive::reflection::ops,
        ai_memory_knowledge::derive::reflection_files::ops,
        ai_memory_knowledge::derive::personas::ops,
        ai_memory_knowledge::derive::calibration::ops,
        ai_memory_knowledge::skills::ops,
        ai_memory_knowledge::attachments::offload::ops,
        ai_memory_knowledge::attachments::turns::ops,
        ai_memory_knowledge::attachments::transcripts::ops,
        ai_memory_knowledge::attachments::replay::ops,
        ai_memory_knowledge::curator::ops,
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
        ops::ops,
        feedback::ops,
        query::ops,
        retention::ops,
        lint::ops,
        consolidation::ops,
        improvement::ops,
        proposals::ops,
        sessions::workstreams::ops,
        sessions::repositories::ops,
        notes::remembering::ops,
        notes::selection::ops,
        notes::digest::ops,
        notes::extraction::ops,
        notes::keyed::ops,
        notes::mirror::ops,
        ai_memory_browse::overview::ops,
        ai_memory_browse::memories::ops,
        ai_memory_browse::neighbourhood::ops,
        ai_memory_browse::quality::ops,
        ai_memory_browse::conversations::ops,
        transfer::export::ops,
        transfer::import::ops,
        ai_memory_admin::accounts::agents::ops,
        ai_memory_admin::accounts::signing_keys::ops,
        ai_memory_admin::accounts::key_succession::ops,
        ai_memory_admin::accounts::tenants::ops,
        ai_memory_admin::accounts::tenant_data::ops,
        ai_memory_admin::accounts::api_keys::ops,
        ai_memory_admin::accounts::principals::ops,
        ai_memory_admin::accounts::grants::ops,
        ai_memory_admin::accounts::projects::ops,
        ai_memory_admin::accounts::quotas::ops,
        ai_memory_admin::status::federation::ops,
        ai_memory_admin::status::doctor::ops,
        ai_memory_admin::status::health::ops,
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
