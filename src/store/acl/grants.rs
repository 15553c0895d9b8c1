//! The `grants` table: principals' rights to namespaces.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Grant, Permission};

use crate::args;
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Grant,
    Table {
        name: "grants",
        key: &["principal", "namespace"],
        columns: &["permission", "stamp", "known_revocation"],
    },
);

/// Sets a principal's grant on a namespace, or revokes it if `permission` is `None`.
pub async fn put(
    txn: &mut WriteTxn,
    actor: &str,
    principal: &str,
    namespace: &str,
    permission: Option<Permission>,
) -> Result<()> {
    let query = Sql::new(
        "SELECT MAX(CASE WHEN permission IS NULL THEN stamp ELSE known_revocation END) AS stamp FROM grants \
         WHERE tenant_id = @tenant AND principal = ? AND namespace = ?",
    );
    let revocation = txn.conn().one(query.bind(principal).bind(namespace)).await?.optional_time("stamp")?;
    let word = permission.map(|permission| permission.to_string());
    let row = args![principal, namespace, word, txn.acl_stamp(), revocation];
    AUDITED.put(txn, actor, if permission.is_some() { "grant" } else { "revoke" }, row);
    Ok(())
}

/// Loads the active grants with their principals, sorted by principal and namespace.
pub async fn all(conn: &mut Conn) -> Result<Vec<(String, Grant)>> {
    let decode = |row: &Row| {
        Ok((
            row.get("principal")?,
            Grant { namespace: row.get("namespace")?, permission: row.parse("permission")? },
        ))
    };
    conn.map(AUDITED.table.select().push(" AND permission IS NOT NULL ORDER BY principal, namespace"), decode)
        .await
}
