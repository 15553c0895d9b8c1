//! The memories that one commit is working on. Changes see each other here, and the database sees
//! them all at once, in a few statements.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Attachment, Memory, OnConflict, Proof, Revision, SYSTEM, SealedRevision, SourceChange, State, Time,
    Usage, rules,
};
use ai_memory_federation::replication::derived;
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::args;
use ai_memory_store::auth::{Caller, Meter};
use ai_memory_store::db::{Arg, Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::{Commit, Entry, RecordKind};
use ai_memory_store::tables::memories::{self, title_key};
use ai_memory_store::tables::{self, revisions, usage, vectors};

use super::draft::Draft;

/// In the journal, in revisions, and as the site at which earlier accesses were counted.
pub const IMPORT: &str = "import";
const MAX_TITLE_VERSIONS: usize = 1000;
const VERSIONS_PER_LOOKUP: usize = 32;
/// Any number of memories may share a title, so a store looks only at the newest so many that it can see.
const MAX_NAMESAKES: usize = 200;

#[derive(Default)]
pub struct Ledger {
    /// `None` for an id that is known to have no memory.
    memories: HashMap<String, Option<Memory>>,
    /// By title key, the ids that have had that title, as far as is known.
    titles: HashMap<i64, BTreeSet<String>>,
    /// The titles whose memories have all been loaded.
    loaded_titles: HashSet<i64>,
    /// The other titles, each with a principal for whom its newest memories have been loaded.
    sampled_titles: HashSet<(i64, String)>,
    revised: BTreeSet<String>,
    /// Those of [`Self::new_id`], which no row can have yet.
    new_ids: HashSet<String>,
    /// Their first eight digits, by which the CLI shows them.
    id_starts: BTreeSet<[u8; 4]>,
    erased: Vec<String>,
    /// Those whose vectors no longer fit their text.
    reworded: Vec<String>,
    revisions: Vec<SealedRevision>,
    revision_rows: Vec<Vec<Arg>>,
    /// The fixed ids of creates that this site knows already.
    taken_ids: HashSet<String>,
    tombstones: Vec<Vec<Arg>>,
    blanking: Vec<Sql>,
    meter: Meter,
}

/// The next state of a memory.
pub struct Revising<'a> {
    pub id: &'a str,
    pub state: State,
    pub action: &'static str,
    pub proof: Option<&'a Proof>,
    pub stamp: Time,
    /// Whether it replaces the head's rivals too. Otherwise the conflict stays.
    pub resolves: bool,
    pub files: Vec<Attachment>,
}

impl Ledger {
    pub async fn load_ids(&mut self, conn: &mut Conn, mut ids: Vec<String>) -> Result<()> {
        ids.retain(|id| !self.memories.contains_key(id));
        for memory in memories::load(conn, &ids).await? {
            self.remember(memory);
        }
        for id in ids {
            self.memories.entry(id).or_default();
        }
        Ok(())
    }

    /// A peer may have sent a signed memory, or its tombstone, ahead of its spent signature.
    pub async fn load_taken_ids(&mut self, conn: &mut Conn, ids: &[String]) -> Result<()> {
        self.taken_ids = revisions::origins(conn, ids).await?.into_keys().collect();
        Ok(())
    }

    /// A commit's ids share their first byte, so that its rows land on few pages of each index. Ids that
    /// start with the time would do that too, but could not be told apart by a short prefix.
    pub fn new_id(&mut self) -> String {
        loop {
            let mut bytes = uuid::Uuid::new_v4().into_bytes();
            bytes[0] = self.id_starts.first().map_or(bytes[0], |start| start[0]);
            if self.id_starts.insert(std::array::from_fn(|place| bytes[place])) {
                let id = uuid::Uuid::from_bytes(bytes).to_string();
                self.new_ids.insert(id.clone());
                return id;
            }
        }
    }

    pub fn is_taken(&self, id: &str) -> bool {
        self.taken_ids.contains(id)
    }

    /// Loads many titles in few queries. Those that too many memories have are left to [`Self::namesakes`].
    pub async fn load_titles(&mut self, conn: &mut Conn, mut keys: Vec<i64>) -> Result<()> {
        keys.retain(|key| !self.loaded_titles.contains(key));
        keys.sort_unstable();
        keys.dedup();
        for keys in keys.chunks(IDS_PER_QUERY) {
            let most = MAX_NAMESAKES + 4 * keys.len();
            let query = memories::select().push(" AND title_key").within(keys.iter().copied());
            let found = conn.all(query.push(" LIMIT ?").bind(most)).await?;
            if found.len() < most {
                self.loaded_titles.extend(keys);
                self.remember_unknown(found.iter().map(memories::decode).collect::<Result<_>>()?);
            }
        }
        Ok(())
    }

    /// What this commit has changed is newer than the database's row.
    fn remember_unknown(&mut self, loaded: Vec<Memory>) {
        for memory in loaded {
            if !self.memories.contains_key(&memory.id) {
                self.remember(memory);
            }
        }
    }

