//! Defines which of a tenant's records may be replicated between two sites, in one direction.

use std::collections::BTreeSet;

use ai_memory_core::model::{covers, split_birthplace};
use serde::{Deserialize, Serialize};

/// The part of a tenant's data to which a record belongs. It is checked against a peer's [`Bounds`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Placement {
    /// Identity data: principals, their keys and their permissions.
    #[default]
    Identity,
    /// A pending request, which holds both a caller's permissions and text for this namespace.
    IdentityIn(String),
    /// The erasure of an end user, who may have memories in any namespace.
    Users,
    /// The namespaces in which the record's memories were created. If the list is empty, any peer of the
    /// tenant may hold the record.
    Namespaces(Vec<String>),
}

/// A set of records to replicate: some namespaces, and optionally the identity data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// Namespace prefixes. The empty prefix covers every namespace.
    pub namespaces: BTreeSet<String>,
    pub identity: bool,
    /// Whether end users' memories are included. A build that knows nothing of users does not send this member, and so
    /// is sent none of them.
    #[serde(default)]
    pub users: bool,
}

impl Bounds {
    pub fn every_namespace(identity: bool) -> Self {
        Self { namespaces: [String::new()].into(), identity, users: true }
    }

    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty() && !self.identity
    }

    /// Whether the bounds include a namespace, or a birthplace.
    pub fn covers(&self, namespace: &str) -> bool {
        let (namespace, is_a_users) = split_birthplace(namespace);
        (self.users || !is_a_users) && self.namespaces.iter().any(|prefix| covers(prefix, namespace))
    }

    pub fn allows(&self, placement: &Placement) -> bool {
        match placement {
            Placement::Identity => self.identity,
            Placement::Users => self.users && !self.namespaces.is_empty(),
            Placement::IdentityIn(namespace) => self.identity && self.covers(namespace),
            Placement::Namespaces(born_in) => {
                !self.is_empty() && born_in.iter().all(|born_in| self.covers(born_in))
            }
        }
    }

    /// Returns the bounds that allow only what both `self` and `other` allow.
    pub fn intersect(&self, other: &Self) -> Self {
        let in_both = |prefix: &&String| self.covers(prefix) && other.covers(prefix);
        let namespaces = self.namespaces.union(&other.namespaces).filter(in_both).cloned().collect();
        Self { namespaces, identity: self.identity && other.identity, users: self.users && other.users }
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.namespaces.iter().all(|prefix| self.covers(prefix))
            && (self.identity || !other.identity)
            && (self.users || !other.users)
    }

    pub fn widen(&mut self, more: &Self) {
        self.namespaces.extend(more.namespaces.iter().cloned());
        self.identity |= more.identity;
        self.users |= more.users;
    }
}
