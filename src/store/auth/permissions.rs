//! A caller's permissions on memories and namespaces.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Audience, Classification, Fields, Grant, Memory, Permission, Quota, Scope, UserScope, covers,
};

use super::identity::{Basis, Holder};
use super::names::is_default_agent;
use super::visibility::Reader;
use super::{Caller, Viewer};
use crate::acl::{Rights, quotas};

impl Caller {
    pub fn rights(&self) -> &Rights {
        self.acl.rights_of(&self.principal)
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.rights().grants.iter().chain(&self.identity.grants).chain(&self.capability_grant)
    }

    pub fn projects(&self) -> impl Iterator<Item = &String> {
        let exists = |name: &&String| self.acl.projects.iter().any(|project| project.namespace == **name);
        self.rights().projects.iter().chain(self.identity.projects.iter().filter(exists))
    }

    /// Whether the caller is a member of the project, or has a grant on its whole namespace.
    pub fn knows_project(&self, name: &str) -> bool {
        self.projects().any(|own| own == name) || self.grants().any(|grant| grant.namespace == name)
    }

    pub fn is_confined(&self) -> bool {
        self.rights().standing.confined
            || matches!(
                self.identity.holder,
                Some(Holder {
                    basis: Basis::Token { is_confined: true, .. } | Basis::Peer { is_confined: true },
                    ..
                })
            )
    }

    /// Returns the filter for the memories that this caller may read.
    pub fn viewer(&self) -> Viewer {
        let standing = &self.rights().standing;
        let namespaces = || self.grants().map(|grant| &grant.namespace).chain(self.projects());
        let mut viewer = if self.sees_all {
            Viewer::everything()
        } else {
            Viewer::from_reader(Reader {
                principal: &self.principal,
                position: Some(standing.position.as_deref().unwrap_or(&self.principal))
                    .filter(|_| !self.is_confined()),
                clearance: standing.clearance,
                namespaces: namespaces().collect(),
            })
        };
        viewer.authority = (!self.acl.projects.is_empty()).then(|| super::Authority {
            acl: self.acl.clone(),
            reader: self.principal.clone(),
            namespaces: namespaces().cloned().collect(),
        });
        viewer.with_users(self.users.clone())
    }

    /// Returns the filter for the memories that this caller may archive or erase in bulk.
    pub fn owned_viewer(&self) -> Viewer {
        let viewer = if self.sees_all { Viewer::everything() } else { Viewer::owned_by(&self.principal) };
        viewer.with_users(self.user_id().map_or(self.users.clone(), |id| UserScope::Only(id.to_owned())))
    }

    fn is_member_in(&self, namespace: &str) -> bool {
        self.projects().any(|project| covers(project, namespace))
    }

    /// Fails unless the caller may store a memory with this scope in this namespace.
    pub fn require_can_store(&self, fields: &Fields) -> Result<()> {
        self.require_namespace_write(
            &fields.namespace,
            fields.scope(),
            "ask an admin, or use the scope `private`",
        )
    }

    /// Whether the caller may read records that belong to a whole namespace. Those are shared with its
    /// project, or if it has none, with the tenant.
    pub fn can_read_namespace(&self, namespace: &str) -> bool {
        let scope = if self.acl.projects_containing(namespace).next().is_some() {
            Scope::Project
        } else {
            Scope::Collective
        };
        let namespace = namespace.to_owned();
        let classification = Classification::Internal;
        self.viewer().is_in_audience(&Audience {
            namespace,
            user_id: None,
            owner: String::new(),
            target: None,
            scope,
            classification,
            grantees: Vec::new(),
        })
    }

    /// Fails unless the caller may both read and write records that belong to the whole namespace.
    pub fn require_can_contribute(&self, namespace: &str) -> Result<()> {
        self.require_namespace_write(namespace, Scope::Collective, "ask an admin")?;
        let uncleared = || Error::in_field(Code::Forbidden, "namespace", "takes the clearance `internal`");
        self.can_read_namespace(namespace).then_some(()).ok_or_else(uncleared)
    }

    fn require_namespace_write(&self, namespace: &str, scope: Scope, advice: &str) -> Result<()> {
        let is_granted =
            |grant: &Grant| grant.permission == Permission::Write && covers(&grant.namespace, namespace);
        let problem = match self.acl.projects_containing(namespace).next() {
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

    /// Whether the caller owns the memory. Like every right to a memory, ownership must hold in each of its
    /// conflicting versions.
    fn owns(&self, memory: &Memory) -> bool {
        Audience::from_memory(memory).owner == self.principal
    }

    /// Whether the memory is that of the user for whom the call is made. A call for a user only reads the shared
    /// memories, so that what one customer says cannot change what all are told.
    pub fn writes_for_user_of(&self, memory: &Memory) -> bool {
        self.users.writes(memory.fields().user_id.as_deref())
    }

    /// Whether the caller may change who reads the memory, and delete it.
    pub fn controls(&self, memory: &Memory) -> bool {
        self.writes_for_user_of(memory)
            && (self.sees_all || (self.owns(memory) && self.require_can_store(memory.fields()).is_ok()))
    }

    /// Whether the caller may edit a memory that it can already see.
    pub fn may_change(&self, memory: &Memory) -> bool {
        self.controls(memory)
            || self.shares_project_of(memory)
            || (self.writes_for_user_of(memory)
                && memory.state.grants_write_to(&self.principal)
                && memory.rivals.as_ref().is_none_or(|rivals| rivals.writers.contains(&self.principal)))
    }

    fn shares_project_of(&self, memory: &Memory) -> bool {
        self.writes_for_user_of(memory)
            && Audience::from_memory(memory).scope != Scope::Private
            && self.is_member_in(&memory.fields().namespace)
    }

    /// Whether storing `new` may overwrite the memory that has the same title.
    ///
    /// A write grant is not enough: grants need no acceptance, so one could be a trap for text that was meant
    /// for others. The operator may change any memory, but must not overwrite an agent's just by reusing its
    /// title.
    pub fn may_merge_into(&self, memory: &Memory, new: &Fields) -> bool {
        self.counts_as_own(memory)
            || (self.shares_project_of(memory) && memory.fields().scope() == new.scope())
    }

    /// Whether the memory counts as the caller's own. For the operator this includes all of its default
    /// names: its machine's, and each MCP client's.
    pub fn counts_as_own(&self, memory: &Memory) -> bool {
        self.writes_for_user_of(memory)
            && (self.owns(memory) || (self.sees_all && is_default_agent(&memory.state.owner)))
    }

    /// Whether the caller may delete the memory, either because it controls the memory or because it is the
    /// addressee.
    pub fn may_delete(&self, memory: &Memory) -> bool {
        let is_addressee = Audience::from_memory(memory).target.as_ref() == Some(&self.principal);
        self.controls(memory) || (is_addressee && self.writes_for_user_of(memory))
    }

    /// Whether the caller's principal, or a project that contains the namespace, requires writes to be
    /// signed.
    pub fn requires_signature_in(&self, namespace: &str) -> bool {
        self.rights().standing.require_signatures
            || self.acl.projects_containing(namespace).any(|project| project.settings.require_signatures)
    }

    /// Returns the quota of a principal in the caller's tenant, or with [`quotas::ALL`], of the whole tenant.
    pub fn quota_of(&self, principal: &str) -> Quota {
        let default =
            if principal == quotas::ALL { self.default_quotas.tenant } else { self.default_quotas.principal };
        self.acl.quotas.get(principal).map_or(default, |set| set.or(default))
    }
}
