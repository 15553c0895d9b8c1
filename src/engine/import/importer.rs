//! Imports another store's memories and links. They keep their ids, so repeating an import changes nothing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Act, Archival, Attachment, Fields, Memory, OnConflict, Scope, State, Time, digest, rules,
};
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::{Caller, QuotaMeter, SiteSignature};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::memories::title_key;
use ed25519_dalek::VerifyingKey;
use serde::Serialize;
use utoipa::ToSchema;

use super::rows::{ExportedLink, ImportRow, if_past};
use crate::app::{App, Command};
use crate::governance::{self, PolicyRequest};
use crate::write::authorship::Authorship;
use crate::write::change::implied_acts;
use crate::write::draft::Draft;
use crate::write::write_set::{IMPORT, NewRevision, WriteSet};

/// The command that imports a batch of memories and links. Only [`super::import_hooks`] builds one, after
/// running the operator's hooks.
pub(crate) struct Import {
    pub app: Arc<App>,
    pub memories: Vec<ImportRow>,
    pub links: Vec<ExportedLink>,
    pub on_conflict: OnConflict,
    /// An imported link keeps its signature only if one of these keys verifies it.
    pub trusted_keys: HashSet<VerifyingKey>,
}

#[derive(Default, Serialize, serde::Deserialize, ToSchema)]
pub struct ImportReport {
    /// The memories that were added or brought up to date.
    pub imported: usize,
    /// The links that were added or ended.
    pub links: usize,
    /// The deletes that were news here. Only records hold any.
    pub deleted: usize,
    /// By their old ids, the memories that went into one with their title.
    pub merged_into: BTreeMap<String, String>,
    /// One for each memory, link or record that was refused.
    pub errors: Vec<String>,
}

impl ImportReport {
    /// Records a refused row in `errors` and returns `None` for it. A server error is not the row's fault, so
    /// it fails the whole import.
    pub fn record_refusal<T>(&mut self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.is_server_error() => Err(error),
            outcome => Ok(outcome.inspect_err(|error| self.errors.push(format!("{what}: {error}"))).ok()),
        }
    }
}

pub(crate) struct ImportOutcome {
    pub report: ImportReport,
    pub revised: Vec<Memory>,
    /// The links that were added or ended, each with the namespace of its source memory.
    pub linked: Vec<(Link, String)>,
}

impl Command for Import {
    type Outcome = ImportOutcome;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ImportOutcome> {
        let mut importer = Importer {
            import: self,
            caller,
            txn,
            write_set: WriteSet::default(),
            report: ImportReport::default(),
            revised: Vec::new(),
            linked: Vec::new(),
        };
        importer.load().await?;
        let mut changed = HashSet::new();
        for row in &self.memories {
            let outcome = importer.import_memory(row).await;
            if importer.report.record_refusal(&row.id, outcome)? == Some(true) {
                changed.insert(&row.id);
            }
        }
        importer.import_links().await?;
        importer.write_set.stage(importer.txn)?;
        Ok(ImportOutcome {
            report: ImportReport { imported: changed.len(), ..importer.report },
            revised: importer.revised,
            linked: importer.linked,
        })
    }
}

/// The id of the tombstone which records that this version of an imported row was merged into another memory.
/// Merging it a second time would undo later edits, purges or deletes. The row's own id cannot be the marker,
/// because a peer may have a memory with that id.
fn merge_marker_id(ImportRow { id, updated_at, .. }: &ImportRow) -> String {
    let time = updated_at.map(|time| time.to_string()).unwrap_or_default();
    format!("merged:{}", digest("ai-memory/merged/v1", &[id.as_bytes(), time.as_bytes()]).to_hex())
}

struct Importer<'a> {
    import: &'a Import,
    caller: &'a Caller,
    txn: &'a mut WriteTxn,
    write_set: WriteSet,
    report: ImportReport,
    revised: Vec<Memory>,
    linked: Vec<(Link, String)>,
}

