//! The `grants` table: principals' rights to namespaces.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Grant, Permission};

use crate::args;
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{Commit, RecordKind, Register};

pub const REGISTER: Register = Register::new(
    RecordKind::Grant,
    Table {
        name: "grants",
        key: &["principal", "namespace"],
        columns: &["permission", "stamp", "known_revocation"],
    },
);

/// No permission revokes the grant.
pub async fn put(
    commit: &mut Commit,
    actor: &str,
    principal: &str,
    namespace: &str,
    permission: Option<Permission>,
) -> Result<()> {
    let query = Sql::new(
        "SELECT MAX(CASE WHEN permission IS NULL THEN stamp ELSE known_revocation END) AS stamp FROM grants \
         WHERE tenant_id = @tenant AND principal = ? AND namespace = ?",
    );
    let revocation =
        commit.conn().one(query.bind(principal).bind(namespace)).await?.optional_time("stamp")?;
    let word = permission.map(|permission| permission.to_string());
    let row = args![principal, namespace, word, commit.stamp_right(), revocation];
    REGISTER.put(commit, actor, if permission.is_some() { "grant" } else { "revoke" }, row);
    Ok(())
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
