//! Verifies a peer's records, merges them with this site's, and commits the changes. No quota or policy
//! applies, because the site that accepted the write has already decided, and all sites must converge.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId, rules};
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::journal::{Entry, SingleChange, WriteTxn};
use ai_memory_store::tables::revisions::MemoryOrigin;
use serde::{Deserialize, Serialize};

use super::kinds::{self, ERASURE, Kind, LINEAGE, LINK, PlacementRule, REVISION, TOMBSTONE, WriteStrategy};
use super::read::{self, LocalRecord, Origins};
use super::record::text_in;
use super::validation::{self, IncomingRecord, RecordError};
use super::{
    Bounds, Direction, Key, Placement, Record, Refusal, Store, erasures, heads, quarantine, revision_merge,
};

/// The result of applying a batch of records. Every record that is not refused is now durable at this site,
/// or is superseded by one that is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ApplyOutcome {
    /// The number of records that changed anything.
    pub changed: usize,
    pub refused: Vec<Refusal>,
    /// The keys that the sender should send next: dependencies of refused records, and revisions whose texts
    /// this site lacks.
    pub wants: BTreeSet<Key>,
    /// The journal entries that were written at this site.
    #[serde(skip)]
    pub entries: Vec<Entry>,
}

impl ApplyOutcome {
    pub fn add(&mut self, more: Self) {
        self.changed += more.changed;
        self.refused.extend(more.refused);
        self.wants.extend(more.wants);
        self.entries.extend(more.entries);
    }

    fn refuse(&mut self, key: Key, RecordError { error, wants }: RecordError) {
        self.refused.push(Refusal { key, reason: error.message });
        self.wants.extend(wants);
    }
}

/// The source of a batch of records, such as a peer or an import.
#[derive(Clone)]
pub struct Sender {
    /// The actor under which the sender's changes are journalled.
    pub actor: String,
    /// The records that the sender is allowed to send.
    pub bounds: Bounds,
    /// The peer under whose name refused records are quarantined, or `None` to skip the quarantine.
    pub quarantine_for: Option<String>,
}

impl Sender {
    /// Returns a sender, such as an import, that may send any record. Its refused records are not
    /// quarantined, since they cannot be requested again.
    pub fn trusted(actor: &str) -> Self {
        Self { actor: actor.to_owned(), bounds: Bounds::every_namespace(true), quarantine_for: None }
    }
}

/// Validates the records, merges them with this site's, and commits the result.
pub async fn apply(
    store: &Store,
    tenant: TenantId,
    sender: &Sender,
    records: Vec<Record>,
) -> Result<ApplyOutcome> {
    records.iter().try_for_each(|record| validation::key_of(record).check())?;
    let is_identity = |record: &Record| {
        kinds::find(&record.kind).is_some_and(|kind| matches!(kind.placement_rule, PlacementRule::Identity))
    };
    // Identity records are committed first, so that their keys can verify the other records' signatures
    // outside the write lock.
    let (identity, rest): (Vec<_>, Vec<_>) = records.into_iter().partition(is_identity);
    let mut outcome = ApplyOutcome::default();
    for records in [identity, rest].into_iter().filter(|records| !records.is_empty()) {
        let signers = records.iter().filter_map(signer_of).collect();
        let keys = load_signer_keys(store, tenant, signers).await?;
        let mut merge = Merge {
            sender: sender.clone(),
            store: store.clone(),
            incoming: Vec::new(),
            invalid: ApplyOutcome::default(),
        };
        let validation = tokio::task::spawn_blocking(move || {
            for record in records {
                let key = validation::key_of(&record);
                match validation::validate(record, tenant, &merge.sender.bounds, &keys) {
                    Ok(incoming) => merge.incoming.push(incoming),
                    Err(record_error) => merge.invalid.refuse(key, record_error),
                }
            }
            merge.incoming.sort_by_cached_key(|incoming| incoming.kind.sort_key(&incoming.row));
            merge
        });
        let (mut outcomes, entries) = store.writer.commit_all(tenant, vec![validation.await?]).await?;
        outcome.add(ApplyOutcome { entries, ..outcomes.remove(0)? });
    }
    Ok(outcome)
}

/// Returns the principal and the id of the key that signed a record.
fn signer_of(record: &Record) -> Option<(String, String)> {
    #[derive(Deserialize)]
    struct Signed {
        proof: Signer,
    }
    #[derive(Deserialize)]
    struct Signer {
        agent_id: String,
        key_id: String,
    }
    let (principal, key_id) = match &record.text {
        Some(text) => {
            serde_json::from_str::<Signed>(&text.body).ok().map(|it| (it.proof.agent_id, it.proof.key_id))?
        }
        None => {
            kinds::signed_payload(&record.kind, &record.row)?.proof().map(|it| (it.agent_id, it.key_id))?
        }
    };
    let is_valid = [&principal, &key_id].iter().all(|name| rules::identity("signer", name).is_ok());
    is_valid.then_some((principal, key_id))
}

