//! Checkpoints: gates that block actions until a principal, a condition or a deadline resolves them.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, SYSTEM, Time, UnixTime, into_object, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{AnyJson, App, Command, Input, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{
    Body, CoordinationEvent, CoordinationKind, IndexedColumns, Record,
};
use ai_memory_store::tables::signed_payload::RESOLVE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::edges::{self, EdgeType};
use super::signing::{self, RecordSignature, Signed, Vouching};
use super::{
    EXAMPLE_ID, NamespaceListRequest, RecordIdRequest, check_json, empty_object, home_subject,
    insert_records, load_for_update, nonce, require_creator, secret_screen, sweep, with_agent_name,
};

const MAX_RESOLVERS: usize = 100;
/// The `due_at` of a checkpoint that has a condition but no deadline. The sweep examines only records that
/// have a `due_at`.
const NEVER: Time = Time::from_micros(253_402_000_000_000_000);

pub const CHECKPOINT_CREATE: OpId<With<CheckpointCreateRequest, CheckpointSpec>, CheckpointCreateResponse> =
    OpId::new("checkpoint_create");
pub const CHECKPOINT_QUERY: OpId<
    With<NamespaceListRequest, CheckpointQueryRequest>,
    CheckpointQueryResponse,
> = OpId::new("checkpoint_query");
pub const CHECKPOINT_VERIFY: OpId<RecordIdRequest, CheckpointVerifyResponse> = OpId::new("checkpoint_verify");
pub const CHECKPOINT_RESOLVE: OpId<
    With<With<RecordIdRequest, CheckpointVerdict>, CheckpointResolveRequest>,
    CheckpointResolveResponse,
