//! Whose claims count. Any writer can call a text `canonical` and give it priority 10, so against a project's
//! own memories, such claims count only if they come from someone with standing there.

use std::sync::Arc;

use ai_memory_core::model::{Audience, DEFAULT_PRIORITY, Memory, Scope, covers};

use crate::acl::Roster;

/// As one reader sees it.
#[derive(Clone, Debug)]
pub struct Authority {
    pub(super) roster: Arc<Roster>,
    pub(super) reader: String,
    /// The namespaces of the reader's projects and grants. With none, every project is at home.
    pub(super) namespaces: Vec<String>,
}

impl Authority {
    /// Whether it is shared in a project that the reader works in or asks about. Writing it there took a right.
    pub fn is_a_projects(&self, audience: &Audience, asked: Option<&str>) -> bool {
        let Some(project) = self.roster.projects_over(&audience.namespace).last() else { return false };
        let touches =
            |namespace: &str| covers(namespace, &audience.namespace) || covers(&project.namespace, namespace);
        let is_at_home = match asked {
            Some(asked) => touches(asked),
            None => self.namespaces.is_empty() || self.namespaces.iter().any(|own| touches(own)),
        };
        audience.scope != Scope::Private && is_at_home
    }

    /// Its priority, as far as that counts.
    pub fn priority_of(&self, memory: &Memory, asked: Option<&str>) -> u8 {
        let claimed = memory.fields().priority;
        if self.has_standing(&Audience::of(memory), asked) { claimed } else { claimed.min(DEFAULT_PRIORITY) }
    }

    /// Whether its claims count where it competes with a project's memories.
    pub fn has_standing(&self, audience: &Audience, asked: Option<&str>) -> bool {
        audience.owner == self.reader
            || self.roster.rights_of(&audience.owner).is_an_admin()
            || super::is_the_operator(&self.roster, &audience.owner)
            || self.is_a_projects(audience, asked)
    }
}
