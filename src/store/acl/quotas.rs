//! The `quotas` table, with the limits that were set at run time, and `quota_usage`.

use std::collections::HashMap;
use std::ops::AddAssign;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Quota, Time};

use crate::args;
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

/// The key of a total. As a principal it means the whole tenant, and as a namespace it means all namespaces.
pub const ALL: &str = "";
const MICROS_PER_DAY: i64 = 86_400_000_000;

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Quota,
    Table { name: "quotas", key: &["principal"], columns: &["limits", "stamp"] },
);
pub const USAGE: Table = Table {
    name: "quota_usage",
    key: &["principal", "namespace"],
    columns: &["day", "memories", "links", "bytes"],
};

pub fn put(txn: &mut WriteTxn, actor: &str, principal: &str, quota: Quota) -> Result<()> {
    let row = args![principal, serde_json::to_string(&quota)?, txn.acl_stamp()];
    AUDITED.put(txn, actor, "limit", row);
    Ok(())
}

pub(super) async fn all(conn: &mut Conn) -> Result<HashMap<String, Quota>> {
    let set =
        conn.map(AUDITED.table.select(), |row| Ok((row.get("principal")?, row.json("limits")?))).await?;
    Ok(set.into_iter().collect())
}

/// The memories and links created today, and the bytes stored. When used as a delta, `bytes` may be negative.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct UsageCounts {
    pub memories: i64,
    pub links: i64,
    pub bytes: i64,
}

impl AddAssign for UsageCounts {
    fn add_assign(&mut self, more: Self) {
        self.memories += more.memories;
        self.links += more.links;
        self.bytes += more.bytes;
    }
}

pub fn start_of_today() -> Time {
    Time::from_micros(Time::now().micros() / MICROS_PER_DAY * MICROS_PER_DAY)
}

/// Loads the usage in a namespace by principal, for `principals` or else for all. Principals without any
/// usage are omitted.
pub async fn usage(
    conn: &mut Conn,
    namespace: &str,
    principals: Option<&[&str]>,
) -> Result<Vec<(String, UsageCounts)>> {
    let mut query = USAGE.select().push(" AND namespace = ?").bind(namespace);
    if let Some(principals) = principals {
        query = query.push(" AND principal").in_list(principals.iter().copied());
    }
    let today = start_of_today();
    let decode = |row: &Row| {
        let daily = |column| if row.time("day")? >= today { row.get(column) } else { Ok(0) };
        let tally =
            UsageCounts { memories: daily("memories")?, links: daily("links")?, bytes: row.get("bytes")? };
        Ok((row.get("principal")?, tally))
    };
    conn.map(query.push(" ORDER BY principal"), decode).await
}

pub async fn usage_of(conn: &mut Conn, principal: &str, namespace: &str) -> Result<UsageCounts> {
    Ok(usage(conn, namespace, Some(&[principal])).await?.pop().map(|(_, used)| used).unwrap_or_default())
}

/// Returns statements that add these deltas to the usage of each (principal, namespace), without reading it
/// first.
pub fn add(changes: impl Iterator<Item = ((String, String), UsageCounts)>) -> Vec<Sql> {
    let today = start_of_today();
    let rows = changes.map(|((principal, namespace), UsageCounts { memories, links, bytes })| {
        args![principal, namespace, today, memories, links, bytes]
    });
    USAGE.merge(
        rows.collect(),
        "memories = excluded.memories + CASE WHEN quota_usage.day < excluded.day THEN 0 ELSE quota_usage.memories END, \
         links = excluded.links + CASE WHEN quota_usage.day < excluded.day THEN 0 ELSE quota_usage.links END, \
         day = CASE WHEN quota_usage.day < excluded.day THEN excluded.day ELSE quota_usage.day END, \
         bytes = excluded.bytes + quota_usage.bytes",
    )
}
