//! What becomes of one change to a memory.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Act, Archival, Attachment, Audience, Envelope, Fields, Memory, OnConflict, Permission, Proof, Revision,
    Scope, SourceChange, State, Time, Usage, is_vouched_for, rules,
};
use ai_memory_core::telemetry::metrics::Attested;
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::signing::attestation::{self, Spending};
use ai_memory_store::journal::{Commit, Entry, RecordKind};
use ai_memory_store::tables::memories::not_found;
use ai_memory_store::tables::{self, revisions};

use super::authorship::Authorship;
use super::change::{Action, Alteration, Changed, Expected, MemoryChange, StoreAction, implied_acts};
use super::draft::Draft;
use super::ledger::{Ledger, Revising};
use super::patch::raise_tier;
use super::redaction::Redaction;
use super::{derivation, hooked};
use crate::app::App;
use crate::governance::{self, Deed};

const MAX_GRANTS: usize = 100;
const MAX_NAMED: usize = 5;

/// Every method checks first and touches the ledger last.
pub struct Decision<'a> {
    pub commit: &'a mut Commit,
    pub ledger: &'a mut Ledger,
    pub caller: &'a Caller,
    pub app: &'a App,
}

impl Decision<'_> {
    pub async fn decide(&mut self, change: &MemoryChange, spending: &mut Spending) -> Result<Changed> {
        change.proof().map(|proof| spending.check(proof)).transpose()?;
        let changed = match &change.action {
            Action::Create(draft) => self.create(draft).await?,
            Action::Alter { id, expected, how } => {
                let before = self.admit(id, expected, how, Time::now())?;
                let after = self.alter(before.clone(), how).await?;
                let change = match how {
                    Alteration::Delete | Alteration::Expunge => SourceChange::of_erasing(&before),
                    Alteration::Purge => SourceChange::of_clearing_away(&before),
                    _ => SourceChange::between(&before, &after),
                };
                self.followed(Changed::new(after, StoreAction::Stored), change).await?
            }
        };
        if let Some(proof) = change.proof() {
            let Memory { id, state, updated_at, .. } = &changed.memory;
            spending.spend(self.commit, proof, Some((id, &state.born_in)), *updated_at);
        }
        Ok(changed)
    }

    /// Has what was made from the memory follow the change.
    async fn followed(&mut self, mut changed: Changed, change: Option<SourceChange>) -> Result<Changed> {
        if let Some(change) = change {
            let (withdrawn, viewer) =
                (self.ledger.follow(self.commit, &changed.memory.id, change).await?, self.caller.viewer());
            changed.withdrawn.extend(withdrawn.into_iter().filter(|it| viewer.sees(it)).map(|it| it.id));
        }
        Ok(changed)
    }

    async fn create(&mut self, draft: &Draft) -> Result<Changed> {
        let (caller, mut fields) = (self.caller, draft.fields.clone());
        let fixed_id = draft.fixed_id(caller.tenant);
        if let Some(id) = fixed_id.as_deref().filter(|id| self.ledger.is_taken(id)) {
            let made = || Error::conflict("this was stored before").with("existing_id", id);
            return Err(if draft.id.is_some() { made() } else { attestation::replayed(Some(id)) });
        }
        let mut namesakes = Vec::new();
        match (self.ledger.met_by(self.commit.conn(), caller, draft).await?, draft.on_conflict) {
            (None, OnConflict::Keep) if !draft.shares_title => {
                let others =
                    self.ledger.namesakes(self.commit.conn(), caller, &fields.namespace, &fields.title);
                namesakes.extend(others.await?.iter().take(MAX_NAMED).map(|other| other.id.clone()));
            }
            (None, _) => {}
            (Some(twin), OnConflict::Keep) => return self.merge(draft, twin).await,
            (Some(_), OnConflict::Version) => {
                fields.title = self
                    .ledger
                    .free_title(self.commit.conn(), caller, &fields.namespace, &fields.title)
                    .await?;
            }
            (Some(holder), OnConflict::Merge) if holder.fields().carrier().is_some() => {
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

        self.require_place(&fields)?;
        self.require_signature(&fields, &draft.authorship)?;
        let (proof, stamp) = (draft.authorship.kept_proof(), self.commit.stamp());
        fields.created_at = match proof.map(|proof| &proof.envelope) {
            Some(Envelope::Write { title, .. }) if *title != fields.title => {
                let stored = &fields.title;
                return Err(attestation::failed(format!(
                    "the signature must cover the title as it is stored, `{stored}`"
                )));
            }
            Some(Envelope::Write { created_at, .. }) => created_at.clone(),
            _ => draft.dated.unwrap_or(stamp).into(),
        };
        fields.cid = fields.content_id();
        self.judge(Act::Store, &fields, None).await?;
        let state = State {
            born_in: fields.namespace.clone(),
            fields,
            owner: caller.principal.clone(),
            signed_by: signer(proof),
            accesses_seen: draft.accesses,
            archived: None,
            grants: draft.grants.clone(),
            stored_bytes: 0,
            ahead: None,
        };
        self.ledger.admit(self.commit.conn(), caller, &state, &draft.files, true).await?;
        let id = fixed_id.unwrap_or_else(|| self.ledger.new_id());
        let memory = self.ledger.revise(
            self.commit,
            caller,
            Revising {
                id: &id,
                state,
                action: "store",
                proof,
                stamp,
                resolves: false,
                files: draft.files.clone(),
            },
        )?;
        let usage = Usage { access_count: draft.accesses, last_accessed_at: Some(stamp), kept_until: None };
        self.ledger.inherit_usage(self.commit, caller, &id, usage);
        Ok(Changed { namesakes, ..Changed::new(memory, StoreAction::Stored) })
    }

    async fn merge(&mut self, draft: &Draft, holder: Memory) -> Result<Changed> {
        let (proof, mut merged) = (draft.authorship.kept_proof(), holder.clone());
        draft.merge_into(&mut merged.state.fields, Time::now());
        let action =
            if draft.on_conflict == OnConflict::Keep { StoreAction::Known } else { StoreAction::Merged };
        if draft.dated.is_none() && self.has_a_newer_namesake(&holder).await? {
            merged.state.fields.restate(self.commit.stamp());
        }
        // The signature that a text has stands when the same text comes again without one.
        if action == StoreAction::Merged || proof.is_some() {
            merged.state.signed_by = signer(proof);
        }
        if action == StoreAction::Known && merged.state == holder.state {
            self.require_signature(holder.fields(), &draft.authorship)?;
            return Ok(Changed::new(holder, action));
        }
        if holder.state.owner != self.caller.principal
            && !self.caller.sees_all()
            && Audience::stated_in(&holder.state) != Audience::stated_in(&merged.state)
        {
            return Err(title_taken(
                &holder,
                "it is another agent's and has other readers, so choose another title",
            ));
        }
        let implied = implied_acts(&self.app.config, holder.fields(), merged.fields());
        hooked::require_heard(
            self.app,
            &holder,
            implied.iter().filter(|act| !draft.allowed_acts.contains(act)),
        )?;
        self.admit_edit(&holder, &merged, &draft.authorship, implied).await?;
        let change = SourceChange::between(&holder, &merged);
        let merged = self.revise(merged, "merge", proof)?;
        self.followed(Changed::new(merged, action), change).await
    }

    /// After `make`, `just` and `make` again, the first is the current one once more.
    async fn has_a_newer_namesake(&mut self, memory: &Memory) -> Result<bool> {
        let Fields { namespace, title, .. } = memory.fields();
        let namesakes = self.ledger.namesakes(self.commit.conn(), self.caller, namespace, title).await?;
        Ok(namesakes.into_iter().any(|other| other.recency() > memory.recency()))
    }

    /// Checks what an edit would make of a memory.
    async fn admit_edit(
        &mut self,
        before: &Memory,
        after: &Memory,
        authorship: &Authorship,
        implied: Vec<Act>,
    ) -> Result<()> {
        if Audience::stated_in(&before.state) != Audience::stated_in(&after.state) {
            if !self.caller.controls(before) {
                return Err(Error::forbidden(format!(
                    "only its owner may change who reads memory `{}`",
                    before.id
                )));
            }
            self.require_place(after.fields())?;
            derivation::require_no_new_readers(self.commit.conn(), self.caller, before, &after.state).await?;
        } else if !self.caller.may_change(before) {
            self.caller.require_place_for(before.fields())?;
        }
        self.require_signature(before.fields(), authorship)?;
        self.require_signature(after.fields(), authorship)?;
        self.judge(Act::Store, after.fields(), Some(before)).await?;
        for act in implied {
            self.judge(act, before.fields(), Some(before)).await?;
        }
        self.ledger.admit(self.commit.conn(), self.caller, &after.state, &[], false).await
    }

    async fn judge(&mut self, act: Act, fields: &Fields, memory: Option<&Memory>) -> Result<()> {
        governance::judge(&self.app.config, self.commit.conn(), self.caller, Deed { act, fields, memory })
            .await
    }

    fn require_place(&self, fields: &Fields) -> Result<()> {
        let namespace = &fields.namespace;
        let has_readers =
            fields.scope() != Scope::Project || self.caller.roster.projects_over(namespace).next().is_some();
        rules::require(
            has_readers,
            "scope",
            format_args!("`{namespace}` is in no project; `projects create` makes one"),
        )?;
        self.caller.require_place_for(fields)
    }

    fn require_signature(&self, fields: &Fields, authorship: &Authorship) -> Result<()> {
        if !authorship.is_signed() && self.caller.must_sign_in(&fields.namespace) {
            Attested::Missing.count();
            let (principal, namespace) = (&self.caller.principal, &fields.namespace);
            return Err(attestation::failed(format!(
                "what `{principal}` writes in `{namespace}` must be signed with a bound key; `ai-memory login` sees to that"
            )));
        }
        Ok(())
    }

    async fn alter(&mut self, before: Memory, how: &Alteration) -> Result<Memory> {
        let now = Time::now();
        if let Some(act) =
            how.act().filter(|_| !matches!(how, Alteration::Edit { .. } | Alteration::Amend { .. }))
        {
            self.judge(act, before.fields(), Some(&before)).await?;
        }
        let mut memory = before.clone();
        let state = &mut memory.state;
        match how {
            Alteration::Edit { patch, amendments, authorship, ttl } => {
                let (proof, old) = (authorship.kept_proof(), before.fields());
                patch.require_no_lower_tier(old)?;
                [&**patch]
                    .into_iter()
                    .chain(amendments)
                    .try_for_each(|patch| patch.apply(&mut state.fields, ttl, now))?;
                if state.fields.content != old.content && self.has_a_newer_namesake(&before).await? {
                    state.fields.restate(self.commit.stamp());
                }
                // Signing a new priority does not vouch for text that nobody signed.
                if patch.replaces_content() || proof.is_none() {
                    state.signed_by = signer(proof);
                }
                if old.namespace != memory.fields().namespace {
                    governance::require_as_reviewed(self.caller, &before)?;
                }
                let implied = implied_acts(&self.app.config, old, memory.fields());
                self.admit_edit(&before, &memory, authorship, implied).await?;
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
                governance::action_rules::judge_write(&self.app.config, self.caller, &state.fields)?;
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
                    self.commit.record(Entry::new(
                        &self.caller.principal,
                        RecordKind::Memory,
                        tables::PURGE,
                        vec![before.id.clone()],
                    ));
                }
                self.ledger.erase(self.commit, self.caller, &memory);
                Ok(memory)
            }
            Alteration::Share { principal, permission } => {
                match permission {
                    Some(permission) => state.grants.insert(principal.clone(), *permission),
                    None => state.grants.remove(principal),
                };
                let too_many = format!("a memory may be shared with {MAX_GRANTS} principals; use a project");
                rules::require(state.grants.len() <= MAX_GRANTS, "agent_id", too_many)?;
                derivation::require_no_new_readers(self.commit.conn(), self.caller, &before, state).await?;
                match permission.is_none() && state.grants != before.state.grants {
                    true => self.revise(memory, "revoke", None),
                    false => self.revise_within_quota(&before, memory, "grant").await,
                }
            }
            Alteration::Reown { to } => {
                state.owner.clone_from(to);
                self.revise(memory, "reown", None)
            }
            Alteration::Redate(date) => {
                crate::ops::redating::mend(&mut state.fields, *date);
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
        memory.absorb(before.usage);
        let (old, new) = (before.fields(), memory.fields());
        // A text that comes back with its signature needs no other.
        if !old.has_text_of(new) && state.signed_by.is_none() {
            self.require_signature(new, authorship)?;
        }
        self.judge(Act::Store, new, Some(&before)).await?;
        for act in implied_acts(&self.app.config, old, new) {
            self.judge(act, old, Some(&before)).await?;
        }
        if !before.is_live(Time::now()) && memory.is_live(Time::now()) {
            self.require_free_title(new).await?;
        }
        self.revise_within_quota(&before, memory, action).await
    }

    async fn redact(&mut self, mut memory: Memory, redaction: &Redaction) -> Result<Memory> {
        let history = self.ledger.history(self.commit.conn(), &memory.id).await?;
        let readers = Audience::of(&memory);
        let doomed = redaction.apply(&mut memory.state, &history)?;
        // Its files may lie in a revision that is erased.
        let mut files = revisions::latest_files(&history)?;
        redaction.files(&mut files);
        self.ledger.blank(self.commit, self.caller, &memory, doomed);
        // A rival whose text is erased could no longer keep its readers' bounds.
        if let Some(rivals) = memory.rivals.take() {
            let downgraded =
                memory.state.grants.iter_mut().filter(|(grantee, _)| !rivals.writers.contains(grantee));
            downgraded.for_each(|(_, permission)| *permission = Permission::Read);
            readers.impose_on(&mut memory.state);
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
        for sealed in self.ledger.history(self.commit.conn(), &memory.id).await? {
            history.push((sealed.id, serde_json::from_str(&sealed.body)?));
        }
        let mut leaves: Vec<_> = history.iter().filter(|(id, _)| is_leaf(id)).collect();
        let rights_in = |state: &State| (Audience::stated_in(state), state.grants.clone());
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
            self.caller.require_place_for(&kept.state.fields)?;
        }
        // The head stands for what readers get, which has the other versions' uncontested edits too.
        if *kept_id != memory.revision {
            memory.state = kept.state.clone();
        }
        if !is_vouched_for(&memory.state, history.iter().map(|(_, revision)| revision)) {
            memory.state.signed_by = None;
        }
        memory.state.fields.version = version;
        memory.absorb(memory.usage);
        self.revise(memory, "resolve", None)
    }

    /// The memory, if the caller may alter it in this way now.
    fn admit(&self, id: &str, expected: &Expected, how: &Alteration, now: Time) -> Result<Memory> {
        let memory = self
            .ledger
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
                self.caller.require_place_for(memory.fields())?;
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
        if !fields.needs_its_own_title() {
            return Ok(());
        }
        let holder =
            self.ledger.titled(self.commit.conn(), self.caller, &fields.namespace, &fields.title).await?;
        holder.map_or(Ok(()), |holder| Err(title_taken(holder, "rename or delete one of them")))
    }

    /// What changes nothing makes no revision, so that repeating it cannot use up the owner's quota.
    async fn revise_within_quota(
        &mut self,
        before: &Memory,
        after: Memory,
        action: &'static str,
    ) -> Result<Memory> {
        if after.state == before.state {
            return Ok(after);
        }
        self.ledger.admit(self.commit.conn(), self.caller, &after.state, &[], false).await?;
        self.revise(after, action, None)
    }

    /// If the memory's rivals have been taken from it, the new revision replaces them too.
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
        let (stamp, resolves) = (self.commit.stamp(), rivals.is_none());
        self.ledger.revise(
            self.commit,
            self.caller,
            Revising { id: &id, state, action, proof, stamp, resolves, files },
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
