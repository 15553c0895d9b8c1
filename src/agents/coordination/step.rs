//! Every change to an action or its lease. It is decided at the action's home, under the tenant's lock and by
//! the database's clock, so no two replicas or sites can disagree about who holds a lease.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{SYSTEM, Time, rules};
use ai_memory_engine::app::{Call, Decree};
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::{Caller, Meter};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Happening, Record};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::action::{Action, ActionState, Lease};
use super::{edges, named, origins, require_maker, to_decide};

const DEFAULT_TTL_SECS: u32 = 60;

pub enum Move {
    /// The lease, and the state `claimed` with it.
    Claim,
    Acquire,
    Renew,
    Release,
    To(ActionState, Option<Value>),
}

#[derive(Clone, Default, Deserialize, ToSchema)]
pub struct Holding {
    /// Which of your agents holds it, if you run several.
    pub holder: Option<String>,
    /// The lease's fencing number. One from `action_claim` needs it.
    pub fence: Option<i64>,
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
pub struct Term {
    /// For how long, from now: 60 seconds by default.
    pub ttl_secs: Option<u32>,
}

pub struct Step {
    pub id: String,
    how: Move,
    holding: Holding,
    ttl_secs: Option<u32>,
    max_lease_secs: u32,
}

impl Step {
    /// With the call under the holder's name.
    pub fn new(call: Call, id: String, how: Move, holding: Holding, term: Term) -> Result<(Call, Self)> {
        let max_lease_secs = call.app.config.coordination.max_lease_secs;
        let (Term { ttl_secs }, name) = (term, holding.holder.as_deref().filter(|name| !name.is_empty()));
        let fits = ttl_secs.is_none_or(|ttl_secs| (1..=max_lease_secs).contains(&ttl_secs));
        rules::require(fits, "ttl_secs", format_args!("must be from 1 to {max_lease_secs}"))?;
        let call = named(call, "holder", name)?;
        // Two such names would both stand for the caller's own, and so both win.
        if name.is_some_and(|name| name != call.caller.agent && name != call.caller.principal) {
            return Err(Error::in_field(Code::Forbidden, "holder", "is the name of another principal"));
        }
        Ok((call, Self { id, how, holding, ttl_secs, max_lease_secs }))
    }

    fn expiry(&self, now: Time, held: Option<&Lease>) -> Time {
        let ttl_secs = match (self.ttl_secs, &self.how, held) {
            (Some(ttl_secs), ..) => ttl_secs,
            (None, Move::To(..), Some(lease)) => return lease.expires_at,
            // One who claims by a transition may not know of leases, and so will not renew.
            (None, Move::To(..), None) => self.max_lease_secs,
            _ => DEFAULT_TTL_SECS.min(self.max_lease_secs),
        };
        now.plus_seconds(ttl_secs.into())
    }

    pub fn at(&self, id: String) -> Self {
        Self { id, how: Move::Claim, holding: self.holding.clone(), ..*self }
    }

    /// Until when no lease can be given on records that were moved here at this time.
    pub fn quiet_until(&self, moved_at: Time) -> Time {
        moved_at.plus_seconds(self.max_lease_secs.into())
    }

