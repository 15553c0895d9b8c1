//! The `standards` table: the memory that guides each namespace, and the policy that governs it.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Features, Policy};
use serde::{Deserialize, Serialize};

use crate::args;
use crate::db::{Conn, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Standard,
    Table { name: "standards", key: &["namespace"], columns: &["terms", "stamp"] },
);

/// The namespace key of the standard that applies to every namespace.
pub const ALL_NAMESPACES: &str = "*";
const MAX_PARENTS: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standard {
    pub memory_id: String,
    /// The memory's owner at the time that it became the standard.
    pub owner: String,
    pub set_by: String,
    pub is_by_an_admin: bool,
    pub parent: Option<String>,
    /// A copy of the memory's policy, so that editing or deleting the memory does not lift the policy.
    pub policy: Option<Policy>,
}

/// A tenant's standards, by namespace.
#[derive(Debug, Default)]
pub struct Standards(pub BTreeMap<String, Standard>);

impl Standards {
    pub(super) async fn load(conn: &mut Conn) -> Result<Self> {
        let query = AUDITED.table.select().push(" AND terms IS NOT NULL");
        let rows = conn.map(query, |row| Ok((row.get("namespace")?, row.json("terms")?))).await?;
        Ok(Self(rows.into_iter().collect()))
    }

    /// Returns the namespaces whose standards apply to `namespace`, from the most general to the namespace
    /// itself.
    pub fn chain<'a>(&'a self, namespace: &'a str) -> Vec<&'a str> {
        let mut chain = vec![namespace];
        chain.extend(namespace.rmatch_indices('/').map(|(end, _)| &namespace[..end]));
        let parent_of = |namespace: &&str| self.0.get(*namespace)?.parent.as_deref();
        let parents = std::iter::successors(chain.iter().find_map(parent_of), parent_of);
        for parent in parents.take(MAX_PARENTS).chain([ALL_NAMESPACES]) {
            if !chain.contains(&parent) {
                chain.push(parent);
            }
        }
        chain.reverse();
        chain
    }

    /// Returns the features of the nearest policy. A policy set by a writer cannot loosen the depth limits of
    /// one set by an admin.
    pub fn features(&self, namespace: &str) -> Features {
        let all = self.governing_policies(namespace).into_iter().map(|(.., policy)| policy.features());
        let bounded = |near: Features, above: Features| {
            let mut features = near;
            features.max_reflection_depth = near.max_reflection_depth.min(above.max_reflection_depth);
            features.skill_promotion_min_depth =
                near.skill_promotion_min_depth.max(above.skill_promotion_min_depth);
            features
        };
        all.reduce(bounded).unwrap_or_default()
    }

    pub fn extraction_instructions<'a>(&'a self, namespace: &'a str) -> Option<&'a str> {
        let policies = self.chain(namespace).into_iter().rev().filter_map(|place| {
            self.0.get(place)?.policy.as_ref().filter(|policy| policy.inherit || place == namespace)
        });
        policies.into_iter().find_map(Policy::extraction_instructions)
    }

    /// Returns the nearest policy that applies to the namespace, and where it is set. A writer's policy
    /// cannot override an admin's, so it is followed by the nearest policy that an admin set.
    pub fn governing_policies<'a>(&'a self, namespace: &'a str) -> Vec<(&'a str, &'a Standard, &'a Policy)> {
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

/// Sets a namespace's standard, or clears it if `standard` is `None`.
pub fn put(txn: &mut WriteTxn, actor: &str, namespace: &str, standard: Option<&Standard>) -> Result<()> {
    let row = args![namespace, standard.map(serde_json::to_string).transpose()?, txn.acl_stamp()];
    AUDITED.put(txn, actor, if standard.is_some() { "set" } else { "clear" }, row);
    Ok(())
}
