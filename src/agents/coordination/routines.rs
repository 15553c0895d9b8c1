//! Plans that are frozen, and then run any number of times.

use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, UnixTime, members, rules};
use ai_memory_core::words;
use ai_memory_engine::app::{AnyJson, App, Call, Decree, Method, Op, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Body, Happening, Keys, Record, Sort};
use ai_memory_store::tables::sworn::FREEZE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::template::Template;
use super::testimony::{self, Signed, Testimony, Vouching};
use super::{
    ById, EXAMPLE_ID, Listing, add, at_home_of, check_json, empty, named, nonce, require_maker, screen_of,
    to_decide,
};

const MAX_TEMPLATE_BYTES: usize = 512 << 10;

pub fn ops() -> Vec<Op> {
    let template = json!({
        "actions": [{ "kind": "build", "title": "Build {{version}}" }, { "kind": "ship", "title": "Ship {{version}}" }],
        "edges": [{ "from": 1, "to": 0, "type": "requires" }],
    });
    vec![
        Op::new(
            "routine_create",
            Access::Write,
            "Draft a routine: actions and edges, with {{parameters}}",
            create,
        )
        .route(Method::Post, "/routines")
        .created()
        .tool(Family::Power)
        .command("routines create", &["name"])
        .says("drafted the routine {id}")
        .example(json!({ "namespace": "fleet", "name": "release", "template": template })),
        Op::new(FREEZE, Access::Write, "Sign your routine, so that it can be run", freeze)
            .route(Method::Post, "/routines/{id}/freeze")
            .at_home(|input| at_home_of(input, "id"))
            .authoring(Authoring::Attests)
            .tool(Family::Power)
            .command("routines freeze", &["id"])
            .says("it is frozen ({attest_level})")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new("routine_list", Access::Read, "List a namespace's routines, newest first", list)
            .route(Method::Get, "/routines")
            .tool(Family::Power)
            .command("routines list", &[])
            .example(json!({ "namespace": "fleet" })),
    ]
}

