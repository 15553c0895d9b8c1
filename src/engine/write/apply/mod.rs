//! Authorizes and applies one change to a memory, inside the write transaction.

mod alter;
mod create;
mod import;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Act, Attachment, Audience, Fields, Memory, Proof, Scope, SourceChange, Time, rules,
};
use ai_memory_core::telemetry::metrics::AttestationOutcome;
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::signing::attestation::{self, SpentSignatures};
use ai_memory_store::journal::WriteTxn;

use super::authorship::Authorship;
use super::change::{Alteration, ChangeKind, ChangeOutcome, MemoryChange, StoreAction};
use super::derivation;
use super::write_set::{NewRevision, WriteSet};
use crate::app::App;
use crate::governance::{self, PolicyRequest};

pub(crate) use import::merge_marker_id;

/// Applies changes to the write set on behalf of one caller. Every method runs its checks before it modifies
/// the write set, so a refused change leaves nothing behind.
pub struct ChangeApplier<'a> {
    pub txn: &'a mut WriteTxn,
    pub write_set: &'a mut WriteSet,
    pub caller: &'a Caller,
    pub app: &'a App,
}

impl ChangeApplier<'_> {
    pub async fn apply(
        &mut self,
        change: &MemoryChange,
        spending: &mut SpentSignatures,
    ) -> Result<ChangeOutcome> {
        change.proof().map(|proof| spending.check(proof)).transpose()?;
        let changed = match &change.kind {
            ChangeKind::Create(draft) => self.create(draft).await?,
            ChangeKind::Import { row, on_conflict } => self.import(row, *on_conflict).await?,
            ChangeKind::Alter { id, expected, alteration } => {
                let before = self.authorize_alteration(id, expected, alteration, Time::now())?;
                let after = self.alter(before.clone(), alteration).await?;
                let change = match alteration {
                    Alteration::Delete | Alteration::Expunge => SourceChange::for_erasure(&before),
                    Alteration::Purge => SourceChange::for_archive_purge(&before),
                    _ => SourceChange::between(&before, &after),
                };
                self.propagate_to_derived(ChangeOutcome::new(after, StoreAction::Stored), change).await?
            }
        };
        if let Some(proof) = change.proof() {
            let Memory { id, state, updated_at, .. } = &changed.memory;
            spending.spend(self.txn, proof, Some((id, &state.born_in)), *updated_at);
        }
        Ok(changed)
    }

    /// Propagates a change to the memories derived from the changed one, and adds those that it archives to
    /// the outcome.
    async fn propagate_to_derived(
        &mut self,
        mut changed: ChangeOutcome,
        change: Option<SourceChange>,
    ) -> Result<ChangeOutcome> {
        if let Some(change) = change {
            let withdrawn = self.write_set.propagate_to_derived(self.txn, &changed.memory.id, change).await?;
            let viewer = self.caller.viewer();
            changed.withdrawn.extend(withdrawn.into_iter().filter(|it| viewer.sees(it)).map(|it| it.id));
        }
        Ok(changed)
    }

    /// Whether a more recent memory has the same title. If so, the caller marks `memory` as restated: after
    /// storing "use make", "use just" and "use make" again, the first is current once more.
    async fn has_newer_with_same_title(&mut self, memory: &Memory) -> Result<bool> {
        let Fields { namespace, title, .. } = memory.fields();
        let same_title =
            self.write_set.find_all_by_title(self.txn.conn(), self.caller, namespace, title).await?;
        Ok(same_title.into_iter().any(|other| other.recency() > memory.recency()))
    }

    /// Checks an edit's result against permissions, the signing policy, governance policies and quotas.
    async fn authorize_edit(
        &mut self,
        before: &Memory,
        after: &Memory,
        authorship: &Authorship,
        implied: Vec<Act>,
    ) -> Result<()> {
        if Audience::from_state(&before.state) != Audience::from_state(&after.state) {
            if !self.caller.controls(before) {
                return Err(Error::forbidden(format!(
                    "only its owner may change who reads memory `{}`",
                    before.id
                )));
            }
            self.require_writable_scope(after.fields())?;
            derivation::require_no_new_readers(self.txn.conn(), self.caller, before, &after.state).await?;
        } else if !self.caller.may_change(before) {
            self.caller.require_can_store(before.fields())?;
        }
        self.require_signature(before.fields(), authorship)?;
        self.require_signature(after.fields(), authorship)?;
        self.evaluate_edit(before, after.fields(), implied).await?;
        self.write_set.check_quota(self.txn.conn(), self.caller, &after.state, &[], false).await
    }

    /// Evaluates the policy for storing `after` in place of `before`, and for each act that this implies.
    async fn evaluate_edit(&mut self, before: &Memory, after: &Fields, implied: Vec<Act>) -> Result<()> {
        self.evaluate_policy(Act::Store, after, Some(before)).await?;
        for act in implied {
            self.evaluate_policy(act, before.fields(), Some(before)).await?;
        }
        Ok(())
    }

    async fn evaluate_policy(&mut self, act: Act, fields: &Fields, memory: Option<&Memory>) -> Result<()> {
        governance::evaluate(
            &self.app.config,
            self.txn.conn(),
            self.caller,
            PolicyRequest { act, fields, memory },
        )
        .await
    }

    fn require_writable_scope(&self, fields: &Fields) -> Result<()> {
        let namespace = &fields.namespace;
        let has_readers = fields.scope() != Scope::Project
            || self.caller.acl.projects_containing(namespace).next().is_some();
        rules::require(
            has_readers,
            "scope",
            format_args!("`{namespace}` is in no project; `projects create` makes one"),
        )?;
        self.caller.require_can_store(fields)
    }

    fn require_signature(&self, fields: &Fields, authorship: &Authorship) -> Result<()> {
        if !authorship.is_signed() && self.caller.requires_signature_in(&fields.namespace) {
            AttestationOutcome::Missing.count();
            let principal = &self.caller.principal;
            let namespace = &fields.namespace;
            return Err(attestation::failed(format!(
                "what `{principal}` writes in `{namespace}` must be signed with a bound key; `ai-memory login` sees to that"
            )));
        }
        Ok(())
    }

    async fn require_free_title(&mut self, fields: &Fields) -> Result<()> {
        if !fields.requires_unique_title() {
            return Ok(());
        }
        let holder = self
            .write_set
            .find_by_title(self.txn.conn(), self.caller, &fields.namespace, &fields.title)
            .await?;
        holder.map_or(Ok(()), |holder| Err(title_taken(holder, "rename or delete one of them")))
    }

    /// Checks the quota and adds a revision. A change with no effect adds none, so repeating it cannot use up
    /// the owner's quota.
    async fn revise_within_quota(
        &mut self,
        before: &Memory,
        after: Memory,
        action: &'static str,
    ) -> Result<Memory> {
        if after.state == before.state {
            return Ok(after);
        }
        self.write_set.check_quota(self.txn.conn(), self.caller, &after.state, &[], false).await?;
        self.revise(after, action, None)
    }

    /// Adds a revision with the next version number. If `memory.rivals` has been cleared, the revision also
    /// resolves the conflict.
    fn revise(&mut self, memory: Memory, action: &'static str, proof: Option<&Proof>) -> Result<Memory> {
        self.revise_with_files(memory, action, proof, Vec::new())
    }

    fn revise_with_files(
        &mut self,
        memory: Memory,
        action: &'static str,
        proof: Option<&Proof>,
        files: Vec<Attachment>,
    ) -> Result<Memory> {
        let Memory { id, mut state, rivals, .. } = memory;
        state.fields.version += 1;
        let stamp = self.txn.stamp();
        let resolves_conflict = rivals.is_none();
        self.write_set.revise(
            self.txn,
            self.caller,
            NewRevision { id: &id, state, action, proof, stamp, resolves_conflict, files },
        )
    }
}

fn signer(proof: Option<&Proof>) -> Option<String> {
    proof.map(|proof| proof.agent_id.clone())
}

fn title_taken(holder: &Memory, advice: &str) -> Error {
    let Fields { title, namespace, .. } = holder.fields();
    Error::conflict(format!("namespace `{namespace}` already has a memory titled `{title}`; {advice}"))
        .with("existing_id", holder.id.as_str())
}
