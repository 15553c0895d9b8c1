//! The `principals` table: registered agents, and what an admin has settled about each.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Classification, Object, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::quotas;
use crate::args;
use crate::db::{Arg, Conn, Row, Table};
use crate::journal::{Commit, RecordKind, Register};

pub const REGISTER: Register = Register::new(
    RecordKind::Principal,
    Table {
        name: "principals",
        key: &["id"],
        columns: &["agent_type", "capabilities", "registered_at", "stamp", "standing", "changed_at"],
    },
);

#[derive(Clone)]
pub struct Principal {
    pub id: String,
    pub agent_type: String,
    pub capabilities: Vec<String>,
    pub registered_at: Time,
    pub stamp: Time,
    pub standing: Standing,
    /// For each of its [`Self::facts`] that has ever been changed.
    pub changed_at: BTreeMap<String, Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Standing {
    /// Its place for the team, unit and org scopes. If null, its id.
    pub position: Option<String>,
    pub clearance: Classification,
    /// Whether it reaches only the namespaces of its grants and projects.
    pub confined: bool,
    pub require_signatures: bool,
    /// The one issuer whose tokens may name it.
    pub issuer: Option<String>,
    pub disabled_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<super::SignIn>,
}

/// For one who has not said what it is.
pub fn default_type(id: &str) -> &'static str {
    if id.starts_with("ai:") { "ai:agent" } else { "human" }
}

impl Principal {
    pub fn new(id: &str, now: Time) -> Self {
        Self {
            id: id.to_owned(),
            agent_type: default_type(id).to_owned(),
            capabilities: Vec::new(),
            registered_at: now,
            stamp: now,
            standing: Standing::default(),
            changed_at: BTreeMap::new(),
        }
    }

    /// The one with this id, or else a new one that is not yet written.
    pub async fn find_or_new(commit: &mut Commit, id: &str) -> Result<Self> {
        Ok(find(commit.conn(), id).await?.unwrap_or_else(|| Self::new(id, commit.stamp())))
    }

    fn facts(&self) -> Result<Object> {
        let mut facts: Object = serde_json::from_value(serde_json::to_value(&self.standing)?)?;
        facts.entry("sign_in").or_insert(serde_json::Value::Null);
        facts.insert("agent_type".to_owned(), self.agent_type.as_str().into());
        facts.insert("capabilities".to_owned(), self.capabilities.clone().into());
        Ok(facts)
    }

    pub async fn put(&self, commit: &mut Commit, actor: &str, action: &'static str) -> Result<()> {
        let before = Self::find_or_new(commit, &self.id).await?.facts()?;
        let mut next = Self { stamp: commit.stamp_right().max(self.stamp.just_after()), ..self.clone() };
        let changed = self.facts()?.into_iter().filter(|(fact, value)| before[fact] != *value);
        next.changed_at.extend(changed.map(|(fact, _)| (fact, next.stamp)));
        REGISTER.put(commit, actor, action, next.encode()?);
        Ok(())
    }

    /// Takes each fact from whichever changed it last. So an agent that registers at one site cannot
    /// undo its being disabled at another.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let (own, others, unset) = (self.facts()?, other.facts()?, Self::new(&self.id, self.stamp).facts()?);
        let (mut facts, mut changed_at) = (Object::new(), BTreeMap::new());
        for (fact, unset) in unset {
            let version = |side: &Self, facts: &Object| {
                (side.changed_at.get(&fact).copied(), facts[&fact] != unset, facts[&fact].to_string())
            };
            let (stamp, _, value) = version(self, &own).max(version(other, &others));
            changed_at.extend(stamp.map(|stamp| (fact.clone(), stamp)));
            facts.insert(fact, serde_json::from_str(&value)?);
        }
        Ok(Self {
            id: self.id.clone(),
            agent_type: serde_json::from_value(facts["agent_type"].take())?,
            capabilities: serde_json::from_value(facts["capabilities"].take())?,
            registered_at: self.registered_at.min(other.registered_at),
            stamp: self.stamp.max(other.stamp),
            standing: serde_json::from_value(facts.into())?,
            changed_at,
        })
    }

    pub fn encode(&self) -> Result<Vec<Arg>> {
        let standing = Some(&self.standing).filter(|standing| **standing != Standing::default());
        let changed_at = Some(&self.changed_at).filter(|stamps| !stamps.is_empty());
        Ok(args![
            &self.id,
            &self.agent_type,
            serde_json::to_string(&self.capabilities)?,
            self.registered_at,
            self.stamp,
            standing.map(serde_json::to_string).transpose()?,
            changed_at.map(serde_json::to_string).transpose()?,
        ])
    }
}

fn decode(row: &Row) -> Result<Principal> {
    Ok(Principal {
        id: row.get("id")?,
        agent_type: row.get("agent_type")?,
        capabilities: row.json("capabilities")?,
        registered_at: row.time("registered_at")?,
        stamp: row.time("stamp")?,
        standing: row.optional_json("standing")?.unwrap_or_default(),
        changed_at: row.optional_json("changed_at")?.unwrap_or_default(),
    })
}

pub async fn find(conn: &mut Conn, id: &str) -> Result<Option<Principal>> {
    Ok(conn.map(REGISTER.table.select().push(" AND id = ?").bind(id), decode).await?.pop())
}

pub async fn all(conn: &mut Conn) -> Result<Vec<Principal>> {
    conn.map(REGISTER.table.select().push(" ORDER BY id"), decode).await
}

/// Of those about whom anything is settled.
pub(super) async fn standings(conn: &mut Conn) -> Result<Vec<(String, Standing)>> {
    let query = REGISTER.table.select().push(" AND standing IS NOT NULL");
    conn.map(query, |row| Ok((row.get("id")?, row.json("standing")?))).await
}

/// Whether it is registered or has written anything. If not, its name may be misspelt.
pub async fn is_known(conn: &mut Conn, id: &str) -> Result<bool> {
    Ok(find(conn, id).await?.is_some() || !quotas::usage(conn, quotas::ALL, Some(&[id])).await?.is_empty())
}
