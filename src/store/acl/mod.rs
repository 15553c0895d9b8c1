//! A tenant's access control list (ACL): the tables of principals and their rights, and each process's cache
//! of them.

pub mod action_rules;
pub mod api_keys;
mod cache;
pub mod grants;
pub mod precedents;
pub mod principals;
pub mod projects;
pub mod quotas;
mod sign_in;
pub mod standards;
pub mod tenants;

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Grant, Permission, Quota, Role, Tier, covers};

use crate::db::Conn;
use action_rules::SignedRule;
use api_keys::ApiKey;
use precedents::Precedent;
use principals::PrincipalAttributes;
use projects::Project;
use standards::Standards;
use tenants::Tenant;

pub use cache::AclCache;
pub use sign_in::SignIn;

/// A snapshot of everything that decides what a tenant's callers may do, as of one access epoch.
#[derive(Debug)]
pub struct TenantAcl {
    pub tenant: Tenant,
    /// API keys by id.
    pub keys: HashMap<String, ApiKey>,
    pub projects: Vec<Project>,
    /// Quotas by principal.
    pub quotas: HashMap<String, Quota>,
    pub standards: Standards,
    pub precedents: Vec<Precedent>,
    pub action_rules: Vec<SignedRule>,
    rights: HashMap<String, Rights>,
    /// The principals that are disabled or have signed in, indexed by [`account_keys`].
    accounts: HashMap<String, Vec<String>>,
}

/// A principal's rights, whichever credential it presents.
#[derive(Debug, Default)]
pub struct Rights {
    pub standing: PrincipalAttributes,
    pub grants: Vec<Grant>,
    pub projects: Vec<String>,
    has_had_a_key: bool,
    has_admin_key: bool,
}

/// Returns the keys by which two principals are recognised as one person: the subject at an issuer, and a
/// case-insensitive e-mail address.
fn account_keys(principal: &str, subject: Option<(&str, &str)>) -> impl Iterator<Item = String> {
    let by_subject = subject.map(|(issuer, subject)| format!("{issuer} {subject}"));
    by_subject.into_iter().chain(principal.contains('@').then(|| principal.to_lowercase()))
}

impl Rights {
    pub fn is_an_admin(&self) -> bool {
        self.has_admin_key || self.standing.sign_in.as_ref().is_some_and(|it| it.role == Some(Role::Admin))
    }

    /// For a principal that signs in through an issuer, explains why its API keys and webhooks have stopped
    /// working. Returns `None` if they still work.
    pub fn sign_in_expiry_reason(&self, principal: &str) -> Option<String> {
        let issuer = self.standing.issuer.as_ref()?;
        (!self.standing.sign_in.as_ref().is_some_and(SignIn::is_active)).then(|| {
            format!("`{principal}` has not signed in through {issuer} lately; this works again once they do")
        })
    }
    /// Whether the principal has had an API key or is tied to an issuer. If so, a caller cannot become it
    /// just by giving its name.
    pub fn has_own_credential(&self) -> bool {
        self.has_had_a_key || self.standing.issuer.is_some()
    }
}

impl TenantAcl {
    pub fn empty(tenant: Tenant) -> Self {
        Self {
            tenant,
            keys: HashMap::new(),
            projects: Vec::new(),
            quotas: HashMap::new(),
            standards: Standards::default(),
            precedents: Vec::new(),
            action_rules: Vec::new(),
            rights: HashMap::new(),
            accounts: HashMap::new(),
        }
    }

    /// Loads a tenant's ACL. All statements on `conn` must see the same snapshot.
    pub async fn load(conn: &mut Conn) -> Result<Self> {
        let mut acl = Self::empty(Tenant::load(conn).await?);
        for key in api_keys::all(conn).await? {
            let rights = acl.rights.entry(key.principal.clone()).or_default();
            rights.has_had_a_key = true;
            rights.has_admin_key |= key.role == Role::Admin && key.inactive_reason().is_none();
            acl.keys.insert(key.id.clone(), key);
        }
        for (principal, standing) in principals::standings(conn).await? {
            if standing.issuer.is_some() || standing.disabled_at.is_some() {
                let subject = standing.sign_in.as_ref().and_then(|it| it.subject.as_deref());
                for key in account_keys(&principal, standing.issuer.as_deref().zip(subject)) {
                    acl.accounts.entry(key).or_default().push(principal.clone());
                }
            }
            acl.rights.entry(principal).or_default().standing = standing;
        }
        for (principal, grant) in grants::all(conn).await? {
            acl.rights.entry(principal).or_default().grants.push(grant);
        }
        for (principal, project) in projects::memberships(conn).await? {
            acl.rights.entry(principal).or_default().projects.push(project);
        }
        acl.projects = projects::all(conn).await?;
        acl.quotas = quotas::all(conn).await?;
        acl.standards = Standards::load(conn).await?;
        acl.precedents = precedents::all(conn).await?;
        acl.action_rules = action_rules::all(conn).await?;
        Ok(acl)
    }

    pub fn rights_of(&self, principal: &str) -> &Rights {
        static NONE: std::sync::LazyLock<Rights> = std::sync::LazyLock::new(Rights::default);
        self.rights.get(principal).unwrap_or(&NONE)
    }

    /// Returns the principals that have a key, a grant, a project or a standing.
    pub fn principals(&self) -> impl Iterator<Item = &String> {
        self.rights.keys()
    }

    /// Returns the principals that belong to the same person as a token with these claims. Matches by subject
    /// come before matches by e-mail address.
    pub fn linked_principals(
        &self,
        principal: &str,
        issuer: &str,
        subject: Option<&str>,
    ) -> impl Iterator<Item = &String> {
        let known = account_keys(principal, subject.map(|subject| (issuer, subject)))
            .filter_map(|key| self.accounts.get(&key));
        known.flatten().filter(move |linked| {
            self.rights_of(linked).standing.issuer.as_ref().is_none_or(|own| own == issuer)
        })
    }

    pub fn disabled_linked_principal(
        &self,
        principal: &str,
        issuer: &str,
        subject: Option<&str>,
    ) -> Option<&String> {
        self.linked_principals(principal, issuer, subject)
            .find(|linked| self.rights_of(linked).standing.disabled_at.is_some())
    }

    /// Returns the principals that have a read grant on a project's namespace but are not its members,
    /// sorted.
    pub fn readers_of(&self, project: &str) -> Vec<String> {
        let reads = |grant: &Grant| grant.namespace == project && grant.permission == Permission::Read;
        let readers = self
            .rights
            .iter()
            .filter(|(_, it)| it.grants.iter().any(reads) && !it.projects.iter().any(|own| own == project));
        std::collections::BTreeSet::from_iter(readers.map(|(principal, _)| principal.clone()))
            .into_iter()
            .collect()
    }

    /// The tier of a new memory in this namespace whose writer names none.
    pub fn default_tier(&self, namespace: &str) -> Tier {
        self.projects_containing(namespace)
            .next()
            .map(|project| project.settings.default_tier)
            .unwrap_or_default()
    }

    /// Returns the projects that contain this namespace, innermost first.
    pub fn projects_containing<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Project> {
        self.projects.iter().rev().filter(move |project| covers(&project.namespace, namespace))
    }

    /// Returns the members of a project, sorted.
    pub fn members_of(&self, project: &str) -> Vec<String> {
        let members =
            self.rights.iter().filter(|(_, rights)| rights.projects.iter().any(|own| own == project));
        let mut members: Vec<String> = members.map(|(principal, _)| principal.clone()).collect();
        members.sort();
        members
    }
}
