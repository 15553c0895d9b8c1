//! Stores a memory from another store under its own id, owner and times.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Act, Archival, Attachment, Audience, Fields, Memory, OnConflict, Revision, Scope, SourceChange, State,
    Time, USER_ID, digest, rules,
};
use ai_memory_federation::replication::derived;

use super::ChangeApplier;
use crate::import::rows::{ImportRow, if_past};
use crate::write::authorship::Authorship;
use crate::write::change::{ChangeOutcome, StoreAction, already_stored, implied_acts};
use crate::write::change_hooks;
use crate::write::draft::Draft;
use crate::write::write_set::{IMPORT, NewRevision};

/// The id of the tombstone which records that this version of an imported row was merged into another memory.
/// Merging it a second time would undo later edits, purges or deletes. The row's own id cannot be the marker,
/// because a peer may have a memory with that id.
pub(crate) fn merge_marker_id(ImportRow { id, updated_at, .. }: &ImportRow) -> String {
    let time = updated_at.map(|time| time.to_string()).unwrap_or_default();
    format!("merged:{}", digest("ai-memory/merged/v1", &[id.as_bytes(), time.as_bytes()]).to_hex())
}

impl ChangeApplier<'_> {
    /// Imports one row. If the store has nothing to learn from it, this returns [`already_stored`] with the id
    /// that stands for the row here.
    pub(super) async fn import(&mut self, row: &ImportRow, on_conflict: OnConflict) -> Result<ChangeOutcome> {
        if let Some(known) = self.write_set.get(&row.id).cloned() {
            let is_same_user = known.fields().user_id == row.state.fields.user_id;
            rules::require(
                is_same_user,
                USER_ID,
                "differs from that of the memory with this id, and cannot change",
            )?;
            return self.import_over(known, row, on_conflict).await;
        }
        // The memory was deleted in this store, so the import must not bring it back.
        if self.write_set.is_taken(&row.id) {
            return Err(already_stored(&row.id));
        }
        let holder = self.find_title_conflict(&row.id, &row.state).await?;
        let marker = merge_marker_id(row);
        if self.write_set.is_taken(&marker) {
            // If the memory that it was merged into is gone, name the marker's tombstone, so that the row's
            // links are skipped like those of any deleted memory.
            return Err(already_stored(&holder.map_or(marker, |holder| holder.id)));
        }

        let mut state = row.state.clone();
        match (holder, on_conflict) {
            (None, _) | (_, OnConflict::Keep) => {}
            (Some(_), OnConflict::Version) => {
                let Fields { namespace, title, .. } = &row.state.fields;
                state.fields.title =
                    self.write_set.next_free_title(self.txn.conn(), self.caller, namespace, title).await?;
            }
            (Some(holder), OnConflict::Merge) if holder.state.owner == state.owner => {
                return self.import_into(holder, row).await;
            }
            (Some(holder), _) => {
                return Err(Error::conflict(format!(
                    "{} has its title; on_conflict=keep keeps both",
                    holder.id
                )));
            }
        }
        let outcome = self.revise_imported(&row.id, state, row.updated_at, &row.files).await?;
        self.write_set.inherit_usage(self.txn, self.caller, &row.id, row.usage);
        Ok(outcome)
    }

    /// Finds another live memory that has the imported row's title and is not private to a different owner.
    async fn find_title_conflict(&mut self, id: &str, state: &State) -> Result<Option<Memory>> {
        let Fields { namespace, title, expires_at, .. } = &state.fields;
        let is_live = state.archived.is_none() && expires_at.is_none_or(|expiry| expiry > Time::now());
        let holder = self.write_set.find_by_title(self.txn.conn(), self.caller, namespace, title).await?;
        let is_visible =
            |it: &&Memory| it.state.owner == state.owner || it.fields().scope() != Scope::Private;
        Ok(holder.filter(|it| is_live && it.id != id).filter(is_visible).cloned())
    }

    /// Updates a memory that this store already has, if the row is newer. A more recent local edit wins.
    async fn import_over(
        &mut self,
        known: Memory,
        row: &ImportRow,
        on_conflict: OnConflict,
    ) -> Result<ChangeOutcome> {
        let State { mut fields, archived, .. } = row.state.clone();
        // ai-memory 0.10 archives a row without changing its `updated_at`, so the time of archiving counts as
        // a change. Archiving by expiry does not, because this store decides expiry itself.
        let explicit_archival = archived.as_ref().filter(|archival| archival.reason != Archival::EXPIRED);
        let changed_at = row.updated_at.max(if_past(explicit_archival.map(|archival| archival.at)));
        let is_newer = changed_at > Some(known.updated_at);
        let is_same = fields == known.state.fields && archived == known.state.archived;
        // A revision that only follows a source is no edit. This very import may have caused it.
        if is_same || !(is_newer || changed_at > Some(self.last_edited_at(&known).await?)) {
            return Err(already_stored(&known.id));
        }
        if on_conflict != OnConflict::Keep && self.find_title_conflict(&known.id, &row.state).await?.is_some()
        {
            fields.namespace.clone_from(&known.fields().namespace);
            fields.title.clone_from(&known.fields().title);
        }
        if fields == known.state.fields && archived == known.state.archived {
            return Err(already_stored(&known.id));
        }
        self.app.mesh.require_same_peers(self.caller.tenant, &known.state.born_in, &fields.namespace)?;
        let accesses_seen = known.usage.access_count.max(row.usage.access_count);
        let mut state = State { fields, archived, accesses_seen, signed_by: None, ..known.state.clone() };
        if !is_newer {
            // The row was written before the source changed, so it must not undo the effects of that change.
            Audience::from_state(&state)
                .intersect(&Audience::from_state(&known.state))
                .restrict_state(&mut state);
            state.archived = state.archived.or(known.state.archived.clone());
        }
        let outcome = self.revise_imported(&known.id, state, changed_at, &[]).await?;
        self.write_set.inherit_usage(self.txn, self.caller, &known.id, row.usage);
        Ok(outcome)
    }

    /// When the memory was last changed other than by following a source.
    async fn last_edited_at(&mut self, memory: &Memory) -> Result<Time> {
        let mut latest = None;
        for sealed in self.write_set.history(self.txn.conn(), &memory.id).await? {
            let revision: Revision = serde_json::from_str(&sealed.body)?;
            if revision.action != derived::FOLLOW {
                latest = latest.max(Some(revision.date()));
            }
        }
        Ok(latest.unwrap_or(memory.updated_at))
    }

    /// Merges the row into the memory that has its title, and leaves a marker so that this happens once.
    async fn import_into(&mut self, holder: Memory, row: &ImportRow) -> Result<ChangeOutcome> {
        let born_in = holder.state.born_in.clone();
        let outcome = if holder.fields().content == row.state.fields.content {
            ChangeOutcome::new(holder, StoreAction::Known)
        } else {
            let Memory { id, mut state, .. } = holder;
            let draft = Draft::new(row.state.fields.clone(), Authorship::unsigned(), self.app.config.ttl);
            Draft { on_conflict: OnConflict::Merge, ..draft }.merge_into(&mut state.fields, Time::now());
            state.signed_by = None;
            state.fields.version += 1;
            ChangeOutcome {
                action: StoreAction::Merged,
                ..self.revise_imported(&id, state, None, &row.files).await?
            }
        };
        self.write_set.add_tombstone(self.txn, self.caller, &merge_marker_id(row), &born_in);
        Ok(outcome)
    }

    /// Checks the policy and the quota, and adds a revision. `stamp` is when the other store made the change.
    async fn revise_imported(
        &mut self,
        id: &str,
        state: State,
        stamp: Option<Time>,
        files: &[Attachment],
    ) -> Result<ChangeOutcome> {
        let before = self.write_set.get(id).cloned();
        if let Some(before) = &before {
            let mut implied = implied_acts(&self.app.config, before.fields(), &state.fields);
            if state.archived.is_some() && before.state.archived.is_none() {
                implied.push(Act::Archive);
            }
            change_hooks::require_no_hooks_for(self.app, before, implied.iter())?;
            self.evaluate_edit(before, &state.fields, implied).await?;
        } else {
            self.evaluate_policy(Act::Store, &state.fields, None).await?;
        }
        self.write_set.check_quota(self.txn.conn(), self.caller, &state, files, before.is_none()).await?;
        if let Some(stamp) = stamp {
            self.txn.observe(stamp);
        }
        let stamp = stamp.unwrap_or_else(|| self.txn.stamp());
        let revision = NewRevision {
            id,
            state,
            action: IMPORT,
            proof: None,
            stamp,
            resolves_conflict: false,
            files: files.to_vec(),
        };
        let after = self.write_set.revise(self.txn, self.caller, revision)?;
        let change = before.and_then(|before| SourceChange::between(&before, &after));
        self.propagate_to_derived(ChangeOutcome::new(after, StoreAction::Stored), change).await
    }
}
