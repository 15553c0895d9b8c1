//! The `principals` table: registered agents, and the standing that an admin has given each.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Classification, Object, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::quotas;
use crate::args;
use crate::db::{Arg, Conn, Row, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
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
    pub standing: PrincipalAttributes,
    /// When each of the [`Self::attributes`] last changed, for those that ever have.
    pub changed_at: BTreeMap<String, Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = Standing)]
pub struct PrincipalAttributes {
    /// The principal's position, used for the team, unit and org scopes. If null, the principal's id is used.
    pub position: Option<String>,
    pub clearance: Classification,
    /// Whether the principal can access only the namespaces of its grants and projects.
    pub confined: bool,
    pub require_signatures: bool,
    /// The only issuer whose tokens may authenticate this principal.
    pub issuer: Option<String>,
    pub disabled_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<super::SignIn>,
}

/// Returns the agent type for a principal that has not declared one.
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
            standing: PrincipalAttributes::default(),
            changed_at: BTreeMap::new(),
        }
    }

    /// Loads the principal with this id, or else returns a new one that is not yet stored.
    pub async fn find_or_new(txn: &mut WriteTxn, id: &str) -> Result<Self> {
        Ok(find(txn.conn(), id).await?.unwrap_or_else(|| Self::new(id, txn.stamp())))
    }

    fn attributes(&self) -> Result<Object> {
        let mut attributes: Object = serde_json::from_value(serde_json::to_value(&self.standing)?)?;
        attributes.entry("sign_in").or_insert(serde_json::Value::Null);
        attributes.insert("agent_type".to_owned(), self.agent_type.as_str().into());
        attributes.insert("capabilities".to_owned(), self.capabilities.clone().into());
        Ok(attributes)
    }

    pub async fn put(&self, txn: &mut WriteTxn, actor: &str, action: &'static str) -> Result<()> {
        let before = Self::find_or_new(txn, &self.id).await?.attributes()?;
        let mut next = Self { stamp: txn.acl_stamp().max(self.stamp.just_after()), ..self.clone() };
        let changed = self.attributes()?.into_iter().filter(|(attribute, value)| before[attribute] != *value);
        next.changed_at.extend(changed.map(|(attribute, _)| (attribute, next.stamp)));
        AUDITED.put(txn, actor, action, next.encode()?);
        Ok(())
    }

    /// Merges two sites' copies, taking each attribute from the copy that changed it last. So an agent that
    /// registers at one site cannot undo being disabled at another.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let own = self.attributes()?;
        let others = other.attributes()?;
        let unset = Self::new(&self.id, self.stamp).attributes()?;
        let mut attributes = Object::new();
        let mut changed_at = BTreeMap::new();
        for (attribute, unset) in unset {
            let version = |side: &Self, attributes: &Object| {
                (
                    side.changed_at.get(&attribute).copied(),
                    attributes[&attribute] != unset,
                    attributes[&attribute].to_string(),
                )
            };
            let (stamp, _, value) = version(self, &own).max(version(other, &others));
            changed_at.extend(stamp.map(|stamp| (attribute.clone(), stamp)));
            attributes.insert(attribute, serde_json::from_str(&value)?);
        }
        Ok(Self {
            id: self.id.clone(),
            agent_type: serde_json::from_value(attributes["agent_type"].take())?,
            capabilities: serde_json::from_value(attributes["capabilities"].take())?,
            registered_at: self.registered_at.min(other.registered_at),
            stamp: self.stamp.max(other.stamp),
            standing: serde_json::from_value(attributes.into())?,
            changed_at,
        })
    }

    pub fn encode(&self) -> Result<Vec<Arg>> {
        let standing = Some(&self.standing).filter(|standing| **standing != PrincipalAttributes::default());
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
    Ok(conn.map(AUDITED.table.select().push(" AND id = ?").bind(id), decode).await?.pop())
}

pub async fn all(conn: &mut Conn) -> Result<Vec<Principal>> {
    conn.map(AUDITED.table.select().push(" ORDER BY id"), decode).await
}

/// Loads the standing of each principal that does not have the default one.
pub(super) async fn standings(conn: &mut Conn) -> Result<Vec<(String, PrincipalAttributes)>> {
    let query = AUDITED.table.select().push(" AND standing IS NOT NULL");
    conn.map(query, |row| Ok((row.get("id")?, row.json("standing")?))).await
}

/// Whether the principal is registered or has written anything. If not, its name may be misspelt.
pub async fn is_known(conn: &mut Conn, id: &str) -> Result<bool> {
    Ok(find(conn, id).await?.is_some() || !quotas::usage(conn, quotas::ALL, Some(&[id])).await?.is_empty())
}
