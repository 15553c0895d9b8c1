//! What a caller may do to memories.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Audience, Classification, Fields, Grant, Memory, Permission, Quota, Scope, covers,
};

use super::names::is_default_agent;
use super::pass::{Basis, Holder};
use super::visibility::Reader;
use super::{Caller, Viewer};
use crate::acl::{Rights, quotas};

impl Caller {
    pub fn rights(&self) -> &Rights {
        self.roster.rights_of(&self.principal)
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.rights().grants.iter().chain(&self.pass.grants).chain(&self.borrowed)
    }

    pub fn projects(&self) -> impl Iterator<Item = &String> {
        let exists = |name: &&String| self.roster.projects.iter().any(|project| project.namespace == **name);
        self.rights().projects.iter().chain(self.pass.projects.iter().filter(exists))
    }

    /// Those that it belongs to, or may read as a whole.
    pub fn knows_project(&self, name: &str) -> bool {
        self.projects().any(|own| own == name) || self.grants().any(|grant| grant.namespace == name)
    }

    pub fn is_confined(&self) -> bool {
        self.rights().standing.confined
            || matches!(
                self.pass.holder,
                Some(Holder {
                    basis: Basis::Token { is_confined: true, .. } | Basis::Peer { is_confined: true },
                    ..
                })
            )
    }

    pub fn viewer(&self) -> Viewer {
        let standing = &self.rights().standing;
        let namespaces = || self.grants().map(|grant| &grant.namespace).chain(self.projects());
        let mut viewer = match self.sees_all {
            true => Viewer::everything(),
            false => Viewer::of(Reader {
                principal: &self.principal,
                position: Some(standing.position.as_deref().unwrap_or(&self.principal))
                    .filter(|_| !self.is_confined()),
                clearance: standing.clearance,
                namespaces: namespaces().collect(),
            }),
        };
        viewer.authority = (!self.roster.projects.is_empty()).then(|| super::Authority {
            roster: self.roster.clone(),
            reader: self.principal.clone(),
            namespaces: namespaces().cloned().collect(),
        });
        viewer
    }

    /// The rows that this caller may archive or erase wholesale.
    pub fn holdings(&self) -> Viewer {
        if self.sees_all { Viewer::everything() } else { Viewer::owned_by(&self.principal) }
    }

    fn is_member_in(&self, namespace: &str) -> bool {
        self.projects().any(|project| covers(project, namespace))
    }

    /// Fails unless the caller may have a memory of this scope in this namespace.
    pub fn require_place_for(&self, fields: &Fields) -> Result<()> {
        self.require_place(&fields.namespace, fields.scope(), "ask an admin, or use the scope `private`")
    }

    /// Whether the caller reads what belongs to a whole namespace: to its project, or else to the tenant.
    pub fn reads_in(&self, namespace: &str) -> bool {
        let scope = if self.roster.projects_over(namespace).next().is_some() {
            Scope::Project
        } else {
            Scope::Collective
        };
        let (namespace, classification) = (namespace.to_owned(), Classification::Internal);
        self.viewer().is_among(&Audience {
            namespace,
            owner: String::new(),
            target: None,
            scope,
            classification,
            grantees: Vec::new(),
        })
    }

    /// Fails unless the caller may also change that.
    pub fn require_part_in(&self, namespace: &str) -> Result<()> {
        self.require_place(namespace, Scope::Collective, "ask an admin")?;
        let uncleared = || Error::in_field(Code::Forbidden, "namespace", "takes the clearance `internal`");
        self.reads_in(namespace).then_some(()).ok_or_else(uncleared)
    }

    fn require_place(&self, namespace: &str, scope: Scope, advice: &str) -> Result<()> {
        let is_granted =
            |grant: &Grant| grant.permission == Permission::Write && covers(&grant.namespace, namespace);
        let problem = match self.roster.projects_over(namespace).next() {
            _ if self.sees_all || self.is_member_in(namespace) || self.grants().any(is_granted) => {
                return Ok(());
            }
            _ if self.is_confined() => format!("`{}` has no grant to write in `{namespace}`", self.principal),
            Some(project) if scope != Scope::Private => {
                format!(
                    "`{}` {} the project `{}`; {advice}",
                    self.principal,
                    if self.knows_project(&project.namespace) { "may only read" } else { "is no member of" },
                    project.namespace
                )
            }
            _ => return Ok(()),
        };
        Err(Error::in_field(Code::Forbidden, "namespace", problem))
    }

    /// Like every right to a memory, it must hold in each of its conflicting versions.
    fn owns(&self, memory: &Memory) -> bool {
        Audience::of(memory).owner == self.principal
    }

    /// Whether the caller may decide who reads the memory, and whether it exists.
    pub fn controls(&self, memory: &Memory) -> bool {
        self.sees_all || (self.owns(memory) && self.require_place_for(memory.fields()).is_ok())
    }

    /// Whether the caller may correct a memory that it can see.
    pub fn may_change(&self, memory: &Memory) -> bool {
        self.controls(memory)
            || self.shares_project_of(memory)
            || (memory.state.lets_write(&self.principal)
                && memory.rivals.as_ref().is_none_or(|rivals| rivals.writers.contains(&self.principal)))
    }

    fn shares_project_of(&self, memory: &Memory) -> bool {
        Audience::of(memory).scope != Scope::Private && self.is_member_in(&memory.fields().namespace)
    }

    /// Whether storing `new` may overwrite the memory that has its title. A grant is not enough: nobody
    /// accepts one, so it could be a trap for text that was meant for others. And the operator may
    /// change any memory, but must not overwrite an agent's by reusing its title.
    pub fn may_merge_into(&self, memory: &Memory, new: &Fields) -> bool {
        self.counts_as_own(memory)
            || (self.shares_project_of(memory) && memory.fields().scope() == new.scope())
    }

    /// The operator writes under several names: its machine's, and each MCP client's.
    pub fn counts_as_own(&self, memory: &Memory) -> bool {
        self.owns(memory) || (self.sees_all && is_default_agent(&memory.state.owner))
    }

    /// The one to whom a memory is addressed may also throw it away.
    pub fn may_delete(&self, memory: &Memory) -> bool {
        self.controls(memory) || Audience::of(memory).target.as_ref() == Some(&self.principal)
    }

    /// Whether the principal, or a project that holds the namespace, is set to demand a signature.
    pub fn must_sign_in(&self, namespace: &str) -> bool {
        self.rights().standing.require_signatures
            || self.roster.projects_over(namespace).any(|project| project.settings.require_signatures)
    }

    /// The limits on a principal of the caller's tenant, or with [`quotas::ALL`], on the tenant.
    pub fn quota_of(&self, principal: &str) -> Quota {
        let default =
            if principal == quotas::ALL { self.default_quotas.tenant } else { self.default_quotas.principal };
        self.roster.quotas.get(principal).map_or(default, |set| set.or(default))
    }
}
