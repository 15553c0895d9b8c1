//! Who may read a memory. The rule is one list of grounds, which the index and SQL both follow.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::db::Sql;
use crate::model::{Memory, Scope, levels_below};

/// All that decides who may read a memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Audience {
    pub namespace: String,
    pub owner: String,
    pub target: Option<String>,
    pub scope: Scope,
}

impl Audience {
    pub fn of(memory: &Memory) -> Self {
        let fields = memory.fields();
        Self {
            namespace: fields.namespace.clone(),
            owner: memory.state.owner.clone(),
            target: fields.metadata_text("target_agent_id").map(Into::into),
            scope: fields.scope(),
        }
    }
}

#[derive(Clone, Debug)]
enum Ground {
    Operator,
    Owner(String),
    Target(String),
    Collective,
    /// Memories of this scope in or below this namespace.
    Shared(Scope, String),
}

/// The grounds on which someone may read. Any one is enough.
#[derive(Clone, Debug)]
pub struct Viewer(Vec<Ground>);

impl Viewer {
    pub(super) fn everything() -> Self {
        Self(vec![Ground::Operator])
    }

    pub(super) fn owned_by(principal: &str) -> Self {
        Self(vec![Ground::Owner(principal.to_owned())])
    }

    /// A principal's id is its position: `acme/eng/web/ana` is in team `acme/eng/web`, unit
    /// `acme/eng` and org `acme`.
    pub(super) fn of(principal: &str) -> Self {
        let ancestors = principal.rmatch_indices('/').map(|(end, _)| principal[..end].to_owned());
        let shared = [Scope::Team, Scope::Unit, Scope::Org].into_iter().zip(ancestors);
        let own =
            [Ground::Owner(principal.to_owned()), Ground::Target(principal.to_owned()), Ground::Collective];
        Self(
            own.into_iter()
                .chain(shared.map(|(scope, namespace)| Ground::Shared(scope, namespace)))
                .collect(),
        )
    }

    pub fn sees(&self, memory: &Memory) -> bool {
        self.is_among(&Audience::of(memory))
    }

    pub fn is_among(&self, audience: &Audience) -> bool {
        self.0.iter().any(|ground| match ground {
            Ground::Operator => true,
            Ground::Owner(principal) => audience.owner == *principal,
            Ground::Target(principal) => audience.target.as_ref() == Some(principal),
            Ground::Collective => audience.scope == Scope::Collective,
            Ground::Shared(scope, namespace) => {
                audience.scope == *scope && levels_below(&audience.namespace, namespace).is_some()
            }
        })
    }

    /// Narrows a query on `memories`.
    pub fn restrict(&self, query: Sql) -> Sql {
        let alternatives = self.0.iter().fold(query.push(" AND (FALSE"), |query, ground| match ground {
            Ground::Operator => query.push(" OR TRUE"),
            Ground::Owner(principal) => query.push(" OR owner = ?").bind(principal),
            Ground::Target(principal) => query.push(" OR target = ?").bind(principal),
            Ground::Collective => query.push(" OR scope = 'collective'"),
            // `0` follows `/`, so the range holds exactly what starts with `<namespace>/`.
            Ground::Shared(scope, namespace) => query
                .push(" OR (scope = ? AND (namespace = ? OR (namespace >= ? AND namespace < ?)))")
                .bind(scope.to_string())
                .bind(namespace)
                .bind(format!("{namespace}/"))
                .bind(format!("{namespace}0")),
        });
        alternatives.push(")")
    }
}
