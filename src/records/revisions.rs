//! The `revisions` table, which is the truth about a memory, and `tombstones`, which end one.

use crate::db::{Arg, Conn, Sql, Table, args};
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
