//! The `principals` table: registered agents, and what an admin has settled about each.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::quotas;
use crate::db::{Conn, Row, Table, args};
use crate::error::Result;
use crate::journal::{Commit, RecordKind, Register};
use crate::model::{Classification, Time};

pub const REGISTER: Register = Register::new(
    RecordKind::Principal,
    Table {
        name: "principals",
        key: &["id"],
        columns: &["agent_type", "capabilities", "registered_at", "stamp", "standing"],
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
        }
    }

    /// The one with this id, or else a new one that is not yet written.
    pub async fn find_or_new(commit: &mut Commit, id: &str) -> Result<Self> {
        Ok(find(commit.conn(), id).await?.unwrap_or_else(|| Self::new(id, commit.stamp())))
    }

    pub fn put(&self, commit: &mut Commit, actor: &str, action: &'static str) -> Result<()> {
        let standing = Some(&self.standing).filter(|standing| **standing != Standing::default());
        let standing = standing.map(serde_json::to_string).transpose()?;
        let capabilities = serde_json::to_string(&self.capabilities)?;
        let row =
            args![&self.id, &self.agent_type, capabilities, self.registered_at, commit.stamp(), standing];
        REGISTER.put(commit, actor, action, row);
        Ok(())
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