words! {
    RoutineState { Draft, Frozen }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(super) struct Plan {
    /// What to call it.
    name: String,
    /// `actions` with `kind`, `title`, `payload`, `priority` and `assignee`, and `edges` with `from` and `to`, which count from 0, and `type`.
    #[serde(default = "empty")]
    #[schema(value_type = AnyJson)]
    pub template: Value,
    /// Defaults for arguments, by name. A list of names sets none.
    #[serde(default = "empty")]
    #[schema(value_type = AnyJson)]
    pub parameters: Value,
    /// Any JSON.
    #[serde(default = "empty")]
    #[schema(value_type = AnyJson)]
    metadata: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Routine {
    nonce: String,
    pub plan: Plan,
    pub frozen_at: Option<UnixTime>,
    pub testimony: Testimony,
}

impl Routine {
    fn state(&self) -> RoutineState {
        if self.frozen_at.is_some() { RoutineState::Frozen } else { RoutineState::Draft }
    }
}

impl Body for Routine {
    const SORT: Sort = Sort::Routine;

    fn keys(&self) -> Keys {
        Keys { state: Some(self.state().into()), ..Keys::default() }
    }
}

pub(super) fn statement(Record { id, namespace, body, .. }: &Record<Routine>) -> Value {
    json!({ "routine": id, "namespace": namespace, "plan": body.plan, "frozen_at": body.frozen_at })
}

#[derive(Serialize, ToSchema)]
#[schema(as = Routine)]
struct RoutineView {
    id: String,
    namespace: String,
    name: String,
    #[schema(value_type = Value)]
    template: Value,
    #[schema(value_type = Value)]
    parameters: Value,
    #[schema(value_type = Value)]
    metadata: Value,
    state: RoutineState,
    created_by: String,
    created_at: UnixTime,
    frozen_at: Option<UnixTime>,
    #[serde(flatten)]
    signed: Signed,
    #[schema(value_type = Vec<i32>)]
    signer_pubkey: Vec<u8>,
}

impl From<Record<Routine>> for RoutineView {
    fn from(Record { id, namespace, owner, created_at, body, .. }: Record<Routine>) -> Self {
        let (
            state,
            Routine { plan: Plan { name, template, parameters, metadata }, frozen_at, testimony, .. },
        ) = (body.state(), body);
        let (signed, signer_pubkey) = testimony.shown();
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
struct Placing {
    /// Where its actions go.
    namespace: String,
    /// Which of your agents is making it.
    created_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct RoutineCreated {
    id: String,
    routine: RoutineView,
}

async fn create(
    call: Call,
    With(Placing { namespace, created_by }, mut plan): With<Placing, Plan>,
) -> Result<RoutineCreated> {
    let (mut screen, call) = (screen_of(&call), named(call, "created_by", created_by.as_deref())?);
    rules::namespace("namespace", &namespace)?;
    rules::short_text("name", &plan.name)?;
    rules::require(plan.template.is_object(), "template", "must be an object")?;
    rules::bounded("template", &members(plan.template.clone()), rules::MAX_OBJECT_DEPTH, MAX_TEMPLATE_BYTES)?;
    screen.text("name", &mut plan.name)?;
    screen.value("template", &mut plan.template)?;
    check_json(&mut screen, "parameters", &mut plan.parameters)?;
    check_json(&mut screen, "metadata", &mut plan.metadata)?;
    Template::read(&plan.template)?;
    let made = call.decide(Drafting(namespace, plan)).await?;
    Ok(RoutineCreated { id: made.id.clone(), routine: made.into() })
}

struct Drafting(String, Plan);

impl Decree for Drafting {
    type Outcome = Record<Routine>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Record<Routine>> {
        let draft = Routine {
            nonce: nonce(),
            plan: self.1.clone(),
            frozen_at: None,
            testimony: Testimony::default(),
        };
        let draft = Record::new(commit, &caller.principal, &self.0, draft).named_after_its_terms()?;
        add(commit, caller, std::slice::from_ref(&draft), Happening::RoutineCreate).await.map(|()| draft)
    }
}

#[derive(Serialize, ToSchema)]
struct RoutineFrozen {
    attest_level: Vouching,
    routine: RoutineView,
}

async fn freeze(call: Call, ById { id }: ById) -> Result<RoutineFrozen> {
    let authorship = testimony::hear(&call, FREEZE).await?;
    let routine = RoutineView::from(call.decide(Freezing { app: call.app.clone(), id, authorship }).await?);
    Ok(RoutineFrozen { attest_level: routine.signed.attest_level, routine })
}

struct Freezing {
    app: Arc<App>,
    id: String,
    authorship: Authorship,
}

impl Decree for Freezing {
    type Outcome = Record<Routine>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Record<Routine>> {
        let (mut routine, epoch) = to_decide::<Routine>(commit, caller, "id", &self.id).await?;
        require_maker(caller, &routine, "freeze it")?;
        if routine.body.frozen_at.is_none() {
            routine.advance(commit, epoch);
            routine.body.frozen_at = Some(routine.updated_at.into());
            routine.body.testimony = Testimony::given(
                &self.app,
                (caller, &self.authorship),
                commit.conn(),
                &routine.namespace,
                &statement(&routine),
            )
            .await?;
            routine.put(commit, &caller.principal, Happening::RoutineFreeze)?;
        }
        Ok(routine)
    }
}

#[derive(Deserialize, ToSchema)]
struct InState {
    state: Option<RoutineState>,
}

#[derive(Serialize, ToSchema)]
struct Routines {
    routines: Vec<RoutineView>,
}

async fn list(call: Call, With(listing, InState { state }): With<Listing, InState>) -> Result<Routines> {
    let routines = listing.of(&call, |query| query.and_if("state = ?", state.map(<&str>::from))).await?;
    Ok(Routines { routines: routines.into_iter().map(Into::into).collect() })
}
