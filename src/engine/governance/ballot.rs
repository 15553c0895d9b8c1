//! One approver's verdict on a pending request.
//!
//! The vote that completes a quorum is not written by itself. It rides on the commit that carries the
//! request out, so the request runs exactly once, whatever races or crashes.

use std::sync::atomic::{AtomicUsize, Ordering};

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Remember, Time, rules};
use ai_memory_store::acl::precedents::{self, Case, Terms};
use ai_memory_store::acl::principals;
use ai_memory_store::auth::{Access, Caller, Credential};
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{Commit, RecordKind, Rider, SingleChange};
use ai_memory_store::tables::homes;
use ai_memory_store::tables::pending::{self, Docket, Pending, PendingStatus, Vote};
use futures::future::BoxFuture;

const SESSION_SECS: i64 = 12 * 3600;

#[derive(Clone)]
pub struct Ballot {
    pub id: String,
    pub voter: Caller,
    pub approves: bool,
    pub remember: Remember,
}

pub enum Count {
    /// It is rejected, or needs more votes.
    Recorded(Pending),
    /// Nothing is written yet.
    Due(Pending),
}

/// Whoever holds a shared key can claim any approver's name, so a verdict also takes the approval secret.
pub fn require_proof(config: &Config, caller: &Caller) -> Result<()> {
    let is_needed = match caller.credential() {
        Credential::FleetKey => true,
        Credential::Keyless => config.hooks.subscription.hmac_secret.is_some(),
        _ => false,
    };
    let advice =
        "a verdict needs a credential of the approver's own, or the HMAC that docs/governance.md describes";
    if is_needed && caller.verdict_mac.is_none() { Err(Error::unauthorized(advice)) } else { Ok(()) }
}

pub async fn is_approver(conn: &mut Conn, caller: &Caller, pending: &Pending) -> Result<bool> {
    Ok(match &pending.docket.hold.approver.named()[..] {
        [] if caller.is_operator() => true,
        [] => {
            !caller.is_confined()
                && caller.require(Access::Write).is_ok()
                && principals::find(conn, &caller.principal).await?.is_some()
        }
        named => named.contains(&caller.principal.as_str()),
    })
}

/// The request, if the caller has any part in it, and whether the caller is among its approvers.
pub async fn look_up(conn: &mut Conn, caller: &Caller, id: &str) -> Result<(Pending, bool)> {
    rules::memory_id("id", id)?;
    let missing = || Error::not_found(format_args!("a pending request with the whole id `{id}`"));
    let pending = pending::find(conn, id).await?.ok_or_else(missing)?;
    let is_approver = is_approver(conn, caller, &pending).await?;
    let has_a_part =
        is_approver || pending.requested_by == caller.principal || caller.require(Access::Admin).is_ok();
    if has_a_part { Ok((pending, is_approver)) } else { Err(missing()) }
}

impl Ballot {
    /// The request, if it is open and this ballot may be cast on it.
    pub async fn admit(&self, conn: &mut Conn, voter: &Caller) -> Result<Pending> {
        let (pending, is_approver) = look_up(conn, voter, &self.id).await?;
        let is_requester = pending.requested_by.eq_ignore_ascii_case(&voter.principal);
        // Its requester may withdraw it, and an admin throw it out, but neither sets a precedent.
        let only_dismisses = !self.approves && self.remember == Remember::Once;
        let refuse = |why: String| Err(Error::new(Code::GovernanceRefused, why));
        match pending.present_status() {
            PendingStatus::Pending if only_dismisses => {}
            PendingStatus::Pending if is_requester => {
                return refuse(format!(
                    "`{}` made this request, and nobody decides their own",
                    voter.principal
                ));
            }
            PendingStatus::Pending if !is_approver => {
                return refuse(format!(
                    "`{}` is not among this request's approvers, or is not registered",
                    voter.principal
                ));
            }
            PendingStatus::Pending => {}
            status => {
                return Err(Error::conflict(format!("the request is already {status}"))
                    .with("status", status.to_string()));
            }
        }
        if voter.verdict_mac.is_some()
            && pending.docket.votes.iter().any(|vote| vote.mac == voter.verdict_mac)
        {
            return Err(Error::unauthorized("this HMAC has been used; each verdict needs its own"));
        }
        Ok(pending)
    }

