//! Changes to an action's state or lease. Each is made at the action's home site, under the tenant's lock and
//! by the database's clock, so replicas and sites cannot disagree about who holds a lease.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{SYSTEM, Time, rules};
use ai_memory_engine::app::{Command, RequestContext};
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::{Caller, QuotaMeter};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{CoordinationEvent, Record};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::action::{Action, ActionState, Lease};
use super::{edges, load_for_update, load_origins, require_creator, with_agent_name};

const DEFAULT_TTL_SECS: u32 = 60;

/// The change that an [`ActionUpdate`] makes to an action or its lease.
pub enum UpdateKind {
    /// Acquires the lease and moves the action to `claimed`.
    Claim,
    Acquire,
    Renew,
    Release,
    Transition(ActionState, Option<Value>),
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
pub struct LeaseHolderParams {
    /// Which of your agents holds the lease, if you run several.
    pub holder: Option<String>,
    /// The lease's fencing number. Required for a lease from `action_claim`.
    pub fence: Option<i64>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, ToSchema)]
pub struct LeaseTtlParams {
    /// The lease's duration in seconds, from now. The default is 60.
    pub ttl_secs: Option<u32>,
}

/// A command that changes one action's state or lease.
pub struct ActionUpdate {
    pub id: String,
    kind: UpdateKind,
    lease_holder: LeaseHolderParams,
    ttl_secs: Option<u32>,
    max_lease_secs: u32,
}

impl ActionUpdate {
    /// Validates the parameters, and returns the update with a context that acts under the holder's name.
    pub fn new(
        ctx: RequestContext,
        id: String,
        kind: UpdateKind,
        lease_holder: LeaseHolderParams,
        ttl: LeaseTtlParams,
    ) -> Result<(RequestContext, Self)> {
        let max_lease_secs = ctx.app.config.coordination.max_lease_secs;
        let LeaseTtlParams { ttl_secs } = ttl;
        let name = lease_holder.holder.as_deref().filter(|name| !name.is_empty());
        let fits = ttl_secs.is_none_or(|ttl_secs| (1..=max_lease_secs).contains(&ttl_secs));
        rules::require(fits, "ttl_secs", format_args!("must be from 1 to {max_lease_secs}"))?;
        let ctx = with_agent_name(ctx, "holder", name)?;
        // The name of another principal would fall back to the caller's own, so two holders with such names
        // would both get the lease.
        if name.is_some_and(|name| name != ctx.caller.agent && name != ctx.caller.principal) {
            return Err(Error::in_field(Code::Forbidden, "holder", "is the name of another principal"));
        }
        Ok((ctx, Self { id, kind, lease_holder, ttl_secs, max_lease_secs }))
    }

    fn expiry(&self, now: Time, held: Option<&Lease>) -> Time {
        let ttl_secs = match (self.ttl_secs, &self.kind, held) {
            (Some(ttl_secs), ..) => ttl_secs,
            (None, UpdateKind::Transition(..), Some(lease)) => return lease.expires_at,
            // A client that claims through a transition may not know about leases and will not renew, so it
            // gets the longest lease.
            (None, UpdateKind::Transition(..), None) => self.max_lease_secs,
            _ => DEFAULT_TTL_SECS.min(self.max_lease_secs),
        };
        now.plus_seconds(ttl_secs.into())
    }

    /// Returns a claim of the action `id` with this update's holder and lease time.
    pub fn claim_for(&self, id: String) -> Self {
        Self { id, kind: UpdateKind::Claim, lease_holder: self.lease_holder.clone(), ..*self }
    }

    /// The time before which no lease may be granted on records whose home moved here at `moved_at`, because
    /// a lease from the old home may still be valid.
    pub fn handover_deadline(&self, moved_at: Time) -> Time {
        moved_at.plus_seconds(self.max_lease_secs.into())
    }

