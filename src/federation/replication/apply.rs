//! Verifies a peer's records, merges them with this site's, and commits what that changes. No quota
//! or policy applies: the site that took the write has decided, and all must agree.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::config;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId, rules};
use ai_memory_store::auth::signing::keys::{self, AgentKeys};
use ai_memory_store::journal::{Commit, Entry, SingleChange};
use ai_memory_store::tables::revisions::Origin;
use serde::{Deserialize, Serialize};

use super::kinds::{self, Belongs, Kind, LINEAGE, LINK, REVISION, TOMBSTONE, Write};
use super::read::{self, Held, Origins};
use super::record::text_in;
use super::vetting::{self, Arrival, Objection};
use super::{Bounds, Direction, Key, Place, Record, Refusal, Store, grafting, heads, quarantine};

/// Every record that is not refused is durable here, or beaten by one that is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// How many changed anything.
    pub changed: usize,
    pub refused: Vec<Refusal>,
    /// Records that refused ones wait for, and texts that this site would like back.
    pub wants: BTreeSet<Key>,
    /// What was journalled here.
    #[serde(skip)]
    pub entries: Vec<Entry>,
}

impl Receipt {
    pub fn add(&mut self, more: Self) {
        self.changed += more.changed;
        self.refused.extend(more.refused);
        self.wants.extend(more.wants);
        self.entries.extend(more.entries);
    }

    fn refuse(&mut self, key: Key, Objection { error, wants }: Objection) {
        self.refused.push(Refusal { key, reason: error.message });
        self.wants.extend(wants);
    }
}

#[derive(Clone)]
pub struct Sender {
    /// Its name in the journal.
    pub actor: String,
    /// What it may send.
    pub bounds: Bounds,
    /// The peer for which refusals go into quarantine, if they do.
    pub quarantine_for: Option<String>,
}

impl Sender {
    /// One who may send anything, and cannot be asked again.
    pub fn trusted(actor: &str) -> Self {
        Self { actor: actor.to_owned(), bounds: Bounds::every_namespace(true), quarantine_for: None }
    }
}

pub async fn apply(
    store: &Store,
    tenant: TenantId,
    sender: &Sender,
    records: Vec<Record>,
) -> Result<Receipt> {
    records.iter().try_for_each(|record| vetting::key_of(record).check())?;
    let is_identity = |record: &Record| {
        kinds::find(&record.kind).is_some_and(|kind| matches!(kind.belongs, Belongs::ToIdentity))
    };
    // Keys go first, so that the signatures in the rest can be checked without the lock.
    let (identity, rest): (Vec<_>, Vec<_>) = records.into_iter().partition(is_identity);
    let mut receipt = Receipt::default();
    for records in [identity, rest].into_iter().filter(|records| !records.is_empty()) {
        let signers = records.iter().filter_map(signer_of).collect();
        let keys = keys_of(store, tenant, signers).await?;
        let mut merge = Merge {
            sender: sender.clone(),
            storage: store.storage.clone(),
            arrivals: Vec::new(),
            unsound: Receipt::default(),
        };
        let vetting = tokio::task::spawn_blocking(move || {
            for record in records {
                let key = vetting::key_of(&record);
                match vetting::vet(record, tenant, &merge.sender.bounds, &keys) {
                    Ok(arrival) => merge.arrivals.push(arrival),
                    Err(objection) => merge.unsound.refuse(key, objection),
                }
            }
            merge.arrivals.sort_by_cached_key(|arrival| arrival.kind.order_of(&arrival.row));
            merge
        });
        let (mut outcomes, entries) = store.writer.commit_all(tenant, vec![vetting.await?]).await?;
        receipt.add(Receipt { entries, ..outcomes.remove(0)? });
    }
    Ok(receipt)
}

fn signer_of(record: &Record) -> Option<String> {
    #[derive(Deserialize)]
    struct Signed {
        proof: Signer,
    }
    #[derive(Deserialize)]
    struct Signer {
        agent_id: String,
    }
    let signer = match &record.text {
        Some(text) => serde_json::from_str::<Signed>(&text.body).ok()?.proof.agent_id,
        None => kinds::sworn(&record.kind, &record.row)?.proof()?.agent_id,
    };
    rules::identity("agent_id", &signer).ok().map(|()| signer)
}

