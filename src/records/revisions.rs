//! The `revisions` table, which is the truth about a memory, and `tombstones`, which end one.

use std::collections::HashMap;

use crate::db::{Arg, Conn, IDS_PER_QUERY, Row, Sql, Table, args};
use crate::error::Result;
use crate::journal::RecordKind;
use crate::model::{Memory, Revision, SealedRevision, Time};

pub const TABLE: Table =
    Table { name: "revisions", key: &["memory_id", "id"], columns: &["stamp", "salt", "body"] };
pub const TOMBSTONES: Table =
    Table { name: "tombstones", key: &["kind", "id"], columns: &["born_in", "stamp"] };

pub fn encode(revision: SealedRevision) -> Vec<Arg> {
    args![revision.memory_id, revision.id, revision.stamp, &revision.salt[..], revision.body]
}

pub fn tombstone(memory: &Memory, stamp: Time) -> Vec<Arg> {
    args![RecordKind::Memory.to_string(), &memory.id, &memory.state.born_in, stamp]
}

/// A page of a memory's revisions with their ids, newest first.
pub async fn page(
    conn: &mut Conn,
    memory_id: &str,
    limit: usize,
    offset: usize,
) -> Result<Vec<(String, Revision)>> {
    let query = Sql::new(
        "SELECT id, body FROM revisions WHERE tenant_id = @tenant AND memory_id = ? AND body IS NOT NULL \
         ORDER BY stamp DESC, id DESC LIMIT ? OFFSET ?",
    );
    conn.map(query.bind(memory_id).bind(limit).bind(offset), |row| Ok((row.get("id")?, row.json("body")?)))
        .await
}

/// By memory, the last revision that was made by `time`, with its id.
pub async fn heads_at(
    conn: &mut Conn,
    memory_ids: &[String],
    time: Time,
) -> Result<HashMap<String, (String, Revision)>> {
    let mut heads = HashMap::new();
    for ids in memory_ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT memory_id, id, body FROM revisions AS head WHERE tenant_id = @tenant AND body IS NOT NULL \
             AND stamp = (SELECT MAX(stamp) FROM revisions \
             WHERE tenant_id = @tenant AND memory_id = head.memory_id AND stamp <= ?) AND memory_id",
        );
        let decode = |row: &Row| Ok((row.get("memory_id")?, (row.get("id")?, row.json("body")?)));
        heads.extend(conn.map(query.bind(time).within(ids), decode).await?);
    }
    Ok(heads)
}