    fn is_held_by(&self, caller: &Caller, action: &Action) -> bool {
        action.lease.as_ref().is_some_and(|lease| {
            let is_its_own = lease.holder == caller.principal;
            match self.lease_holder.fence {
                Some(fence) => is_its_own && fence == lease.fence,
                None if lease.needs_fence => false,
                // Clients of ai-memory 0.10 name the holder only when they claim. A missing name is safe to
                // accept if the action has had only one lease.
                None => {
                    (is_its_own && lease.agent == caller.agent)
                        || (self.lease_holder.holder.is_none()
                            && action.leases_granted == 1
                            && (is_its_own || caller.sees_all()))
                }
            }
        })
    }

    fn require_lease(&self, caller: &Caller, action: &Action) -> Result<()> {
        match &action.lease {
            _ if self.is_held_by(caller, action) => Ok(()),
            Some(lease)
                if lease.needs_fence
                    && self.lease_holder.fence.is_none()
                    && lease.holder == caller.principal =>
            {
                Err(Error::invalid("fence", "is required, as `action_claim` gave it"))
            }
            Some(lease) => Err(lease_held_error(lease)),
            None => Err(Error::conflict(
                "you hold no lease on the action; if you did, it has run out, and the work is not yours any more",
            )),
        }
    }
}

fn lease_held_error(Lease { holder, agent, expires_at, .. }: &Lease) -> Error {
    let through = if agent == holder { String::new() } else { format!(" through `{agent}`") };
    Error::conflict(format!("`{holder}`{through} holds the action's lease until {expires_at}"))
        .with("holder", holder.as_str())
}

impl Command for ActionUpdate {
    /// The action, and whether the update changed it.
    type Outcome = (Record<Action>, bool);

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Self::Outcome> {
        let (mut record, epoch) = load_for_update::<Action>(txn, caller, "id", &self.id).await?;
        let now = txn.conn().now().await?;
        if record.body.expire_lease(now) {
            record.advance(txn, epoch);
            record.put(txn, SYSTEM, CoordinationEvent::LeaseExpire)?;
        }
        let mut next = record.clone();
        next.advance(txn, epoch);
        match (UpdateContext { update: self, caller, record: &mut next, now }).apply(txn).await? {
            Some(happening) => next.put(txn, &caller.principal, happening).map(|_| (next, true)),
            None => Ok((record, false)),
        }
    }
}

struct UpdateContext<'a> {
    update: &'a ActionUpdate,
    caller: &'a Caller,
    record: &'a mut Record<Action>,
    now: Time,
}

