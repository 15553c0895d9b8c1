//! The `precedents` table: remembered verdicts, which also decide a requester's later requests of the same
//! kind.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Act, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::args;
use crate::db::{Conn, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Precedent,
    Table {
        name: "precedents",
        key: &["principal", "action", "namespace", "held_by"],
        columns: &["terms", "stamp"],
    },
);

/// The requests that a precedent applies to, by principal, act and namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Case {
    /// The principal that makes the request.
    pub principal: String,
    pub action: Act,
    /// The exact namespace, excluding those below it.
    pub namespace: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PrecedentVerdict {
    pub allows: bool,

    pub decided_by: String,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Precedent {
    #[serde(flatten)]
    pub case: Case,
    /// The policy or hook that held the original request. If that policy or hook changes, the precedent is
    /// void.
    pub held_by: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub verdict: PrecedentVerdict,
}

impl Precedent {
    pub fn is_active(&self) -> bool {
        self.verdict.until.is_none_or(|until| until > Time::now())
    }
}

pub(super) async fn all(conn: &mut Conn) -> Result<Vec<Precedent>> {
    let query =
        AUDITED.table.select().push(" AND terms IS NOT NULL ORDER BY principal, action, namespace, held_by");
    conn.map(query, |row| {
        let case = Case {
            principal: row.get("principal")?,
            action: row.parse("action")?,
            namespace: row.get("namespace")?,
        };
        Ok(Precedent { case, held_by: row.get("held_by")?, verdict: row.json("terms")? })
    })
    .await
}

/// Sets a precedent, or withdraws it if `terms` is `None`.
pub fn put(
    txn: &mut WriteTxn,
    actor: &str,
    case: &Case,
    held_by: &str,
    terms: Option<&PrecedentVerdict>,
) -> Result<()> {
    let text = terms.map(serde_json::to_string).transpose()?;
    let row =
        args![&case.principal, case.action.to_string(), &case.namespace, held_by, text, txn.acl_stamp()];
    AUDITED.put(txn, actor, if terms.is_some() { "set" } else { "clear" }, row);
    Ok(())
}
