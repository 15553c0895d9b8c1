//! Memories that are made from others. They land together with their links, and have no reader whom a
//! source keeps out.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Audience, Memory, OnConflict, Readers, Relation, Scope, State};
use ai_memory_federation::replication::derived;
use ai_memory_store::auth::Caller;
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::{homes, memories};
use serde_json::Value;

use super::Cleared;
use super::authorship::Authorship;
use super::change::{Alteration, MemoryChange};
use super::draft::Draft;
use crate::app::{App, Call, Decree};
use crate::lookup::find_live;
use crate::ops::links::{self, Edge};
use crate::{embedding, governance, write};

/// The live memories that a field of the input names, each once.
pub async fn sources(call: &Call, field: &str, ids: &[String]) -> Result<Vec<Memory>> {
    let mut sources = Vec::<Memory>::new();
    for id in ids {
        let source = find_live(call, field, id).await?;
        governance::require_as_reviewed(&call.caller, &source)?;
        if sources.iter().all(|other| other.id != source.id) {
            sources.push(source);
        }
    }
    Ok(sources)
}

/// The widest scope in `namespace` that admits nobody but these readers.
pub fn scope_within(readers: &Audience, caller: &Caller, namespace: &str) -> Scope {
    let has_readers =
        readers.scope != Scope::Project || caller.roster.projects_over(namespace).next().is_some();
    // In another namespace, a scope means other readers.
    if readers.namespace == namespace && has_readers { readers.scope } else { Scope::Private }
}

/// `write` is as for `store`. It may ask for fewer readers than the sources have, and never gets more.
pub fn draft(call: &Call, sources: &[Memory], mut write: Value, authorship: Authorship) -> Result<Draft> {
    let (readers, caller) = (Audience::common_to(sources), &call.caller);
    let asked =
        [&write["scope"], &write["metadata"]["scope"]].into_iter().find_map(|it| it.as_str()?.parse().ok());
    write["scope"] = "private".into();
    let mut draft = Draft { on_conflict: OnConflict::Version, ..Draft::composed(call, write, authorship)? };
    let fields = &mut draft.fields;
    fields.metadata.remove("target_agent_id");
    if sources.iter().any(|source| source.fields().classification.is_some()) {
        fields.classification = fields.classification.max(Some(readers.classification));
    }
    if asked == Some(Scope::Private) {
        return Ok(draft);
    }
    fields.set_scope(
        match (asked.unwrap_or(Scope::Collective), scope_within(&readers, caller, &fields.namespace)) {
            (Scope::Collective, narrower) | (narrower, Scope::Collective) => narrower,
            (asked, widest) if asked == widest => asked,
            _ => Scope::Private,
        },
    );
    if caller.require_place_for(fields).is_err() {
        fields.set_scope(Scope::Private);
    }
    if readers.owner == caller.principal {
        fields.metadata.extend(readers.target.map(|target| ("target_agent_id".to_owned(), target.into())));
        let least =
            |grantee: &String| sources.iter().filter_map(|it| it.state.grants.get(grantee)).min().copied();
        draft.grants = readers.grantees.iter().filter_map(|it| Some((it.clone(), least(it)?))).collect();
    }
    Ok(draft)
}

/// Fails if `next` would show a derived memory to more than may read a source that is not the caller's to share.
pub(crate) async fn require_no_new_readers(
    conn: &mut Conn,
    caller: &Caller,
    derived: &Memory,
    next: &State,
) -> Result<()> {
    let (before, after) = (Audience::stated_in(&derived.state), Audience::stated_in(next));
    let named = |it: &Audience| Vec::from_iter(it.grantees.iter().chain(&it.target).cloned());
    let newcomers = Vec::from_iter(named(&after).into_iter().filter(|name| !named(&before).contains(name)));
    let has_another_scope =
        after.scope != Scope::Private && (before.scope, &before.namespace) != (after.scope, &after.namespace);
    if newcomers.is_empty() && !has_another_scope && after.classification >= before.classification {
        return Ok(());
    }
    for source in derived::sources_of(conn, derived).await?.iter().filter(|source| !caller.controls(source)) {
        let readers = Audience::of(source);
        let is_wider = has_another_scope
            && readers.scope != Scope::Collective
            && after.clone().within(&readers).scope != after.scope;
        if is_wider
            || after.classification < readers.classification.min(before.classification)
            || newcomers.iter().any(|name| !caller.roster.includes(name, &readers))
        {
            return Err(Error::forbidden(format!(
                "memory `{}` was made from one that fewer may read, and only that one's owner can share it further",
                derived.id
            )));
        }
    }
    Ok(())
}

