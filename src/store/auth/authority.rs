//! Decides whose ranking claims are trusted. Any writer can tag a text `canonical` and give it priority 10,
//! so against a project's own memories such claims count only if they come from a trusted source.

use std::sync::Arc;

use ai_memory_core::model::{Audience, DEFAULT_PRIORITY, Memory, Scope, covers};

use crate::acl::TenantAcl;

/// Decides, for one reader, which memories' priorities and tags are trusted.
#[derive(Clone, Debug)]
pub struct Authority {
    pub(super) acl: Arc<TenantAcl>,
    pub(super) reader: String,
    /// The namespaces of the reader's projects and grants. If there are none, every project counts as
    /// relevant.
    pub(super) namespaces: Vec<String>,
}

impl Authority {
    /// Whether the memory is shared in a project that the reader works in or is asking about. Writing it
    /// there required permission.
    pub fn is_shared_in_relevant_project(&self, audience: &Audience, asked: Option<&str>) -> bool {
        let Some(project) = self.acl.projects_containing(&audience.namespace).last() else { return false };
        let touches =
            |namespace: &str| covers(namespace, &audience.namespace) || covers(&project.namespace, namespace);
        let is_at_home = match asked {
            Some(asked) => touches(asked),
            None => self.namespaces.is_empty() || self.namespaces.iter().any(|own| touches(own)),
        };
        audience.scope != Scope::Private && is_at_home
    }

    /// Returns the memory's priority, capped at the default unless the memory is trusted.
    pub fn effective_priority(&self, memory: &Memory, asked: Option<&str>) -> u8 {
        let claimed = memory.fields().priority;
        if self.is_trusted(&Audience::from_memory(memory), asked) {
            claimed
        } else {
            claimed.min(DEFAULT_PRIORITY)
        }
    }

    /// Whether a memory's claims count when it competes with a project's memories. They do if the reader, an
    /// admin or the operator owns it, or if it is shared in a relevant project.
    pub fn is_trusted(&self, audience: &Audience, asked: Option<&str>) -> bool {
        audience.owner == self.reader
            || self.acl.rights_of(&audience.owner).is_an_admin()
            || super::is_the_operator(&self.acl, &audience.owner)
            || self.is_shared_in_relevant_project(audience, asked)
    }
}
