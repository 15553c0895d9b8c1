//! The `grants` table: principals' rights to namespaces.

use crate::db::{Conn, Row, Table, args};
use crate::error::Result;
use crate::journal::{Commit, RecordKind, Register};
use crate::model::{Grant, Permission};

pub const REGISTER: Register = Register::new(
    RecordKind::Grant,
    Table { name: "grants", key: &["principal", "namespace"], columns: &["permission", "stamp"] },
);

/// No permission revokes the grant.
pub fn put(
    commit: &mut Commit,
    actor: &str,
    principal: &str,
    namespace: &str,
    permission: Option<Permission>,
) {
    let row =
        args![principal, namespace, permission.map(|permission| permission.to_string()), commit.stamp()];
    REGISTER.put(commit, actor, if permission.is_some() { "grant" } else { "revoke" }, row);
}

/// Each with its principal, in order.
pub async fn all(conn: &mut Conn) -> Result<Vec<(String, Grant)>> {
    let decode = |row: &Row| {
        Ok((
            row.get("principal")?,
            Grant { namespace: row.get("namespace")?, permission: row.word("permission")? },
        ))
    };
    conn.map(
        REGISTER.table.select().push(" AND permission IS NOT NULL ORDER BY principal, namespace"),
        decode,
    )
    .await
}
