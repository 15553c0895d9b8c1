//! The one write path for memories. Rights, versions, titles and replays are decided here, while
//! the tenant's journal is locked, so they cannot race, across processes too.

use super::authorship::Authorship;
use super::draft::Draft;
use super::ledger::{Ledger, Revising};
use super::patch::{Patch, raise_tier};
use crate::access::Caller;
use crate::access::attestation::{self, Spending};
use crate::config::Ttl;
use crate::error::{Code, Error, Result};
use crate::journal::{Change, Commit};
use crate::model::{
    Archival, Envelope, Fields, Memory, OnConflict, Proof, State, TenantId, Tier, Time, digest,
};
use crate::records::memories::{not_found, title_key};

pub struct MemoryChange {
    pub caller: Caller,
    pub action: Action,
}

pub enum Action {
    Create(Box<Draft>),
    Alter { id: String, expected: Expected, how: Alteration },
}

/// What the head must still be.
#[derive(Default)]
pub struct Expected {
    pub version: Option<i64>,
    pub revision: Option<String>,
}

pub enum Alteration {
    Edit {
        patch: Box<Patch>,
        authorship: Authorship,
        ttl: Ttl,
    },
    Promote {
        tier: Tier,
        ttl: Ttl,
    },
    Archive {
        reason: String,
    },
    Restore,
    Delete,
    /// Deletes, but only from the archive.
    Purge,
}

pub struct Changed {
    /// As it is now, or as it last was if it was deleted.
    pub memory: Memory,
    /// Whether a create went into a memory that had its title.
    pub merged: bool,
}

impl MemoryChange {
    pub fn alter(caller: &Caller, id: &str, how: Alteration) -> Self {
        Self {
            caller: caller.clone(),
            action: Action::Alter { id: id.to_owned(), expected: Expected::default(), how },
        }
    }

    /// For a memory that was chosen by what it says, and so must be left alone if that has changed.
    pub fn alter_unchanged(caller: &Caller, memory: &Memory, how: Alteration) -> Self {
        let expected = Expected { version: None, revision: Some(memory.revision.clone()) };
        Self { caller: caller.clone(), action: Action::Alter { id: memory.id.clone(), expected, how } }
    }

    fn proof(&self) -> Option<&Proof> {
        match &self.action {
            Action::Create(draft) => draft.authorship.proof(),
            Action::Alter { how: Alteration::Edit { authorship, .. }, .. } => authorship.proof(),
            Action::Alter { .. } => None,
        }
    }
}

impl Change for MemoryChange {
    type Outcome = Changed;

    async fn decide_all(changes: &[Self], commit: &mut Commit) -> Result<Vec<Result<Changed>>> {
        let (mut ids, mut titles) = (Vec::new(), Vec::new());
        for change in changes {
            match &change.action {
                Action::Create(draft) => titles.push(title_key(&draft.fields.namespace, &draft.fields.title)),
                Action::Alter { id, .. } => ids.push(id.clone()),
            }
        }
        let mut ledger = Ledger::default();
        ledger.load_ids(commit.conn(), ids).await?;
        ledger.load_titles(commit.conn(), titles).await?;
        let proofs: Vec<&Proof> = changes.iter().filter_map(Self::proof).collect();
        let mut spending = Spending::load(commit.conn(), &proofs).await?;

        let mut outcomes = Vec::with_capacity(changes.len());
        for change in changes {
            let mut decision = Decision { commit, ledger: &mut ledger, caller: &change.caller };
            match decision.decide(change, &mut spending).await {
                Err(error) if error.code.http_status() >= 500 => return Err(error),
                outcome => outcomes.push(outcome),
            }
        }
        spending.stage(commit);
        ledger.stage(commit)?;
        Ok(outcomes)
    }
}

/// One change being decided. Every method checks first and touches the ledger last.
struct Decision<'a> {
    commit: &'a mut Commit,
    ledger: &'a mut Ledger,
    caller: &'a Caller,
}