impl Importer<'_> {
    async fn load(&mut self) -> Result<()> {
        let Import { memories, links, .. } = self.import;
        let conn = self.txn.conn();
        let ends = links.iter().flat_map(|link| [&link.source_id, &link.target_id]);
        let ids: Vec<String> = memories.iter().map(|row| &row.id).chain(ends).cloned().collect();
        let markers = memories.iter().map(merge_marker_id);
        let titles = memories.iter().map(|it| title_key(&it.state.fields.namespace, &it.state.fields.title));
        self.write_set.load_taken_ids(conn, &markers.chain(ids.clone()).collect::<Vec<_>>()).await?;
        self.write_set.load_ids(conn, ids).await?;
        self.write_set.load_titles(conn, titles.collect()).await
    }

    /// Imports one memory, and returns whether anything changed.
    async fn import_memory(&mut self, row: &ImportRow) -> Result<bool> {
        let ImportRow { id, state, updated_at, .. } = row;
        if let Some(known) = self.write_set.get(id).cloned() {
            return self.update_existing(known, row).await;
        }
        // The memory was deleted in this store, so the import must not bring it back.
        if self.write_set.is_taken(id) {
            return Ok(false);
        }
        let holder = self.find_title_conflict(id, state).await?;
        let mut state = state.clone();
        let marker = merge_marker_id(row);
        if self.write_set.is_taken(&marker) {
            // If the merge target is gone, map the id to the marker's tombstone, so that the row's links are
            // skipped like those of any deleted memory.
            self.report.merged_into.insert(id.clone(), holder.map_or(marker, |holder| holder.id));
            return Ok(false);
        }
        let namespace = &state.fields.namespace;
        let title = &state.fields.title;
        match (holder, self.import.on_conflict) {
            (None, _) | (_, OnConflict::Keep) => {}
            (Some(_), OnConflict::Version) => {
                state.fields.title =
                    self.write_set.next_free_title(self.txn.conn(), self.caller, namespace, title).await?
            }
            (Some(holder), OnConflict::Merge) if holder.state.owner == state.owner => {
                return self.merge(holder, row).await;
            }
            (Some(holder), _) => {
                return Err(Error::conflict(format!(
                    "{} has its title; on_conflict=keep keeps both",
                    holder.id
                )));
            }
        }
        self.revise(id, state, *updated_at, &row.files).await?;
        self.write_set.inherit_usage(self.txn, self.caller, id, row.usage);
        Ok(true)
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

    /// Updates a memory that this store already has, if the imported row is newer. A more recent local edit
    /// wins.
    async fn update_existing(&mut self, known: Memory, row: &ImportRow) -> Result<bool> {
        let State { mut fields, archived, .. } = row.state.clone();
        // ai-memory 0.10 archives a row without changing its `updated_at`, so the time of archiving counts as
        // a change. Archiving by expiry does not, because this store decides expiry itself.
        let explicit_archival = archived.as_ref().filter(|archival| archival.reason != Archival::EXPIRED);
        let changed_at = row.updated_at.max(if_past(explicit_archival.map(|archival| archival.at)));
        if changed_at.is_none_or(|changed_at| changed_at <= known.updated_at) {
            return Ok(false);
        }
        if self.import.on_conflict != OnConflict::Keep
            && self.find_title_conflict(&known.id, &row.state).await?.is_some()
        {
            (fields.namespace, fields.title) =
                (known.fields().namespace.clone(), known.fields().title.clone());
        }
        if fields == known.state.fields && archived == known.state.archived {
            return Ok(false);
        }
        self.import.app.mesh.require_same_peers(
            self.caller.tenant,
            &known.state.born_in,
            &fields.namespace,
        )?;
        let accesses_seen = known.usage.access_count.max(row.usage.access_count);
        let state = State { fields, archived, accesses_seen, signed_by: None, ..known.state };
        self.revise(&known.id, state, changed_at, &[]).await?;
        self.write_set.inherit_usage(self.txn, self.caller, &known.id, row.usage);
        Ok(true)
    }

    async fn merge(&mut self, holder: Memory, row: &ImportRow) -> Result<bool> {
        let Memory { id, mut state, .. } = holder;
        let fields = row.state.fields.clone();
        let is_changed = state.fields.content != fields.content;
        let born_in = state.born_in.clone();
        if is_changed {
            let draft = Draft {
                on_conflict: OnConflict::Merge,
                ..Draft::new(fields, Authorship::unsigned(), self.import.app.config.ttl)
            };
            draft.merge_into(&mut state.fields, Time::now());
            state.signed_by = None;
            state.fields.version += 1;
            self.revise(&id, state, None, &row.files).await?;
        }
        self.write_set.add_tombstone(self.txn, self.caller, &merge_marker_id(row), &born_in);
        self.report.merged_into.insert(row.id.clone(), id);
        Ok(is_changed)
    }

    async fn revise(
        &mut self,
        id: &str,
        state: State,
        stamp: Option<Time>,
        files: &[Attachment],
    ) -> Result<()> {
        let known = self.write_set.get(id).cloned();
        self.evaluate_policy(Act::Store, &state.fields, known.as_ref()).await?;
        if let Some(known) = &known {
            let archives =
                (state.archived.is_some() && known.state.archived.is_none()).then_some(Act::Archive);
            let mut acts = implied_acts(&self.import.app.config, known.fields(), &state.fields);
            acts.extend(archives);
            crate::write::change_hooks::require_no_hooks_for(&self.import.app, known, acts.iter())?;
            for act in acts {
                self.evaluate_policy(act, known.fields(), Some(known)).await?;
            }
        }
        self.write_set.check_quota(self.txn.conn(), self.caller, &state, files, known.is_none()).await?;
        stamp.inspect(|stamp| self.txn.observe(*stamp));
        let stamp = stamp.unwrap_or_else(|| self.txn.stamp());
        let next = NewRevision {
            id,
            state,
            action: IMPORT,
            proof: None,
            stamp,
            resolves_conflict: false,
            files: files.to_vec(),
        };
        self.revised.push(self.write_set.revise(self.txn, self.caller, next)?);
        Ok(())
    }

    async fn evaluate_policy(&mut self, act: Act, fields: &Fields, memory: Option<&Memory>) -> Result<()> {
        governance::evaluate(
            &self.import.app.config,
            self.txn.conn(),
            self.caller,
            PolicyRequest { act, fields, memory },
        )
        .await
    }

    async fn import_links(&mut self) -> Result<()> {
        let mut links = Vec::new();
        for foreign in &self.import.links {
            let name = foreign.label();
            let checked = self.validate_link(foreign);
            links.extend(self.report.record_refusal(&name, checked)?.flatten().map(|link| (name, link)));
        }
        let sources: Vec<&String> = links.iter().map(|(_, (link, _))| &link.source_id).collect();
        let mut known = links::outgoing_including_removed(self.txn.conn(), &sources).await?;
        let mut meter = QuotaMeter::default();
        for (name, (link, source)) in links {
            let key = (link.source_id.clone(), link.target_id.clone(), link.relation);
            // The only change that a later export can make to an existing link is to end it.
            let link = match known.insert(key, None) {
                None => link,
                Some(Some(own)) if own.valid_until.is_none() && link.valid_until >= Some(own.created_at) => {
                    Link {
                        valid_until: link.valid_until,
                        invalidated_at: Some(own.next_stamp(self.txn.stamp())),
                        seal: None,
                        ..own
                    }
                }
                Some(_) => continue,
            };
            let admitted = self.authorize_link(&link, &source, &mut meter).await;
            if self.report.record_refusal(&name, admitted)?.is_some() {
                self.linked.push((link, source.state.fields.namespace));
            }
        }
        for (action, has_ended) in [(IMPORT, false), (links::INVALIDATE, true)] {
            let alike = self.linked.iter().filter(|(link, _)| link.invalidated_at.is_some() == has_ended);
            links::AUDITED.put_all(
                self.txn,
                &self.caller.principal,
                action,
                alike.map(|(link, _)| link.encode(None)).collect(),
            );
        }
        self.report.links = self.linked.len();
        meter.stage(self.txn);
        Ok(())
    }

    async fn authorize_link(&mut self, link: &Link, source: &Memory, meter: &mut QuotaMeter) -> Result<()> {
        self.evaluate_policy(Act::Link, source.fields(), Some(source)).await?;
        let more = UsageCounts { links: link.invalidated_at.is_none().into(), ..UsageCounts::default() };
        meter.check(self.txn.conn(), self.caller, &self.caller.principal, more).await?;
        meter.add(&self.caller.principal, &source.fields().namespace, more);
        Ok(())
    }

    /// Validates an exported link, and returns it with its source memory. Returns `None` if either end was
    /// deleted in this store.
    fn validate_link(&mut self, foreign: &ExportedLink) -> Result<Option<(Link, Memory)>> {
        let end = |id: &String| {
            let id = self.report.merged_into.get(id).unwrap_or(id);
            match self.write_set.get(id) {
                None if !self.write_set.is_taken(id) => Err(Error::not_found(format_args!("memory `{id}`"))),
                found => Ok(found),
            }
        };
        let Some((source, target)) = end(&foreign.source_id)?.zip(end(&foreign.target_id)?) else {
            return Ok(None);
        };
        rules::require(source.id != target.id, "target_id", "a memory cannot be linked to itself")?;
        let observed_by = foreign.observed_by.clone().unwrap_or_else(|| self.caller.agent.clone());
        rules::identity("observed_by", &observed_by)?;
        [foreign.valid_from, foreign.valid_until]
            .into_iter()
            .try_for_each(|time| rules::timestamp("valid_from", time))?;
        let created_at = if_past(foreign.created_at).unwrap_or_else(|| self.txn.stamp());
        let mut link = Link::new(&source.id, foreign.relation, &target.id, &observed_by, created_at);
        link.valid_from = foreign.valid_from.unwrap_or(created_at);
        link.valid_until = foreign.valid_until;
        let signature = foreign.signature.as_deref().and_then(|bytes| bytes.try_into().ok());
        let mut seals = self
            .import
            .trusted_keys
            .iter()
            .filter_map(|key| Some(SiteSignature { signer: key.to_bytes(), signature: signature? }));
        link.seal = seals.find(|seal| link.is_signed_with(seal));
        Ok(Some((link, source.clone())))
    }
}
