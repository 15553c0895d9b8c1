//! The catalog of all operations, and the dispatcher through which every surface runs them.
//!
//! A request passes through these steps, each of which calls the next: [`dispatch_with_telemetry`],
//! [`validate_and_route`], [`run_idempotently`], [`run_and_await_quorum`], [`run_or_hold_for_approval`] and
//! [`prepare_and_call_handler`].

mod agent_tools;
pub mod approvals;
mod capabilities;
mod checks;
mod format;
mod idempotency;
mod instrumentation;
pub mod openapi;
mod short_ids;
mod sites;
mod tools;

use std::sync::{Arc, LazyLock};

use ai_memory_admin::{audit, events, transfer, webhooks};
use ai_memory_agents::pages::{consolidation, feedback, improvement, lint, ops, proposals, query, retention};
use ai_memory_agents::{coordination, notes, sessions};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, apply_defaults, rules};
use ai_memory_engine::app::{App, OUTSIDE_A_PROJECT, Op, OpId, Reply, RequestContext, take_signed};
use ai_memory_engine::governance;
use ai_memory_engine::ops::{
    archive, bulk, conflicts, delete, duplicates, families, gc, history, links, list, make_lasting, promote,
    purge, recall, recall_log, redate, reembed, search, sharing, stats, store, undo, update,
};
use ai_memory_knowledge::{documents, graph, users};
use ai_memory_store::auth::capability::{CAPABILITY, Token};
use ai_memory_store::auth::signing::attestation::Verifier;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::{Entry, RecordKind};
use ai_memory_store::tables::pending::SentInput;
use serde_json::Value;

pub use approvals::PENDING_APPROVE;
pub use capabilities::CAPABILITIES;
pub use format::{FORMAT, Format, table};
pub use idempotency::IDEMPOTENCY_KEY;
pub use instrumentation::count_request;
pub use openapi::openapi;
pub use sites::run_forwarded;
pub use tools::{ToolDefinition, has_many_tools, listed_tools, tool};

/// The path prefix of every operation's routes.
pub const API: &str = "/api/v1";
/// The input field, accepted by every operation, with which an operator chooses the tenant.
pub const TENANT: &str = "tenant";

static OPS: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let modules = [
        store::ops::<ai_memory_knowledge::derive::enricher::LlmEnricher>,
        bulk::ops,
        recall::ops,
        duplicates::ops,
        recall_log::ops,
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
        make_lasting::ops,
        redate::ops,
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
        users::messages::ops,
        users::context::ops,
        users::data::ops,
        users::tokens::ops,
        documents::ops,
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
        coordination::action_graph::ops,
        sessions::ingestion::ops,
        sessions::finalization::ops,
        sessions::listing::ops,
        sessions::deletion::ops,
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
        notes::editing::ops,
        notes::confirmation::ops,
        sessions::reminders::ops,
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
        ai_memory_admin::accounts::key_lineage::ops,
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

pub fn op<I, O>(id: OpId<I, O>) -> &'static Op {
    op_named(id.name).expect("every OpId is in the catalog")
}

/// Finds an operation whose name was stored or sent, as in a held or a forwarded request.
pub fn op_named(name: &str) -> Option<&'static Op> {
    ops().iter().find(|op| op.name == name)
}

/// Runs an operation for a caller, and records a tracing span and metrics for it. This is the entry point for
/// every surface.
pub async fn dispatch(app: &Arc<App>, caller: Caller, op: &Op, input: Object) -> Result<Reply> {
    instrumentation::with_telemetry(
        op,
        caller.surface,
        caller.tenant,
        Box::pin(validate_and_route(app, caller, op, input)),
    )
    .await
}

/// Checks the caller's access and the input, and selects the tenant. Then forwards the request to its home
/// site, or runs it here.
async fn validate_and_route(app: &Arc<App>, caller: Caller, op: &Op, mut input: Object) -> Result<Reply> {
    caller.require(op.access)?;
    let caller = sites::wait_for_catch_up(app, caller, op).await?;
    // Leave bulk rows out of the NUL check. They are checked one by one later, so that one bad row does not
    // fail the others. The same goes for a field that the handler cleans.
    let rows = op.rows.or(op.redacted_field).and_then(|field| input.remove_entry(field));
    rules::no_nul(&input)?;
    input.extend(rows);
    let caller = checks::narrow_to_user(caller, op, &input)?;
    checks::validate_input(op, &input)?;

    let caller = match input.get(TENANT).filter(|tenant| !tenant.is_null() && op.access != Access::Public) {
        Some(Value::String(tenant)) => app.switch_tenant(caller, TENANT, tenant).await?,
        Some(_) => return Err(Error::invalid(TENANT, "must be a tenant's name or id")),
        None => caller,
    };
    if op.is_a_verdict {
        governance::vote::require_approval_credential(&app.config, &caller)?;
    }
    if let Some(answer) = sites::forward_to_home(app, &caller, op, &input).await? {
        return Ok(answer);
    }
    run_idempotently(app, caller, op, input).await
}