impl UpdateContext<'_> {
    /// Applies the update to the record, and returns the event to journal, or `None` if nothing changed.
    async fn apply(&mut self, txn: &mut WriteTxn) -> Result<Option<CoordinationEvent>> {
        let update = self.update;
        let caller = self.caller;
        let action = &self.record.body;
        let state = action.state;
        let is_held = update.is_held_by(caller, action);
        let is_its_agent = action.lease.iter().any(|lease| lease.agent == caller.agent);
        let happening = match &update.kind {
            // Repeating a transition succeeds without a change, because the first response may have been
            // lost.
            UpdateKind::Transition(next, _)
                if *next == state && is_held && (state != ActionState::Claimed || is_its_agent) =>
            {
                return Ok(None);
            }
            UpdateKind::Release if action.active_lease().is_none() => return Ok(None),
            _ if state.is_final() => return Err(Error::conflict(format!("the action is already {state}"))),
            UpdateKind::Acquire => {
                self.grant_or_extend_lease(txn).await.map(|()| CoordinationEvent::LeaseAcquire)?
            }
            UpdateKind::Renew => {
                update.require_lease(caller, action)?;
                self.grant_or_extend_lease(txn).await.map(|()| CoordinationEvent::LeaseRenew)?
            }
            UpdateKind::Release => {
                update.require_lease(caller, action)?;
                self.record.body.reset_to_pending();
                CoordinationEvent::LeaseRelease
            }
            UpdateKind::Claim | UpdateKind::Transition(ActionState::Claimed, _) => self.claim(txn).await?,
            UpdateKind::Transition(next, result) => {
                let happening = self.transition_to(*next, result.clone())?;
                if let Some(result) = result {
                    let more =
                        UsageCounts { bytes: result.to_string().len() as i64, ..UsageCounts::default() };
                    QuotaMeter::charge(txn, caller, &self.record.namespace, more).await?;
                }
                happening
            }
        };
        Ok(Some(happening))
    }

    async fn claim(&mut self, txn: &mut WriteTxn) -> Result<CoordinationEvent> {
        let Action { state, lease, .. } = &self.record.body;
        if let Some(lease) = lease
            .as_ref()
            .filter(|_| *state != ActionState::Pending || matches!(self.update.kind, UpdateKind::Claim))
        {
            return Err(lease_held_error(lease));
        }
        let awaited = edges::unmet_dependencies(txn.conn(), &self.record.id).await?;
        if let Some(first) = awaited.first() {
            return Err(
                Error::conflict(format!("the action still waits for {first}")).with("waits_for", awaited)
            );
        }
        self.grant_or_extend_lease(txn).await?;
        self.record.body.state = ActionState::Claimed;
        Ok(CoordinationEvent::ActionClaim)
    }

    fn transition_to(&mut self, next: ActionState, result: Option<Value>) -> Result<CoordinationEvent> {
        let update = self.update;
        let caller = self.caller;
        let action = &self.record.body;
        if next == ActionState::Abandoned
            && update.lease_holder.fence.is_none()
            && !update.is_held_by(caller, action)
        {
            require_creator(caller, self.record, "abandon it without its lease")?;
        } else {
            update.require_lease(caller, action)?;
        }
        // Holding a lease without having claimed the action gives no permission to abandon it.
        if action.state == ActionState::Pending && next == ActionState::Abandoned {
            require_creator(caller, self.record, "abandon it while it is pending")?;
        }
        if !action.state.can_transition_to(next) {
            return Err(Error::conflict(format!("an action cannot go from {} to {next}", action.state)));
        }
        let action = &mut self.record.body;
        action.state = next;
        action.result = result.or(action.result.take());
        Ok(match next {
            ActionState::InProgress => CoordinationEvent::ActionStart,
            ActionState::Done => CoordinationEvent::ActionDone,
            ActionState::Failed => CoordinationEvent::ActionFail,
            ActionState::Abandoned => CoordinationEvent::ActionAbandon,
            ActionState::Pending | ActionState::Claimed => {
                action.reset_to_pending();
                CoordinationEvent::LeaseRelease
            }
        })
    }

    /// Extends the caller's lease, or grants it a new one if the action has none.
    async fn grant_or_extend_lease(&mut self, txn: &mut WriteTxn) -> Result<()> {
        let Self { update, caller, record, now } = self;
        let expires_at = update.expiry(*now, record.body.lease.as_ref());
        let action = &mut record.body;
        if let Some(assignee) =
            action.task.assignee.as_ref().filter(|assignee| **assignee != caller.principal)
        {
            return Err(Error::forbidden(format!("the action is for `{assignee}`")));
        }
        if let Some(end) = load_origins(txn)
            .await?
            .moved_at(&record.site)
            .map(|time| update.handover_deadline(time))
            .filter(|end| end > now)
        {
            let message =
                format!("the action's home has moved here, and a lease of its old one may hold until {end}");
            return Err(Error::conflict(message));
        }
        // Except in a renewal, the agent's name must match. If an omitted name matched the holder's, two
        // callers could both get the lease.
        let is_own = |lease: &Lease| {
            update.is_held_by(caller, action)
                && (matches!(update.kind, UpdateKind::Renew) || lease.agent == caller.agent)
        };
        match action.lease.clone() {
            Some(lease) if is_own(&lease) => {
                action.lease = Some(Lease { heartbeat_at: *now, expires_at, ..lease })
            }
            Some(lease) => return Err(lease_held_error(&lease)),
            None => {
                action.leases_granted += 1;
                action.lease = Some(Lease {
                    holder: caller.principal.clone(),
                    agent: caller.agent.clone(),
                    fence: record.version,
                    needs_fence: matches!(update.kind, UpdateKind::Claim),
                    acquired_at: *now,
                    heartbeat_at: *now,
                    expires_at,
                });
            }
        }
        Ok(())
    }
}
