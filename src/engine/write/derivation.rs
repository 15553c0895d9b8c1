//! Memories derived from other memories. A derived memory is committed together with its links, and is
//! readable only by those who can read all its sources.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Audience, Memory, OnConflict, ReadAccess, Relation, Scope, State, metadata};
use ai_memory_federation::replication::derived;
use ai_memory_store::auth::Caller;
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::{homes, memories};

use super::CheckedChange;
use super::authorship::Authorship;
use super::change::{Alteration, MemoryChange};
use super::draft::{Draft, StoreRequest};
use crate::app::{App, Command, RequestContext};
use crate::lookup::find_live;
use crate::ops::links::{self, LinkKey};
use crate::{embedding, governance, write};

/// Loads the live memories with these ids, without duplicates. `field` names the input field in errors.
pub async fn load_sources(ctx: &RequestContext, field: &str, ids: &[String]) -> Result<Vec<Memory>> {
    let mut sources = Vec::<Memory>::new();
    for id in ids {
        let source = find_live(ctx, field, id).await?;
        governance::require_unchanged_since_held(&ctx.caller, &source)?;
        if sources.iter().all(|other| other.id != source.id) {
            sources.push(source);
        }
    }
    Ok(sources)
}

/// The widest scope in `namespace` that lets nobody outside `readers` read a memory.
pub fn widest_scope_for(readers: &Audience, caller: &Caller, namespace: &str) -> Scope {
    let has_readers =
        readers.scope != Scope::Project || caller.acl.projects_containing(namespace).next().is_some();
    // The same scope has different readers in a different namespace, so only `Private` is safe there.
    if readers.namespace == namespace && has_readers { readers.scope } else { Scope::Private }
}

/// Builds the draft of a memory derived from `sources`. `write` has the fields of a `store` request. It may
/// ask for fewer readers than the sources have in common, but never gets more.
pub fn derived_draft(
    ctx: &RequestContext,
    sources: &[Memory],
    mut request: StoreRequest,
    authorship: Authorship,
) -> Result<Draft> {
    let readers = Audience::intersect_all(sources);
    let caller = &ctx.caller;
    let asked = request.scope.or_else(|| metadata::SCOPE.get(&request.metadata));
    request.scope = Some(Scope::Private);
    let mut draft =
        Draft { on_conflict: OnConflict::Version, ..Draft::from_request(ctx, request, authorship)? };
    let fields = &mut draft.fields;
    metadata::TARGET_AGENT.remove(&mut fields.metadata);
    if sources.iter().any(|source| source.fields().classification.is_some()) {
        fields.classification = fields.classification.max(Some(readers.classification));
    }
    if asked == Some(Scope::Private) {
        return Ok(draft);
    }
    fields.set_scope(
        match (asked.unwrap_or(Scope::Collective), widest_scope_for(&readers, caller, &fields.namespace)) {
            (Scope::Collective, narrower) | (narrower, Scope::Collective) => narrower,
            (asked, widest) if asked == widest => asked,
            _ => Scope::Private,
        },
    );
    if caller.require_can_store(fields).is_err() {
        fields.set_scope(Scope::Private);
    }
    if readers.owner == caller.principal {
        if let Some(target) = readers.target {
            metadata::TARGET_AGENT.set(&mut fields.metadata, target);
        }
        let least =
            |grantee: &String| sources.iter().filter_map(|it| it.state.grants.get(grantee)).min().copied();
        draft.grants = readers.grantees.iter().filter_map(|it| Some((it.clone(), least(it)?))).collect();
    }
    Ok(draft)
}

/// Fails if the state `next` would give a derived memory a reader who cannot read one of its sources, unless
/// the caller has the right to share that source.
pub(crate) async fn require_no_new_readers(
    conn: &mut Conn,
    caller: &Caller,
    derived: &Memory,
    next: &State,
) -> Result<()> {
    let before = Audience::from_state(&derived.state);
    let after = Audience::from_state(next);
    let named = |it: &Audience| Vec::from_iter(it.grantees.iter().chain(&it.target).cloned());
    let new_readers = Vec::from_iter(named(&after).into_iter().filter(|name| !named(&before).contains(name)));
    let has_another_scope =
        after.scope != Scope::Private && (before.scope, &before.namespace) != (after.scope, &after.namespace);
    if new_readers.is_empty() && !has_another_scope && after.classification >= before.classification {
        return Ok(());
    }
    for source in derived::sources_of(conn, derived).await?.iter().filter(|source| !caller.controls(source)) {
        let readers = Audience::from_memory(source);
        let is_wider = has_another_scope
            && readers.scope != Scope::Collective
            && after.clone().intersect(&readers).scope != after.scope;
        if is_wider
            || after.classification < readers.classification.min(before.classification)
            || new_readers.iter().any(|name| !caller.acl.can_read(name, &readers))
        {
            return Err(Error::forbidden(format!(
                "memory `{}` was made from one that fewer may read, and only that one's owner can share it further",
                derived.id
            )));
        }
    }
    Ok(())
}