    /// The request with this vote among its votes, once.
    async fn cast(&self, commit: &mut Commit) -> Result<Pending> {
        let voter = self.voter.recheck(commit).await?;
        let mut pending = self.admit(commit.conn(), &voter).await?;
        let votes = &mut pending.docket.votes;
        if self.approves && !votes.iter().any(|vote| vote.agent_id.eq_ignore_ascii_case(&voter.principal)) {
            votes.push(Vote {
                agent_id: voter.principal,
                approved_at: Time::now(),
                remember: self.remember,
                mac: voter.verdict_mac,
            });
        }
        Ok(pending)
    }

    fn close(&self, commit: &mut Commit, pending: &mut Pending, status: PendingStatus) -> Result<()> {
        let (actor, Docket { hold, votes, .. }) = (&self.voter.principal, &pending.docket);
        let remember = match status {
            // No approver's "once" is outvoted.
            PendingStatus::Approved => votes.iter().map(|vote| vote.remember).min().unwrap_or_default(),
            PendingStatus::Rejected => self.remember,
            _ => Remember::Once,
        };
        if remember != Remember::Once {
            let case = Case {
                principal: pending.requested_by.clone(),
                action: hold.action,
                namespace: hold.namespace.clone(),
            };
            let until = (remember == Remember::Session).then(|| Time::now().plus_seconds(SESSION_SECS));
            let terms = Terms { allows: self.approves, decided_by: actor.clone(), until };
            precedents::put(commit, actor, (&case, &hold.held_by), Some(&terms))?;
        }
        (pending.status, pending.stamp, pending.request) = (status, commit.stamp(), None);
        pending.docket.decided_by = Some(actor.clone());
        pending.put(commit, actor)
    }

    /// What closes a request that is due, along with whatever carries it out.
    pub fn passed(&self) -> impl Rider + use<> {
        Passing { ballot: self.clone(), earlier_entries: AtomicUsize::default() }
    }

    /// What closes a request that is due, and was then refused.
    pub fn failed(&self, code: Code) -> impl SingleChange<Outcome = ()> + use<> {
        Failing(self.clone(), code)
    }
}

impl SingleChange for Ballot {
    type Outcome = Count;

    async fn decide(&self, commit: &mut Commit) -> Result<Count> {
        let mut pending = self.cast(commit).await?;
        homes::claim(commit, &self.voter.principal, pending::home_of(&self.id)).await?;
        if !self.approves {
            self.close(commit, &mut pending, PendingStatus::Rejected)?;
        } else if pending.docket.votes.len() >= pending.docket.hold.approver.quorum() {
            return Ok(Count::Due(pending));
        } else {
            pending.stamp = commit.stamp();
            pending.put(commit, &self.voter.principal)?;
        }
        Ok(Count::Recorded(pending))
    }
}

struct Passing {
    ballot: Ballot,
    earlier_entries: AtomicUsize,
}

impl Rider for Passing {
    fn check<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>> {
        self.earlier_entries.store(commit.entry_count(), Ordering::Relaxed);
        Box::pin(async { self.ballot.cast(commit).await.map(drop) })
    }

    fn land<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            // The changes may be written by now, so a refusal must fail the whole commit.
            let mut pending = self.ballot.cast(commit).await.map_err(Error::internal)?;
            let written =
                commit.last_subject_of(RecordKind::Memory, self.earlier_entries.load(Ordering::Relaxed));
            let memory_id = &mut pending.docket.hold.memory_id;
            *memory_id = written.cloned().or(memory_id.take());
            self.ballot.close(commit, &mut pending, PendingStatus::Approved)
        })
    }
}

struct Failing(Ballot, Code);

impl SingleChange for Failing {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let mut pending = self.0.cast(commit).await?;
        pending.docket.failure = Some(self.1);
        self.0.close(commit, &mut pending, PendingStatus::Failed)
    }
}
