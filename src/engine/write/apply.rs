//! Authorizes and applies one change to a memory, inside the write transaction.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Act, Archival, Attachment, Audience, Envelope, Fields, Memory, OnConflict, Permission, Proof, Revision,
    Scope, SourceChange, State, Time, Usage, has_signature_for, rules,
};
use ai_memory_core::telemetry::metrics::AttestationOutcome;
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::signing::attestation::{self, SpentSignatures};
use ai_memory_store::journal::{Entry, RecordKind, WriteTxn};
use ai_memory_store::tables::memories::not_found;
use ai_memory_store::tables::{self, revisions};

use super::authorship::Authorship;
use super::change::{
    Alteration, ChangeKind, ChangeOutcome, ExpectedHead, MemoryChange, StoreAction, implied_acts,
};
use super::draft::Draft;
use super::patch::raise_tier;
use super::redaction::Redaction;
use super::write_set::{NewRevision, WriteSet};
use super::{change_hooks, derivation};
use crate::app::App;
use crate::governance::{self, PolicyRequest};

const MAX_GRANTS: usize = 100;
const MAX_SAME_TITLE_IDS: usize = 5;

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
            ChangeKind::Alter { id, expected, how } => {
                let before = self.authorize_alteration(id, expected, how, Time::now())?;
                let after = self.alter(before.clone(), how).await?;
                let change = match how {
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

    async fn create(&mut self, draft: &Draft) -> Result<ChangeOutcome> {
        let caller = self.caller;
        let mut fields = draft.fields.clone();
        let fixed_id = draft.fixed_id(caller.tenant);
        if let Some(id) = fixed_id.as_deref().filter(|id| self.write_set.is_taken(id)) {
            let made = || Error::conflict("this was stored before").with("existing_id", id);
            return Err(if draft.id.is_some() { made() } else { attestation::replayed(Some(id)) });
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
            born_in: fields.namespace.clone(),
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
        self.evaluate_policy(Act::Store, after.fields(), Some(before)).await?;
        for act in implied {
            self.evaluate_policy(act, before.fields(), Some(before)).await?;
        }
        self.write_set.check_quota(self.txn.conn(), self.caller, &after.state, &[], false).await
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

    async fn alter(&mut self, before: Memory, how: &Alteration) -> Result<Memory> {
        let now = Time::now();
        if let Some(act) =
            how.policy_act().filter(|_| !matches!(how, Alteration::Edit { .. } | Alteration::Amend { .. }))
        {
            self.evaluate_policy(act, before.fields(), Some(&before)).await?;
        }
        let mut memory = before.clone();
        let state = &mut memory.state;
        match how {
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
                if matches!(how, Alteration::Expunge) {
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
        self.evaluate_policy(Act::Store, new, Some(&before)).await?;
        for act in implied_acts(&self.app.config, old, new) {
            self.evaluate_policy(act, old, Some(&before)).await?;
        }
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

    /// Returns the memory if the caller may make this alteration to it now, and it still has the expected
    /// version.
    fn authorize_alteration(
        &self,
        id: &str,
        expected: &ExpectedHead,
        how: &Alteration,
        now: Time,
    ) -> Result<Memory> {
        let memory = self
            .write_set
            .get(id)
            .filter(|memory| self.caller.viewer().sees(memory))
            .ok_or_else(|| not_found(id))?;
        match (how, memory.is_live(now)) {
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
        let is_allowed = match how {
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
        if !is_allowed {
            if memory.state.owner == self.caller.principal {
                self.caller.require_can_store(memory.fields())?;
            }
            return Err(Error::forbidden(format!(
                "you may read memory `{id}`, but not do this to it; ask its owner"
            )));
        }
        let Fields { version, tier: current_tier, .. } = *memory.fields();
        if let Alteration::Promote { tier, .. } = how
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
