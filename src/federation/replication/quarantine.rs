//! The records that were refused, here or by a peer. Only their keys are kept: a retry asks for the
//! record again, as it is then.

use std::collections::{BTreeMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, cut, digest};
use ai_memory_store::args;
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Row, Sql, Table};
use ai_memory_store::journal::Commit;

use super::{Direction, Key, Refusal};

pub const TABLE: Table = Table {
    name: "quarantine",
    key: &["peer", "direction", "id"],
    columns: &["record", "reason", "since", "tried_at"],
};
/// For one peer and direction. Any more are left for a comparison of digests to find.
const MAX_HELD: usize = 10_000;
const MAX_REASON_BYTES: usize = 1000;

/// A peer's name, and which way the records were going.
pub type Lane<'a> = (&'a str, Direction);

pub struct Quarantined {
    pub peer: String,
    pub direction: Direction,
    pub key: Key,
    pub reason: String,
    pub since: Time,
}

fn id_of(key: &Key) -> String {
    digest("ai-memory/quarantine/v1", &[key.to_string().as_bytes()]).to_string()
}

fn in_lane(query: Sql, (peer, direction): Lane) -> Sql {
    query.push(" AND peer = ? AND direction = ?").bind(peer).bind(direction.to_string())
}

pub async fn count(conn: &mut Conn, lane: Lane<'_>) -> Result<usize> {
    let query = Sql::new("SELECT COUNT(*) AS count FROM quarantine WHERE tenant_id = @tenant");
    Ok(conn.one(in_lane(query, lane)).await?.get::<i64>("count")? as usize)
}

/// Releases what was `tried` and not refused, and holds what was.
pub async fn update(
    commit: &mut Commit,
    lane: Lane<'_>,
    tried: Vec<&Key>,
    refused: &[Refusal],
) -> Result<()> {
    let query = Sql::new("SELECT id FROM quarantine WHERE tenant_id = @tenant");
    let held: HashSet<String> =
        commit.conn().map(in_lane(query, lane), |row| row.get("id")).await?.into_iter().collect();
    let refused: BTreeMap<String, &Refusal> =
        refused.iter().map(|refusal| (id_of(&refusal.key), refusal)).collect();
    let released = tried.into_iter().filter(|_| !held.is_empty()).map(id_of);
    let released: Vec<String> =
        released.filter(|id| held.contains(id) && !refused.contains_key(id)).collect();
    let release = in_lane(Sql::new("DELETE FROM quarantine WHERE tenant_id = @tenant"), lane).push(" AND id");
    commit.stage(released.chunks(IDS_PER_QUERY).map(|ids| release.clone().within(ids)));

    let ((peer, direction), now) = (lane, Time::now());
    let (mut room, mut rows) =
        (MAX_HELD.saturating_sub(held.len() - released.len().min(held.len())), Vec::new());
    for (id, Refusal { key, reason }) in refused {
        let reason = cut(reason, MAX_REASON_BYTES).replace(char::is_control, " ");
        if !held.contains(&id) {
            let Some(left) = room.checked_sub(1) else { continue };
            room = left;
            tracing::debug!(peer, %direction, kind = key.kind, "a record is in quarantine: {reason}");
        }
        rows.push(args![peer, direction.to_string(), id, serde_json::to_string(key)?, reason, now, now]);
    }
    commit.stage(TABLE.merge(rows, "reason = excluded.reason, tried_at = excluded.tried_at"));
    Ok(())
}

fn decode(row: &Row) -> Result<Quarantined> {
    Ok(Quarantined {
        peer: row.get("peer")?,
        direction: row.word("direction")?,
        key: row.json("record")?,
        reason: row.get("reason")?,
        since: row.time("since")?,
    })
}

/// Those that have waited longest for another try.
pub async fn due(conn: &mut Conn, lane: Lane<'_>, limit: usize) -> Result<Vec<Key>> {
    let query = in_lane(TABLE.select(), lane).push(" ORDER BY tried_at LIMIT ?").bind(limit);
    conn.map(query, |row| row.json("record")).await
}

/// Oldest first.
pub async fn list(conn: &mut Conn, limit: usize) -> Result<Vec<Quarantined>> {
    conn.map(TABLE.select().push(" ORDER BY since, id LIMIT ?").bind(limit), decode).await
}