/// Loads the signers' keys. Revoked keys are included, since the site that accepted a write may not have
/// known of the revocation.
async fn load_signer_keys(
    store: &Store,
    tenant: TenantId,
    signers: BTreeSet<(String, String)>,
) -> Result<AgentKeys> {
    if signers.is_empty() {
        return Ok(AgentKeys::new());
    }
    let bound = keys::with_ids(&mut store.db.read(tenant).await?, signers).await?;
    Ok(bound.into_iter().map(|bound| ((bound.principal, bound.id), bound.key)).collect())
}

struct Merge {
    sender: Sender,
    store: Store,
    incoming: Vec<IncomingRecord>,
    invalid: ApplyOutcome,
}

/// The merged row for an incoming record, and the local record that it replaces.
pub(super) struct Update<'a> {
    pub incoming: &'a IncomingRecord,
    pub before: Option<LocalRecord>,
    pub row: Object,
}

/// The working state while the incoming records of one kind are merged.
pub(super) struct Batch<'a> {
    pub local: HashMap<Key, LocalRecord>,
    origins: Origins,
    /// The merged rows that have not been written yet.
    pub updates: Vec<Update<'a>>,
}

impl SingleChange for Merge {
    type Outcome = ApplyOutcome;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<ApplyOutcome> {
        let mut outcome = self.invalid.clone();
        let mut touched = BTreeSet::new();
        for incoming_records in self.incoming.chunk_by(|one, next| one.kind.is(next.kind)) {
            // An erasure reads the rows of `memories`, so the tombstones before it must have taken effect.
            if incoming_records[0].kind.is(&ERASURE) {
                heads::refresh(txn, &self.store.storage, &Vec::from_iter(std::mem::take(&mut touched)))
                    .await?;
            }
            self.merge_all(txn, incoming_records, &mut outcome, &mut touched).await?;
        }
        let incomplete = heads::refresh(txn, &self.store.storage, &Vec::from_iter(touched)).await?;
        outcome.wants.extend(incomplete.into_iter().map(|id| REVISION.key([id])));
        if let Some(peer) = &self.sender.quarantine_for {
            let tried = self.incoming.iter().map(|incoming| &incoming.key).collect();
            quarantine::update(txn, (peer, Direction::In), tried, &outcome.refused).await?;
        }
        Ok(outcome)
    }
}

impl Merge {
    /// Merges and writes incoming records that are all of one kind. Adds to `touched` the ids of the memories
    /// whose cached rows may change.
    async fn merge_all(
        &self,
        txn: &mut WriteTxn,
        incoming_records: &[IncomingRecord],
        outcome: &mut ApplyOutcome,
        touched: &mut BTreeSet<String>,
    ) -> Result<()> {
        let kind = incoming_records[0].kind;
        let keys = incoming_records
            .iter()
            .flat_map(|incoming| revision_merge::parents_of(incoming).chain([incoming.key.clone()]));
        let keys: Vec<Key> = keys.collect();
        let local = read::load_local(txn.conn(), &keys)
            .await?
            .into_iter()
            .map(|local| (local.key(), local))
            .collect();
        let memories = incoming_records.iter().flat_map(|incoming| kind.memories_of(&incoming.row)).collect();
        let mut batch =
            Batch { local, origins: read::origins_of(txn.conn(), memories).await?, updates: Vec::new() };
        let mut seen = HashSet::new();
        for incoming in incoming_records {
            // Write the pending updates first if this key repeats, since one statement cannot write a row
            // twice, or if the kind has a validator, which reads the earlier rows.
            if !seen.insert(&incoming.key) || kind.validator.is_some() {
                self.write(txn, kind, &mut batch).await?;
            }
            match self.merge(txn, incoming, &mut batch).await {
                Ok(None) => {}
                Ok(Some(update)) => {
                    outcome.changed += 1;
                    touched
                        .extend(kind.memories_of(&incoming.row).filter(|_| !kind.is(&LINK)).map(Into::into));
                    batch.updates.push(update);
                }
                Err(record_error) if record_error.error.is_server_error() => return Err(record_error.error),
                Err(record_error) => outcome.refuse(incoming.key.clone(), record_error),
            }
        }
        self.write(txn, kind, &mut batch).await
    }