    fn remember(&mut self, memory: Memory) {
        let fields = memory.fields();
        self.titles.entry(title_key(&fields.namespace, &fields.title)).or_default().insert(memory.id.clone());
        self.memories.insert(memory.id.clone(), Some(memory));
    }

    /// The id must have been loaded.
    pub fn get(&self, id: &str) -> Option<&Memory> {
        self.memories.get(id)?.as_ref()
    }

    /// Has what was made from a memory follow a change to it. Returns those that went to the archive, as they were.
    pub async fn follow(
        &mut self,
        commit: &mut Commit,
        id: &str,
        change: SourceChange,
    ) -> Result<Vec<Memory>> {
        let changes = vec![(id.to_owned(), change)];
        let consequences =
            derived::consequences(commit.conn(), changes, |id| self.memories.get(id).cloned()).await?;
        let mut withdrawn = Vec::new();
        for (head, mut state) in consequences {
            withdrawn.extend((head.state.archived != state.archived).then(|| head.clone()));
            state.fields.version += 1;
            let (id, stamp) = (head.id.clone(), commit.stamp());
            self.remember(head);
            let next = Revising {
                id: &id,
                state,
                action: derived::FOLLOW,
                proof: None,
                stamp,
                resolves: false,
                files: Vec::new(),
            };
            self.revise_as(commit, (SYSTEM, SYSTEM), next)?;
        }
        Ok(withdrawn)
    }

    /// The live memories with this title that the caller can see, newest first. A hidden one is no conflict,
    /// so a conflict reveals nothing.
    pub async fn namesakes(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        namespace: &str,
        title: &str,
    ) -> Result<Vec<&Memory>> {
        let (key, viewer, now) = (title_key(namespace, title), caller.viewer(), Time::now());
        if !self.loaded_titles.contains(&key) && self.sampled_titles.insert((key, caller.principal.clone())) {
            let query = viewer.restrict(memories::live(memories::select(), now));
            let query = query.push(" AND title_key = ? ORDER BY updated_at DESC LIMIT ?").bind(key);
            self.remember_unknown(conn.map(query.bind(MAX_NAMESAKES), memories::decode).await?);
        }
        let candidates = self.titles.get(&key).into_iter().flatten().filter_map(|id| self.get(id));
        let mut found = Vec::from_iter(candidates.filter(|memory| {
            let fields = memory.fields();
            fields.title == title
                && fields.is_known_by_title()
                && fields.namespace == namespace
                && memory.is_live(now)
                && viewer.sees(memory)
        }));
        found.sort_by_key(|memory| std::cmp::Reverse(memory.updated_at));
        Ok(found)
    }

    /// One of [`Self::namesakes`], the caller's own for preference.
    pub async fn titled(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        namespace: &str,
        title: &str,
    ) -> Result<Option<&Memory>> {
        let found = self.namesakes(conn, caller, namespace, title).await?;
        Ok(found.into_iter().min_by_key(|memory| memory.state.owner != caller.principal))
    }

    /// The memory that a draft's `on_conflict` is about. To `keep`, that is only one which the draft repeats.
    pub async fn met_by(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        draft: &Draft,
    ) -> Result<Option<Memory>> {
        let (namespace, title) = (&draft.fields.namespace, &draft.fields.title);
        let met = match draft.on_conflict {
            _ if draft.shares_title => None,
            OnConflict::Keep => {
                let namesakes = self.namesakes(conn, caller, namespace, title).await?;
                namesakes.into_iter().find(|memory| draft.repeats(caller, memory))
            }
            _ => self.titled(conn, caller, namespace, title).await?,
        };
        Ok(met.cloned())
    }