> = OpId::new(RESOLVE);

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(CHECKPOINT_CREATE, Access::Write, "Make a gate for actions to wait at", create)
            .route(Method::Post, "/checkpoints")
            .created()
            .tool(Family::Power)
            .command("checkpoints create", &[])
            .prints("created the checkpoint {id}")
            .example(json!({ "namespace": "fleet", "title": "Ship it?", "condition": { "resolvers": ["scribe"] } })),
        Op::new(CHECKPOINT_RESOLVE, Access::Write, "Resolve or reject a checkpoint, once, with a signed verdict", resolve)
            .route(Method::Post, "/checkpoints/{id}/resolve")
            .at_home(|input| home_subject(input, "id"))
            .authoring(Authoring::Attests)
            .tool(Family::Power)
            .command("checkpoints resolve", &["id", "state"])
            .prints("the verdict is recorded ({attest_level})")
            .example(json!({ "id": EXAMPLE_ID, "state": "resolved" })),
        Op::new(CHECKPOINT_QUERY, Access::Read, "List a namespace's checkpoints, newest first", query)
            .route(Method::Get, "/checkpoints")
            .tool(Family::Power)
            .command("checkpoints list", &[])
            .example(json!({ "namespace": "fleet" })),
        Op::new(CHECKPOINT_VERIFY, Access::Read, "Read a checkpoint, and check the signature on its verdict", verify)
            .route(Method::Get, "/checkpoints/{id}")
            .tool(Family::Power)
            .command("checkpoints verify", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

string_enum! {
    /// The kind of condition that resolves a checkpoint. The default is `approval`.
    #[derive(Default)]
    ConditionType { #[default] Approval, ExternalSignal, ConditionPredicate, Deadline }
}

string_enum! {
    CheckpointState { Pending, Resolved, Rejected, Expired }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CheckpointSpec {
    /// A one-line summary of what the checkpoint waits for.
    pub title: String,
    #[serde(default)]
    pub condition_type: ConditionType,
    /// An object with `resolvers` (who may resolve), plus `correlation_id` and `from_agent` for
    /// `external_signal`, or `actions_done` for `condition_predicate`.
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    pub condition: Value,
    /// The time, in Unix seconds, when a `deadline` checkpoint resolves or any other type expires.
    pub deadline_at: Option<UnixTime>,
    /// Any JSON to keep with the checkpoint.
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    pub metadata: Value,
}

/// The fields of a checkpoint's condition that the store interprets.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
struct Condition {
    resolvers: Vec<String>,
    correlation_id: Option<String>,
    from_agent: Option<String>,
    actions_done: Vec<String>,
}

impl Condition {
    fn parse(spec: &CheckpointSpec) -> Result<Self> {
        rules::require(spec.condition.is_object(), "condition", "must be an object")?;
        let within = |error: Error| Error::invalid("condition", error);
        let Self { resolvers, correlation_id, from_agent, actions_done } =
            Self::decode(&into_object(spec.condition.clone())).map_err(within)?;
        rules::at_most("condition.resolvers", resolvers.len(), MAX_RESOLVERS)?;
        resolvers.iter().chain(&from_agent).try_for_each(|name| rules::identity("condition", name))?;
        correlation_id.iter().try_for_each(|id| rules::short_text("condition.correlation_id", id))?;
        let is = |kind| spec.condition_type == kind;
        // Without `from_agent`, anyone could bypass the resolvers by sending a matching signal.
        let is_open = is(ConditionType::ExternalSignal) && correlation_id.is_some() && from_agent.is_none();
        rules::require(
            !is_open || resolvers.is_empty(),
            "condition.from_agent",
            "is required with resolvers",
        )?;
        rules::require(
            spec.deadline_at.is_some() || !is(ConditionType::Deadline),
            "deadline_at",
            "is required for a deadline",
        )?;
        Ok(Self {
            resolvers,
            correlation_id: correlation_id.filter(|_| is(ConditionType::ExternalSignal)),
            from_agent,
            actions_done: if is(ConditionType::ConditionPredicate) { actions_done } else { Vec::new() },
        })
    }

    fn resolves_automatically(&self) -> bool {
        self.correlation_id.is_some() || !self.actions_done.is_empty()
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = CheckpointVerdict)]
pub struct CheckpointVerdict {
    state: CheckpointState,
    /// Any JSON that says what was decided.
    #[schema(value_type = Option<Object>)]
    resolution: Option<Value>,
    /// The reason for the verdict.
    resolution_note: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    nonce: String,
    #[serde(rename = "gate")]
    spec: CheckpointSpec,
    condition: Condition,
    verdict: CheckpointVerdict,
    resolved_by: Option<String>,
    resolved_at: Option<UnixTime>,
    #[serde(rename = "testimony")]
    record_signature: RecordSignature,
}

impl Body for Checkpoint {
    const KIND: CoordinationKind = CoordinationKind::Checkpoint;

    fn indexed_columns(&self) -> IndexedColumns {
        let Self { spec, condition, verdict, .. } = self;
        let is_pending = self.verdict.state == CheckpointState::Pending;
        IndexedColumns {
            state: Some(verdict.state.into()),
            label: Some(spec.condition_type.into()),
            parent: condition.correlation_id.clone(),
            target: condition.from_agent.clone(),
            due_at: spec
                .deadline_at
                .map(Time::from)
                .or(condition.resolves_automatically().then_some(NEVER))
                .filter(|_| is_pending),
            ..IndexedColumns::default()
        }
    }
}

/// The JSON that is signed when a checkpoint is closed.
fn signed_statement(Record { id, namespace, body, .. }: &Record<Checkpoint>) -> Value {
    json!({ "checkpoint": id, "namespace": namespace, "verdict": body.verdict, "resolved_by": body.resolved_by, "resolved_at": body.resolved_at })
}

/// Closes the checkpoint as the system: because its condition was met if `is_met`, and otherwise because its
/// deadline has passed.
pub(super) fn close_automatically(
    checkpoint: &mut Record<Checkpoint>,
    app: &App,
    txn: &mut WriteTxn,
    is_met: bool,
    now: Time,
) -> Result<()> {
    let (state, note, happening) = match (is_met, checkpoint.body.spec.condition_type) {
        (true, _) => {
            (CheckpointState::Resolved, "its condition was met", CoordinationEvent::CheckpointResolve)
        }
        (_, ConditionType::Deadline) => {
            (CheckpointState::Resolved, "its deadline came", CoordinationEvent::CheckpointResolve)
        }
        _ => (CheckpointState::Expired, "its deadline came", CoordinationEvent::CheckpointExpire),
    };
    let body = &mut checkpoint.body;
    body.verdict.state = state;
    body.verdict.resolution_note = Some(note.to_owned());
    body.resolved_by = Some(SYSTEM.to_owned());
    body.resolved_at = Some(now.into());
    checkpoint.body.record_signature =
        RecordSignature::sign_as_site(app, txn.tenant(), &signed_statement(checkpoint))?;
    checkpoint.put(txn, SYSTEM, happening)?;
    Ok(())
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Checkpoint)]
pub struct CheckpointView {
    pub id: String,
    pub namespace: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub spec: CheckpointSpec,
    pub state: CheckpointState,
    #[schema(value_type = Value)]
    pub resolution: Option<Value>,
    pub resolution_note: Option<String>,
    pub created_by: String,
    pub created_at: UnixTime,
    /// The principal that resolved the checkpoint, or `system`.
    pub resolved_by: Option<String>,
    pub resolved_at: Option<UnixTime>,
    #[serde(flatten)]
    pub signed: Signed,
    #[schema(value_type = Vec<i32>)]
    pub resolver_pubkey: Vec<u8>,
}

impl From<Record<Checkpoint>> for CheckpointView {
    fn from(Record { id, namespace, owner, created_at, body, .. }: Record<Checkpoint>) -> Self {
        let Checkpoint {
            spec,
            verdict: CheckpointVerdict { state, resolution, resolution_note },
            resolved_by,
            resolved_at,
            record_signature,
            ..
        } = body;
        let (signed, resolver_pubkey) = record_signature.into_view();
        Self {
            id,
            namespace,
            spec,
            state,
            resolution,
            resolution_note,
            created_by: owner,
            created_at: created_at.into(),
            resolved_by,
            resolved_at,
            signed,
            resolver_pubkey,
        }
    }
}

#[derive(Deserialize, ToSchema)]
pub struct CheckpointCreateRequest {
    /// The namespace of the actions that the checkpoint will gate.
    namespace: String,
    /// Which of your agents is creating the checkpoint.
    created_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct CheckpointCreateResponse {
    id: String,
    checkpoint: CheckpointView,
}

async fn create(
    ctx: RequestContext,
    With(CheckpointCreateRequest { namespace, created_by }, mut spec): With<
        CheckpointCreateRequest,
        CheckpointSpec,
    >,
) -> Result<CheckpointCreateResponse> {
    let mut screen = secret_screen(&ctx);
    let ctx = with_agent_name(ctx, "created_by", created_by.as_deref())?;
    rules::namespace("namespace", &namespace)?;
    rules::title(&spec.title)?;

    screen.text("title", &mut spec.title)?;
    check_json(&mut screen, "condition", &mut spec.condition)?;
    check_json(&mut screen, "metadata", &mut spec.metadata)?;
    let verdict =
        CheckpointVerdict { state: CheckpointState::Pending, resolution: None, resolution_note: None };
    let checkpoint = Checkpoint {
        nonce: nonce(),
        condition: Condition::parse(&spec)?,
        spec,
        verdict,
        resolved_by: None,
        resolved_at: None,
        record_signature: RecordSignature::default(),
    };
    let made = ctx.execute(CreateCheckpoint(namespace, checkpoint)).await?;
    Ok(CheckpointCreateResponse { id: made.id.clone(), checkpoint: made.into() })
}

struct CreateCheckpoint(String, Checkpoint);

impl Command for CreateCheckpoint {
    type Outcome = Record<Checkpoint>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Record<Checkpoint>> {
        let made = Record::new(txn, &caller.principal, &self.0, self.1.clone()).with_id_from_terms()?;
        insert_records(txn, caller, std::slice::from_ref(&made), CoordinationEvent::CheckpointCreate).await?;
        let awaited = &self.1.condition.actions_done;
        edges::add_for_new_record(
            txn,
            caller,
            &made,
            ("condition.actions_done", EdgeType::Requires),
            awaited,
        )
        .await?;
        Ok(made)
    }
}

#[derive(Deserialize, ToSchema)]
pub struct CheckpointResolveRequest {
    /// Which of your agents is deciding. The resolver is always your principal.
    resolved_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct CheckpointResolveResponse {
    attest_level: Vouching,
    checkpoint: CheckpointView,
}

async fn resolve(
    ctx: RequestContext,
    With(With(RecordIdRequest { id }, mut verdict), resolver): With<
        With<RecordIdRequest, CheckpointVerdict>,
        CheckpointResolveRequest,
    >,
) -> Result<CheckpointResolveResponse> {
    let mut screen = secret_screen(&ctx);
    let ctx = with_agent_name(ctx, "resolved_by", resolver.resolved_by.as_deref())?;
    let is_a_verdict = matches!(verdict.state, CheckpointState::Resolved | CheckpointState::Rejected);
    rules::require(is_a_verdict, "state", "must be resolved or rejected")?;
    verdict
        .resolution
        .iter_mut()
        .try_for_each(|resolution| check_json(&mut screen, "resolution", resolution))?;
    for note in verdict.resolution_note.iter_mut().filter(|note| !note.is_empty()) {
        rules::text("resolution_note", note, 4096)?;
        screen.text("resolution_note", note)?;
    }
    sweep::run_now(&ctx).await?;
    let authorship = signing::verify_request(&ctx, RESOLVE).await?.with_altered(screen.redacted);
    let checkpoint = CheckpointView::from(
        ctx.execute(ResolveCheckpoint { app: ctx.app.clone(), id, verdict, authorship }).await?,
    );
    Ok(CheckpointResolveResponse { attest_level: checkpoint.signed.attest_level, checkpoint })
}

struct ResolveCheckpoint {
    app: Arc<App>,
    id: String,
    verdict: CheckpointVerdict,
    authorship: Authorship,
}

impl Command for ResolveCheckpoint {
    type Outcome = Record<Checkpoint>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Record<Checkpoint>> {
        let (mut record, epoch) = load_for_update::<Checkpoint>(txn, caller, "id", &self.id).await?;
        let Checkpoint { spec, condition, verdict, .. } = &record.body;
        let now = txn.conn().now().await?;
        if verdict.state != CheckpointState::Pending
            || spec.deadline_at.is_some_and(|deadline| Time::from(deadline) <= now)
        {
            let state = Some(verdict.state)
                .filter(|state| *state != CheckpointState::Pending)
                .map_or("past its deadline", Into::into);
            return Err(Error::conflict(format!("the checkpoint is already {state}")));
        }
        match &condition.resolvers[..] {
            [] if condition.resolves_automatically() || spec.condition_type == ConditionType::Deadline => {
                require_creator(caller, &record, "overrule its condition")?
            }
            named if named.is_empty() || named.contains(&caller.principal) => {}
            named => {
                return Err(Error::forbidden(format!(
                    "the checkpoint is for these to resolve: {}",
                    named.join(", ")
                )));
            }
        }
        let body = &mut record.body;
        body.verdict = self.verdict.clone();
        body.resolved_by = Some(caller.principal.clone());
        body.resolved_at = Some(now.into());
        record.body.record_signature = RecordSignature::sign_for_caller(
            &self.app,
            caller,
            &self.authorship,
            txn.conn(),
            &record.namespace,
            &signed_statement(&record),
        )
        .await?;
        record.advance(txn, epoch);
        let happening = if self.verdict.state == CheckpointState::Resolved {
            CoordinationEvent::CheckpointResolve
        } else {
            CoordinationEvent::CheckpointReject
        };
        record.put(txn, &caller.principal, happening).map(|_| record)
    }
}

#[derive(Deserialize, ToSchema)]
pub struct CheckpointQueryRequest {
    condition_type: Option<ConditionType>,
    state: Option<CheckpointState>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CheckpointQueryResponse {
    pub checkpoints: Vec<CheckpointView>,
}

async fn query(
    ctx: RequestContext,
    With(listing, CheckpointQueryRequest { condition_type, state }): With<
        NamespaceListRequest,
        CheckpointQueryRequest,
    >,
) -> Result<CheckpointQueryResponse> {
    sweep::run_now(&ctx).await?;
    let narrow = |query: Sql| {
        query
            .and_if("state = ?", state.map(<&str>::from))
            .and_if("label = ?", condition_type.map(<&str>::from))
    };
    Ok(CheckpointQueryResponse {
        checkpoints: listing.load(&ctx, narrow).await?.into_iter().map(Into::into).collect(),
    })
}

#[derive(Serialize, ToSchema)]
pub struct CheckpointVerifyResponse {
    /// The checkpoint, or null if it was not found.
    checkpoint: Option<CheckpointView>,
    /// Whether the checkpoint has a verdict with a valid signature from its resolver, or else from a trusted
    /// site.
    verified: bool,
}

async fn verify(
    ctx: RequestContext,
    RecordIdRequest { id }: RecordIdRequest,
) -> Result<CheckpointVerifyResponse> {
    sweep::run_now(&ctx).await?;
    let found = Record::<Checkpoint>::find(&mut ctx.read().await?, &ctx.caller, "id", &id).await?;
    let Some(record) = found else {
        return Ok(CheckpointVerifyResponse { checkpoint: None, verified: false });
    };
    let verified = record
        .body
        .record_signature
        .verify(&ctx, record.signed_payload()?, &signed_statement(&record))
        .await?;
    Ok(CheckpointVerifyResponse { checkpoint: Some(record.into()), verified })
}
