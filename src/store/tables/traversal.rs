//! Builds the query for one step along links. Every graph walk uses it, and so never reaches a memory that
//! its viewer cannot see.

use ai_memory_core::model::{Relation, Time};

use super::{links, memories};
use crate::auth::Viewer;
use crate::db::Sql;

/// The most nodes whose links are fetched in one query.
pub const NODES_PER_STEP: usize = 128;

/// Whether links are followed from source to target (`Out`) or from target to source (`In`).
#[derive(Clone, Copy, PartialEq)]
pub enum LinkDirection {
    Out,
    In,
}

impl LinkDirection {
    /// Returns the column names of the near end and the far end.
    pub fn ends(self) -> (&'static str, &'static str) {
        match self {
            Self::Out => ("source_id", "target_id"),
            Self::In => ("target_id", "source_id"),
        }
    }
}

/// The time at which a link must be valid for a traversal to follow it.
#[derive(Clone, Copy)]
pub enum Validity {
    Now,
    At(Time),
    Ever,
}

/// The filters that decide which links a graph walk may follow.
pub struct Traversal {
    pub viewer: Viewer,
    pub validity: Validity,
    /// The relations to follow. If it is empty, all are followed.
    pub relations: &'static [Relation],
    pub observers: Option<Vec<String>>,
    pub namespace: Option<String>,
    pub include_archived: bool,
}

impl Traversal {
    /// Creates a traversal over currently valid links, to live memories.
    pub fn new(viewer: Viewer) -> Self {
        Self {
            viewer,
            validity: Validity::Now,
            relations: &[],
            observers: None,
            namespace: None,
            include_archived: false,
        }
    }

    /// Returns a query for the links at the nodes in `from`, to be read with [`links::decode`].
    pub fn links(&self, direction: LinkDirection, from: &[String]) -> Sql {
        self.restrict(Sql::new(links::SELECT), direction, from)
    }

    /// Like [`Self::links`], but selects only the source and target ids.
    pub fn ends(&self, direction: LinkDirection, from: &[String]) -> Sql {
        let query = "SELECT source_id, target_id FROM links WHERE tenant_id = @tenant AND removed_at IS NULL";
        self.restrict(Sql::new(query), direction, from)
    }

    fn restrict(&self, query: Sql, direction: LinkDirection, from: &[String]) -> Sql {
        let (near, far) = direction.ends();
        let now = Time::now();
        let mut query = query.push(" AND ").push(near).in_list(from);
        query = match self.validity {
            Validity::Now => links::valid_now(query, now),
            Validity::At(time) => query
                .push(" AND COALESCE(valid_from, created_at) <= ?")
                .push(links::NOT_ENDED)
                .bind(time)
                .bind(time),
            Validity::Ever => query,
        };
        if !self.relations.is_empty() {
            query = query.and_in_unindexed("relation", self.relations.iter().map(Relation::to_string));
        }
        if let Some(observers) = &self.observers {
            query = query.and_in_unindexed("observed_by", observers);
        }
        // A scalar subquery forces one index lookup per link. A join could become a full scan if the table
        // was never analysed.
        query =
            query.push(" AND (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = links.").push(far);
        query = if self.include_archived { query } else { memories::live(query, now) };
        self.viewer.restrict(query).and_if("(namespace || '') = ?", self.namespace.as_ref()).push(") = 1")
    }
}
