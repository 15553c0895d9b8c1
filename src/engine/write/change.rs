//! The changes that can be made to a memory, and their outcome.

use ai_memory_core::config::{Config, Ttl};
use ai_memory_core::error::Error;
use ai_memory_core::model::{Act, Fields, Memory, OnConflict, Permission, Proof, State, Tier, Time};
use ai_memory_store::auth::Caller;

use super::authorship::Authorship;
use super::draft::Draft;
use super::patch::MemoryPatch;
use super::redaction::Redaction;
use crate::import::rows::ImportRow;

/// A request to create or alter one memory on behalf of a caller.
pub struct MemoryChange {
    pub caller: Caller,
    pub kind: ChangeKind,
}

pub enum ChangeKind {
    Create(Box<Draft>),
    /// Creates or updates a memory from another store. Only an admin may, since the row names its own owner.
    Import {
        row: Box<ImportRow>,
        on_conflict: OnConflict,
    },
    Alter {
        id: String,
        expected: ExpectedHead,
        alteration: Alteration,
    },
}

/// The version and revision that a memory must still have for a change to apply (optimistic locking).
#[derive(Default)]
pub struct ExpectedHead {
    pub version: Option<i64>,
    pub revision: Option<String>,
}

/// A change to an existing memory.
pub enum Alteration {
    Edit {
        patch: Box<MemoryPatch>,
        /// Patches from the operator's hooks, applied after the caller's own.
        amendments: Vec<MemoryPatch>,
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
    /// An edit that the server computed from the memory as it was read. The memory keeps its signature unless
    /// the text changes.
    Amend {
        action: &'static str,
        state: Box<State>,
        authorship: Authorship,
    },
    Delete,
    /// Deletes the memory, but only if it is archived or expired.
    Purge,
    /// Grants `principal` a permission on the memory, or revokes the grant if `permission` is `None`.
    Share {
        principal: String,
        permission: Option<Permission>,
    },
    Reown {
        to: String,
    },
    Redact(Redaction),
    /// Replaces the memory's future dates with this time.
    Redate(Time),
    /// Resolves a conflict in favour of the leaf revision whose id starts with `keep`, or by default the
    /// head.
    Resolve {
        keep: Option<String>,
    },
    /// Deletes the memory, and records in the journal that a purge of some text was the reason.
    Expunge,
}

/// The result of a committed change to a memory.
pub struct ChangeOutcome {
    /// The memory after the change, or its last state if it was deleted.
    pub memory: Memory,
    pub action: StoreAction,
    /// For a new memory, the ids of the newest few other memories with the same title.
    pub same_title: Vec<String>,
    /// The ids of the derived memories that this change archived, limited to those that the caller could see.
    pub withdrawn: Vec<String>,
}

ai_memory_core::string_enum! {
    /// The outcome of a store: a new memory was `stored`, the text was `merged` into a memory with the same
    /// title, or it was already `known`.
    StoreAction { Stored, Merged, Known }
}

const EXISTING_ID: &str = "existing_id";

/// The refusal of a write with a fixed id that the store already has, or has deleted.
pub(crate) fn already_stored(id: &str) -> Error {
    Error::conflict("this was stored before").with(EXISTING_ID, id)
}

/// The id in an [`already_stored`] refusal. Creating a memory whose title is taken is refused with one too.
pub(crate) fn existing_id(refusal: &Error) -> Option<&str> {
    refusal.details.get(EXISTING_ID)?.as_str()
}

impl ChangeOutcome {
    pub fn new(memory: Memory, action: StoreAction) -> Self {
        Self { memory, action, same_title: Vec::new(), withdrawn: Vec::new() }
    }
}

impl Alteration {
    pub fn edit(patch: MemoryPatch, authorship: Authorship, ttl: Ttl) -> Self {
        Self::Edit { patch: Box::new(patch), amendments: Vec::new(), authorship, ttl }
    }

