//! Stores a new memory, or merges it into the memory that has its title.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Act, Audience, Envelope, Memory, OnConflict, SourceChange, State, Time, Usage};
use ai_memory_store::auth::signing::attestation;

use super::{ChangeApplier, signer, title_taken};
use crate::write::change::{ChangeOutcome, StoreAction, already_stored, implied_acts};
use crate::write::change_hooks;
use crate::write::draft::Draft;
use crate::write::write_set::NewRevision;

const MAX_SAME_TITLE_IDS: usize = 5;

impl ChangeApplier<'_> {
    pub(super) async fn create(&mut self, draft: &Draft) -> Result<ChangeOutcome> {
        let caller = self.caller;
        let mut fields = draft.fields.clone();
        // A copy of a shared memory that is made for a user must become that user's.
        fields.user_id = caller.user_id().map(Into::into).or(fields.user_id);
        let fixed_id = draft.fixed_id(caller.tenant);
        if let Some(id) = fixed_id.as_deref().filter(|id| self.write_set.is_taken(id)) {
            return Err(if draft.id.is_some() {
                already_stored(id)
            } else {
                attestation::replayed(Some(id))
            });
        }
        let mut same_title = Vec::new();
        match (self.write_set.find_conflicting(self.txn.conn(), caller, draft).await?, draft.on_conflict) {
            (None, OnConflict::Keep) if !draft.allows_duplicate_title => {
                let others = self.write_set.find_all_by_title(
                    self.txn.conn(),
                    caller,
                    &fields.namespace,
                    &fields.title,
                );
                same_title
                    .extend(others.await?.iter().take(MAX_SAME_TITLE_IDS).map(|other| other.id.clone()));
            }
            (None, _) => {}
            (Some(duplicate), OnConflict::Keep) => return self.merge(draft, duplicate).await,
            (Some(_), OnConflict::Version) => {
                fields.title = self
                    .write_set
                    .next_free_title(self.txn.conn(), caller, &fields.namespace, &fields.title)
                    .await?;
            }
            (Some(holder), OnConflict::Merge) if holder.fields().attachment_kind().is_some() => {
                return Err(title_taken(&holder, "it has files, so choose another title"));
            }
            (Some(holder), OnConflict::Merge) if caller.may_merge_into(&holder, &fields) => {
                return self.merge(draft, holder).await;
            }
            (Some(holder), OnConflict::Merge) => {
                return Err(title_taken(
                    &holder,
                    "it is another agent's, so choose another title or on_conflict=keep",
                ));
            }
            (Some(holder), OnConflict::Error) => {
                return Err(title_taken(
                    &holder,
                    "on_conflict=keep stores this one beside it, and merge replaces its text",
                ));
            }
        }

        self.require_writable_scope(&fields)?;
        self.require_signature(&fields, &draft.authorship)?;
        let proof = draft.authorship.proof_to_store();
        let stamp = self.txn.stamp();
        fields.created_at = match proof.map(|proof| &proof.envelope) {
            Some(Envelope::Write { title, .. }) if *title != fields.title => {
                let stored = &fields.title;
                return Err(attestation::failed(format!(
                    "the signature must cover the title as it is stored, `{stored}`"
                )));
            }
            Some(Envelope::Write { created_at, .. }) => created_at.clone(),
            _ => draft.backdated_to.unwrap_or(stamp).into(),
        };
        fields.cid = fields.content_id();
        self.evaluate_policy(Act::Store, &fields, None).await?;
        let state = State {
            born_in: fields.birthplace(),
            fields,
            owner: caller.principal.clone(),
            signed_by: signer(proof),
            accesses_seen: draft.inherited_accesses,
            archived: None,
            grants: draft.grants.clone(),
            stored_bytes: 0,
            ahead: None,
        };
        self.write_set.check_quota(self.txn.conn(), caller, &state, &draft.files, true).await?;
        let id = fixed_id.unwrap_or_else(|| self.write_set.new_id());
        let memory = self.write_set.revise(
            self.txn,
            caller,
            NewRevision {
                id: &id,
                state,
                action: "store",
                proof,
                stamp,
                resolves_conflict: false,
                files: draft.files.clone(),
            },
        )?;
        let usage =
            Usage { access_count: draft.inherited_accesses, last_accessed_at: Some(stamp), kept_until: None };
        self.write_set.inherit_usage(self.txn, caller, &id, usage);
        Ok(ChangeOutcome { same_title, ..ChangeOutcome::new(memory, StoreAction::Stored) })
    }

    async fn merge(&mut self, draft: &Draft, holder: Memory) -> Result<ChangeOutcome> {
        let proof = draft.authorship.proof_to_store();
        let mut merged = holder.clone();
        draft.merge_into(&mut merged.state.fields, Time::now());
        let action =
            if draft.on_conflict == OnConflict::Keep { StoreAction::Known } else { StoreAction::Merged };
        if draft.backdated_to.is_none() && self.has_newer_with_same_title(&holder).await? {
            merged.state.fields.restate(self.txn.stamp());
        }
        // Storing the same text again without a signature keeps the existing signature.
        if action == StoreAction::Merged || proof.is_some() {
            merged.state.signed_by = signer(proof);
        }
        if action == StoreAction::Known && merged.state == holder.state {
            self.require_signature(holder.fields(), &draft.authorship)?;
            return Ok(ChangeOutcome::new(holder, action));
        }
        if holder.state.owner != self.caller.principal
            && !self.caller.sees_all()
            && Audience::from_state(&holder.state) != Audience::from_state(&merged.state)
        {
            return Err(title_taken(
                &holder,
                "it is another agent's and has other readers, so choose another title",
            ));
        }
        let implied = implied_acts(&self.app.config, holder.fields(), merged.fields());
        change_hooks::require_no_hooks_for(
            self.app,
            &holder,
            implied.iter().filter(|act| !draft.allowed_acts.contains(act)),
        )?;
        self.authorize_edit(&holder, &merged, &draft.authorship, implied).await?;
        let change = SourceChange::between(&holder, &merged);
        let merged = self.revise(merged, "merge", proof)?;
        self.propagate_to_derived(ChangeOutcome::new(merged, action), change).await
    }
}