    fn is_held_by(&self, caller: &Caller, action: &Action) -> bool {
        action.lease.as_ref().is_some_and(|lease| {
            let is_its_own = lease.holder == caller.principal;
            match self.holding.fence {
                Some(fence) => is_its_own && fence == lease.fence,
                None if lease.needs_fence => false,
                // A client of ai-memory 0.10 names the holder only when it claims. With no earlier holder, that is safe.
                None => {
                    (is_its_own && lease.agent == caller.agent)
                        || (self.holding.holder.is_none()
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
                if lease.needs_fence && self.holding.fence.is_none() && lease.holder == caller.principal =>
            {
                Err(Error::invalid("fence", "is required, as `action_claim` gave it"))
            }
            Some(lease) => Err(taken(lease)),
            None => Err(Error::conflict(
                "you hold no lease on the action; if you did, it has run out, and the work is not yours any more",
            )),
        }
    }
}

fn taken(Lease { holder, agent, expires_at, .. }: &Lease) -> Error {
    let through = if agent == holder { String::new() } else { format!(" through `{agent}`") };
    Error::conflict(format!("`{holder}`{through} holds the action's lease until {expires_at}"))
        .with("holder", holder.as_str())
}

impl Decree for Step {
    /// With whether anything changed.
    type Outcome = (Record<Action>, bool);

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Self::Outcome> {
        let (mut record, epoch) = to_decide::<Action>(commit, caller, "id", &self.id).await?;
        let now = commit.conn().now().await?;
        if record.body.lapse(now) {
            record.advance(commit, epoch);
            record.put(commit, SYSTEM, Happening::LeaseExpire)?;
        }
        let mut next = record.clone();
        next.advance(commit, epoch);
        match (Deciding { step: self, caller, record: &mut next, now }).decide(commit).await? {
            Some(happening) => next.put(commit, &caller.principal, happening).map(|_| (next, true)),
            None => Ok((record, false)),
        }
    }
}

struct Deciding<'a> {
    step: &'a Step,
    caller: &'a Caller,
    record: &'a mut Record<Action>,
    now: Time,
}

impl Deciding<'_> {
    /// `None` if there is nothing to do.
    async fn decide(&mut self, commit: &mut Commit) -> Result<Option<Happening>> {
        let (step, caller, action) = (self.step, self.caller, &self.record.body);
        let (state, is_held) = (action.state, step.is_held_by(caller, action));
        let is_its_agent = action.lease.iter().any(|lease| lease.agent == caller.agent);
        let happening = match &step.how {
            // The answer to the first try may have been lost.
            Move::To(next, _)
                if *next == state && is_held && (state != ActionState::Claimed || is_its_agent) =>
            {
                return Ok(None);
            }
            Move::Release if action.open_lease().is_none() => return Ok(None),
            _ if state.is_final() => return Err(Error::conflict(format!("the action is already {state}"))),
            Move::Acquire => self.lease(commit).await.map(|()| Happening::LeaseAcquire)?,
            Move::Renew => {
                step.require_lease(caller, action)?;
                self.lease(commit).await.map(|()| Happening::LeaseRenew)?
            }
            Move::Release => {
                step.require_lease(caller, action)?;
                self.record.body.give_back();
                Happening::LeaseRelease
            }
            Move::Claim | Move::To(ActionState::Claimed, _) => self.claim(commit).await?,
            Move::To(next, result) => {
                let happening = self.go_to(*next, result.clone())?;
                if let Some(result) = result {
                    let more = Tally { bytes: result.to_string().len() as i64, ..Tally::default() };
                    Meter::charge(commit, caller, &self.record.namespace, more).await?;
                }
                happening
            }
        };
        Ok(Some(happening))
    }

    async fn claim(&mut self, commit: &mut Commit) -> Result<Happening> {
        let Action { state, lease, .. } = &self.record.body;
        if let Some(lease) =
            lease.as_ref().filter(|_| *state != ActionState::Pending || matches!(self.step.how, Move::Claim))
        {
            return Err(taken(lease));
        }
        let awaited = edges::unmet(commit.conn(), &self.record.id).await?;
        if let Some(first) = awaited.first() {
            return Err(
                Error::conflict(format!("the action still waits for {first}")).with("waits_for", awaited)
            );
        }
        self.lease(commit).await?;
        self.record.body.state = ActionState::Claimed;
        Ok(Happening::ActionClaim)
    }

    fn go_to(&mut self, next: ActionState, result: Option<Value>) -> Result<Happening> {
        let (step, caller, action) = (self.step, self.caller, &self.record.body);
        if next == ActionState::Abandoned && step.holding.fence.is_none() && !step.is_held_by(caller, action)
        {
            require_maker(caller, self.record, "abandon it without its lease")?;
        } else {
            step.require_lease(caller, action)?;
        }
        // A lease that was taken without a claim is no leave to call the action off.
        if action.state == ActionState::Pending && next == ActionState::Abandoned {
            require_maker(caller, self.record, "abandon it while it is pending")?;
        }
        if !action.state.may_become(next) {
            return Err(Error::conflict(format!("an action cannot go from {} to {next}", action.state)));
        }
        let action = &mut self.record.body;
        (action.state, action.result) = (next, result.or(action.result.take()));
        Ok(match next {
            ActionState::InProgress => Happening::ActionStart,
            ActionState::Done => Happening::ActionDone,
            ActionState::Failed => Happening::ActionFail,
            ActionState::Abandoned => Happening::ActionAbandon,
            ActionState::Pending | ActionState::Claimed => {
                action.give_back();
                Happening::LeaseRelease
            }
        })
    }

    /// Extends the caller's lease, or gives it a new one.
    async fn lease(&mut self, commit: &mut Commit) -> Result<()> {
        let Self { step, caller, record, now } = self;
        let (expires_at, action) = (step.expiry(*now, record.body.lease.as_ref()), &mut record.body);
        if let Some(assignee) =
            action.task.assignee.as_ref().filter(|assignee| **assignee != caller.principal)
        {
            return Err(Error::forbidden(format!("the action is for `{assignee}`")));
        }
        if let Some(end) = origins(commit)
            .await?
            .moved_at(&record.site)
            .map(|time| step.quiet_until(time))
            .filter(|end| end > now)
        {
            let message =
                format!("the action's home has moved here, and a lease of its old one may hold until {end}");
            return Err(Error::conflict(message));
        }
        // Here a name that is left out must not stand for the holder's, or two callers would both win.
        let is_own = |lease: &Lease| {
            step.is_held_by(caller, action)
                && (matches!(step.how, Move::Renew) || lease.agent == caller.agent)
        };
        match action.lease.clone() {
            Some(lease) if is_own(&lease) => {
                action.lease = Some(Lease { heartbeat_at: *now, expires_at, ..lease })
            }
            Some(lease) => return Err(taken(&lease)),
            None => {
                action.leases_granted += 1;
                action.lease = Some(Lease {
                    holder: caller.principal.clone(),
                    agent: caller.agent.clone(),
                    fence: record.version,
                    needs_fence: matches!(step.how, Move::Claim),
                    acquired_at: *now,
                    heartbeat_at: *now,
                    expires_at,
                });
            }
        }
        Ok(())
    }
}
