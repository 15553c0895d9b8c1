//! The memories that one write transaction reads and changes. Later changes see earlier ones here, and all
//! are written to the database together, in a few statements.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Attachment, Memory, OnConflict, Proof, Revision, SYSTEM, SealedRevision, SourceChange, State, Time,
    Usage, rules,
};
use ai_memory_federation::replication::derived;
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::args;
use ai_memory_store::auth::{Caller, QuotaMeter};
use ai_memory_store::db::{Arg, Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::{Entry, RecordKind, WriteTxn};
use ai_memory_store::tables::memories::{self, title_key, title_key_of};
use ai_memory_store::tables::{self, revisions, usage, vectors};

use super::draft::Draft;

/// The action of an import in the journal and in revisions. It is also the site name under which inherited
/// accesses are counted.
pub const IMPORT: &str = "import";
const MAX_TITLE_VERSIONS: usize = 1000;
const VERSIONS_PER_LOOKUP: usize = 32;
/// Any number of memories may share a title, so a store looks at only this many of the newest that the caller
/// can see.
const MAX_SAME_TITLE: usize = 200;

/// A write transaction's cache of memories, and the writes to them that it has not staged yet.
#[derive(Default)]
pub struct WriteSet {
    /// The loaded memories by id. `None` means that the id is known to have no memory.
    memories: HashMap<String, Option<Memory>>,
    /// By title key, the ids of the loaded memories that have or had that title.
    titles: HashMap<i64, BTreeSet<String>>,
    /// The keys of the titles for which every memory has been loaded.
    loaded_titles: HashSet<i64>,
    /// The (title key, principal) pairs for which only the newest memories that the principal can see have
    /// been loaded.
    sampled_titles: HashSet<(i64, String)>,
    revised: BTreeSet<String>,
    /// The ids from [`Self::new_id`]. No row can have them yet, so they need an insert and not an upsert.
    new_ids: HashSet<String>,
    /// The first eight hex digits of each new id. They are kept distinct, because the CLI shows ids by this
    /// prefix.
    id_prefixes: BTreeSet<[u8; 4]>,
    erased: Vec<String>,
    /// The ids of the memories whose text changed, and whose vectors must therefore be deleted.
    text_changed: Vec<String>,
    revisions: Vec<SealedRevision>,
    revision_rows: Vec<Vec<Arg>>,
    /// The preassigned ids of new memories that already have a memory or a tombstone at this site.
    taken_ids: HashSet<String>,
    tombstones: Vec<Vec<Arg>>,
    revision_erasures: Vec<Sql>,
    meter: QuotaMeter,
}

/// The contents of a revision that is about to be added to a memory.
pub struct NewRevision<'a> {
    pub id: &'a str,
    pub state: State,
    pub action: &'static str,
    pub proof: Option<&'a Proof>,
    pub stamp: Time,
    /// Whether the revision also replaces the head's rivals. If not, the conflict stays open.
    pub resolves_conflict: bool,
    pub files: Vec<Attachment>,
}

impl WriteSet {
    pub async fn load_ids(&mut self, conn: &mut Conn, mut ids: Vec<String>) -> Result<()> {
        ids.retain(|id| !self.memories.contains_key(id));
        for memory in memories::load(conn, &ids).await? {
            self.cache(memory);
        }
        for id in ids {
            self.memories.entry(id).or_default();
        }
        Ok(())
    }

    /// Loads which of `ids` already have a memory or a tombstone. Checking spent signatures is not enough to
    /// stop a replay, because a peer may send a signed memory or its tombstone before the spent signature.
    pub async fn load_taken_ids(&mut self, conn: &mut Conn, ids: &[String]) -> Result<()> {
        self.taken_ids = revisions::origins(conn, ids).await?.into_keys().collect();
        Ok(())
    }

    /// Generates a memory id. All ids of one write transaction share their first byte, so that its rows touch
    /// few pages of each index. Time-ordered ids would do that too, but a short prefix could not tell them
    /// apart.
    pub fn new_id(&mut self) -> String {
        loop {
            let mut bytes = uuid::Uuid::new_v4().into_bytes();
            bytes[0] = self.id_prefixes.first().map_or(bytes[0], |start| start[0]);
            if self.id_prefixes.insert(std::array::from_fn(|index| bytes[index])) {
                let id = uuid::Uuid::from_bytes(bytes).to_string();
                self.new_ids.insert(id.clone());
                return id;
            }
        }
    }