impl Decision<'_> {
    async fn decide(&mut self, change: &MemoryChange, spending: &mut Spending) -> Result<Changed> {
        change.proof().map(|proof| spending.check(proof)).transpose()?;
        let changed = match &change.action {
            Action::Create(draft) => self.create(draft).await?,
            Action::Alter { id, expected, how } => {
                Changed { memory: self.alter(id, expected, how).await?, merged: false }
            }
        };
        if let Some(proof) = change.proof() {
            let Memory { id, state, updated_at, .. } = &changed.memory;
            spending.spend(proof, Some((id, &state.born_in)), *updated_at);
        }
        Ok(changed)
    }

    async fn create(&mut self, draft: &Draft) -> Result<Changed> {
        let (caller, mut fields) = (self.caller, draft.fields.clone());
        let holder =
            self.ledger.titled(self.commit.conn(), caller, &fields.namespace, &fields.title).await?.cloned();
        match (holder, draft.on_conflict) {
            (None, _) => {}
            (Some(_), OnConflict::Version) => {
                fields.title = self
                    .ledger
                    .free_title(self.commit.conn(), caller, &fields.namespace, &fields.title)
                    .await?;
            }
            (Some(holder), OnConflict::Merge) if caller.may_merge_into(&holder) => {
                return self.merge(draft, holder);
            }
            (Some(holder), OnConflict::Merge) => {
                return Err(title_taken(
                    &holder,
                    "it is another agent's, so choose another title or on_conflict=version",
                ));
            }
            (Some(holder), OnConflict::Error) => {
                return Err(title_taken(&holder, "choose another title, or on_conflict=merge or version"));
            }
        }

        let (proof, stamp) = (draft.authorship.kept_proof(), self.commit.stamp());
        fields.created_at = match proof.map(|proof| &proof.envelope) {
            Some(Envelope::Write { title, .. }) if *title != fields.title => {
                let stored = &fields.title;
                return Err(attestation::failed(format!(
                    "the signature must cover the title as it is stored, `{stored}`"
                )));
            }
            Some(Envelope::Write { created_at, .. }) => created_at.clone(),
            _ => stamp.into(),
        };
        fields.cid = fields.content_id();
        let state = State {
            born_in: fields.namespace.clone(),
            fields,
            owner: caller.principal.clone(),
            signed_by: signer(proof),
            accesses_seen: 0,
            archived: None,
        };
        let id = new_id(caller.tenant, draft.authorship.proof());
        let memory = self.ledger.revise(
            self.commit,
            caller,
            Revising { id: &id, state, action: "store", proof, stamp },
        )?;
        Ok(Changed { memory, merged: false })
    }

    fn merge(&mut self, draft: &Draft, mut holder: Memory) -> Result<Changed> {
        let proof = draft.authorship.kept_proof();
        draft.merge_into(&mut holder.state.fields, Time::now());
        holder.state.signed_by = signer(proof);
        Ok(Changed { memory: self.revise(holder, "merge", proof)?, merged: true })
    }

    async fn alter(&mut self, id: &str, expected: &Expected, how: &Alteration) -> Result<Memory> {
        let now = Time::now();
        let mut memory = self.admit(id, expected, how, now)?;
        let state = &mut memory.state;
        match how {
            Alteration::Edit { patch, authorship, ttl } => {
                let (proof, place) =
                    (authorship.kept_proof(), (state.fields.namespace.clone(), state.fields.title.clone()));
                patch.apply(&mut state.fields, ttl, now)?;
                if (&place.0, &place.1) != (&state.fields.namespace, &state.fields.title) {
                    self.require_free_title(&state.fields).await?;
                }
                // Signing a new priority does not vouch for text that nobody signed.
                if patch.replaces_content() || proof.is_none() {
                    state.signed_by = signer(proof);
                }
                self.revise(memory, "update", proof)
            }
            Alteration::Promote { tier, ttl } => {
                raise_tier(&mut state.fields, *tier, ttl, now);
                self.revise(memory, "promote", None)
            }
            Alteration::Archive { reason } => {
                state.archived = Some(Archival { at: now, reason: reason.clone() });
                self.revise(memory, "archive", None)
            }
            Alteration::Restore => {
                self.require_free_title(&state.fields).await?;
                (state.archived, state.fields.expires_at) = (None, None);
                self.revise(memory, "restore", None)
            }
            Alteration::Delete | Alteration::Purge => {
                self.ledger.erase(self.commit, self.caller, &memory);
                Ok(memory)
            }
        }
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
            _ => {}
        }
        let is_allowed = if matches!(how, Alteration::Delete) {
            self.caller.may_delete(memory)
        } else {
            self.caller.may_change(memory)
        };
        if !is_allowed {
            return Err(Error::forbidden(format!("only its owner may change memory `{id}`")));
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
        let holder =
            self.ledger.titled(self.commit.conn(), self.caller, &fields.namespace, &fields.title).await?;
        holder.map_or(Ok(()), |holder| Err(title_taken(holder, "rename or delete one of them")))
    }

    fn revise(&mut self, memory: Memory, action: &'static str, proof: Option<&Proof>) -> Result<Memory> {
        let Memory { id, mut state, .. } = memory;
        state.fields.version += 1;
        let stamp = self.commit.stamp();
        self.ledger.revise(self.commit, self.caller, Revising { id: &id, state, action, proof, stamp })
    }
}

fn signer(proof: Option<&Proof>) -> Option<String> {
    proof.map(|proof| proof.agent_id.clone())
}

/// A signed create has the same id wherever it is replayed, so it meets its own tombstone.
fn new_id(tenant: TenantId, proof: Option<&Proof>) -> String {
    let bytes = proof.map_or_else(rand::random, |proof| {
        let hash = digest("ai-memory/memory-id/v1", &[tenant.0.as_bytes(), proof.signature.as_bytes()]);
        std::array::from_fn(|index| hash.as_bytes()[index])
    });
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

fn title_taken(holder: &Memory, advice: &str) -> Error {
    let Fields { title, namespace, .. } = holder.fields();
    Error::conflict(format!("namespace `{namespace}` already has a memory titled `{title}`; {advice}"))
        .with("existing_id", holder.id.as_str())
}
