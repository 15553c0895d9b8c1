//! Changes or deletes an existing memory.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Archival, Audience, Fields, Memory, Permission, Revision, State, Time, has_signature_for, rules,
};
use ai_memory_store::journal::{Entry, RecordKind};
use ai_memory_store::tables::memories::not_found;
use ai_memory_store::tables::{self, revisions};

use super::{ChangeApplier, signer};
use crate::governance;
use crate::write::authorship::Authorship;
use crate::write::change::{Alteration, ExpectedHead, implied_acts};
use crate::write::derivation;
use crate::write::patch::raise_tier;
use crate::write::redaction::Redaction;

const MAX_GRANTS: usize = 100;

impl ChangeApplier<'_> {
    /// Returns the memory if the caller may make this alteration to it now, and it still has the expected
    /// version.
    pub(super) fn authorize_alteration(
        &self,
        id: &str,
        expected: &ExpectedHead,
        alteration: &Alteration,
        now: Time,
    ) -> Result<Memory> {
        let memory = self
            .write_set
            .get(id)
            .filter(|memory| self.caller.viewer().sees(memory))
            .ok_or_else(|| not_found(id))?;
        match (alteration, memory.is_live(now)) {
            (Alteration::Restore | Alteration::Purge, true) => {
                return Err(Error::not_found(format_args!("archived memory `{id}`")));
            }
            (Alteration::Edit { .. } | Alteration::Promote { .. } | Alteration::Archive { .. }, false) => {
                return Err(not_found(id));
            }
            (Alteration::Purge, false) if memory.rivals.is_some() => {
                return Err(Error::conflict(format!(
                    "memory `{id}` has a rival edit; resolve its conflict first"
                )));
            }
            _ => {}
        }
        let is_allowed = match alteration {
            Alteration::Edit { .. }
            | Alteration::Promote { .. }
            | Alteration::Archive { .. }
            | Alteration::Amend { .. }
            | Alteration::Restore
            | Alteration::Resolve { .. } => self.caller.may_change(memory),
            Alteration::Delete => self.caller.may_delete(memory),
            Alteration::Purge
            | Alteration::Share { .. }
            | Alteration::Reown { .. }
            | Alteration::Redact(_)
            | Alteration::Redate(_)
            | Alteration::Expunge => self.caller.controls(memory),
        };
        if !self.caller.writes_for_user_of(memory) {
            return Err(Error::forbidden(format!(
                "memory `{id}` is shared, and a call for one user only reads it"
            )));
        }
        if !is_allowed {
            if memory.state.owner == self.caller.principal {
                self.caller.require_can_store(memory.fields())?;
            }
            return Err(Error::forbidden(format!(
                "you may read memory `{id}`, but not do this to it; ask its owner"
            )));
        }
        let Fields { version, tier: current_tier, .. } = *memory.fields();
        if let Alteration::Promote { tier, .. } = alteration
            && *tier < current_tier
        {
            return Err(Error::invalid(
                "target_tier",
                format_args!("a {current_tier} memory cannot be lowered to {tier}"),
            ));
        }
        let is_stale = expected.version.is_some_and(|expected| expected != version)
            || expected.revision.as_ref().is_some_and(|expected| *expected != memory.revision);
        if is_stale {
            return Err(Error::new(
                Code::VersionConflict,
                format!("memory `{id}` has changed, and is at version {version}; read it again"),
            )
            .with("status", "conflict")
            .with("id", id)
            .with("expected_version", expected.version)
            .with("current_version", version));
        }
        Ok(memory.clone())
    }

    pub(super) async fn alter(&mut self, before: Memory, alteration: &Alteration) -> Result<Memory> {
        let now = Time::now();
        if let Some(act) = alteration
            .policy_act()
            .filter(|_| !matches!(alteration, Alteration::Edit { .. } | Alteration::Amend { .. }))
        {
            self.evaluate_policy(act, before.fields(), Some(&before)).await?;
        }
        let mut memory = before.clone();
        let state = &mut memory.state;
        match alteration {
            Alteration::Edit { patch, amendments, authorship, ttl } => {
                let proof = authorship.proof_to_store();
                let old = before.fields();
                patch.require_no_lower_tier(old)?;
                [&**patch]
                    .into_iter()
                    .chain(amendments)
                    .try_for_each(|patch| patch.apply(&mut state.fields, ttl, now))?;
                if state.fields.content != old.content && self.has_newer_with_same_title(&before).await? {
                    state.fields.restate(self.txn.stamp());
                }
                // A signed edit of other fields, such as the priority, must not mark unsigned text as signed.
                if patch.replaces_content() || proof.is_none() {
                    state.signed_by = signer(proof);
                }
                if old.namespace != memory.fields().namespace {
                    governance::require_unchanged_since_held(self.caller, &before)?;
                }
                let implied = implied_acts(&self.app.config, old, memory.fields());
                self.authorize_edit(&before, &memory, authorship, implied).await?;
                if (&old.namespace, &old.title) != (&memory.fields().namespace, &memory.fields().title) {
                    self.require_free_title(memory.fields()).await?;
                }
                self.revise(memory, "update", proof)
            }
            Alteration::Amend { action, state, authorship } => {
                self.amend(before, state, action, authorship).await
            }
            Alteration::Promote { tier, ttl } => {
                raise_tier(&mut state.fields, *tier, ttl, now);
                governance::action_rules::check_write(&self.app.config, self.caller, &state.fields)?;
                self.revise_within_quota(&before, memory, "promote").await
            }
            Alteration::Archive { reason } => {
                state.archived = Some(Archival { at: now, reason: reason.clone() });
                self.revise(memory, "archive", None)
            }
            Alteration::Restore => {
                self.require_free_title(&state.fields).await?;
                state.archived = None;
                if state.fields.deadline().is_none_or(|deadline| deadline <= now) {
                    state.fields.expire_by_tier(None);
                }
                self.revise_within_quota(&before, memory, "restore").await
            }
            Alteration::Delete | Alteration::Purge | Alteration::Expunge => {
                if matches!(alteration, Alteration::Expunge) {
                    self.txn.record(Entry::new(
                        &self.caller.principal,
                        RecordKind::Memory,
                        tables::PURGE,
                        vec![before.id.clone()],
                    ));
                }
                self.write_set.erase(self.txn, self.caller, &memory);
                Ok(memory)
            }
            Alteration::Share { principal, permission } => {
                match permission {
                    Some(permission) => state.grants.insert(principal.clone(), *permission),
                    None => state.grants.remove(principal),
                };
                let too_many = format!("a memory may be shared with {MAX_GRANTS} principals; use a project");
                rules::require(state.grants.len() <= MAX_GRANTS, "agent_id", too_many)?;
                derivation::require_no_new_readers(self.txn.conn(), self.caller, &before, state).await?;
                if permission.is_none() && state.grants != before.state.grants {
                    self.revise(memory, "revoke", None)
                } else {
                    self.revise_within_quota(&before, memory, "grant").await
                }
            }
            Alteration::Reown { to } => {
                state.owner.clone_from(to);
                self.revise(memory, "reown", None)
            }
            Alteration::Redate(date) => {
                crate::ops::redate::fix_future_dates(&mut state.fields, *date);
                self.revise(memory, "redate", None)
            }
            Alteration::Redact(redaction) => self.redact(memory, redaction).await,
            Alteration::Resolve { keep } => self.resolve(memory, keep.as_deref()).await,
        }
    }

    async fn amend(
        &mut self,
        before: Memory,
        state: &State,
        action: &'static str,
        authorship: &Authorship,
    ) -> Result<Memory> {
        let mut memory = Memory { state: state.clone(), ..before.clone() };
        memory.apply_usage(before.usage);
        let old = before.fields();
        let new = memory.fields();
        // Text that is restored together with its original signature needs no new one.
        if !old.has_same_text(new) && state.signed_by.is_none() {
            self.require_signature(new, authorship)?;
        }
        self.evaluate_edit(&before, new, implied_acts(&self.app.config, old, new)).await?;
        if !before.is_live(Time::now()) && memory.is_live(Time::now()) {
            self.require_free_title(new).await?;
        }
        self.revise_within_quota(&before, memory, action).await
    }

    async fn redact(&mut self, mut memory: Memory, redaction: &Redaction) -> Result<Memory> {
        let history = self.write_set.history(self.txn.conn(), &memory.id).await?;
        let readers = Audience::from_memory(&memory);
        let to_erase = redaction.apply(&mut memory.state, &history)?;
        // The memory's files may be stored in a revision that is about to be erased, so carry them into the
        // new revision.
        let mut files = revisions::latest_files(&history)?;
        redaction.redact_files(&mut files);
        self.write_set.erase_revisions(self.txn, self.caller, &memory, to_erase);
        // The purge drops the rivals, which could no longer restrict access once erased, so copy their
        // restrictions into the state.
        if let Some(rivals) = memory.rivals.take() {
            let downgraded =
                memory.state.grants.iter_mut().filter(|(grantee, _)| !rivals.writers.contains(grantee));
            for (_, permission) in downgraded {
                *permission = Permission::Read;
            }
            readers.restrict_state(&mut memory.state);
        }
        self.revise_with_files(memory, tables::PURGE, None, files)
    }

    async fn resolve(&mut self, mut memory: Memory, keep: Option<&str>) -> Result<Memory> {
        let Some(rivals) = memory.rivals.take() else {
            let is_settled_so = keep.is_none_or(|id| memory.revision.starts_with(id));
            return rules::require(is_settled_so, "revision", "the memory has no conflicting edits now")
                .map(|()| memory);
        };
        let is_leaf = |id: &String| *id == memory.revision || rivals.revisions.contains(id);
        let mut history: Vec<(String, Revision)> = Vec::new();
        for sealed in self.write_set.history(self.txn.conn(), &memory.id).await? {
            history.push((sealed.id, serde_json::from_str(&sealed.body)?));
        }
        let mut leaves: Vec<_> = history.iter().filter(|(id, _)| is_leaf(id)).collect();
        let rights_in = |state: &State| (Audience::from_state(state), state.grants.clone());
        let rights_differ = leaves.iter().any(|(_, leaf)| rights_in(&leaf.state) != rights_in(&memory.state));
        if rights_differ && !self.caller.controls(&memory) {
            let id = &memory.id;
            return Err(Error::forbidden(format!(
                "only its owner or an admin may settle who has memory `{id}`"
            )));
        }
        let version =
            leaves.iter().map(|(_, leaf)| leaf.state.fields.version).fold(memory.fields().version, i64::max);
        leaves.retain(|(id, _)| id.starts_with(keep.unwrap_or(&memory.revision)));
        let [(kept_id, kept)] = leaves[..] else {
            return Err(Error::invalid("revision", "must name one of the versions that `conflicts` lists"));
        };
        if rights_differ {
            self.caller.require_can_store(&kept.state.fields)?;
        }
        // Choosing the head keeps the merged state that readers get, which includes the other versions'
        // non-conflicting edits.
        if *kept_id != memory.revision {
            memory.state = kept.state.clone();
        }
        if !has_signature_for(&memory.state, history.iter().map(|(_, revision)| revision)) {
            memory.state.signed_by = None;
        }
        memory.state.fields.version = version;
        memory.apply_usage(memory.usage);
        self.revise(memory, "resolve", None)
    }
}