    pub fn is_taken(&self, id: &str) -> bool {
        self.taken_ids.contains(id)
    }

    /// Preloads the memories for many titles in few queries. A chunk of titles with too many memories is
    /// skipped, and [`Self::find_all_by_title`] loads those titles on demand.
    pub async fn load_titles(&mut self, conn: &mut Conn, mut keys: Vec<i64>) -> Result<()> {
        keys.retain(|key| !self.loaded_titles.contains(key));
        keys.sort_unstable();
        keys.dedup();
        for keys in keys.chunks(IDS_PER_QUERY) {
            let most = MAX_SAME_TITLE + 4 * keys.len();
            let query = memories::select().push(" AND title_key").in_list(keys.iter().copied());
            let found = conn.all(query.push(" LIMIT ?").bind(most)).await?;
            if found.len() < most {
                self.loaded_titles.extend(keys);
                self.cache_missing(found.iter().map(memories::decode).collect::<Result<_>>()?);
            }
        }
        Ok(())
    }

    /// Caches the memories that are not cached yet. A cached one is kept, since this transaction's changes
    /// are newer than the database's row.
    fn cache_missing(&mut self, loaded: Vec<Memory>) {
        for memory in loaded {
            if !self.memories.contains_key(&memory.id) {
                self.cache(memory);
            }
        }
    }

    fn cache(&mut self, memory: Memory) {
        let fields = memory.fields();
        self.titles.entry(title_key_of(fields)).or_default().insert(memory.id.clone());
        self.memories.insert(memory.id.clone(), Some(memory));
    }

    /// Returns the memory with this id, which must have been loaded first.
    pub fn get(&self, id: &str) -> Option<&Memory> {
        self.memories.get(id)?.as_ref()
    }

    /// Propagates a change of memory `id` to the memories derived from it. Returns those that were archived
    /// as a result, in their earlier state.
    pub async fn propagate_to_derived(
        &mut self,
        txn: &mut WriteTxn,
        id: &str,
        change: SourceChange,
    ) -> Result<Vec<Memory>> {
        let changes = vec![(id.to_owned(), change)];
        let consequences =
            derived::propagate_changes(txn.conn(), changes, |id| self.memories.get(id).cloned()).await?;
        let mut withdrawn = Vec::new();
        for (head, mut state) in consequences {
            withdrawn.extend((head.state.archived != state.archived).then(|| head.clone()));
            state.fields.version += 1;
            let id = head.id.clone();
            let stamp = txn.stamp();
            self.cache(head);
            let next = NewRevision {
                id: &id,
                state,
                action: derived::FOLLOW,
                proof: None,
                stamp,
                resolves_conflict: false,
                files: Vec::new(),
            };
            self.revise_as(txn, SYSTEM, SYSTEM, next)?;
        }
        Ok(withdrawn)
    }

    /// The live memories with this title that the caller can see, newest first. Hidden memories never cause a
    /// title conflict, so a conflict reveals nothing about them.
    pub async fn find_all_by_title(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        namespace: &str,
        title: &str,
    ) -> Result<Vec<&Memory>> {
        let key = title_key(caller.user_id(), namespace, title);
        let viewer = caller.viewer();
        let now = Time::now();
        if !self.loaded_titles.contains(&key) && self.sampled_titles.insert((key, caller.principal.clone())) {
            let query = viewer.restrict(memories::live(memories::select(), now));
            let query = query.push(" AND title_key = ? ORDER BY updated_at DESC LIMIT ?").bind(key);
            self.cache_missing(conn.map(query.bind(MAX_SAME_TITLE), memories::decode).await?);
        }
        let candidates = self.titles.get(&key).into_iter().flatten().filter_map(|id| self.get(id));
        let mut found = Vec::from_iter(candidates.filter(|memory| {
            let fields = memory.fields();
            fields.title == title
                && fields.is_identified_by_title()
                && fields.namespace == namespace
                && memory.is_live(now)
                && viewer.sees(memory)
        }));
        found.sort_by_key(|memory| std::cmp::Reverse(memory.updated_at));
        Ok(found)
    }

