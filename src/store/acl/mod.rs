//! Who belongs to a tenant, and with what rights: the tables, and each process's copy of them.

pub mod action_rules;
pub mod api_keys;
pub mod grants;
pub mod precedents;
pub mod principals;
pub mod projects;
pub mod quotas;
mod rosters;
mod sign_in;
pub mod standards;
pub mod tenants;

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Grant, Permission, Quota, Role, covers};

use crate::db::Conn;
use action_rules::SignedRule;
use api_keys::ApiKey;
use precedents::Precedent;
use principals::Standing;
use projects::Project;
use standards::Standards;
use tenants::Tenant;

pub use rosters::Rosters;
pub use sign_in::SignIn;

/// All that decides what a tenant's callers may do, as it was at the tenant's access epoch.
#[derive(Debug)]
pub struct Roster {
    pub tenant: Tenant,
    /// By id.
    pub keys: HashMap<String, ApiKey>,
    pub projects: Vec<Project>,
    /// By principal.
    pub quotas: HashMap<String, Quota>,
    pub standards: Standards,
    pub precedents: Vec<Precedent>,
    pub action_rules: Vec<SignedRule>,
    rights: HashMap<String, Rights>,
    /// By [`account_keys`], the principals that are disabled or have signed in.
    accounts: HashMap<String, Vec<String>>,
}

/// What a principal has, whichever credential it shows.
#[derive(Debug, Default)]
pub struct Rights {
    pub standing: Standing,
    pub grants: Vec<Grant>,
    pub projects: Vec<String>,
    has_had_a_key: bool,
    has_an_admins_key: bool,
}

/// What makes two principals one person: a subject at one issuer, or an e-mail address in any case.
fn account_keys(principal: &str, subject: Option<(&str, &str)>) -> impl Iterator<Item = String> {
    let by_subject = subject.map(|(issuer, subject)| format!("{issuer} {subject}"));
    by_subject.into_iter().chain(principal.contains('@').then(|| principal.to_lowercase()))
}

impl Rights {
    pub fn is_an_admin(&self) -> bool {
        self.has_an_admins_key
            || self.standing.sign_in.as_ref().is_some_and(|it| it.role == Some(Role::Admin))
    }

    /// For one who signs in through an issuer, why their API keys and webhooks do not work now.
    pub fn lapse_of_sign_in(&self, principal: &str) -> Option<String> {
        let issuer = self.standing.issuer.as_ref()?;
        (!self.standing.sign_in.as_ref().is_some_and(SignIn::holds)).then(|| {
            format!("`{principal}` has not signed in through {issuer} lately; this works again once they do")
        })
    }
    /// If so, its name alone is never taken for it.
    pub fn has_own_credential(&self) -> bool {
        self.has_had_a_key || self.standing.issuer.is_some()
    }
}

impl Roster {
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

    /// Every statement on `conn` must see the same moment.
    pub async fn load(conn: &mut Conn) -> Result<Self> {
        let mut roster = Self::empty(Tenant::load(conn).await?);
        for key in api_keys::all(conn).await? {
            let rights = roster.rights.entry(key.principal.clone()).or_default();
            rights.has_had_a_key = true;
            rights.has_an_admins_key |= key.role == Role::Admin && key.lapse().is_none();
            roster.keys.insert(key.id.clone(), key);
        }
        for (principal, standing) in principals::standings(conn).await? {
            if standing.issuer.is_some() || standing.disabled_at.is_some() {
                let subject = standing.sign_in.as_ref().and_then(|it| it.subject.as_deref());
                for key in account_keys(&principal, standing.issuer.as_deref().zip(subject)) {
                    roster.accounts.entry(key).or_default().push(principal.clone());
                }
            }
            roster.rights.entry(principal).or_default().standing = standing;
        }
        for (principal, grant) in grants::all(conn).await? {
            roster.rights.entry(principal).or_default().grants.push(grant);
        }
        for (principal, project) in projects::memberships(conn).await? {
            roster.rights.entry(principal).or_default().projects.push(project);
        }
        roster.projects = projects::all(conn).await?;
        roster.quotas = quotas::all(conn).await?;
        roster.standards = Standards::load(conn).await?;
        roster.precedents = precedents::all(conn).await?;
        roster.action_rules = action_rules::all(conn).await?;
        Ok(roster)
    }

    pub fn rights_of(&self, principal: &str) -> &Rights {
        static NONE: std::sync::LazyLock<Rights> = std::sync::LazyLock::new(Rights::default);
        self.rights.get(principal).unwrap_or(&NONE)
    }

    /// Those with a key, a right or a standing.
    pub fn principals(&self) -> impl Iterator<Item = &String> {
        self.rights.keys()
    }

    /// The principals under which the holder of such a token is known, those with its subject first.
    pub fn twins(
        &self,
        principal: &str,
        issuer: &str,
        subject: Option<&str>,
    ) -> impl Iterator<Item = &String> {
        let known = account_keys(principal, subject.map(|subject| (issuer, subject)))
            .filter_map(|key| self.accounts.get(&key));
        known
            .flatten()
            .filter(move |twin| self.rights_of(twin).standing.issuer.as_ref().is_none_or(|own| own == issuer))
    }

    pub fn disabled_twin(&self, principal: &str, issuer: &str, subject: Option<&str>) -> Option<&String> {
        self.twins(principal, issuer, subject)
            .find(|twin| self.rights_of(twin).standing.disabled_at.is_some())
    }

    /// Those who may read a project's memories and are no members, sorted. A grant to read its namespace makes one.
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

    /// The projects that hold this namespace, the innermost first.
    pub fn projects_over<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Project> {
        self.projects.iter().rev().filter(move |project| covers(&project.namespace, namespace))
    }

    /// Sorted.
    pub fn members_of(&self, project: &str) -> Vec<String> {
        let members =
            self.rights.iter().filter(|(_, rights)| rights.projects.iter().any(|own| own == project));
        let mut members: Vec<String> = members.map(|(principal, _)| principal.clone()).collect();
        members.sort();
        members
    }
}
