//! The `standards` table: the memory that guides each namespace, and the policy that governs it.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Features, Policy};
use serde::{Deserialize, Serialize};

use crate::args;
use crate::db::{Conn, Table};
use crate::journal::{Commit, RecordKind, Register};

pub const REGISTER: Register = Register::new(
    RecordKind::Standard,
    Table { name: "standards", key: &["namespace"], columns: &["terms", "stamp"] },
);

/// Stands for every namespace.
pub const EVERYWHERE: &str = "*";
const MAX_PARENTS: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standard {
    pub memory_id: String,
    /// The memory's, when it became the standard.
    pub owner: String,
    pub set_by: String,
    pub is_by_an_admin: bool,
    pub parent: Option<String>,
    /// A copy, so that editing or deleting the memory lifts no policy.
    pub policy: Option<Policy>,
}

/// By namespace.
#[derive(Debug, Default)]
pub struct Standards(pub BTreeMap<String, Standard>);

impl Standards {
    pub(super) async fn load(conn: &mut Conn) -> Result<Self> {
        let query = REGISTER.table.select().push(" AND terms IS NOT NULL");
        let rows = conn.map(query, |row| Ok((row.get("namespace")?, row.json("terms")?))).await?;
        Ok(Self(rows.into_iter().collect()))
    }

    /// The namespaces whose standards hold in this one, from the most general to itself.
    pub fn chain<'a>(&'a self, namespace: &'a str) -> Vec<&'a str> {
        let mut chain = vec![namespace];
        chain.extend(namespace.rmatch_indices('/').map(|(end, _)| &namespace[..end]));
        let parent_of = |namespace: &&str| self.0.get(*namespace)?.parent.as_deref();
        let parents = std::iter::successors(chain.iter().find_map(parent_of), parent_of);
        for parent in parents.take(MAX_PARENTS).chain([EVERYWHERE]) {
            if !chain.contains(&parent) {
                chain.push(parent);
            }
        }
        chain.reverse();
        chain
    }

    /// Those of the nearest policy, but a writer's raises no admin's limit on depth.
    pub fn features(&self, namespace: &str) -> Features {
        let all = self.governing(namespace).into_iter().map(|(.., policy)| policy.features());
        let bounded = |near: Features, above: Features| {
            let mut features = near;
            features.max_reflection_depth = near.max_reflection_depth.min(above.max_reflection_depth);
            features.skill_promotion_min_depth =
                near.skill_promotion_min_depth.max(above.skill_promotion_min_depth);
            features
        };
        all.reduce(bounded).unwrap_or_default()
    }

    /// The nearest policy that reaches the namespace, and where it is set. A writer's lifts no admin's,
    /// so it is followed by the nearest of those.
    pub fn governing<'a>(&'a self, namespace: &'a str) -> Vec<(&'a str, &'a Standard, &'a Policy)> {
        let mut reaching = self.chain(namespace).into_iter().rev().filter_map(|place| {
            let standard = self.0.get(place)?;
            let policy = standard.policy.as_ref().filter(|policy| policy.inherit || place == namespace)?;
            Some((place, standard, policy))
        });
        let Some(nearest) = reaching.next() else { return Vec::new() };
        let above = reaching.find(|(_, standard, _)| standard.is_by_an_admin && !nearest.1.is_by_an_admin);
        [nearest].into_iter().chain(above).collect()
    }
}

/// No standard clears it.
pub fn put(commit: &mut Commit, actor: &str, namespace: &str, standard: Option<&Standard>) -> Result<()> {
    let row = args![namespace, standard.map(serde_json::to_string).transpose()?, commit.stamp_right()];
    REGISTER.put(commit, actor, if standard.is_some() { "set" } else { "clear" }, row);
    Ok(())
}
