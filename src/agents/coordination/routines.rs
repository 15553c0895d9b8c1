//! Routines: templates of actions that are drafted, frozen with a signature, and then run any number of
//! times.

use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, UnixTime, into_object, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{AnyJson, App, Command, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{
    Body, CoordinationEvent, CoordinationKind, IndexedColumns, Record,
};
use ai_memory_store::tables::signed_payload::FREEZE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::signing::{self, RecordSignature, Signed, Vouching};
use super::template::Template;
use super::{
    EXAMPLE_ID, NamespaceListRequest, RecordIdRequest, check_json, empty_object, home_subject,
    insert_records, load_for_update, nonce, require_creator, secret_screen, with_agent_name,
};

const MAX_TEMPLATE_BYTES: usize = 512 << 10;

pub const ROUTINE_CREATE: OpId<With<RoutineCreateRequest, RoutineSpec>, RoutineCreateResponse> =
    OpId::new("routine_create");
pub const ROUTINE_LIST: OpId<With<NamespaceListRequest, RoutineListRequest>, RoutineListResponse> =
    OpId::new("routine_list");
pub const ROUTINE_FREEZE: OpId<RecordIdRequest, RoutineFreezeResponse> = OpId::new(FREEZE);

pub fn ops() -> Vec<Op> {
    let template = json!({
        "actions": [{ "kind": "build", "title": "Build {{version}}" }, { "kind": "ship", "title": "Ship {{version}}" }],
        "edges": [{ "from": 1, "to": 0, "type": "requires" }],
    });
    vec![
        Op::new(
            ROUTINE_CREATE,
            Access::Write,
            "Draft a routine: actions and edges, with {{parameters}}",
            create,
        )
        .route(Method::Post, "/routines")
        .created()
        .tool(Family::Power)
        .command("routines create", &["name"])
        .prints("drafted the routine {id}")
        .example(json!({ "namespace": "fleet", "name": "release", "template": template })),
        Op::new(ROUTINE_FREEZE, Access::Write, "Sign your routine, so that it can be run", freeze)
            .route(Method::Post, "/routines/{id}/freeze")
            .at_home(|input| home_subject(input, "id"))
            .authoring(Authoring::Attests)
            .tool(Family::Power)
            .command("routines freeze", &["id"])
            .prints("it is frozen ({attest_level})")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(ROUTINE_LIST, Access::Read, "List a namespace's routines, newest first", list)
            .route(Method::Get, "/routines")
            .tool(Family::Power)
            .command("routines list", &[])
            .example(json!({ "namespace": "fleet" })),
    ]
}

string_enum! {
    RoutineState { Draft, Frozen }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct RoutineSpec {
    /// The routine's name.
    name: String,
    /// The plan: `actions` (with `kind`, `title`, `payload`, `priority`, `assignee`) and `edges` (with
    /// `type`, and `from` and `to` as zero-based action indexes).
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    pub template: Value,
    /// Default values for the arguments, by name. A list of names sets no defaults.
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    pub parameters: Value,
    /// Any JSON to keep with the routine.
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    metadata: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Routine {
    nonce: String,
    pub plan: RoutineSpec,
    pub frozen_at: Option<UnixTime>,
    #[serde(rename = "testimony")]
    pub record_signature: RecordSignature,
}

impl Routine {
    fn state(&self) -> RoutineState {
        if self.frozen_at.is_some() { RoutineState::Frozen } else { RoutineState::Draft }
    }
}

impl Body for Routine {
    const KIND: CoordinationKind = CoordinationKind::Routine;

    fn indexed_columns(&self) -> IndexedColumns {
        IndexedColumns { state: Some(self.state().into()), ..IndexedColumns::default() }
    }
}

/// The JSON that is signed when a routine is frozen.
pub(super) fn signed_statement(Record { id, namespace, body, .. }: &Record<Routine>) -> Value {
    json!({ "routine": id, "namespace": namespace, "plan": body.plan, "frozen_at": body.frozen_at })
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Routine)]
pub struct RoutineView {
    pub id: String,
    pub namespace: String,
    pub name: String,
    #[schema(value_type = Value)]
    pub template: Value,
    #[schema(value_type = Value)]
    pub parameters: Value,
    #[schema(value_type = Value)]
    pub metadata: Value,
    pub state: RoutineState,
    pub created_by: String,
    pub created_at: UnixTime,
    pub frozen_at: Option<UnixTime>,
    #[serde(flatten)]
    pub signed: Signed,
    #[schema(value_type = Vec<i32>)]
    pub signer_pubkey: Vec<u8>,
}

impl From<Record<Routine>> for RoutineView {
    fn from(Record { id, namespace, owner, created_at, body, .. }: Record<Routine>) -> Self {
        let state = body.state();
        let Routine {
            plan: RoutineSpec { name, template, parameters, metadata },
            frozen_at,
            record_signature,
            ..
        } = body;
        let (signed, signer_pubkey) = record_signature.into_view();
        Self {
            id,
            namespace,
            name,
            template,
            parameters,
            metadata,
            state,
            created_by: owner,
            created_at: created_at.into(),
            frozen_at,
            signed,
            signer_pubkey,
        }
    }
}

#[derive(Deserialize, ToSchema)]
pub struct RoutineCreateRequest {
    /// The namespace in which the routine creates its actions.
    namespace: String,
    /// Which of your agents is creating the routine.
    created_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RoutineCreateResponse {
    id: String,
    routine: RoutineView,
}

async fn create(
    ctx: RequestContext,
    With(RoutineCreateRequest { namespace, created_by }, mut plan): With<RoutineCreateRequest, RoutineSpec>,
) -> Result<RoutineCreateResponse> {
    let mut screen = secret_screen(&ctx);
    let ctx = with_agent_name(ctx, "created_by", created_by.as_deref())?;
    rules::namespace("namespace", &namespace)?;
    rules::short_text("name", &plan.name)?;
    rules::require(plan.template.is_object(), "template", "must be an object")?;
    rules::bounded(
        "template",
        &into_object(plan.template.clone()),
        rules::MAX_OBJECT_DEPTH,
        MAX_TEMPLATE_BYTES,
    )?;
    screen.text("name", &mut plan.name)?;
    screen.value("template", &mut plan.template)?;
    check_json(&mut screen, "parameters", &mut plan.parameters)?;
    check_json(&mut screen, "metadata", &mut plan.metadata)?;
    Template::parse(&plan.template)?;
    let made = ctx.execute(CreateRoutine(namespace, plan)).await?;
    Ok(RoutineCreateResponse { id: made.id.clone(), routine: made.into() })
}

struct CreateRoutine(String, RoutineSpec);

impl Command for CreateRoutine {
    type Outcome = Record<Routine>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Record<Routine>> {
        let draft = Routine {
            nonce: nonce(),
            plan: self.1.clone(),
            frozen_at: None,
            record_signature: RecordSignature::default(),
        };
        let draft = Record::new(txn, &caller.principal, &self.0, draft).with_id_from_terms()?;
        insert_records(txn, caller, std::slice::from_ref(&draft), CoordinationEvent::RoutineCreate).await?;
        Ok(draft)
    }
}

#[derive(Serialize, ToSchema)]
pub struct RoutineFreezeResponse {
    attest_level: Vouching,
    routine: RoutineView,
}

async fn freeze(
    ctx: RequestContext,
    RecordIdRequest { id }: RecordIdRequest,
) -> Result<RoutineFreezeResponse> {
    let authorship = signing::verify_request(&ctx, FREEZE).await?;
    let routine =
        RoutineView::from(ctx.execute(FreezeRoutine { app: ctx.app.clone(), id, authorship }).await?);
    Ok(RoutineFreezeResponse { attest_level: routine.signed.attest_level, routine })
}

struct FreezeRoutine {
    app: Arc<App>,
    id: String,
    authorship: Authorship,
}

impl Command for FreezeRoutine {
    type Outcome = Record<Routine>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Record<Routine>> {
        let (mut routine, epoch) = load_for_update::<Routine>(txn, caller, "id", &self.id).await?;
        require_creator(caller, &routine, "freeze it")?;
        if routine.body.frozen_at.is_none() {
            routine.advance(txn, epoch);
            routine.body.frozen_at = Some(routine.updated_at.into());
            routine.body.record_signature = RecordSignature::sign_for_caller(
                &self.app,
                caller,
                &self.authorship,
                txn.conn(),
                &routine.namespace,
                &signed_statement(&routine),
            )
            .await?;
            routine.put(txn, &caller.principal, CoordinationEvent::RoutineFreeze)?;
        }
        Ok(routine)
    }
}

#[derive(Deserialize, ToSchema)]
pub struct RoutineListRequest {
    state: Option<RoutineState>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RoutineListResponse {
    pub routines: Vec<RoutineView>,
}

async fn list(
    ctx: RequestContext,
    With(listing, RoutineListRequest { state }): With<NamespaceListRequest, RoutineListRequest>,
) -> Result<RoutineListResponse> {
    let routines = listing.load(&ctx, |query| query.and_if("state = ?", state.map(<&str>::from))).await?;
    Ok(RoutineListResponse { routines: routines.into_iter().map(Into::into).collect() })
}
