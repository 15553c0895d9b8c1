use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

use super::{Classification, Fields, Memory, Scope, State};

/// All that decides who may read a memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, BorshSerialize, BorshDeserialize)]
pub struct Audience {
    pub namespace: String,
    pub owner: String,
    pub target: Option<String>,
    pub scope: Scope,
    pub classification: Classification,
    pub grantees: Vec<String>,
}

impl Audience {
    /// While sites disagree about a memory, only those who may read every version read any.
    pub fn of(memory: &Memory) -> Self {
        let stated = Self::stated_in(&memory.state);
        match &memory.rivals {
            Some(rivals) => stated.within(&rivals.readers),
            None => stated,
        }
    }

    pub fn stated_in(state: &State) -> Self {
        Self { grantees: state.grants.keys().cloned().collect(), ..Self::of_new(&state.fields, &state.owner) }
    }

    pub fn of_new(fields: &Fields, owner: &str) -> Self {
        Self {
            namespace: fields.namespace.clone(),
            owner: owner.to_owned(),
            target: fields.metadata_text("target_agent_id").map(Into::into),
            scope: fields.scope(),
            classification: fields.classification.unwrap_or_default(),
            grantees: Vec::new(),
        }
    }

    /// Admits nobody whom either keeps out. Where no one scope says "both", it errs on the side of fewer.
    pub fn within(mut self, other: &Self) -> Self {
        self.scope = match (self.scope, other.scope) {
            _ if self.namespace != other.namespace => Scope::Private,
            (Scope::Private, _) | (_, Scope::Private) => Scope::Private,
            (Scope::Collective, narrower) | (narrower, Scope::Collective) => narrower,
            (own, others) if own == others => own,
            // Grants and projects open every scope but `private`.
            _ => Scope::Project,
        };
        if self.owner != other.owner {
            self.owner.clear();
        }
        self.target = self.target.filter(|target| other.target.as_ref() == Some(target));
        self.classification = self.classification.max(other.classification);
        self.grantees.retain(|grantee| other.grantees.contains(grantee));
        self
    }

    /// Those who may read them all. There must be at least one.
    pub fn common_to(memories: &[Memory]) -> Self {
        memories[1..].iter().fold(Self::of(&memories[0]), |readers, other| readers.within(&Self::of(other)))
    }

    /// Takes from `state` the readers who are not in this audience, its owner excepted.
    pub fn impose_on(&self, state: &mut State) {
        let stated = Self::stated_in(state);
        if stated.scope != self.scope {
            state.fields.set_scope(self.scope);
        }
        if stated.target != self.target {
            state.fields.metadata.remove("target_agent_id");
        }
        if stated.classification != self.classification {
            state.fields.classification = Some(self.classification);
        }
        state.grants.retain(|grantee, _| self.grantees.contains(grantee));
    }
}