    /// One memory from [`Self::find_all_by_title`], preferring the caller's own.
    pub async fn find_by_title(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        namespace: &str,
        title: &str,
    ) -> Result<Option<&Memory>> {
        let found = self.find_all_by_title(conn, caller, namespace, title).await?;
        Ok(found.into_iter().min_by_key(|memory| memory.state.owner != caller.principal))
    }

    /// Finds the existing memory to which the draft's `on_conflict` applies. With `keep`, that is only a
    /// memory which the draft repeats.
    pub async fn find_conflicting(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        draft: &Draft,
    ) -> Result<Option<Memory>> {
        let namespace = &draft.fields.namespace;
        let title = &draft.fields.title;
        let met = match draft.on_conflict {
            _ if draft.allows_duplicate_title => None,
            OnConflict::Keep => {
                let same_title = self.find_all_by_title(conn, caller, namespace, title).await?;
                same_title.into_iter().find(|memory| draft.is_repeat_of(caller, memory))
            }
            _ => self.find_by_title(conn, caller, namespace, title).await?,
        };
        Ok(met.cloned())
    }

    /// Returns `title` if it is free, or else the first free one of `title (2)`, `title (3)` and so on.
    pub async fn next_free_title(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        namespace: &str,
        title: &str,
    ) -> Result<String> {
        let numbered =
            |number: usize| if number == 1 { title.to_owned() } else { format!("{title} ({number})") };
        for number in 1..=MAX_TITLE_VERSIONS {
            if number % VERSIONS_PER_LOOKUP == 2 {
                let upcoming = (number..number + VERSIONS_PER_LOOKUP)
                    .map(|number| title_key(caller.user_id(), namespace, &numbered(number)));
                self.load_titles(conn, upcoming.collect()).await?;
            }
            let candidate = numbered(number);
            if self.find_by_title(conn, caller, namespace, &candidate).await?.is_none() {
                return rules::title(&candidate).map(|()| candidate);
            }
        }
        Err(Error::conflict(format!("this title already has {MAX_TITLE_VERSIONS} versions; choose another")))
    }

    /// Fails if the owner's quotas have no room for `state` and `files`, as a new revision or, if `is_new`, a
    /// new memory.
    pub async fn check_quota(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        state: &State,
        files: &[Attachment],
        is_new: bool,
    ) -> Result<()> {
        let more = UsageCounts {
            memories: is_new.into(),
            links: 0,
            bytes: state.fields.quota_bytes()? + Attachment::total_packed_bytes(files),
        };
        self.meter.check(conn, caller, &state.owner, more).await
    }

    /// Adds a revision on top of the memory's head, if it has one, and makes that revision the new head.
    pub fn revise(&mut self, txn: &mut WriteTxn, caller: &Caller, next: NewRevision) -> Result<Memory> {
        self.revise_as(txn, caller.actor(), &caller.agent, next)
    }

    fn revise_as(
        &mut self,
        txn: &mut WriteTxn,
        actor: &str,
        agent: &str,
        next: NewRevision,
    ) -> Result<Memory> {
        let NewRevision { id, mut state, action, proof, stamp, resolves_conflict, files } = next;
        let head = self.memories.get(id).and_then(Option::as_ref);
        state.ahead = None;
        let stamp = head.map_or(stamp, |head| head.next_stamp(&mut state, stamp));
        state.stored_bytes += state.fields.quota_bytes()? + Attachment::total_packed_bytes(&files);
        head.inspect(|head| self.meter.release(&head.state));
        let taken = UsageCounts { memories: head.is_none().into(), links: 0, bytes: state.stored_bytes };
        self.meter.add(&state.owner, &state.fields.namespace, taken);
        let usage = head.map_or_else(Usage::default, |head| head.usage);
        let changes_text = head.is_some_and(|head| !head.fields().has_same_text(&state.fields));
        let mut rivals = head.and_then(|head| head.rivals.clone());
        let resolved = rivals.take_if(|_| resolves_conflict).into_iter().flat_map(|rivals| rivals.revisions);
        let replaced = head.iter().flat_map(|head| [&head.revision].into_iter().chain(&head.merged));
        let revision = Revision {
            parents: replaced.cloned().chain(resolved).collect(),
            rivals: rivals.iter().flat_map(|rivals| rivals.revisions.clone()).collect(),
            stamp,
            site: txn.site().to_owned(),
            action: action.to_owned(),
            principal: actor.to_owned(),
            agent: agent.to_owned(),
            state,
            proof: proof.cloned(),
            files,
        };
        let sealed = revision.seal(id)?;
        self.revision_rows.push(revisions::encode(&sealed, &revision));
        let memory = Memory {
            id: id.to_owned(),
            revision: sealed.id.clone(),
            updated_at: revision.date(),
            state: revision.state,
            usage,
            rivals,
            merged: Vec::new(),
        };
        txn.record(
            Entry::new(actor, RecordKind::Memory, action, vec![memory.id.clone()]).with_digest(&sealed.id),
        );
        self.text_changed.extend(changes_text.then(|| memory.id.clone()));
        self.revisions.push(sealed);
        self.revised.insert(memory.id.clone());
        self.cache(memory.clone());
        Ok(memory)
    }