/// Applies any capability token, and runs the operation at this site. A write with an idempotency key runs at
/// most once.
async fn run_idempotently(app: &Arc<App>, caller: Caller, op: &Op, mut input: Object) -> Result<Reply> {
    let caller = apply_capability_token(app, caller, op, input.remove(CAPABILITY)).await?;
    let ctx = RequestContext::new(app, caller);
    // An erasure can be repeated safely, and its receipt would name the user.
    match ctx.caller.idempotency_key.as_deref().filter(|_| op.writes() && !op.is(users::data::USER_ERASE)) {
        Some(key) => Box::pin(idempotency::run_once(&ctx, op, key, input)).await,
        None => run_and_await_quorum(&ctx, op, input).await,
    }
}

/// Runs the operation, then waits until enough sites have stored its writes.
async fn run_and_await_quorum(ctx: &RequestContext, op: &Op, input: Object) -> Result<Reply> {
    let mut reply = run_or_hold_for_approval(ctx, op, input.into()).await?;
    if let Some(outcome) = ctx.replicate().await {
        reply.add_quorum_outcome(outcome);
    }
    Ok(reply)
}

/// Runs the operation. If that fails because it needs approval, stores the request as pending instead.
async fn run_or_hold_for_approval(ctx: &RequestContext, op: &Op, sent: SentInput) -> Result<Reply> {
    let kept = op.is_holdable.then(|| sent.clone());
    match (prepare_and_call_handler(ctx, op, sent).await, kept) {
        (Err(error), Some(sent)) => {
            Reply::held(Box::pin(governance::hold_for_approval(ctx, op.name, sent, error)).await?)
        }
        (outcome, _) => outcome,
    }
}

/// Verifies the signature (unless the handler does so itself), fills in defaults, resolves dates and short
/// ids, and calls the operation's handler.
async fn prepare_and_call_handler(
    parent_ctx: &RequestContext,
    op: &Op,
    SentInput { mut input, defaults }: SentInput,
) -> Result<Reply> {
    // Use a forked context, so that the signature stays unspent if the request is held for approval.
    let app = &parent_ctx.app;
    let mut ctx = parent_ctx.fork(parent_ctx.caller.clone(), take_signed(&mut input)?);
    ctx.operation = op.name;
    if op.authoring.is_none()
        && let Some(signed) = ctx.signed.take()
    {
        rules::require(op.writes(), "attestation", "only a write can be signed")?;
        let key_id = signed.attestation.key_id.as_deref();
        let verifier = Verifier::load(&app.db, &app.config, &ctx.caller, key_id, false).await?;
        if let Some(proof) = verifier.verify_request(op.name, signed)? {
            ctx.add_commit_hook(proof);
        }
    }
    apply_defaults(&mut input, defaults);
    op.apply_aliases_and_defaults(&mut input, ctx.caller.surface);
    (ctx.zone, ctx.project) = (checks::resolve_local_dates(&mut input)?, checks::project_filter(op, &input)?);
    ctx.is_outside_a_project = input.get(OUTSIDE_A_PROJECT).is_some_and(|value| value == true);
    Box::pin(short_ids::expand(app, &ctx.caller, op, &mut input)).await?;
    let permit = if op.scans { Some(app.scan_permits.acquire(Some(ctx.caller.tenant)).await) } else { None };
    let answer = op.call_handler(ctx.clone(), input).await?;
    drop(permit);
    ctx.flush_commit_hooks().await?;
    Ok(answer)
}

/// Adds the grant of a capability token to the caller. For a write, the token's use is journalled first.
async fn apply_capability_token(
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
    let Some(grant) = token.grant_for(&app.config, &caller, op.name, op.access)? else { return Ok(caller) };
    if op.writes() {
        let subjects = vec![format!("{}#{}", token.issuer, token.id), op.name.to_owned()];
        app.writer
            .commit(caller.tenant, Entry::new(&caller.principal, RecordKind::Verdict, "allow", subjects))
            .await?;
    }
    caller.capability_grant = Some(grant);
    Ok(caller)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A template names fields as text, so the compiler cannot check it.
    #[test]
    fn output_templates_name_fields_of_their_responses() {
        for op in ops().iter().filter(|op| op.cli.output_template.is_some()) {
            let schema = (op.describe_output)().flat();
            for field in op.cli.output_template.unwrap_or_default().split(['{', '}']).skip(1).step_by(2) {
                assert!(schema["properties"].get(field).is_some(), "`{}` returns no `{field}`", op.name);
            }
        }
    }

    #[test]
    fn no_two_operations_have_one_name() {
        let names: std::collections::HashSet<&str> = ops().iter().map(|op| op.name).collect();
        assert_eq!(names.len(), ops().len());
    }
}