    /// `title`, or else the first of `title (2)`, `title (3)`, … that is free.
    pub async fn free_title(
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
                    .map(|number| title_key(namespace, &numbered(number)));
                self.load_titles(conn, upcoming.collect()).await?;
            }
            let candidate = numbered(number);
            if self.titled(conn, caller, namespace, &candidate).await?.is_none() {
                return rules::title(&candidate).map(|()| candidate);
            }
        }
        Err(Error::conflict(format!("this title already has {MAX_TITLE_VERSIONS} versions; choose another")))
    }

    /// Fails if the quotas have no room for this as a memory's next state, or as a new memory.
    pub async fn admit(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        state: &State,
        files: &[Attachment],
        is_new: bool,
    ) -> Result<()> {
        let more = Tally {
            memories: is_new.into(),
            links: 0,
            bytes: state.fields.weight()? + Attachment::weight_of(files),
        };
        self.meter.admit(conn, caller, &state.owner, more).await
    }

    /// Adds a revision on top of the memory's head, if it has one, and makes it the head.
    pub fn revise(&mut self, commit: &mut Commit, caller: &Caller, next: Revising) -> Result<Memory> {
        self.revise_as(commit, (caller.actor(), &caller.agent), next)
    }

    fn revise_as(
        &mut self,
        commit: &mut Commit,
        (actor, agent): (&str, &str),
        next: Revising,
    ) -> Result<Memory> {
        let Revising { id, mut state, action, proof, stamp, resolves, files } = next;
        let head = self.memories.get(id).and_then(Option::as_ref);
        state.ahead = None;
        let stamp = head.map_or(stamp, |head| head.stamp_next(&mut state, stamp));
        state.stored_bytes += state.fields.weight()? + Attachment::weight_of(&files);
        head.inspect(|head| self.meter.release(&head.state));
        let taken = Tally { memories: head.is_none().into(), links: 0, bytes: state.stored_bytes };
        self.meter.add(&state.owner, &state.fields.namespace, taken);
        let usage = head.map_or_else(Usage::default, |head| head.usage);
        let is_reworded = head.is_some_and(|head| !head.fields().has_text_of(&state.fields));
        let mut rivals = head.and_then(|head| head.rivals.clone());
        let resolved = rivals.take_if(|_| resolves).into_iter().flat_map(|rivals| rivals.revisions);
        let replaced = head.iter().flat_map(|head| [&head.revision].into_iter().chain(&head.merged));
        let revision = Revision {
            parents: replaced.cloned().chain(resolved).collect(),
            rivals: rivals.iter().flat_map(|rivals| rivals.revisions.clone()).collect(),
            stamp,
            site: commit.site().to_owned(),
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
        commit.record(
            Entry::new(actor, RecordKind::Memory, action, vec![memory.id.clone()]).with_digest(&sealed.id),
        );
        self.reworded.extend(is_reworded.then(|| memory.id.clone()));
        self.revisions.push(sealed);
        self.revised.insert(memory.id.clone());
        self.remember(memory.clone());
        Ok(memory)
    }

    /// For a memory that this commit has revised, and that comes with a past: raises its usage to `past`.
    pub fn inherit_usage(&mut self, commit: &mut Commit, caller: &Caller, id: &str, past: Usage) {
        let Some(Some(Memory { usage: had, .. })) = self.memories.get_mut(id) else { return };
        let (more, last_accessed_at) =
            (past.access_count - had.access_count, past.last_accessed_at.max(had.last_accessed_at));
        if more > 0 {
            let add = "access_count = usage.access_count + excluded.access_count, \
                   last_accessed_at = excluded.last_accessed_at";
            commit.stage(
                usage::TABLE.merge(vec![args![id, IMPORT, more, last_accessed_at, None::<Time>]], add),
            );
            commit.record(Entry::new(&caller.principal, RecordKind::Usage, IMPORT, vec![id.to_owned()]));
            *had = Usage { access_count: past.access_count, last_accessed_at, ..*had };
        }
    }

    /// A memory's revisions, oldest first, with those that this commit has not written yet.
    pub async fn history(&self, conn: &mut Conn, id: &str) -> Result<Vec<SealedRevision>> {
        let mut history = revisions::sealed(conn, id).await?;
        history.extend(self.revisions.iter().filter(|sealed| sealed.memory_id == id).cloned());
        Ok(history)
    }

    pub fn blank(&mut self, commit: &mut Commit, caller: &Caller, memory: &Memory, revisions: Vec<String>) {
        self.blanking.extend(revisions::blank(
            (&memory.id, &memory.state.born_in),
            &revisions,
            commit.stamp(),
        ));
        commit.record(Entry::new(&caller.principal, RecordKind::Revision, tables::BLANK, revisions));
    }

    pub fn erase(&mut self, commit: &mut Commit, caller: &Caller, memory: &Memory) {
        self.meter.release(&memory.state);
        self.take_id(commit, caller, &memory.id, &memory.state.born_in);
        self.erased.push(memory.id.clone());
        self.memories.insert(memory.id.clone(), None);
    }

    /// Leaves a tombstone, so that no memory can have this id from now on.
    pub fn take_id(&mut self, commit: &mut Commit, caller: &Caller, id: &str, born_in: &str) {
        self.tombstones.push(revisions::tombstone(id, born_in, commit.stamp()));
        commit.record(Entry::new(caller.actor(), RecordKind::Memory, tables::DELETE, vec![id.to_owned()]));
        self.taken_ids.insert(id.to_owned());
    }

    pub fn stage(self, commit: &mut Commit) -> Result<()> {
        let heads = |are_new: bool| -> Result<_> {
            let ids = self.revised.iter().filter(|id| self.new_ids.contains(*id) == are_new);
            ids.filter_map(|id| self.get(id)).map(memories::encode).collect()
        };
        commit.stage(memories::TABLE.upsert(heads(false)?));
        commit.stage(memories::TABLE.insert(heads(true)?));
        commit.stage(revisions::TABLE.insert(self.revision_rows));
        commit.stage(self.blanking);
        commit.stage(self.reworded.chunks(IDS_PER_QUERY).map(|ids| Sql::new(vectors::DELETE).within(ids)));
        commit.stage(self.erased.chunks(IDS_PER_QUERY).flat_map(tables::erase));
        commit.stage(revisions::TOMBSTONES.insert(self.tombstones));
        self.meter.stage(commit);
        Ok(())
    }
}