    /// Raises a memory's access count to that in `past`, for a memory that was imported or replaces others.
    /// This transaction must already have revised the memory.
    pub fn inherit_usage(&mut self, txn: &mut WriteTxn, caller: &Caller, id: &str, past: Usage) {
        let Some(Some(Memory { usage: had, .. })) = self.memories.get_mut(id) else { return };
        let more = past.access_count - had.access_count;
        let last_accessed_at = past.last_accessed_at.max(had.last_accessed_at);
        if more > 0 {
            let add = "access_count = usage.access_count + excluded.access_count, \
                   last_accessed_at = excluded.last_accessed_at";
            txn.stage(usage::TABLE.merge(vec![args![id, IMPORT, more, last_accessed_at, None::<Time>]], add));
            txn.record(Entry::new(&caller.principal, RecordKind::Usage, IMPORT, vec![id.to_owned()]));
            *had = Usage { access_count: past.access_count, last_accessed_at, ..*had };
        }
    }

    /// Loads a memory's revisions, oldest first, including those that this transaction has not written yet.
    pub async fn history(&self, conn: &mut Conn, id: &str) -> Result<Vec<SealedRevision>> {
        let mut history = revisions::load_sealed_history(conn, id).await?;
        history.extend(self.revisions.iter().filter(|sealed| sealed.memory_id == id).cloned());
        Ok(history)
    }

    pub fn erase_revisions(
        &mut self,
        txn: &mut WriteTxn,
        caller: &Caller,
        memory: &Memory,
        revisions: Vec<String>,
    ) {
        self.revision_erasures.extend(revisions::erase_text(
            &memory.id,
            &memory.state.born_in,
            &revisions,
            txn.stamp(),
        ));
        txn.record(Entry::new(&caller.principal, RecordKind::Revision, tables::BLANK, revisions));
    }

    pub fn erase(&mut self, txn: &mut WriteTxn, caller: &Caller, memory: &Memory) {
        self.meter.release(&memory.state);
        self.add_tombstone(txn, caller, &memory.id, &memory.state.born_in);
        self.erased.push(memory.id.clone());
        self.memories.insert(memory.id.clone(), None);
    }

    /// Adds a tombstone, so that no memory can have this id again.
    pub fn add_tombstone(&mut self, txn: &mut WriteTxn, caller: &Caller, id: &str, born_in: &str) {
        self.tombstones.push(revisions::tombstone(id, born_in, txn.stamp()));
        txn.record(Entry::new(caller.actor(), RecordKind::Memory, tables::DELETE, vec![id.to_owned()]));
        self.taken_ids.insert(id.to_owned());
    }

    /// Stages the statements for all the accumulated writes in the write transaction.
    pub fn stage(self, txn: &mut WriteTxn) -> Result<()> {
        let heads = |are_new: bool| -> Result<_> {
            let ids = self.revised.iter().filter(|id| self.new_ids.contains(*id) == are_new);
            ids.filter_map(|id| self.get(id)).map(memories::encode).collect()
        };
        txn.stage(memories::TABLE.upsert(heads(false)?));
        txn.stage(memories::TABLE.insert(heads(true)?));
        txn.stage(revisions::TABLE.insert(self.revision_rows));
        txn.stage(self.revision_erasures);
        txn.stage(self.text_changed.chunks(IDS_PER_QUERY).map(|ids| Sql::new(vectors::DELETE).in_list(ids)));
        txn.stage(self.erased.chunks(IDS_PER_QUERY).flat_map(tables::erase));
        txn.stage(revisions::TOMBSTONES.insert(self.tombstones));
        self.meter.stage(txn);
        Ok(())
    }
}
