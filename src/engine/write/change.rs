//! What can be asked of a memory.

use ai_memory_core::config::{Config, Ttl};
use ai_memory_core::model::{Act, Fields, Memory, Permission, Proof, State, Tier, Time};
use ai_memory_store::auth::Caller;

use super::authorship::Authorship;
use super::draft::Draft;
use super::patch::Patch;
use super::redaction::Redaction;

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
        /// What hooks have changed.
        amendments: Vec<Patch>,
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
    /// The server's own edit of a memory as it was read. Unless the text changes, its signature stands.
    Amend {
        action: &'static str,
        state: Box<State>,
        authorship: Authorship,
    },
    Delete,
    /// Deletes, but only from the archive.
    Purge,
    /// No permission revokes the grant.
    Share {
        principal: String,
        permission: Option<Permission>,
    },
    Reown {
        to: String,
    },
    Redact(Redaction),
    /// Brings dates in the future back to this one.
    Redate(Time),
    /// Ends a conflict in favour of the leaf whose id starts so, or else of the head.
    Resolve {
        keep: Option<String>,
    },
    /// Deletes, and says in the journal that it was for a text.
    Expunge,
}

pub struct Changed {
    /// As it is now, or as it last was if it was deleted.
    pub memory: Memory,
    pub action: StoreAction,
    /// For a new memory, the ids of the newest few that have its title too.
    pub namesakes: Vec<String>,
    /// The ids of what was made from it and has gone to the archive, as far as the caller could see those.
    pub withdrawn: Vec<String>,
}

ai_memory_core::words! {
    /// A new memory was `stored`, or the text was `merged` into one with its title, or it was `known` already.
    StoreAction { Stored, Merged, Known }
}

impl Changed {
    pub fn new(memory: Memory, action: StoreAction) -> Self {
        Self { memory, action, namesakes: Vec::new(), withdrawn: Vec::new() }
    }
}

impl Alteration {
    pub fn edit(patch: Patch, authorship: Authorship, ttl: Ttl) -> Self {
        Self::Edit { patch: Box::new(patch), amendments: Vec::new(), authorship, ttl }
    }

    /// What governance and hooks take it for. They have no say in an owner's sharing or an admin's remedies.
    pub(crate) fn act(&self) -> Option<Act> {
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

/// What an edit amounts to besides a store. Moving a memory away, or having it expire sooner, removes it.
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
        Self { caller: caller.clone(), action: Action::Create(Box::new(draft)) }
    }

    pub fn alter(caller: &Caller, id: &str, how: Alteration) -> Self {
        Self {
            caller: caller.clone(),
            action: Action::Alter { id: id.to_owned(), expected: Expected::default(), how },
        }
    }

    /// For a memory that was chosen by what it says, and so must be left alone if that has changed.
    pub fn alter_unchanged(caller: &Caller, memory: &Memory, how: Alteration) -> Self {
        // A peer's edit that is merged in changes the version, and may leave the head revision.
        let expected =
            Expected { version: Some(memory.fields().version), revision: Some(memory.revision.clone()) };
        Self { caller: caller.clone(), action: Action::Alter { id: memory.id.clone(), expected, how } }
    }

    /// `action` is for the journal. Changing the text takes an `authorship` that meets any demand for a signature.
    pub fn amend(
        caller: &Caller,
        memory: &Memory,
        (action, authorship): (&'static str, Authorship),
        edit: impl FnOnce(&mut Fields),
    ) -> Self {
        let mut state = Box::new(memory.state.clone());
        edit(&mut state.fields);
        state.signed_by.take_if(|_| !state.fields.has_text_of(memory.fields()));
        Self::alter_unchanged(caller, memory, Alteration::Amend { action, state, authorship })
    }

    /// Whether it leaves a text that none of these has under its id.
    pub(crate) fn rewords(&self, known: &[Memory]) -> bool {
        match &self.action {
            Action::Create(_) => true,
            Action::Alter { id, how: Alteration::Amend { state, .. }, .. } => {
                !known.iter().any(|memory| memory.id == *id && memory.fields().has_text_of(&state.fields))
            }
            Action::Alter { .. } => false,
        }
    }

    pub(crate) fn proof(&self) -> Option<&Proof> {
        match &self.action {
            Action::Create(draft) => draft.authorship.proof(),
            Action::Alter {
                how: Alteration::Edit { authorship, .. } | Alteration::Amend { authorship, .. },
                ..
            } => authorship.proof(),
            Action::Alter { .. } => None,
        }
    }
}
