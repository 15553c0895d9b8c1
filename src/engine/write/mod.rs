//! The single write path for memories. Hooks run first, without a lock. Permissions, policies, versions,
//! titles and replays are then checked under the tenant's write lock, so the checks cannot race, even across
//! processes.

mod apply;
pub mod authorship;
pub mod change;
pub(crate) mod change_hooks;
pub mod confidence;
pub mod correction;
pub mod derivation;
pub mod draft;
pub mod enrichment;
pub mod files;
pub mod invalidation;
pub mod kinds;
pub mod patch;
pub(crate) mod redaction;
pub mod same_title;
pub(crate) mod write_set;

use std::sync::Arc;

use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::Proof;
use ai_memory_store::auth::signing::attestation::SpentSignatures;
use ai_memory_store::journal::{Change, WriteTxn};
use ai_memory_store::tables::memories::title_key_of;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::{App, RequestContext};
use apply::ChangeApplier;
use change::{ChangeKind, ChangeOutcome, MemoryChange};
use change_hooks::PostHooks;
use write_set::WriteSet;

/// A change that the hooks have allowed. Only such a change can be committed.
pub struct CheckedChange {
    app: Arc<App>,
    change: MemoryChange,
    /// The hook events to fire once the change has committed.
    pub post_hooks: PostHooks,
}

/// Runs the pre-hooks for a change, which may edit or refuse it.
pub async fn check(ctx: &RequestContext, mut change: MemoryChange) -> Result<CheckedChange> {
    let post_hooks = if ctx.app.hooks.is_empty() {
        PostHooks::default()
    } else {
        Box::pin(change_hooks::run_pre_hooks(ctx, &mut change)).await?
    };
    Ok(CheckedChange { app: ctx.app.clone(), change, post_hooks })
}

pub async fn commit(ctx: &RequestContext, change: MemoryChange) -> Result<ChangeOutcome> {
    commit_all(ctx, vec![change]).await?.remove(0)
}

/// Commits several changes, running the hooks before and after, and returns an outcome for each. The accepted
/// changes commit together, even if others are refused.
pub async fn commit_all(
    ctx: &RequestContext,
    changes: Vec<MemoryChange>,
) -> Result<Vec<Result<ChangeOutcome>>> {
    let mut checked = Vec::new();
    let mut hook_outcomes = Vec::new();
    for change in changes {
        match check(ctx, change).await {
            Ok(change) => {
                hook_outcomes.push(Ok(change.post_hooks.clone()));
                checked.push(change);
            }
            Err(error) if error.is_server_error() => return Err(error),
            Err(refusal) => hook_outcomes.push(Err(refusal)),
        }
    }
    let mut applied =
        if checked.is_empty() { Vec::new() } else { ctx.commit_all(checked).await? }.into_iter();
    let mut outcomes = Vec::with_capacity(hook_outcomes.len());
    for hook_outcome in hook_outcomes {
        match hook_outcome {
            Err(refusal) => outcomes.push(Err(refusal)),
            Ok(post_hooks) => {
                let outcome = applied.next();
                if let Some(Ok(changed)) = &outcome {
                    post_hooks.run(ctx, &changed.memory).await;
                }
                outcomes.extend(outcome);
            }
        }
    }
    Ok(outcomes)
}

/// Applies changes as part of another command's write transaction. Returns every outcome, or else the first
/// refusal.
pub async fn apply_atomically(changes: &[CheckedChange], txn: &mut WriteTxn) -> Result<Vec<ChangeOutcome>> {
    CheckedChange::apply_all(changes, txn).await?.into_iter().collect()
}

impl Change for CheckedChange {
    type Outcome = ChangeOutcome;

    async fn apply_all(changes: &[Self], txn: &mut WriteTxn) -> Result<Vec<Result<ChangeOutcome>>> {
        let mut ids = Vec::new();
        let mut titles = Vec::new();
        let mut fixed_ids = Vec::new();
        for Self { change, .. } in changes {
            match &change.kind {
                ChangeKind::Create(draft) => {
                    titles.extend((!draft.allows_duplicate_title).then(|| title_key_of(&draft.fields)));
                    fixed_ids.extend(draft.fixed_id(change.caller.tenant));
                }
                ChangeKind::Import { row, .. } => {
                    ids.push(row.id.clone());
                    titles.push(title_key_of(&row.state.fields));
                    fixed_ids.extend([row.id.clone(), apply::merge_marker_id(row)]);
                }
                ChangeKind::Alter { id, .. } => ids.push(id.clone()),
            }
        }
        let mut write_set = WriteSet::default();
        write_set.load_ids(txn.conn(), ids).await?;
        write_set.load_titles(txn.conn(), titles).await?;
        write_set.load_taken_ids(txn.conn(), &fixed_ids).await?;
        let proofs: Vec<&Proof> = changes.iter().filter_map(|it| it.change.proof()).collect();
        let mut spending = SpentSignatures::load(txn.conn(), &proofs).await?;

        let Some(first) = changes.first() else { return Ok(Vec::new()) };
        let acl = first.change.caller.acl_in_txn(txn).await?;

        let mut outcomes = Vec::with_capacity(changes.len());
        for Self { change, app, .. } in changes {
            let applying = async {
                let caller = &change.caller.with_acl(acl.clone())?;
                ChangeApplier { txn, write_set: &mut write_set, caller, app }
                    .apply(change, &mut spending)
                    .await
            };
            match applying.await {
                Err(error) if error.aborts_transaction() => return Err(error),
                outcome => outcomes.push(outcome),
            }
            txn.end_change();
        }
        spending.stage(txn);
        write_set.stage(txn)?;
        Ok(outcomes)
    }
}

/// The memories that governance or a hook kept a bulk operation from changing.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Refusals {
    /// How many memories were left unchanged by a refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<usize>,
    /// The reason for the first refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

impl Refusals {
    /// Counts the outcomes that a policy or a hook refused, and keeps the first one's message.
    pub fn record<T>(&mut self, outcomes: &[Result<T>]) {
        let errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        for error in errors.filter(|error| {
            matches!(error.code, Code::GovernanceRefused | Code::ApprovalRequired | Code::HookDenied)
        }) {
            *self.refused.get_or_insert(0) += 1;
            self.refusal.get_or_insert_with(|| error.message.clone());
        }
    }
}

/// Commits the changes and returns how many were applied. A change whose memory was deleted in the meantime
/// is skipped, and any other refusal is returned as an error.
pub(crate) async fn commit_skipping_deleted(
    ctx: &RequestContext,
    changes: Vec<MemoryChange>,
) -> Result<usize> {
    let mut outcomes = commit_all(ctx, changes).await?;
    outcomes.retain(|outcome| !outcome.as_ref().is_err_and(|error| error.code == Code::NotFound));
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.len())
}