/// Revoked ones too: the site that took the write may not have heard of the revocation.
async fn keys_of(store: &Store, tenant: TenantId, signers: BTreeSet<String>) -> Result<AgentKeys> {
    if signers.is_empty() {
        return Ok(AgentKeys::new());
    }
    let bound = keys::bound_to(&mut store.db.read(tenant).await?, Vec::from_iter(signers)).await?;
    Ok(bound.into_iter().map(|bound| ((bound.principal, bound.id), bound.key)).collect())
}

struct Merge {
    sender: Sender,
    storage: config::Storage,
    arrivals: Vec<Arrival>,
    unsound: Receipt,
}

/// What an arrival makes of a record.
pub(super) struct Update<'a> {
    pub arrival: &'a Arrival,
    pub before: Option<Held>,
    pub row: Object,
}

/// What is known while the arrivals of one kind are merged.
pub(super) struct Batch<'a> {
    pub held: HashMap<Key, Held>,
    origins: Origins,
    /// Not yet written.
    pub updates: Vec<Update<'a>>,
}

impl SingleChange for Merge {
    type Outcome = Receipt;

    async fn decide(&self, commit: &mut Commit) -> Result<Receipt> {
        let (mut receipt, mut touched) = (self.unsound.clone(), BTreeSet::new());
        for arrivals in self.arrivals.chunk_by(|one, next| one.kind.is(next.kind)) {
            self.merge_all(commit, arrivals, &mut receipt, &mut touched).await?;
        }
        let incomplete = heads::refresh(commit, &self.storage, &Vec::from_iter(touched)).await?;
        receipt.wants.extend(incomplete.into_iter().map(|id| REVISION.key([id])));
        if let Some(peer) = &self.sender.quarantine_for {
            let tried = self.arrivals.iter().map(|arrival| &arrival.key).collect();
            quarantine::update(commit, (peer, Direction::In), tried, &receipt.refused).await?;
        }
        Ok(receipt)
    }
}

impl Merge {
    /// The arrivals are of one kind. The memories whose rows they may change are added to `touched`.
    async fn merge_all(
        &self,
        commit: &mut Commit,
        arrivals: &[Arrival],
        receipt: &mut Receipt,
        touched: &mut BTreeSet<String>,
    ) -> Result<()> {
        let kind = arrivals[0].kind;
        let keys =
            arrivals.iter().flat_map(|arrival| grafting::parents_of(arrival).chain([arrival.key.clone()]));
        let keys: Vec<Key> = keys.collect();
        let held =
            read::held(commit.conn(), &keys).await?.into_iter().map(|held| (held.key(), held)).collect();
        let memories = arrivals.iter().flat_map(|arrival| kind.memories_of(&arrival.row)).collect();
        let mut batch =
            Batch { held, origins: read::origins_of(commit.conn(), memories).await?, updates: Vec::new() };
        let mut seen = HashSet::new();
        for arrival in arrivals {
            // One statement cannot write a row twice, and a kind's own check reads what came before.
            if !seen.insert(&arrival.key) || kind.vet.is_some() {
                self.write(commit, kind, &mut batch).await?;
            }
            match self.merge(commit, arrival, &mut batch).await {
                Ok(None) => {}
                Ok(Some(update)) => {
                    receipt.changed += 1;
                    touched
                        .extend(kind.memories_of(&arrival.row).filter(|_| !kind.is(&LINK)).map(Into::into));
                    batch.updates.push(update);
                }
                Err(objection) if objection.error.is_ours() => return Err(objection.error),
                Err(objection) => receipt.refuse(arrival.key.clone(), objection),
            }
        }
        self.write(commit, kind, &mut batch).await
    }

