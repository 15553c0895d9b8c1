//! Decides who may read a memory. One list of rules is used both by the search index and to build SQL.

use ai_memory_core::model::{Audience, Classification, Memory, ReadAccess, Scope, UserScope, covers};

use super::{Authority, is_the_operator};
use crate::acl::{Rights, TenantAcl};
use crate::db::Sql;

/// The character around each value in a column that holds several. Names and tags cannot contain it.
const DELIMITER: &str = "\u{1f}";

/// Joins values for a multi-valued column, with a delimiter on both sides of each, so that a substring search
/// matches only whole values.
pub fn delimited(words: &[impl std::borrow::Borrow<str>]) -> String {
    format!("{DELIMITER}{}{DELIMITER}", words.join(DELIMITER))
}

/// The attributes of a principal that decide what it may read.
pub(super) struct Reader<'a> {
    pub principal: &'a str,
    /// The principal's place in the organisation: `acme/eng/web/ana` is in team `acme/eng/web`, unit
    /// `acme/eng` and org `acme`. A confined principal has none, and cannot read the `collective` scope
    /// either.
    pub position: Option<&'a str>,
    pub clearance: Classification,
    /// The namespaces of the principal's grants and projects.
    pub namespaces: Vec<&'a String>,
}

#[derive(Clone, Debug)]
enum ReadRule {
    Operator,
    /// Memories that are addressed or granted to this principal.
    Named(String),
    Collective,
    /// Memories of this scope in or below this namespace.
    Shared(Scope, String),
    /// Memories of any scope but private in or below this namespace.
    NonPrivate(String),
}

/// A read filter. It allows the memories that the reader owns, and those within its clearance that match any
/// of its rules.
#[derive(Clone, Debug)]
pub struct Viewer {
    owner: Option<String>,
    clearance: Classification,
    rules: Vec<ReadRule>,
    /// Narrows all of the above to one end user's memories, the shared ones, or both.
    pub users: UserScope,
    /// Decides whose ranking claims this reader trusts. It is set only if the tenant has projects.
    pub authority: Option<Authority>,
}

impl Viewer {
    pub(super) fn everything() -> Self {
        Self {
            owner: None,
            clearance: Classification::Secret,
            rules: vec![ReadRule::Operator],
            users: UserScope::Shared,
            authority: None,
        }
    }

    pub fn owned_by(principal: &str) -> Self {
        Self {
            owner: Some(principal.to_owned()),
            clearance: Classification::Public,
            rules: Vec::new(),
            users: UserScope::Shared,
            authority: None,
        }
    }

    pub(super) fn from_reader(Reader { principal, position, clearance, namespaces }: Reader) -> Self {
        let mut rules = vec![ReadRule::Named(principal.to_owned())];
        rules.extend(namespaces.into_iter().cloned().map(ReadRule::NonPrivate));
        if let Some(position) = position {
            let ancestors = position.rmatch_indices('/').map(|(end, _)| position[..end].to_owned());
            let shared = [Scope::Team, Scope::Unit, Scope::Org].into_iter().zip(ancestors);
            rules.push(ReadRule::Collective);
            rules.extend(shared.map(|(scope, namespace)| ReadRule::Shared(scope, namespace)));
        }
        Self {
            owner: Some(principal.to_owned()),
            clearance,
            rules,
            users: UserScope::Shared,
            authority: None,
        }
    }

    /// Builds the viewer for a principal other than the caller, from what the ACL knows about it.
    pub fn for_principal(acl: &TenantAcl, principal: &str) -> Self {
        let Rights { standing, grants, projects, .. } = acl.rights_of(principal);
        let latest = standing.sign_in.as_ref();
        let grants = grants.iter().chain(latest.iter().flat_map(|it| &it.grants));
        let projects = projects.iter().chain(latest.iter().flat_map(|it| &it.projects));
        let is_confined = standing.confined || latest.is_some_and(|it| it.confined);
        Self::from_reader(Reader {
            principal,
            position: Some(standing.position.as_deref().unwrap_or(principal)).filter(|_| !is_confined),
            clearance: standing.clearance,
            namespaces: grants.map(|grant| &grant.namespace).chain(projects).collect(),
        })
    }