    /// Merges one incoming record with the local one. Returns `None` if that changes nothing.
    async fn merge<'a>(
        &self,
        txn: &mut WriteTxn,
        incoming: &'a IncomingRecord,
        batch: &mut Batch<'a>,
    ) -> Result<Option<Update<'a>>, RecordError> {
        let IncomingRecord { kind, key, row, text, .. } = incoming;
        let before = batch.local.get(key).cloned();
        let is_deleted = |id: &str| batch.origins.get(id).is_some_and(|origin| origin.is_deleted);
        if !kind.is(&TOMBSTONE) && kind.memories_of(row).any(is_deleted) {
            return Ok(None);
        }
        for row in before.iter().map(|local| &local.row).chain([row]) {
            self.authorize(kind, row, &batch.origins)?;
        }
        let merged =
            before.as_ref().map_or_else(|| Ok(row.clone()), |local| (kind.merge)(&local.row, row))?;
        let text = text.as_ref().filter(|_| merged["purged_at"].is_null());
        let text_bytes = text.map_or(0, |(sealed, _)| sealed.body.len());
        match (&before, kind.validator) {
            (Some(local), _) if local.row == merged && (local.text_bytes > 0 || text.is_none()) => {
                return Ok(None);
            }
            (None, Some(validator)) => validator(txn, row).await?,
            (Some(local), Some(validator)) if kind.is(&LINEAGE) => {
                validator(txn, &merged).await?;
                if local.row["signature"] != merged["signature"] {
                    let position = |row: &Object| row["position"].as_i64();
                    batch.local.retain(|it, own| {
                        it.subject() != key.subject() || position(&own.row) <= position(row)
                    });
                }
            }
            _ => {}
        }
        if kind.is(&REVISION) {
            revision_merge::check(txn.conn(), incoming, batch).await?;
        }
        if let PlacementRule::PartOfMemory = kind.placement_rule {
            let origin = MemoryOrigin { born_in: text_in(row, "born_in").to_owned(), is_deleted: false };
            batch.origins.entry(key.subject().to_owned()).or_insert(origin);
        }
        let text_bytes = text_bytes.max(before.as_ref().map_or(0, |local| local.text_bytes));
        batch.local.insert(key.clone(), LocalRecord { kind, row: merged.clone(), text_bytes });
        txn.observe(kind.latest_stamp_in(&merged));
        Ok(Some(Update { incoming, before, row: merged }))
    }

    fn authorize(&self, kind: &Kind, row: &Object, origins: &Origins) -> Result<(), RecordError> {
        let Some(placement) = read::placement_of(kind, row, origins) else {
            let unknown = kind.memories_of(row).filter(|id| !origins.contains_key(*id));
            let wants = unknown.map(|id| REVISION.key([id])).collect();
            return Err(RecordError { error: Error::conflict("its memory has not arrived"), wants });
        };
        let mut known = kind.memories_of(row).filter_map(|id| origins.get(id));
        // A signed create without a namespace may have been stored in different namespaces at two sites. Its
        // tombstone must delete both copies.
        let has_same_origin = |stated: &[String], MemoryOrigin { born_in, .. }: &MemoryOrigin| {
            stated.contains(born_in) || (kind.is(&TOMBSTONE) && self.sender.bounds.covers(born_in))
        };
        let problem = match &placement {
            Placement::IdentityIn(namespace) if !self.sender.bounds.covers(namespace) => {
                format!("the peer is not enrolled for `{namespace}`")
            }
            Placement::Identity | Placement::IdentityIn(_) if !self.sender.bounds.identity => {
                "the peer is not trusted for identity".to_owned()
            }
            Placement::Users if !self.sender.bounds.allows(&placement) => {
                "the peer is enrolled for no namespace".to_owned()
            }
            Placement::Namespaces(born_in) if !self.sender.bounds.allows(&placement) => {
                let namespace = born_in
                    .first()
                    .filter(|_| !matches!(kind.placement_rule, PlacementRule::ReferencedMemories(_)));
                let namespace =
                    namespace.map_or_else(|| "its memory's namespace".to_owned(), |it| format!("`{it}`"));
                format!("the peer is not enrolled for {namespace}")
            }
            Placement::Namespaces(born_in) if known.any(|origin| !has_same_origin(born_in, origin)) => {
                "its memory was born in another namespace".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Error::forbidden(problem).into())
    }

    async fn write(&self, txn: &mut WriteTxn, kind: &Kind, batch: &mut Batch<'_>) -> Result<()> {
        let updates = std::mem::take(&mut batch.updates);
        let actor = &self.sender.actor;
        let rows = |updates: &[Update]| updates.iter().map(|update| kind.encode(&update.row)).collect();
        match kind.write {
            _ if updates.is_empty() => {}
            WriteStrategy::Audited(register, action_of) => {
                for alike in updates.chunk_by(|one, next| action_of(&one.row) == action_of(&next.row)) {
                    register.put_all(txn, actor, action_of(&alike[0].row), rows(alike));
                }
            }
            WriteStrategy::Custom(write) => write(txn, actor, rows(&updates)),
            WriteStrategy::Revisions => revision_merge::write(txn, actor, &updates),
            WriteStrategy::Erasures => {
                let seal = erasures::site_seal(&self.store.writer)?;
                for Update { incoming, row, .. } in &updates {
                    let stamp = kind.latest_stamp_in(row);
                    let mut sealed = None;
                    if let Some(erasure) = &incoming.erasure {
                        let erasure = erasure.within(&self.sender.bounds);
                        erasure.follow(txn, actor, stamp).await?;
                        sealed = seal.as_ref().map(|seal| seal.seal(&erasure)).transpose()?;
                    }
                    erasures::stage_record(txn, actor, incoming.key.subject(), stamp, sealed);
                    txn.write_staged().await?;
                }
            }
        }
        txn.write_staged().await
    }
}
