//! Takes in another store's memories and links. They keep their ids, so doing it again changes nothing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Act, Archival, Attachment, Fields, Memory, OnConflict, Scope, State, Time, digest, rules,
};
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::{Caller, Meter, Seal};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::memories::title_key;
use ed25519_dalek::VerifyingKey;
use serde::Serialize;
use utoipa::ToSchema;

use super::foreign::{ForeignLink, Newcomer, if_past};
use crate::app::{App, Decree};
use crate::governance::{self, Deed};
use crate::write::authorship::Authorship;
use crate::write::change::implied_acts;
use crate::write::draft::Draft;
use crate::write::ledger::{IMPORT, Ledger, Revising};

/// Only [`super::intake`] makes one, once the hooks have had their say.
pub(crate) struct Adoption {
    pub app: Arc<App>,
    pub memories: Vec<Newcomer>,
    pub links: Vec<ForeignLink>,
    pub on_conflict: OnConflict,
    /// A link keeps a signature that is by one of these.
    pub trusted: HashSet<VerifyingKey>,
}

#[derive(Default, Serialize, serde::Deserialize, ToSchema)]
pub struct Imported {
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

impl Imported {
    /// A fault of the server is no row's.
    pub fn unless_refused<T>(&mut self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.is_ours() => Err(error),
            outcome => Ok(outcome.inspect_err(|error| self.errors.push(format!("{what}: {error}"))).ok()),
        }
    }
}

pub(crate) struct Adopted {
    pub report: Imported,
    pub revised: Vec<Memory>,
    /// Each with its source's namespace.
    pub linked: Vec<(Link, String)>,
}

impl Decree for Adoption {
    type Outcome = Adopted;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Adopted> {
        let mut work = Work {
            adoption: self,
            caller,
            commit,
            ledger: Ledger::default(),
            done: Imported::default(),
            revised: Vec::new(),
            linked: Vec::new(),
        };
        work.load().await?;
        let mut changed = HashSet::new();
        for newcomer in &self.memories {
            let outcome = work.adopt(newcomer).await;
            if work.done.unless_refused(&newcomer.id, outcome)? == Some(true) {
                changed.insert(&newcomer.id);
            }
        }
        work.link_all().await?;
        work.ledger.stage(work.commit)?;
        Ok(Adopted {
            report: Imported { imported: changed.len(), ..work.done },
            revised: work.revised,
            linked: work.linked,
        })
    }
}

/// An id that is taken once this state has been merged into another memory. Merging it again would undo what
/// was edited, purged or deleted since. Its own id cannot serve: a peer may have a memory with that.
fn mark_of_merging(Newcomer { id, updated_at, .. }: &Newcomer) -> String {
    let time = updated_at.map(|time| time.to_string()).unwrap_or_default();
    format!("merged:{}", digest("ai-memory/merged/v1", &[id.as_bytes(), time.as_bytes()]).to_hex())
}

struct Work<'a> {
    adoption: &'a Adoption,
    caller: &'a Caller,
    commit: &'a mut Commit,
    ledger: Ledger,
    done: Imported,
    revised: Vec<Memory>,
    linked: Vec<(Link, String)>,
}