    /// The act that policies and hooks see this alteration as. `None` for an owner's sharing and an admin's
    /// repairs, which bypass both.
    pub(crate) fn policy_act(&self) -> Option<Act> {
        match self {
            Self::Edit { .. } | Self::Amend { .. } | Self::Restore | Self::Resolve { .. } => Some(Act::Store),
            Self::Promote { .. } => Some(Act::Promote),
            Self::Archive { .. } => Some(Act::Archive),
            Self::Delete | Self::Purge => Some(Act::Delete),
            Self::Share { .. } | Self::Reown { .. } | Self::Redact(_) | Self::Redate(_) | Self::Expunge => {
                None
            }
        }
    }
}

/// The acts that an edit implies besides a store. A higher tier or a removed expiry counts as a promotion,
/// and a move to another namespace or an earlier expiry counts as a removal.
pub(crate) fn implied_acts(config: &Config, before: &Fields, after: &Fields) -> Vec<Act> {
    let ends_sooner = after.expires_at.is_some_and(|end| before.expires_at.is_none_or(|old| end < old));
    let now_lasts = before.expires_at.is_some() && after.expires_at.is_none();
    let acts = [
        (Act::Promote, after.tier > before.tier || now_lasts),
        (Act::Archive, ends_sooner || after.namespace != before.namespace),
        (Act::Delete, ends_sooner && !config.storage.archives()),
    ];
    acts.into_iter().filter_map(|(act, applies)| applies.then_some(act)).collect()
}

impl MemoryChange {
    pub fn create(caller: &Caller, draft: Draft) -> Self {
        Self { caller: caller.clone(), kind: ChangeKind::Create(Box::new(draft)) }
    }

    pub fn alter(caller: &Caller, id: &str, alteration: Alteration) -> Self {
        Self {
            caller: caller.clone(),
            kind: ChangeKind::Alter { id: id.to_owned(), expected: ExpectedHead::default(), alteration },
        }
    }

    /// Like [`Self::alter`], but refused if the memory has changed since it was read. Use it when the memory
    /// was selected by its content.
    pub fn alter_if_unchanged(caller: &Caller, memory: &Memory, alteration: Alteration) -> Self {
        // Check the version too: merging a peer's edit changes the version but may keep the head revision.
        let expected =
            ExpectedHead { version: Some(memory.fields().version), revision: Some(memory.revision.clone()) };
        Self {
            caller: caller.clone(),
            kind: ChangeKind::Alter { id: memory.id.clone(), expected, alteration },
        }
    }

    /// Builds an [`Alteration::Amend`] by applying `edit` to the memory's fields. `action` names the change
    /// in the journal. If `edit` changes the text, `authorship` must satisfy the signing policy.
    pub fn amend(
        caller: &Caller,
        memory: &Memory,
        action: &'static str,
        authorship: Authorship,
        edit: impl FnOnce(&mut Fields),
    ) -> Self {
        let mut state = Box::new(memory.state.clone());
        edit(&mut state.fields);
        state.signed_by.take_if(|_| !state.fields.has_same_text(memory.fields()));
        Self::alter_if_unchanged(caller, memory, Alteration::Amend { action, state, authorship })
    }

    /// Whether this change creates a memory, or amends one to a text that differs from its copy in `known`.
    pub(crate) fn changes_text(&self, known: &[Memory]) -> bool {
        match &self.kind {
            ChangeKind::Create(_) | ChangeKind::Import { .. } => true,
            ChangeKind::Alter { id, alteration: Alteration::Amend { state, .. }, .. } => {
                !known.iter().any(|memory| memory.id == *id && memory.fields().has_same_text(&state.fields))
            }
            ChangeKind::Alter { .. } => false,
        }
    }

    pub(crate) fn proof(&self) -> Option<&Proof> {
        match &self.kind {
            ChangeKind::Create(draft) => draft.authorship.proof(),
            ChangeKind::Alter {
                alteration: Alteration::Edit { authorship, .. } | Alteration::Amend { authorship, .. },
                ..
            } => authorship.proof(),
            ChangeKind::Import { .. } | ChangeKind::Alter { .. } => None,
        }
    }
}
