//! One step along links. Every walk takes its steps here, and so never reaches a row that its viewer cannot see.

use ai_memory_core::model::{Relation, Time};

use super::{links, memories};
use crate::auth::Viewer;
use crate::db::Sql;

/// The nodes of one step are asked for this many at a time.
pub const NODES_PER_STEP: usize = 128;

/// Along the arrows, or against them.
#[derive(Clone, Copy, PartialEq)]
pub enum Heading {
    Out,
    In,
}

impl Heading {
    /// The columns of the near end and the far one.
    pub fn ends(self) -> (&'static str, &'static str) {
        match self {
            Self::Out => ("source_id", "target_id"),
            Self::In => ("target_id", "source_id"),
        }
    }
}

/// Which links count.
#[derive(Clone, Copy)]
pub enum Validity {
    Now,
    At(Time),
    Ever,
}

pub struct Way {
    pub viewer: Viewer,
    pub validity: Validity,
    /// Empty for all.
    pub relations: &'static [Relation],
    pub observers: Option<Vec<String>>,
    pub namespace: Option<String>,
    pub through_archived: bool,
}

impl Way {
    /// Over the links that hold, between live memories.
    pub fn of(viewer: Viewer) -> Self {
        Self {
            viewer,
            validity: Validity::Now,
            relations: &[],
            observers: None,
            namespace: None,
            through_archived: false,
        }
    }

    /// Whole links, to be read with [`links::decode`].
    pub fn links(&self, heading: Heading, from: &[String]) -> Sql {
        self.narrow(Sql::new(links::SELECT), heading, from)
    }

    /// Only the ids of their ends.
    pub fn ends(&self, heading: Heading, from: &[String]) -> Sql {
        let query = "SELECT source_id, target_id FROM links WHERE tenant_id = @tenant AND removed_at IS NULL";
        self.narrow(Sql::new(query), heading, from)
    }

    fn narrow(&self, query: Sql, heading: Heading, from: &[String]) -> Sql {
        let ((near, far), now) = (heading.ends(), Time::now());
        let mut query = query.push(" AND ").push(near).within(from);
        query = match self.validity {
            Validity::Now => links::holding(query, now),
            Validity::At(time) => query
                .push(" AND COALESCE(valid_from, created_at) <= ?")
                .push(links::NOT_ENDED)
                .bind(time)
                .bind(time),
            Validity::Ever => query,
        };
        if !self.relations.is_empty() {
            query = query.and_among("relation", self.relations.iter().map(Relation::to_string));
        }
        if let Some(observers) = &self.observers {
            query = query.and_among("observed_by", observers);
        }
        // A scalar subquery is a probe for each link. A join, on a table that was never analysed, may be a scan.
        query =
            query.push(" AND (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = links.").push(far);
        query = if self.through_archived { query } else { memories::live(query, now) };
        self.viewer.restrict(query).and_if("(namespace || '') = ?", self.namespace.as_ref()).push(") = 1")
    }
}
