//! The types of an action and its lease, and the action's state machine.

use ai_memory_core::error::Result;
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{Object, Time, UnixTime, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::AnyJson;
use ai_memory_store::tables::coordination::{Body, CoordinationKind, IndexedColumns, Record};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{check_json, empty_object};

string_enum! {
    #[derive(Default)]
    ActionState { #[default] Pending, Claimed, InProgress, Done, Failed, Abandoned }
}

impl ActionState {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Abandoned)
    }

    pub fn can_transition_to(self, next: Self) -> bool {
        use ActionState::*;
        matches!(
            (self, next),
            (Pending, Claimed | Abandoned)
                | (Claimed, InProgress | Pending | Abandoned)
                | (InProgress, Done | Failed | Abandoned)
        )
    }
}

/// The work that an action asks for.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Task {
    /// The kind of work, as a label that you choose.
    pub kind: String,
    /// A one-line summary of the work.
    pub title: String,
    /// A JSON object with the input that the worker needs.
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    pub payload: Value,
    /// The action's priority; higher goes first. The default is 0.
    #[serde(default)]
    pub priority: i32,
    /// The only principal that may claim the action.
    #[serde(alias = "agent_id")]
    pub assignee: Option<String>,
    /// Any JSON to keep with the action.
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    pub metadata: Value,
}

impl Task {
    pub fn validate(&mut self, screen: &mut SecretScreen) -> Result<()> {
        rules::short_text("kind", &self.kind)?;
        rules::title(&self.title)?;
        self.assignee.take_if(|name| name.is_empty());
        self.assignee.iter().try_for_each(|name| rules::identity("assignee", name))?;
        screen.text("kind", &mut self.kind)?;
        screen.text("title", &mut self.title)?;
        check_json(screen, "payload", &mut self.payload)?;
        check_json(screen, "metadata", &mut self.metadata)
    }
}

/// An agent's exclusive right to work on an action until `expires_at`. `fence` is its fencing token.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    pub agent: String,
    pub fence: i64,
    pub needs_fence: bool,
    pub acquired_at: Time,
    pub heartbeat_at: Time,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Lease)]
pub struct LeaseView {
    pub action_id: String,
    /// The principal that holds the lease.
    pub holder: String,
    /// Which of the holder's agents holds the lease.
    pub agent: String,
    /// The fencing number, which is higher than that of any earlier lease on the action, at any site.
    pub fence: i64,
    /// Whether each use of the lease must give its fence.
    pub needs_fence: bool,
    pub acquired_at: UnixTime,
    pub heartbeat_at: UnixTime,
    pub expires_at: UnixTime,
    /// `acquired_at` in Unix milliseconds. This and `expires_at_ms` are for leases too short to measure in
    /// seconds.
    pub acquired_at_ms: i64,
    pub expires_at_ms: i64,
}

impl LeaseView {
    pub fn from_action(action: &Record<Action>) -> Option<Self> {
        let Lease { holder, agent, fence, needs_fence, acquired_at, heartbeat_at, expires_at } =
            action.body.active_lease()?.clone();
        Some(Self {
            action_id: action.id.clone(),
            holder,
            agent,
            fence,
            needs_fence,
            acquired_at: acquired_at.into(),
            heartbeat_at: heartbeat_at.into(),
            expires_at: expires_at.into(),
            acquired_at_ms: acquired_at.millis(),
            expires_at_ms: expires_at.millis(),
        })
    }
}

/// The stored body of an action: its task, state and lease.
#[derive(Clone, Serialize, Deserialize)]
pub struct Action {
    pub task: Task,
    pub state: ActionState,
    /// The current lease. A finished action keeps the lease under which it was finished.
    pub lease: Option<Lease>,
    pub leases_granted: u32,
    pub result: Option<Value>,
    pub run_id: Option<String>,
}

impl Body for Action {
    const KIND: CoordinationKind = CoordinationKind::Action;

    fn indexed_columns(&self) -> IndexedColumns {
        IndexedColumns {
            state: Some(self.state.into()),
            label: None,
            priority: self.task.priority.into(),
            parent: self.run_id.clone(),
            target: self.task.assignee.clone(),
            due_at: self.active_lease().map(|lease| lease.expires_at),
        }
    }
}

impl Action {
    pub fn new(task: Task, run_id: Option<String>) -> Self {
        Self { task, state: ActionState::Pending, lease: None, leases_granted: 0, result: None, run_id }
    }

    /// The lease of an unfinished action. It may have expired.
    pub fn active_lease(&self) -> Option<&Lease> {
        self.lease.as_ref().filter(|_| !self.state.is_final())
    }

    pub fn reset_to_pending(&mut self) {
        self.state = ActionState::Pending;
        self.lease = None;
        self.result = None;
    }

    /// Resets the action to pending if its lease has expired, and returns whether it did.
    pub fn expire_lease(&mut self, now: Time) -> bool {
        let has_expired = self.active_lease().is_some_and(|lease| lease.expires_at <= now);
        if has_expired {
            self.reset_to_pending();
        }
        has_expired
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Action)]
pub struct ActionView {
    pub id: String,
    pub namespace: String,
    #[serde(flatten)]
    pub task: Task,
    /// The assignee, under its name in ai-memory 0.10.
    pub agent_id: Option<String>,
    pub state: ActionState,
    pub claimed_by: Option<String>,
    /// How many leases the action has had.
    pub attempts: u32,
    /// The result that the action's worker reported.
    #[schema(value_type = Value)]
    pub result: Option<Value>,
    pub run_id: Option<String>,
    /// The action's version number, keyed by the site that made that version.
    #[schema(value_type = Object)]
    pub vector_clock: Object,
    pub created_by: String,
    pub created_at: UnixTime,
    pub updated_at: UnixTime,
}

impl From<Record<Action>> for ActionView {
    fn from(
        Record { id, namespace, site, owner, created_at, version, updated_at, body }: Record<Action>,
    ) -> Self {
        let Action { task, state, lease, leases_granted, result, run_id } = body;
        Self {
            id,
            namespace,
            agent_id: task.assignee.clone(),
            task,
            state,
            claimed_by: lease.filter(|_| state != ActionState::Pending).map(|lease| lease.holder),
            attempts: leases_granted,
            result,
            run_id,
            vector_clock: Object::from_iter([(site, version.into())]),
            created_by: owner,
            created_at: created_at.into(),
            updated_at: updated_at.into(),
        }
    }
}