    pub fn with_users(self, users: UserScope) -> Self {
        Self { users, ..self }
    }

    pub fn clearance(&self) -> Classification {
        self.clearance
    }

    pub fn sees(&self, memory: &Memory) -> bool {
        self.is_in_audience(&Audience::from_memory(memory))
    }

    pub fn is_in_audience(&self, audience: &Audience) -> bool {
        let admits = |rule: &ReadRule| match rule {
            ReadRule::Operator => true,
            ReadRule::Named(principal) => {
                audience.target.as_ref() == Some(principal) || audience.grantees.contains(principal)
            }
            ReadRule::Collective => audience.scope == Scope::Collective,
            ReadRule::Shared(scope, namespace) => {
                audience.scope == *scope && covers(namespace, &audience.namespace)
            }
            ReadRule::NonPrivate(namespace) => {
                audience.scope != Scope::Private && covers(namespace, &audience.namespace)
            }
        };
        let is_allowed = self.owner.as_ref() == Some(&audience.owner)
            || (audience.classification <= self.clearance && self.rules.iter().any(admits));
        is_allowed && self.users.reads(audience.user_id.as_deref())
    }

    /// Restricts a query on `memories` to the rows that this viewer may read.
    pub fn restrict(&self, query: Sql) -> Sql {
        let query = match &self.users {
            UserScope::Shared => query.push(" AND user_id IS NULL"),
            UserScope::One(id) => query.push(" AND (user_id IS NULL OR user_id = ?)").bind(id),
            UserScope::Only(id) => query.push(" AND user_id = ?").bind(id),
            UserScope::All => query,
        };
        let query = query.push(" AND (owner = ? OR (classification <= ? AND (FALSE");
        let query = query.bind(self.owner.as_ref()).bind(self.clearance as u8);
        let alternatives = self.rules.iter().fold(query, |query, rule| match rule {
            ReadRule::Operator => query.push(" OR TRUE"),
            ReadRule::Named(principal) => query
                .push(" OR target = ? OR replace(grantees, ?, '') <> grantees")
                .bind(principal)
                .bind(delimited(&[principal.as_str()])),
            ReadRule::Collective => query.push(" OR scope = 'collective'"),
            ReadRule::Shared(scope, namespace) => {
                Self::restrict_to_prefix(query.push(" OR (scope = ?").bind(scope.to_string()), namespace)
                    .push(")")
            }
            ReadRule::NonPrivate(namespace) => {
                Self::restrict_to_prefix(query.push(" OR (scope <> 'private'"), namespace).push(")")
            }
        });
        alternatives.push(")))")
    }

    /// Restricts a query on `memories` to the namespaces that `prefix` [`covers`].
    pub fn restrict_to_prefix(query: Sql, prefix: &str) -> Sql {
        if prefix.is_empty() {
            return query;
        }
        // `0` sorts directly after `/`, so one index range holds the namespace, its descendants and little
        // else.
        let query =
            query.push(" AND namespace >= ? AND namespace < ?").bind(prefix).bind(format!("{prefix}0"));
        query.push(" AND (namespace = ? OR namespace >= ?)").bind(prefix).bind(format!("{prefix}/"))
    }
}

impl ReadAccess for TenantAcl {
    fn can_read(&self, principal: &str, audience: &Audience) -> bool {
        is_the_operator(self, principal)
            || Viewer::for_principal(self, principal).with_users(UserScope::All).is_in_audience(audience)
    }

    fn keeps_all_readers(&self, audience: &Audience, namespace: &str) -> bool {
        let project = |namespace| self.projects_containing(namespace).next().map(|it| &it.namespace);
        let moved = Audience { namespace: namespace.to_owned(), ..audience.clone() };
        let is_kept =
            |principal: &String| !self.can_read(principal, audience) || self.can_read(principal, &moved);
        // Principals that are not in the ACL get access through their names and cannot be enumerated. So only
        // a move within one project is certain to keep every reader.
        let is_within_a_project =
            project(namespace).is_some_and(|it| project(&audience.namespace) == Some(it));
        audience.scope == Scope::Private
            || audience.namespace == namespace
            || (is_within_a_project && self.principals().all(is_kept))
    }
}
