//! An approver's vote on a pending request.
//!
//! The vote that completes the quorum is not written on its own. It is a commit hook on the write transaction
//! that runs the request, so the request runs exactly once despite races and crashes.

use std::sync::atomic::{AtomicUsize, Ordering};

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Remember, Time, rules};
use ai_memory_store::acl::precedents::{self, Case, PrecedentVerdict};
use ai_memory_store::acl::principals;
use ai_memory_store::auth::{Access, Caller, Credential};
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{CommitHook, RecordKind, SingleChange, WriteTxn};
use ai_memory_store::tables::homes;
use ai_memory_store::tables::pending::{self, ApprovalState, Pending, PendingStatus, RecordedVote};
use futures::future::BoxFuture;

const SESSION_SECS: i64 = 12 * 3600;

/// A caller's approval or rejection of the pending request `id`.
#[derive(Clone)]
pub struct Vote {
    pub id: String,
    pub voter: Caller,
    pub approves: bool,
    pub remember: Remember,
}

pub enum VoteOutcome {
    /// The vote was written. The request is now rejected, or needs more votes.
    Recorded(Pending),
    /// The vote completes the quorum. Nothing has been written yet, and the request must now be run.
    QuorumReached(Pending),
}

/// Fails unless the caller has its own credential or has sent the approval HMAC, where one is needed. Any
/// holder of a shared key can claim an approver's name, so that key alone cannot decide a request.
pub fn require_approval_credential(config: &Config, caller: &Caller) -> Result<()> {
    let is_needed = match caller.credential() {
        Credential::FleetKey => true,
        Credential::Keyless => config.hooks.subscription.hmac_secret.is_some(),
        _ => false,
    };
    let advice = "a verdict needs a credential of the approver's own, or the HMAC that docs/guides/governance.md describes";
    if is_needed && caller.verdict_mac.is_none() { Err(Error::unauthorized(advice)) } else { Ok(()) }
}

pub async fn is_approver(conn: &mut Conn, caller: &Caller, pending: &Pending) -> Result<bool> {
    Ok(match &pending.approval.hold.approver.named()[..] {
        [] if caller.is_operator() => true,
        [] => {
            !caller.is_confined()
                && caller.require(Access::Write).is_ok()
                && principals::find(conn, &caller.principal).await?.is_some()
        }
        named => named.contains(&caller.principal.as_str()),
    })
}

/// Returns a pending request, and whether the caller is one of its approvers. Fails with "not found" unless
/// the caller is its requester, an approver or an admin.
pub async fn find_for_caller(conn: &mut Conn, caller: &Caller, id: &str) -> Result<(Pending, bool)> {
    rules::memory_id("id", id)?;
    let missing = || Error::not_found(format_args!("a pending request with the full id `{id}`"));
    let pending = pending::find(conn, id).await?.ok_or_else(missing)?;
    let is_approver = is_approver(conn, caller, &pending).await?;
    let is_involved =
        is_approver || pending.requested_by == caller.principal || caller.require(Access::Admin).is_ok();
    if is_involved { Ok((pending, is_approver)) } else { Err(missing()) }
}

