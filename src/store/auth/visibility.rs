//! Who may read a memory. The rule is one list of grounds, which the index and SQL both follow.

use ai_memory_core::model::{Audience, Classification, Memory, Readers, Scope, covers};

use super::{Authority, is_the_operator};
use crate::acl::{Rights, Roster};
use crate::db::Sql;

/// Names and tags cannot hold this character, so it frames each one in a column that has several.
const FRAME: &str = "\u{1f}";

pub fn framed(words: &[impl std::borrow::Borrow<str>]) -> String {
    format!("{FRAME}{}{FRAME}", words.join(FRAME))
}

/// All that decides what someone may read.
pub(super) struct Reader<'a> {
    pub principal: &'a str,
    /// `acme/eng/web/ana` is in team `acme/eng/web`, unit `acme/eng` and org `acme`. One who is
    /// confined has none, and is not part of the collective either.
    pub position: Option<&'a str>,
    pub clearance: Classification,
    /// Those of its grants and projects.
    pub namespaces: Vec<&'a String>,
}

#[derive(Clone, Debug)]
enum Ground {
    Operator,
    /// Memories that are addressed or granted to this principal.
    Named(String),
    Collective,
    /// Memories of this scope in or below this namespace.
    Shared(Scope, String),
    /// Memories of any scope but private in or below this namespace.
    Opened(String),
}

/// Someone reads what they own, and within their clearance, what any one of their grounds admits.
#[derive(Clone, Debug)]
pub struct Viewer {
    owner: Option<String>,
    clearance: Classification,
    grounds: Vec<Ground>,
    /// Only in a tenant that has projects.
    pub authority: Option<Authority>,
}

impl Viewer {
    pub(super) fn everything() -> Self {
        Self {
            owner: None,
            clearance: Classification::Secret,
            grounds: vec![Ground::Operator],
            authority: None,
        }
    }

    pub(super) fn owned_by(principal: &str) -> Self {
        Self {
            owner: Some(principal.to_owned()),
            clearance: Classification::Public,
            grounds: Vec::new(),
            authority: None,
        }
    }

    pub(super) fn of(Reader { principal, position, clearance, namespaces }: Reader) -> Self {
        let mut grounds = vec![Ground::Named(principal.to_owned())];
        grounds.extend(namespaces.into_iter().cloned().map(Ground::Opened));
        if let Some(position) = position {
            let ancestors = position.rmatch_indices('/').map(|(end, _)| position[..end].to_owned());
            let shared = [Scope::Team, Scope::Unit, Scope::Org].into_iter().zip(ancestors);
            grounds.push(Ground::Collective);
            grounds.extend(shared.map(|(scope, namespace)| Ground::Shared(scope, namespace)));
        }
        Self { owner: Some(principal.to_owned()), clearance, grounds, authority: None }
    }

    /// One who is not the caller, by what the roster knows of them.
    pub fn of_principal(roster: &Roster, principal: &str) -> Self {
        let Rights { standing, grants, projects, .. } = roster.rights_of(principal);
        let latest = standing.sign_in.as_ref();
        let grants = grants.iter().chain(latest.iter().flat_map(|it| &it.grants));
        let projects = projects.iter().chain(latest.iter().flat_map(|it| &it.projects));
        let is_confined = standing.confined || latest.is_some_and(|it| it.confined);
        Self::of(Reader {
            principal,
            position: Some(standing.position.as_deref().unwrap_or(principal)).filter(|_| !is_confined),
            clearance: standing.clearance,
            namespaces: grants.map(|grant| &grant.namespace).chain(projects).collect(),
        })
    }

    pub fn clearance(&self) -> Classification {
        self.clearance
    }

    pub fn sees(&self, memory: &Memory) -> bool {
        self.is_among(&Audience::of(memory))
    }

    pub fn is_among(&self, audience: &Audience) -> bool {
        let admits = |ground: &Ground| match ground {
            Ground::Operator => true,
            Ground::Named(principal) => {
                audience.target.as_ref() == Some(principal) || audience.grantees.contains(principal)
            }
            Ground::Collective => audience.scope == Scope::Collective,
            Ground::Shared(scope, namespace) => {
                audience.scope == *scope && covers(namespace, &audience.namespace)
            }
            Ground::Opened(namespace) => {
                audience.scope != Scope::Private && covers(namespace, &audience.namespace)
            }
        };
        self.owner.as_ref() == Some(&audience.owner)
            || (audience.classification <= self.clearance && self.grounds.iter().any(admits))
    }

    /// Narrows a query on `memories`.
    pub fn restrict(&self, query: Sql) -> Sql {
        let query = query.push(" AND (owner = ? OR (classification <= ? AND (FALSE");
        let query = query.bind(self.owner.as_ref()).bind(self.clearance as u8);
        let alternatives = self.grounds.iter().fold(query, |query, ground| match ground {
            Ground::Operator => query.push(" OR TRUE"),
            Ground::Named(principal) => query
                .push(" OR target = ? OR replace(grantees, ?, '') <> grantees")
                .bind(principal)
                .bind(framed(&[principal.as_str()])),
            Ground::Collective => query.push(" OR scope = 'collective'"),
            Ground::Shared(scope, namespace) => {
                Self::under(query.push(" OR (scope = ?").bind(scope.to_string()), namespace).push(")")
            }
            Ground::Opened(namespace) => {
                Self::under(query.push(" OR (scope <> 'private'"), namespace).push(")")
            }
        });
        alternatives.push(")))")
    }

    /// Narrows a query on `memories` to what `prefix` [`covers`].
    pub fn under(query: Sql, prefix: &str) -> Sql {
        if prefix.is_empty() {
            return query;
        }
        // `0` follows `/`, so one range of the index holds all that is wanted, and little else.
        let query =
            query.push(" AND namespace >= ? AND namespace < ?").bind(prefix).bind(format!("{prefix}0"));
        query.push(" AND (namespace = ? OR namespace >= ?)").bind(prefix).bind(format!("{prefix}/"))
    }
}

impl Readers for Roster {
    fn includes(&self, principal: &str, audience: &Audience) -> bool {
        is_the_operator(self, principal) || Viewer::of_principal(self, principal).is_among(audience)
    }

    fn would_keep(&self, audience: &Audience, namespace: &str) -> bool {
        let project = |namespace| self.projects_over(namespace).next().map(|it| &it.namespace);
        let moved = Audience { namespace: namespace.to_owned(), ..audience.clone() };
        let is_kept =
            |principal: &String| !self.includes(principal, audience) || self.includes(principal, &moved);
        // Those who are not on the roster read by their names, so a move is sure only within a project.
        let is_within_a_project =
            project(namespace).is_some_and(|it| project(&audience.namespace) == Some(it));
        audience.scope == Scope::Private
            || audience.namespace == namespace
            || (is_within_a_project && self.principals().all(is_kept))
    }
}
