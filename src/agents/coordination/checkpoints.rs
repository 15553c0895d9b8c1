//! Gates that actions wait at, until someone or something resolves them.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, SYSTEM, Time, UnixTime, members, rules};
use ai_memory_core::words;
use ai_memory_engine::app::{AnyJson, App, Call, Decree, Input, Method, Op, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Body, Happening, Keys, Record, Sort};
use ai_memory_store::tables::sworn::RESOLVE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::edges::{self, EdgeType};
use super::testimony::{self, Signed, Testimony, Vouching};
use super::{
    ById, EXAMPLE_ID, Listing, add, at_home_of, check_json, empty, named, nonce, require_maker, screen_of,
    tending, to_decide,
};

const MAX_RESOLVERS: usize = 100;
/// The `due_at` of one that has no deadline, and must be watched for its condition.
const NEVER: Time = Time::from_micros(253_402_000_000_000_000);

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("checkpoint_create", Access::Write, "Make a gate for actions to wait at", create)
            .route(Method::Post, "/checkpoints")
            .created()
            .tool(Family::Power)
            .command("checkpoints create", &[])
            .says("created the checkpoint {id}")
            .example(json!({ "namespace": "fleet", "title": "Ship it?", "condition": { "resolvers": ["scribe"] } })),
        Op::new(RESOLVE, Access::Write, "Resolve or reject a checkpoint, once, with a signed verdict", resolve)
            .route(Method::Post, "/checkpoints/{id}/resolve")
            .at_home(|input| at_home_of(input, "id"))
            .authoring(Authoring::Attests)
            .tool(Family::Power)
            .command("checkpoints resolve", &["id", "state"])
            .says("the verdict is recorded ({attest_level})")
            .example(json!({ "id": EXAMPLE_ID, "state": "resolved" })),
        Op::new("checkpoint_query", Access::Read, "List a namespace's checkpoints, newest first", query)
            .route(Method::Get, "/checkpoints")
            .tool(Family::Power)
            .command("checkpoints list", &[])
            .example(json!({ "namespace": "fleet" })),
        Op::new("checkpoint_verify", Access::Read, "Read a checkpoint, and check the signature on its verdict", verify)
            .route(Method::Get, "/checkpoints/{id}")
            .tool(Family::Power)
            .command("checkpoints verify", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

words! {
    /// `approval` by default.
    #[derive(Default)]
    ConditionType { #[default] Approval, ExternalSignal, ConditionPredicate, Deadline }
}

words! {
    CheckpointState { Pending, Resolved, Rejected, Expired }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
struct Gate {
    /// What is being waited for, in a line.
    title: String,
    #[serde(default)]
    condition_type: ConditionType,
    /// `resolvers`; for `external_signal`, `correlation_id` and `from_agent`; for `condition_predicate`, `actions_done`.
    #[serde(default = "empty")]
    #[schema(value_type = AnyJson)]
    condition: Value,
    /// When a `deadline` is resolved, and any other expires, in Unix seconds.
    deadline_at: Option<UnixTime>,
    /// Any JSON.
    #[serde(default = "empty")]
    #[schema(value_type = AnyJson)]
    metadata: Value,
}

/// The members of a condition that mean something here.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
struct Condition {
    resolvers: Vec<String>,
    correlation_id: Option<String>,
    from_agent: Option<String>,
    actions_done: Vec<String>,
}

impl Condition {
    fn of(gate: &Gate) -> Result<Self> {
        rules::require(gate.condition.is_object(), "condition", "must be an object")?;
        let within = |error: Error| Error::invalid("condition", error);
        let Self { resolvers, correlation_id, from_agent, actions_done } =
            Self::decode(&members(gate.condition.clone())).map_err(within)?;
        rules::at_most("condition.resolvers", resolvers.len(), MAX_RESOLVERS)?;
        resolvers.iter().chain(&from_agent).try_for_each(|name| rules::identity("condition", name))?;
        correlation_id.iter().try_for_each(|id| rules::short_text("condition.correlation_id", id))?;
        let is = |kind| gate.condition_type == kind;
        // Or anyone's signal would get round the resolvers.
        let is_open = is(ConditionType::ExternalSignal) && correlation_id.is_some() && from_agent.is_none();
        rules::require(
            !is_open || resolvers.is_empty(),
            "condition.from_agent",
            "is required with resolvers",
        )?;
        rules::require(
            gate.deadline_at.is_some() || !is(ConditionType::Deadline),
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

    fn is_watched(&self) -> bool {
        self.correlation_id.is_some() || !self.actions_done.is_empty()
    }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = CheckpointVerdict)]
struct Verdict {
    state: CheckpointState,
    /// Any JSON that says what was decided.
    #[schema(value_type = Option<Object>)]
    resolution: Option<Value>,
    /// Why.
    resolution_note: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    nonce: String,
    gate: Gate,
    condition: Condition,
    verdict: Verdict,
    resolved_by: Option<String>,
    resolved_at: Option<UnixTime>,
    testimony: Testimony,
}

impl Body for Checkpoint {
    const SORT: Sort = Sort::Checkpoint;

    fn keys(&self) -> Keys {
        let (Self { gate, condition, verdict, .. }, is_pending) =
            (self, self.verdict.state == CheckpointState::Pending);
        Keys {
            state: Some(verdict.state.into()),
            label: Some(gate.condition_type.into()),
            parent: condition.correlation_id.clone(),
            target: condition.from_agent.clone(),
            due_at: gate
                .deadline_at
                .map(Time::from)
                .or(condition.is_watched().then_some(NEVER))
                .filter(|_| is_pending),
            ..Keys::default()
        }
    }
}

fn statement(Record { id, namespace, body, .. }: &Record<Checkpoint>) -> Value {
    json!({ "checkpoint": id, "namespace": namespace, "verdict": body.verdict, "resolved_by": body.resolved_by, "resolved_at": body.resolved_at })
}

/// Closes one whose condition `is_met`, or else whose deadline has come.
pub(super) fn close_by_itself(
    checkpoint: &mut Record<Checkpoint>,
    app: &App,
    commit: &mut Commit,
    is_met: bool,
    now: Time,
) -> Result<()> {
    let (state, note, happening) = match (is_met, checkpoint.body.gate.condition_type) {
        (true, _) => (CheckpointState::Resolved, "its condition was met", Happening::CheckpointResolve),
        (_, ConditionType::Deadline) => {
            (CheckpointState::Resolved, "its deadline came", Happening::CheckpointResolve)
        }
        _ => (CheckpointState::Expired, "its deadline came", Happening::CheckpointExpire),
    };
    let body = &mut checkpoint.body;
    (body.verdict.state, body.verdict.resolution_note) = (state, Some(note.to_owned()));
    (body.resolved_by, body.resolved_at) = (Some(SYSTEM.to_owned()), Some(now.into()));
    checkpoint.body.testimony = Testimony::of_the_site(app, commit.tenant(), &statement(checkpoint))?;
    checkpoint.put(commit, SYSTEM, happening).map(drop)
}

#[derive(Serialize, ToSchema)]
#[schema(as = Checkpoint)]
pub(super) struct CheckpointView {
    id: String,
    namespace: String,
    #[serde(flatten)]
    #[schema(inline)]
    gate: Gate,
    state: CheckpointState,
    #[schema(value_type = Value)]
    resolution: Option<Value>,
    resolution_note: Option<String>,
    created_by: String,
    created_at: UnixTime,
    /// The principal, or `system`.
    resolved_by: Option<String>,
    resolved_at: Option<UnixTime>,
    #[serde(flatten)]
    signed: Signed,
    #[schema(value_type = Vec<i32>)]
    resolver_pubkey: Vec<u8>,
}

impl From<Record<Checkpoint>> for CheckpointView {
    fn from(Record { id, namespace, owner, created_at, body, .. }: Record<Checkpoint>) -> Self {
        let Checkpoint {
            gate,
            verdict: Verdict { state, resolution, resolution_note },
            resolved_by,
            resolved_at,
            testimony,
            ..
        } = body;
        let (signed, resolver_pubkey) = testimony.shown();
        Self {
            id,
            namespace,
            gate,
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
struct Placing {
    /// That of the actions which it is to gate.
    namespace: String,
    /// Which of your agents is making it.
    created_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CheckpointCreated {
    id: String,
    checkpoint: CheckpointView,
}

async fn create(
    call: Call,
    With(Placing { namespace, created_by }, mut gate): With<Placing, Gate>,
) -> Result<CheckpointCreated> {
    let (mut screen, call) = (screen_of(&call), named(call, "created_by", created_by.as_deref())?);
    rules::namespace("namespace", &namespace)?;
    rules::title(&gate.title)?;

    screen.text("title", &mut gate.title)?;
    check_json(&mut screen, "condition", &mut gate.condition)?;
    check_json(&mut screen, "metadata", &mut gate.metadata)?;
    let verdict = Verdict { state: CheckpointState::Pending, resolution: None, resolution_note: None };
    let checkpoint = Checkpoint {
        nonce: nonce(),
        condition: Condition::of(&gate)?,
        gate,
        verdict,
        resolved_by: None,
        resolved_at: None,
        testimony: Testimony::default(),
    };
    let made = call.decide(Creation(namespace, checkpoint)).await?;
    Ok(CheckpointCreated { id: made.id.clone(), checkpoint: made.into() })
}

struct Creation(String, Checkpoint);

impl Decree for Creation {
    type Outcome = Record<Checkpoint>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Record<Checkpoint>> {
        let made = Record::new(commit, &caller.principal, &self.0, self.1.clone()).named_after_its_terms()?;
        add(commit, caller, std::slice::from_ref(&made), Happening::CheckpointCreate).await?;
        let awaited = &self.1.condition.actions_done;
        edges::add_from_new(commit, caller, &made, ("condition.actions_done", EdgeType::Requires), awaited)
            .await
            .map(|()| made)
    }
}

#[derive(Deserialize, ToSchema)]
struct Resolver {
    /// Which of your agents is deciding. The resolver is always you.
    resolved_by: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CheckpointResolved {
    attest_level: Vouching,
    checkpoint: CheckpointView,
}

async fn resolve(
    call: Call,
    With(With(ById { id }, mut verdict), resolver): With<With<ById, Verdict>, Resolver>,
) -> Result<CheckpointResolved> {
    let (mut screen, call) = (screen_of(&call), named(call, "resolved_by", resolver.resolved_by.as_deref())?);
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
    tending::catch_up(&call).await?;
    let authorship = testimony::hear(&call, RESOLVE).await?.altered(screen.redacted);
    let checkpoint = CheckpointView::from(
        call.decide(Resolution { app: call.app.clone(), id, verdict, authorship }).await?,
    );
    Ok(CheckpointResolved { attest_level: checkpoint.signed.attest_level, checkpoint })
}

struct Resolution {
    app: Arc<App>,
    id: String,
    verdict: Verdict,
    authorship: Authorship,
}

impl Decree for Resolution {
    type Outcome = Record<Checkpoint>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Record<Checkpoint>> {
        let (mut record, epoch) = to_decide::<Checkpoint>(commit, caller, "id", &self.id).await?;
        let (Checkpoint { gate, condition, verdict, .. }, now) = (&record.body, commit.conn().now().await?);
        if verdict.state != CheckpointState::Pending
            || gate.deadline_at.is_some_and(|deadline| Time::from(deadline) <= now)
        {
            let state = Some(verdict.state)
                .filter(|state| *state != CheckpointState::Pending)
                .map_or("past its deadline", Into::into);
            return Err(Error::conflict(format!("the checkpoint is already {state}")));
        }
        match &condition.resolvers[..] {
            [] if condition.is_watched() || gate.condition_type == ConditionType::Deadline => {
                require_maker(caller, &record, "overrule its condition")?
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
        (body.verdict, body.resolved_by, body.resolved_at) =
            (self.verdict.clone(), Some(caller.principal.clone()), Some(now.into()));
        record.body.testimony = Testimony::given(
            &self.app,
            (caller, &self.authorship),
            commit.conn(),
            &record.namespace,
            &statement(&record),
        )
        .await?;
        record.advance(commit, epoch);
        let happening = if self.verdict.state == CheckpointState::Resolved {
            Happening::CheckpointResolve
        } else {
            Happening::CheckpointReject
        };
        record.put(commit, &caller.principal, happening).map(|_| record)
    }
}

#[derive(Deserialize, ToSchema)]
struct Selection {
    condition_type: Option<ConditionType>,
    state: Option<CheckpointState>,
}

#[derive(Serialize, ToSchema)]
struct Checkpoints {
    checkpoints: Vec<CheckpointView>,
}

async fn query(
    call: Call,
    With(listing, Selection { condition_type, state }): With<Listing, Selection>,
) -> Result<Checkpoints> {
    tending::catch_up(&call).await?;
    let narrow = |query: Sql| {
        query
            .and_if("state = ?", state.map(<&str>::from))
            .and_if("label = ?", condition_type.map(<&str>::from))
    };
    Ok(Checkpoints { checkpoints: listing.of(&call, narrow).await?.into_iter().map(Into::into).collect() })
}

#[derive(Serialize, ToSchema)]
struct CheckpointVerified {
    /// Null if there is none.
    checkpoint: Option<CheckpointView>,
    /// Whether it has a verdict that is as its resolver, or else a site that is trusted here, signed it.
    verified: bool,
}

async fn verify(call: Call, ById { id }: ById) -> Result<CheckpointVerified> {
    tending::catch_up(&call).await?;
    let found = Record::<Checkpoint>::find(&mut call.read().await?, &call.caller, "id", &id).await?;
    let Some(record) = found else { return Ok(CheckpointVerified { checkpoint: None, verified: false }) };
    let verified = record.body.testimony.verify(&call, record.sworn()?, &statement(&record)).await?;
    Ok(CheckpointVerified { checkpoint: Some(record.into()), verified })
}