type StageExtra = Box<dyn Fn(&mut WriteTxn, &[Memory]) -> Result<()> + Send + Sync>;

/// Memory changes and links that are committed atomically.
#[derive(Default)]
pub struct ChangeSet {
    sources: Vec<Memory>,
    pub changes: Vec<MemoryChange>,
    pub edges: Vec<LinkKey>,
    /// The keys of records that only their home site may change. This site becomes the home of any that has
    /// none.
    pub homes: Vec<String>,
    /// Queries that must return no rows in the write transaction. Otherwise the bundle is refused as a
    /// conflict.
    pub conflict_checks: Vec<Sql>,
    /// A callback that stages more statements in the same write transaction. It gets the memory that each
    /// change produced.
    pub stage_extra: Option<StageExtra>,
}

impl ChangeSet {
    /// Starts a bundle that is refused if the text or readers of any source change before it commits.
    pub fn from_sources(sources: &[Memory]) -> Self {
        Self { sources: sources.to_vec(), ..Self::default() }
    }

    /// Adds the creation of a memory to the bundle, and returns the id that the memory will have.
    pub fn create(&mut self, caller: &Caller, mut draft: Draft) -> String {
        let id = draft.fixed_id(caller.tenant);
        let id = id.unwrap_or_else(|| draft.id.insert(uuid::Uuid::new_v4().to_string()).clone());
        self.changes.push(MemoryChange::create(caller, draft));
        id
    }

    pub fn archive(&mut self, caller: &Caller, memory: &Memory, reason: &str) {
        let alteration = Alteration::Archive { reason: reason.to_owned() };
        self.changes.push(MemoryChange::alter_if_unchanged(caller, memory, alteration));
    }

    pub fn link(&mut self, source_id: &str, relation: Relation, target_id: &str) {
        self.edges.push(LinkKey::new(source_id, relation, target_id));
    }

    /// Commits the bundle with a new memory that is linked to each source, and returns that memory.
    pub async fn derive(mut self, ctx: &RequestContext, draft: Draft, relation: Relation) -> Result<Memory> {
        let id = self.create(&ctx.caller, draft);
        self.edges.extend(self.sources.iter().map(|source| LinkKey::new(&id, relation, &source.id)));
        let index = self.changes.len() - 1;
        Ok(self.commit(ctx).await?.remove(index))
    }

    /// Runs the hooks, commits the bundle, and returns the resulting memory of each change, in order.
    pub async fn commit(mut self, ctx: &RequestContext) -> Result<Vec<Memory>> {
        let mut changes = Vec::new();
        let mut pending_hooks = Vec::new();
        for change in std::mem::take(&mut self.changes) {
            let changes_text = change.changes_text(&self.sources);
            let checked = write::check(ctx, change).await?;
            pending_hooks.push((checked.post_hooks.clone(), changes_text));
            changes.push(checked);
        }
        let made = ctx.execute(CommitBundle { app: ctx.app.clone(), bundle: self, changes }).await?;
        let mut reworded = Vec::new();
        for (memory, (post_hooks, changes_text)) in made.iter().zip(pending_hooks) {
            post_hooks.run(ctx, memory).await;
            reworded.extend(changes_text.then(|| memory.clone()));
        }
        embedding::embed_all_after_write(ctx, reworded).await;
        Ok(made)
    }
}

struct CommitBundle {
    app: Arc<App>,
    bundle: ChangeSet,
    changes: Vec<CheckedChange>,
}

impl Command for CommitBundle {
    type Outcome = Vec<Memory>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Vec<Memory>> {
        let ChangeSet { sources, edges, homes, conflict_checks, stage_extra, .. } = &self.bundle;
        for check in conflict_checks {
            if !txn.conn().all(check.clone()).await?.is_empty() {
                return Err(Error::conflict("another request has just made the same; ask again"));
            }
        }
        for subject in homes {
            homes::claim(txn, caller.actor(), subject.clone()).await?;
        }
        let ids = Vec::from_iter(sources.iter().map(|source| source.id.clone()));
        let current = memories::load(txn.conn(), &ids).await?;
        for source in sources {
            let is_the_same = |now: &Memory| {
                now.id == source.id
                    && now.fields().has_same_text(source.fields())
                    && Audience::from_memory(now) == Audience::from_memory(source)
            };
            if !current.iter().any(is_the_same) {
                return Err(Error::conflict(format!(
                    "memory `{}` has changed meanwhile; ask again",
                    source.id
                )));
            }
        }
        let changed = write::apply_atomically(&self.changes, txn).await?;
        let made = Vec::from_iter(changed.into_iter().map(|changed| changed.memory));
        if let Some(last) = made.last().filter(|_| !edges.is_empty()) {
            links::stage_unchecked(&self.app, txn, caller, &last.fields().namespace, edges).await?;
        }
        stage_extra.iter().try_for_each(|stage| stage(txn, &made))?;
        Ok(made)
    }
}