impl Vote {
    /// Checks that the request is still open and that `voter` may cast this vote, and returns the request.
    pub async fn authorize(&self, conn: &mut Conn, voter: &Caller) -> Result<Pending> {
        let (pending, is_approver) = find_for_caller(conn, voter, &self.id).await?;
        let is_requester = pending.requested_by.eq_ignore_ascii_case(&voter.principal);
        // The requester may withdraw the request and an admin may reject it, but neither may set a precedent
        // in doing so.
        let only_dismisses = !self.approves && self.remember == Remember::Once;
        let refuse = |why: String| Err(Error::new(Code::GovernanceRefused, why));
        match pending.effective_status() {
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
            && pending.approval.votes.iter().any(|vote| vote.mac == voter.verdict_mac)
        {
            return Err(Error::unauthorized("this HMAC has been used; each verdict needs its own"));
        }
        Ok(pending)
    }

    /// Authorizes the voter again, and returns the request with this vote added if it is a new approval.
    /// Nothing is written.
    async fn cast(&self, txn: &mut WriteTxn) -> Result<Pending> {
        let voter = self.voter.recheck(txn).await?;
        let mut pending = self.authorize(txn.conn(), &voter).await?;
        let votes = &mut pending.approval.votes;
        if self.approves && !votes.iter().any(|vote| vote.agent_id.eq_ignore_ascii_case(&voter.principal)) {
            votes.push(RecordedVote {
                agent_id: voter.principal,
                approved_at: Time::now(),
                remember: self.remember,
                mac: voter.verdict_mac,
            });
        }
        Ok(pending)
    }

    fn close(&self, txn: &mut WriteTxn, pending: &mut Pending, status: PendingStatus) -> Result<()> {
        let actor = &self.voter.principal;
        let ApprovalState { hold, votes, .. } = &pending.approval;
        let remember = match status {
            // Use the shortest duration that any approver chose, so that one vote for "once" prevents a
            // precedent.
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
            let terms = PrecedentVerdict { allows: self.approves, decided_by: actor.clone(), until };
            precedents::put(txn, actor, &case, &hold.held_by, Some(&terms))?;
        }
        pending.status = status;
        pending.stamp = txn.stamp();
        pending.request = None;
        pending.approval.decided_by = Some(actor.clone());
        pending.put(txn, actor)
    }

    /// Returns the commit hook that closes the request as approved, in the write transaction that runs it.
    pub fn approval_hook(&self) -> impl CommitHook + use<> {
        CloseAsApproved { vote: self.clone(), earlier_entries: AtomicUsize::default() }
    }

    /// Returns the change that closes an approved request as failed, after running it was refused with
    /// `code`.
    pub fn failure_change(&self, code: Code) -> impl SingleChange<Outcome = ()> + use<> {
        CloseAsFailed(self.clone(), code)
    }
}

impl SingleChange for Vote {
    type Outcome = VoteOutcome;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<VoteOutcome> {
        let mut pending = self.cast(txn).await?;
        homes::claim(txn, &self.voter.principal, pending::home_subject(&self.id)).await?;
        if !self.approves {
            self.close(txn, &mut pending, PendingStatus::Rejected)?;
        } else if pending.approval.votes.len() >= pending.approval.hold.approver.quorum() {
            return Ok(VoteOutcome::QuorumReached(pending));
        } else {
            pending.stamp = txn.stamp();
            pending.put(txn, &self.voter.principal)?;
        }
        Ok(VoteOutcome::Recorded(pending))
    }
}

struct CloseAsApproved {
    vote: Vote,
    earlier_entries: AtomicUsize,
}

impl CommitHook for CloseAsApproved {
    fn check<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        self.earlier_entries.store(txn.entry_count(), Ordering::Relaxed);
        Box::pin(async { self.vote.cast(txn).await.map(drop) })
    }

    fn apply<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            // The request's changes may already be written, so a refusal here is made an internal error,
            // which aborts the whole transaction.
            let mut pending = self.vote.cast(txn).await.map_err(Error::internal)?;
            let written =
                txn.last_subject_of(RecordKind::Memory, self.earlier_entries.load(Ordering::Relaxed));
            let memory_id = &mut pending.approval.hold.memory_id;
            *memory_id = written.cloned().or(memory_id.take());
            self.vote.close(txn, &mut pending, PendingStatus::Approved)
        })
    }
}

struct CloseAsFailed(Vote, Code);

impl SingleChange for CloseAsFailed {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let mut pending = self.0.cast(txn).await?;
        pending.approval.failure = Some(self.1);
        self.0.close(txn, &mut pending, PendingStatus::Failed)
    }
}
