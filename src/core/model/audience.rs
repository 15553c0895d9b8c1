//! The attributes that decide who may read a memory, and how to intersect them.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use super::{Classification, Fields, Memory, Scope, State, metadata};

/// The attributes of a memory that decide who may read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
pub struct Audience {
    pub namespace: String,
    pub user_id: Option<String>,
    pub owner: String,
    pub target: Option<String>,
    pub scope: Scope,
    pub classification: Classification,
    pub grantees: Vec<String>,
}

impl Audience {
    /// Returns a memory's audience. While the memory has conflicting versions, only those who may read every
    /// version may read any.
    pub fn from_memory(memory: &Memory) -> Self {
        let stated = Self::from_state(&memory.state);
        match &memory.rivals {
            Some(rivals) => stated.intersect(&rivals.readers),
            None => stated,
        }
    }

    pub fn from_state(state: &State) -> Self {
        Self {
            grantees: state.grants.keys().cloned().collect(),
            ..Self::from_fields(&state.fields, &state.owner)
        }
    }

    pub fn from_fields(fields: &Fields, owner: &str) -> Self {
        Self {
            namespace: fields.namespace.clone(),
            user_id: fields.user_id.clone(),
            owner: owner.to_owned(),
            target: metadata::TARGET_AGENT.text(&fields.metadata).map(Into::into),
            scope: fields.scope(),
            classification: fields.classification.unwrap_or_default(),
            grantees: Vec::new(),
        }
    }

    /// Narrows this audience to readers that `other` also allows. If no single scope expresses the
    /// intersection, the result allows fewer.
    pub fn intersect(mut self, other: &Self) -> Self {
        self.scope = match (self.scope, other.scope) {
            _ if self.namespace != other.namespace => Scope::Private,
            (Scope::Private, _) | (_, Scope::Private) => Scope::Private,
            (Scope::Collective, narrower) | (narrower, Scope::Collective) => narrower,
            (own, others) if own == others => own,
            // Grants and project membership give access to every scope except `private`, so `project` is what
            // two different scopes have in common.
            _ => Scope::Project,
        };
        if self.owner != other.owner {
            self.owner.clear();
        }
        self.user_id = self.user_id.or_else(|| other.user_id.clone());
        self.target = self.target.filter(|target| other.target.as_ref() == Some(target));
        self.classification = self.classification.max(other.classification);
        self.grantees.retain(|grantee| other.grantees.contains(grantee));
        self
    }

    /// Returns the audience that may read all of these memories. Panics if there are none.
    pub fn intersect_all(memories: &[Memory]) -> Self {
        memories[1..].iter().fold(Self::from_memory(&memories[0]), |readers, other| {
            readers.intersect(&Self::from_memory(other))
        })
    }

    /// Changes `state` so that nobody outside this audience can read it, except its owner.
    pub fn restrict_state(&self, state: &mut State) {
        let stated = Self::from_state(state);
        if stated.scope != self.scope {
            state.fields.set_scope(self.scope);
        }
        if stated.target != self.target {
            metadata::TARGET_AGENT.remove(&mut state.fields.metadata);
        }
        if stated.classification != self.classification {
            state.fields.classification = Some(self.classification);
        }
        state.grants.retain(|grantee, _| self.grantees.contains(grantee));
    }
}
