//! The one write path for memories. Hooks run first, with no lock. Rights, policies, versions, titles and
//! replays are decided while the tenant's journal is locked, so they cannot race, across processes too.

pub mod authorship;
pub mod change;
pub mod confidence;
mod decision;
pub mod derivation;
pub mod draft;
pub mod enrichment;
pub mod files;
pub(crate) mod hooked;
pub mod invalidation;
pub mod kinds;
pub(crate) mod ledger;
pub mod namesakes;
pub mod patch;
pub(crate) mod redaction;

use std::sync::Arc;

use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::Proof;
use ai_memory_store::auth::signing::attestation::Spending;
use ai_memory_store::journal::{Change, Commit};
use ai_memory_store::tables::memories::title_key;
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, Call};
use change::{Action, Changed, MemoryChange};
use decision::Decision;
use hooked::Announcement;
use ledger::Ledger;

/// A change that the hooks have let through. No other can be committed.
pub struct Cleared {
    app: Arc<App>,
    change: MemoryChange,
    /// To be made once it has landed.
    pub announcement: Announcement,
}

pub async fn clear(call: &Call, mut change: MemoryChange) -> Result<Cleared> {
    let announcement = if call.app.hooks.are_none() {
        Announcement::default()
    } else {
        Box::pin(hooked::consult(call, &mut change)).await?
    };
    Ok(Cleared { app: call.app.clone(), change, announcement })
}

pub async fn commit(call: &Call, change: MemoryChange) -> Result<Changed> {
    commit_all(call, vec![change]).await?.remove(0)
}

/// Those that are accepted land together.
pub async fn commit_all(call: &Call, changes: Vec<MemoryChange>) -> Result<Vec<Result<Changed>>> {
    let (mut cleared, mut clearances) = (Vec::new(), Vec::new());
    for change in changes {
        match clear(call, change).await {
            Ok(change) => {
                clearances.push(Ok(change.announcement.clone()));
                cleared.push(change);
            }
            Err(error) if error.is_ours() => return Err(error),
            Err(refusal) => clearances.push(Err(refusal)),
        }
    }
    let mut decided =
        if cleared.is_empty() { Vec::new() } else { call.commit_all(cleared).await? }.into_iter();
    let mut outcomes = Vec::with_capacity(clearances.len());
    for clearance in clearances {
        match clearance {
            Err(refusal) => outcomes.push(Err(refusal)),
            Ok(announcement) => {
                let outcome = decided.next();
                if let Some(Ok(changed)) = &outcome {
                    announcement.make(call, &changed.memory).await;
                }
                outcomes.extend(outcome);
            }
        }
    }
    Ok(outcomes)
}

/// Within another change: all of them, or else the first refusal.
pub async fn decide_together(changes: &[Cleared], commit: &mut Commit) -> Result<Vec<Changed>> {
    Cleared::decide_all(changes, commit).await?.into_iter().collect()
}

impl Change for Cleared {
    type Outcome = Changed;

    async fn decide_all(changes: &[Self], commit: &mut Commit) -> Result<Vec<Result<Changed>>> {
        let (mut ids, mut titles, mut fixed_ids) = (Vec::new(), Vec::new(), Vec::new());
        for Self { change, .. } in changes {
            match &change.action {
                Action::Create(draft) => {
                    titles.extend(
                        (!draft.shares_title)
                            .then(|| title_key(&draft.fields.namespace, &draft.fields.title)),
                    );
                    fixed_ids.extend(draft.fixed_id(change.caller.tenant));
                }
                Action::Alter { id, .. } => ids.push(id.clone()),
            }
        }
        let mut ledger = Ledger::default();
        ledger.load_ids(commit.conn(), ids).await?;
        ledger.load_titles(commit.conn(), titles).await?;
        ledger.load_taken_ids(commit.conn(), &fixed_ids).await?;
        let proofs: Vec<&Proof> = changes.iter().filter_map(|it| it.change.proof()).collect();
        let mut spending = Spending::load(commit.conn(), &proofs).await?;

        let Some(first) = changes.first() else { return Ok(Vec::new()) };
        let roster = first.change.caller.roster_in(commit).await?;

        let mut outcomes = Vec::with_capacity(changes.len());
        for Self { change, app, .. } in changes {
            let deciding = async {
                let caller = &change.caller.under(roster.clone())?;
                Decision { commit, ledger: &mut ledger, caller, app }.decide(change, &mut spending).await
            };
            match deciding.await {
                Err(error) if error.fails_the_commit() => return Err(error),
                outcome => outcomes.push(outcome),
            }
            commit.end_change();
        }
        spending.stage(commit);
        ledger.stage(commit)?;
        Ok(outcomes)
    }
}

/// What governance or a hook kept an operation on many memories from doing.
#[derive(Default, Serialize, ToSchema)]
pub struct Refusals {
    /// How many were left as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<usize>,
    /// Why the first of them was.
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<String>,
}

impl Refusals {
    pub fn note<T>(&mut self, outcomes: &[Result<T>]) {
        let errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        for error in errors.filter(|error| {
            matches!(error.code, Code::GovernanceRefused | Code::ApprovalRequired | Code::HookDenied)
        }) {
            *self.refused.get_or_insert(0) += 1;
            self.refusal.get_or_insert_with(|| error.message.clone());
        }
    }
}

/// Says how many changes landed. Only a memory that was deleted meanwhile may refuse its change.
pub(crate) async fn commit_to_those_left(call: &Call, changes: Vec<MemoryChange>) -> Result<usize> {
    let mut outcomes = commit_all(call, changes).await?;
    outcomes.retain(|outcome| !outcome.as_ref().is_err_and(|error| error.code == Code::NotFound));
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.len())
}