    /// `None` if the arrival adds nothing.
    async fn merge<'a>(
        &self,
        commit: &mut Commit,
        arrival: &'a Arrival,
        batch: &mut Batch<'a>,
    ) -> Result<Option<Update<'a>>, Objection> {
        let Arrival { kind, key, row, text } = arrival;
        let before = batch.held.get(key).cloned();
        let is_deleted = |id: &str| batch.origins.get(id).is_some_and(|origin| origin.is_deleted);
        if !kind.is(&TOMBSTONE) && kind.memories_of(row).any(is_deleted) {
            return Ok(None);
        }
        for row in before.iter().map(|held| &held.row).chain([row]) {
            self.authorise(kind, row, &batch.origins)?;
        }
        let merged = before.as_ref().map_or_else(|| Ok(row.clone()), |held| (kind.merge)(&held.row, row))?;
        let text = text.as_ref().filter(|_| merged["purged_at"].is_null());
        let text_bytes = text.map_or(0, |(sealed, _)| sealed.body.len());
        match (&before, kind.vet) {
            (Some(held), _) if held.row == merged && (held.text_bytes > 0 || text.is_none()) => {
                return Ok(None);
            }
            (None, Some(vet)) => vet(commit, row).await?,
            (Some(held), Some(vet)) if kind.is(&LINEAGE) => {
                vet(commit, &merged).await?;
                if held.row["signature"] != merged["signature"] {
                    let position = |row: &Object| row["position"].as_i64();
                    batch.held.retain(|it, own| {
                        it.subject() != key.subject() || position(&own.row) <= position(row)
                    });
                }
            }
            _ => {}
        }
        if kind.is(&REVISION) {
            grafting::check(commit.conn(), arrival, batch).await?;
        }
        if let Belongs::InMemory = kind.belongs {
            let origin = Origin { born_in: text_in(row, "born_in").to_owned(), is_deleted: false };
            batch.origins.entry(key.subject().to_owned()).or_insert(origin);
        }
        let text_bytes = text_bytes.max(before.as_ref().map_or(0, |held| held.text_bytes));
        batch.held.insert(key.clone(), Held { kind, row: merged.clone(), text_bytes });
        commit.observe(kind.latest_stamp_in(&merged));
        Ok(Some(Update { arrival, before, row: merged }))
    }

    fn authorise(&self, kind: &Kind, row: &Object, origins: &Origins) -> Result<(), Objection> {
        let Some(place) = read::place_of(kind, row, origins) else {
            let unknown = kind.memories_of(row).filter(|id| !origins.contains_key(*id));
            let wants = unknown.map(|id| REVISION.key([id])).collect();
            return Err(Objection { error: Error::conflict("its memory has not arrived"), wants });
        };
        let mut known = kind.memories_of(row).filter_map(|id| origins.get(id));
        // A signed create that names no namespace may have landed in two. A delete must reach both.
        let is_at_home = |stated: &[String], Origin { born_in, .. }: &Origin| {
            stated.contains(born_in) || (kind.is(&TOMBSTONE) && self.sender.bounds.covers(born_in))
        };
        let problem = match &place {
            Place::IdentityIn(namespace) if !self.sender.bounds.covers(namespace) => {
                format!("the peer is not enrolled for `{namespace}`")
            }
            Place::Identity | Place::IdentityIn(_) if !self.sender.bounds.identity => {
                "the peer is not trusted for identity".to_owned()
            }
            Place::Namespaces(born_in) if !self.sender.bounds.admits(&place) => {
                let namespace = born_in.first().filter(|_| !matches!(kind.belongs, Belongs::ToMemories(_)));
                let namespace =
                    namespace.map_or_else(|| "its memory's namespace".to_owned(), |it| format!("`{it}`"));
                format!("the peer is not enrolled for {namespace}")
            }
            Place::Namespaces(born_in) if known.any(|origin| !is_at_home(born_in, origin)) => {
                "its memory was born in another namespace".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Error::forbidden(problem).into())
    }

    async fn write(&self, commit: &mut Commit, kind: &Kind, batch: &mut Batch<'_>) -> Result<()> {
        let (updates, actor) = (std::mem::take(&mut batch.updates), &self.sender.actor);
        let rows = |updates: &[Update]| updates.iter().map(|update| kind.encode(&update.row)).collect();
        match kind.write {
            _ if updates.is_empty() => {}
            Write::Register(register, action_of) => {
                for alike in updates.chunk_by(|one, next| action_of(&one.row) == action_of(&next.row)) {
                    register.put_all(commit, actor, action_of(&alike[0].row), rows(alike));
                }
            }
            Write::With(write) => write(commit, actor, rows(&updates)),
            Write::Revisions => grafting::write(commit, actor, &updates),
        }
        commit.write_staged().await
    }
}