impl Work<'_> {
    async fn load(&mut self) -> Result<()> {
        let (Adoption { memories, links, .. }, conn) = (self.adoption, self.commit.conn());
        let ends = links.iter().flat_map(|link| [&link.source_id, &link.target_id]);
        let ids: Vec<String> = memories.iter().map(|newcomer| &newcomer.id).chain(ends).cloned().collect();
        let marks = memories.iter().map(mark_of_merging);
        let titles = memories.iter().map(|it| title_key(&it.state.fields.namespace, &it.state.fields.title));
        self.ledger.load_taken_ids(conn, &marks.chain(ids.clone()).collect::<Vec<_>>()).await?;
        self.ledger.load_ids(conn, ids).await?;
        self.ledger.load_titles(conn, titles.collect()).await
    }

    /// Says whether anything changed.
    async fn adopt(&mut self, newcomer: &Newcomer) -> Result<bool> {
        let Newcomer { id, state, updated_at, .. } = newcomer;
        if let Some(known) = self.ledger.get(id).cloned() {
            return self.bring_up_to_date(known, newcomer).await;
        }
        // It was deleted here.
        if self.ledger.is_taken(id) {
            return Ok(false);
        }
        let (holder, mut state) = (self.in_the_way(id, state).await?, state.clone());
        let mark = mark_of_merging(newcomer);
        if self.ledger.is_taken(&mark) {
            // Without a holder, its links are passed over like those of any deleted memory.
            self.done.merged_into.insert(id.clone(), holder.map_or(mark, |holder| holder.id));
            return Ok(false);
        }
        let (namespace, title) = (&state.fields.namespace, &state.fields.title);
        match (holder, self.adoption.on_conflict) {
            (None, _) | (_, OnConflict::Keep) => {}
            (Some(_), OnConflict::Version) => {
                state.fields.title =
                    self.ledger.free_title(self.commit.conn(), self.caller, namespace, title).await?
            }
            (Some(holder), OnConflict::Merge) if holder.state.owner == state.owner => {
                return self.merge(holder, newcomer).await;
            }
            (Some(holder), _) => {
                return Err(Error::conflict(format!(
                    "{} has its title; on_conflict=keep keeps both",
                    holder.id
                )));
            }
        }
        self.revise(id, state, *updated_at, &newcomer.files).await?;
        self.ledger.inherit_usage(self.commit, self.caller, id, newcomer.usage);
        Ok(true)
    }

    /// Another live memory that has this title.
    async fn in_the_way(&mut self, id: &str, state: &State) -> Result<Option<Memory>> {
        let Fields { namespace, title, expires_at, .. } = &state.fields;
        let is_live = state.archived.is_none() && expires_at.is_none_or(|expiry| expiry > Time::now());
        let holder = self.ledger.titled(self.commit.conn(), self.caller, namespace, title).await?;
        let is_in_sight =
            |it: &&Memory| it.state.owner == state.owner || it.fields().scope() != Scope::Private;
        Ok(holder.filter(|it| is_live && it.id != id).filter(is_in_sight).cloned())
    }

    /// A later export may hold a later state. An edit that was made here since then stands.
    async fn bring_up_to_date(&mut self, known: Memory, newcomer: &Newcomer) -> Result<bool> {
        let State { mut fields, archived, .. } = newcomer.state.clone();
        // ai-memory 0.10 archives a row without touching its `updated_at`. Expiry is for this store to judge.
        let put_away = archived.as_ref().filter(|archival| archival.reason != Archival::EXPIRED);
        let changed_at = newcomer.updated_at.max(if_past(put_away.map(|archival| archival.at)));
        if changed_at.is_none_or(|changed_at| changed_at <= known.updated_at) {
            return Ok(false);
        }
        if self.adoption.on_conflict != OnConflict::Keep
            && self.in_the_way(&known.id, &newcomer.state).await?.is_some()
        {
            (fields.namespace, fields.title) =
                (known.fields().namespace.clone(), known.fields().title.clone());
        }
        if fields == known.state.fields && archived == known.state.archived {
            return Ok(false);
        }
        self.adoption.app.mesh.require_same_peers(
            self.caller.tenant,
            &known.state.born_in,
            &fields.namespace,
        )?;
        let accesses_seen = known.usage.access_count.max(newcomer.usage.access_count);
        let state = State { fields, archived, accesses_seen, signed_by: None, ..known.state };
        self.revise(&known.id, state, changed_at, &[]).await?;
        self.ledger.inherit_usage(self.commit, self.caller, &known.id, newcomer.usage);
        Ok(true)
    }

    async fn merge(&mut self, holder: Memory, newcomer: &Newcomer) -> Result<bool> {
        let (Memory { id, mut state, .. }, fields) = (holder, newcomer.state.fields.clone());
        let (is_news, born_in) = (state.fields.content != fields.content, state.born_in.clone());
        if is_news {
            let draft = Draft {
                on_conflict: OnConflict::Merge,
                ..Draft::new(fields, Authorship::of_copy(), self.adoption.app.config.ttl)
            };
            draft.merge_into(&mut state.fields, Time::now());
            (state.signed_by, state.fields.version) = (None, state.fields.version + 1);
            self.revise(&id, state, None, &newcomer.files).await?;
        }
        self.ledger.take_id(self.commit, self.caller, &mark_of_merging(newcomer), &born_in);
        self.done.merged_into.insert(newcomer.id.clone(), id);
        Ok(is_news)
    }

    async fn revise(
        &mut self,
        id: &str,
        state: State,
        stamp: Option<Time>,
        files: &[Attachment],
    ) -> Result<()> {
        let known = self.ledger.get(id).cloned();
        self.judge(Act::Store, &state.fields, known.as_ref()).await?;
        if let Some(known) = &known {
            let archives =
                (state.archived.is_some() && known.state.archived.is_none()).then_some(Act::Archive);
            let mut acts = implied_acts(&self.adoption.app.config, known.fields(), &state.fields);
            acts.extend(archives);
            crate::write::hooked::require_heard(&self.adoption.app, known, acts.iter())?;
            for act in acts {
                self.judge(act, known.fields(), Some(known)).await?;
            }
        }
        self.ledger.admit(self.commit.conn(), self.caller, &state, files, known.is_none()).await?;
        stamp.inspect(|stamp| self.commit.observe(*stamp));
        let stamp = stamp.unwrap_or_else(|| self.commit.stamp());
        let next = Revising {
            id,
            state,
            action: IMPORT,
            proof: None,
            stamp,
            resolves: false,
            files: files.to_vec(),
        };
        self.revised.push(self.ledger.revise(self.commit, self.caller, next)?);
        Ok(())
    }

    async fn judge(&mut self, act: Act, fields: &Fields, memory: Option<&Memory>) -> Result<()> {
        governance::judge(
            &self.adoption.app.config,
            self.commit.conn(),
            self.caller,
            Deed { act, fields, memory },
        )
        .await
    }

    async fn link_all(&mut self) -> Result<()> {
        let mut links = Vec::new();
        for foreign in &self.adoption.links {
            let name = foreign.name();
            let checked = self.check_link(foreign);
            links.extend(self.done.unless_refused(&name, checked)?.flatten().map(|link| (name, link)));
        }
        let sources: Vec<&String> = links.iter().map(|(_, (link, _))| &link.source_id).collect();
        let (mut known, mut meter) =
            (links::ever_from(self.commit.conn(), &sources).await?, Meter::default());
        for (name, (link, source)) in links {
            let key = (link.source_id.clone(), link.target_id.clone(), link.relation);
            // All that a later export can add to a link is its end.
            let link = match known.insert(key, None) {
                None => link,
                Some(Some(own)) if own.valid_until.is_none() && link.valid_until >= Some(own.created_at) => {
                    Link {
                        valid_until: link.valid_until,
                        invalidated_at: Some(own.stamp_next(self.commit.stamp())),
                        seal: None,
                        ..own
                    }
                }
                Some(_) => continue,
            };
            let admitted = self.admit_link(&link, &source, &mut meter).await;
            if self.done.unless_refused(&name, admitted)?.is_some() {
                self.linked.push((link, source.state.fields.namespace));
            }
        }
        for (action, has_ended) in [(IMPORT, false), (links::INVALIDATE, true)] {
            let alike = self.linked.iter().filter(|(link, _)| link.invalidated_at.is_some() == has_ended);
            links::REGISTER.put_all(
                self.commit,
                &self.caller.principal,
                action,
                alike.map(|(link, _)| link.encode(None)).collect(),
            );
        }
        self.done.links = self.linked.len();
        meter.stage(self.commit);
        Ok(())
    }

    async fn admit_link(&mut self, link: &Link, source: &Memory, meter: &mut Meter) -> Result<()> {
        self.judge(Act::Link, source.fields(), Some(source)).await?;
        let more = Tally { links: link.invalidated_at.is_none().into(), ..Tally::default() };
        meter.admit(self.commit.conn(), self.caller, &self.caller.principal, more).await?;
        meter.add(&self.caller.principal, &source.fields().namespace, more);
        Ok(())
    }

    /// With its source. `None` if one of its ends was deleted here.
    fn check_link(&mut self, foreign: &ForeignLink) -> Result<Option<(Link, Memory)>> {
        let end = |id: &String| {
            let id = self.done.merged_into.get(id).unwrap_or(id);
            match self.ledger.get(id) {
                None if !self.ledger.is_taken(id) => Err(Error::not_found(format_args!("memory `{id}`"))),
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
            .try_for_each(|time| rules::moment("valid_from", time))?;
        let created_at = if_past(foreign.created_at).unwrap_or_else(|| self.commit.stamp());
        let mut link = Link::new((&source.id, foreign.relation, &target.id), &observed_by, created_at);
        (link.valid_from, link.valid_until) = (foreign.valid_from.unwrap_or(created_at), foreign.valid_until);
        let signature = foreign.signature.as_deref().and_then(|bytes| bytes.try_into().ok());
        let mut seals = self
            .adoption
            .trusted
            .iter()
            .filter_map(|key| Some(Seal { signer: key.to_bytes(), signature: signature? }));
        link.seal = seals.find(|seal| link.is_covered_by(seal));
        Ok(Some((link, source.clone())))
    }
}
