//! The quarantine of records that this site or a peer refused. Only their keys are stored, and a retry
//! fetches the record's current state.

use std::collections::{BTreeMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, digest, truncate_bytes};
use ai_memory_store::args;
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Row, Sql, Table};
use ai_memory_store::journal::WriteTxn;

use super::{Direction, Key, Refusal};

pub const TABLE: Table = Table {
    name: "quarantine",
    key: &["peer", "direction", "id"],
    columns: &["record", "reason", "since", "tried_at"],
};
/// The most quarantined records for one peer and direction. Further ones are left for a digest comparison to
/// find.
const MAX_QUARANTINED: usize = 10_000;
const MAX_REASON_BYTES: usize = 1000;

/// A peer's name, and the direction in which records are sent.
pub type PeerDirection<'a> = (&'a str, Direction);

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

fn for_peer_direction(query: Sql, (peer, direction): PeerDirection) -> Sql {
    query.push(" AND peer = ? AND direction = ?").bind(peer).bind(direction.to_string())
}

pub async fn count(conn: &mut Conn, peer_direction: PeerDirection<'_>) -> Result<usize> {
    let query = Sql::new("SELECT COUNT(*) AS count FROM quarantine WHERE tenant_id = @tenant");
    Ok(conn.one(for_peer_direction(query, peer_direction)).await?.get::<i64>("count")? as usize)
}

/// Quarantines the `refused` records, and releases the `tried` records that were not refused.
pub async fn update(
    txn: &mut WriteTxn,
    peer_direction: PeerDirection<'_>,
    tried: Vec<&Key>,
    refused: &[Refusal],
) -> Result<()> {
    let query = Sql::new("SELECT id FROM quarantine WHERE tenant_id = @tenant");
    let quarantined: HashSet<String> = txn
        .conn()
        .map(for_peer_direction(query, peer_direction), |row| row.get("id"))
        .await?
        .into_iter()
        .collect();
    let refused: BTreeMap<String, &Refusal> =
        refused.iter().map(|refusal| (id_of(&refusal.key), refusal)).collect();
    let released = tried.into_iter().filter(|_| !quarantined.is_empty()).map(id_of);
    let released: Vec<String> =
        released.filter(|id| quarantined.contains(id) && !refused.contains_key(id)).collect();
    let release =
        for_peer_direction(Sql::new("DELETE FROM quarantine WHERE tenant_id = @tenant"), peer_direction)
            .push(" AND id");
    txn.stage(released.chunks(IDS_PER_QUERY).map(|ids| release.clone().in_list(ids)));

    let (peer, direction) = peer_direction;
    let now = Time::now();
    let mut room = MAX_QUARANTINED.saturating_sub(quarantined.len() - released.len().min(quarantined.len()));
    let mut rows = Vec::new();
    for (id, Refusal { key, reason }) in refused {
        let reason = truncate_bytes(reason, MAX_REASON_BYTES).replace(char::is_control, " ");
        if !quarantined.contains(&id) {
            let Some(left) = room.checked_sub(1) else { continue };
            room = left;
            tracing::debug!(peer, %direction, kind = key.kind, "a record is in quarantine: {reason}");
        }
        rows.push(args![peer, direction.to_string(), id, serde_json::to_string(key)?, reason, now, now]);
    }
    txn.stage(TABLE.merge(rows, "reason = excluded.reason, tried_at = excluded.tried_at"));
    Ok(())
}

fn decode(row: &Row) -> Result<Quarantined> {
    Ok(Quarantined {
        peer: row.get("peer")?,
        direction: row.parse("direction")?,
        key: row.json("record")?,
        reason: row.get("reason")?,
        since: row.time("since")?,
    })
}

/// Returns the keys of up to `limit` quarantined records, least recently tried first.
pub async fn next_to_retry(
    conn: &mut Conn,
    peer_direction: PeerDirection<'_>,
    limit: usize,
) -> Result<Vec<Key>> {
    let query =
        for_peer_direction(TABLE.select(), peer_direction).push(" ORDER BY tried_at LIMIT ?").bind(limit);
    conn.map(query, |row| row.json("record")).await
}

/// Lists up to `limit` quarantined records, oldest first.
pub async fn list(conn: &mut Conn, limit: usize) -> Result<Vec<Quarantined>> {
    conn.map(TABLE.select().push(" ORDER BY since, id LIMIT ?").bind(limit), decode).await
}
