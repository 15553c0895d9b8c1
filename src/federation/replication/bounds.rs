//! Which of a tenant's records may pass between two sites, in one direction.

use std::collections::BTreeSet;

use ai_memory_core::model::covers;
use serde::{Deserialize, Serialize};

/// What a record is authorised by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Place {
    /// Principals, their keys and their rights.
    #[default]
    Identity,
    /// A request, which has both a caller's rights and text for this namespace.
    IdentityIn(String),
    /// The namespaces in which its memories were born. With none, any peer of the tenant may have it.
    Namespaces(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// Prefixes. The empty one covers all.
    pub namespaces: BTreeSet<String>,
    pub identity: bool,
}

impl Bounds {
    pub fn every_namespace(identity: bool) -> Self {
        Self { namespaces: [String::new()].into(), identity }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.iter().any(|prefix| covers(prefix, namespace))
    }

    pub fn admits(&self, place: &Place) -> bool {
        match place {
            Place::Identity => self.identity,
            Place::IdentityIn(namespace) => self.identity && self.covers(namespace),
            Place::Namespaces(born_in) => {
                !self.is_empty() && born_in.iter().all(|born_in| self.covers(born_in))
            }
        }
    }

    /// What both admit.
    pub fn within(&self, other: &Self) -> Self {
        let in_both = |prefix: &&String| self.covers(prefix) && other.covers(prefix);
        let namespaces = self.namespaces.union(&other.namespaces).filter(in_both).cloned().collect();
        Self { namespaces, identity: self.identity && other.identity }
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.namespaces.iter().all(|prefix| self.covers(prefix)) && (self.identity || !other.identity)
    }

    pub fn widen(&mut self, more: &Self) {
        self.namespaces.extend(more.namespaces.iter().cloned());
        self.identity |= more.identity;
    }
}