type Sequel = Box<dyn Fn(&mut Commit, &[Memory]) -> Result<()> + Send + Sync>;

/// Changes and links that land together or not at all.
#[derive(Default)]
pub struct Bundle {
    sources: Vec<Memory>,
    pub changes: Vec<MemoryChange>,
    pub edges: Vec<Edge>,
    /// What is decided only at its home, which this site becomes if there is none.
    pub homes: Vec<String>,
    /// It is refused if one of these queries has a row by the time it lands.
    pub vacancies: Vec<Sql>,
    /// Stages more in the same commit, given what each change has made.
    pub sequel: Option<Sequel>,
}

impl Bundle {
    /// It is refused if one of these has other words or readers by the time it lands.
    pub fn resting_on(sources: &[Memory]) -> Self {
        Self { sources: sources.to_vec(), ..Self::default() }
    }

    /// Returns the id that it will have.
    pub fn create(&mut self, caller: &Caller, mut draft: Draft) -> String {
        let id = draft.fixed_id(caller.tenant);
        let id = id.unwrap_or_else(|| draft.id.insert(uuid::Uuid::new_v4().to_string()).clone());
        self.changes.push(MemoryChange::create(caller, draft));
        id
    }

    pub fn archive(&mut self, caller: &Caller, memory: &Memory, reason: &str) {
        let how = Alteration::Archive { reason: reason.to_owned() };
        self.changes.push(MemoryChange::alter_unchanged(caller, memory, how));
    }

    pub fn link(&mut self, source_id: &str, relation: Relation, target_id: &str) {
        self.edges.push(Edge::new(source_id, relation, target_id));
    }

    /// Creates a memory that is linked to each of the sources.
    pub async fn derive(mut self, call: &Call, draft: Draft, relation: Relation) -> Result<Memory> {
        let id = self.create(&call.caller, draft);
        self.edges.extend(self.sources.iter().map(|source| Edge::new(&id, relation, &source.id)));
        let place = self.changes.len() - 1;
        Ok(self.commit(call).await?.remove(place))
    }

    /// The memories as each change leaves them.
    pub async fn commit(mut self, call: &Call) -> Result<Vec<Memory>> {
        let (mut changes, mut announcements) = (Vec::new(), Vec::new());
        for change in std::mem::take(&mut self.changes) {
            let is_reworded = change.rewords(&self.sources);
            let cleared = write::clear(call, change).await?;
            announcements.push((cleared.announcement.clone(), is_reworded));
            changes.push(cleared);
        }
        let made = call.decide(Landing { app: call.app.clone(), bundle: self, changes }).await?;
        for (memory, (announcement, is_reworded)) in made.iter().zip(announcements) {
            announcement.make(call, memory).await;
            if is_reworded {
                embedding::after_write(call, memory).await;
            }
        }
        Ok(made)
    }
}

struct Landing {
    app: Arc<App>,
    bundle: Bundle,
    changes: Vec<Cleared>,
}

impl Decree for Landing {
    type Outcome = Vec<Memory>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Vec<Memory>> {
        let Bundle { sources, edges, homes, vacancies, sequel, .. } = &self.bundle;
        for vacancy in vacancies {
            if !commit.conn().all(vacancy.clone()).await?.is_empty() {
                return Err(Error::conflict("another request has just made the same; ask again"));
            }
        }
        for subject in homes {
            homes::claim(commit, caller.actor(), subject.clone()).await?;
        }
        let ids = Vec::from_iter(sources.iter().map(|source| source.id.clone()));
        let current = memories::load(commit.conn(), &ids).await?;
        for source in sources {
            let is_the_same = |now: &Memory| {
                now.id == source.id
                    && now.fields().has_text_of(source.fields())
                    && Audience::of(now) == Audience::of(source)
            };
            if !current.iter().any(is_the_same) {
                return Err(Error::conflict(format!(
                    "memory `{}` has changed meanwhile; ask again",
                    source.id
                )));
            }
        }
        let changed = write::decide_together(&self.changes, commit).await?;
        let made = Vec::from_iter(changed.into_iter().map(|changed| changed.memory));
        if let Some(last) = made.last().filter(|_| !edges.is_empty()) {
            links::stage_along(&self.app, commit, caller, &last.fields().namespace, edges).await?;
        }
        sequel.iter().try_for_each(|sequel| sequel(commit, &made)).map(|()| made)
    }
}
