//! The `projects` and `project_members` tables.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Scope, Tier};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::args;
use crate::db::{Conn, Sql, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Project,
    Table { name: "projects", key: &["namespace"], columns: &["settings", "stamp"] },
);
pub const MEMBERS: AuditedTable = AuditedTable::new(
    RecordKind::Member,
    Table {
        name: "project_members",
        key: &["principal", "namespace"],
        columns: &["stamp", "removed_at", "known_revocation"],
    },
);

#[derive(Clone, Debug)]
pub struct Project {
    pub namespace: String,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ProjectSettings)]
pub struct Settings {
    pub default_scope: Scope,
    pub default_tier: Tier,
    pub require_signatures: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { default_scope: Scope::Project, default_tier: Tier::Long, require_signatures: false }
    }
}

/// Creates or updates a project, or deletes it if `settings` is `None`.
pub fn put(txn: &mut WriteTxn, actor: &str, namespace: &str, settings: Option<Settings>) -> Result<()> {
    let row = args![namespace, settings.as_ref().map(serde_json::to_string).transpose()?, txn.acl_stamp()];
    AUDITED.put(txn, actor, if settings.is_some() { "settle" } else { "dissolve" }, row);
    Ok(())
}

pub async fn put_member(
    txn: &mut WriteTxn,
    actor: &str,
    namespace: &str,
    principal: &str,
    is_member: bool,
) -> Result<()> {
    let query = Sql::new(
        "SELECT MAX(COALESCE(removed_at, known_revocation)) AS stamp FROM project_members \
         WHERE tenant_id = @tenant AND principal = ? AND namespace = ?",
    );
    let revocation = txn.conn().one(query.bind(principal).bind(namespace)).await?.optional_time("stamp")?;
    let stamp = txn.acl_stamp();
    let row = args![principal, namespace, stamp, Some(stamp).filter(|_| !is_member), revocation];
    MEMBERS.put(txn, actor, if is_member { "join" } else { "leave" }, row);
    Ok(())
}

/// Loads all projects sorted by namespace, so that each comes after its ancestors.
pub(super) async fn all(conn: &mut Conn) -> Result<Vec<Project>> {
    let query = AUDITED.table.select().push(" AND settings IS NOT NULL ORDER BY namespace");
    conn.map(query, |row| Ok(Project { namespace: row.get("namespace")?, settings: row.json("settings")? }))
        .await
}

/// Loads the current memberships as (principal, project) pairs.
pub(super) async fn memberships(conn: &mut Conn) -> Result<Vec<(String, String)>> {
    let query = MEMBERS.table.select().push(" AND removed_at IS NULL ORDER BY namespace");
    conn.map(query, |row| Ok((row.get("principal")?, row.get("namespace")?))).await
}
