//! Stores how far this site has synced with each peer. The progress is in the database, so replicas share it,
//! and a restore rolls it back together with the records.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use ai_memory_store::args;
use ai_memory_store::db::{Conn, Row, Sql, Table};
use ai_memory_store::journal::{SingleChange, WriteTxn};

use super::feed::Bookmark;
use super::quarantine::{self, PeerDirection};
use super::{Direction, Key, Refusal};

pub const TABLE: Table =
    Table { name: "peer_cursors", key: &["peer", "direction"], columns: &["bookmark", "repaired_at"] };

pub struct Progress {
    pub bookmark: Bookmark,
    pub repaired_at: Option<Time>,
}

pub async fn load(conn: &mut Conn, (peer, direction): PeerDirection<'_>) -> Result<Option<Progress>> {
    let query = TABLE.select().push(" AND peer = ? AND direction = ?").bind(peer).bind(direction.to_string());
    let decode = |row: &Row| {
        Ok(Progress { bookmark: row.json("bookmark")?, repaired_at: row.optional_time("repaired_at")? })
    };
    Ok(conn.map(query, decode).await?.pop())
}

/// Saves the result of syncing a batch of records: the new bookmark, if any, and the changes to the
/// quarantine.
pub struct SaveProgress {
    pub peer: String,
    pub direction: Direction,
    pub bookmark: Option<Bookmark>,
    pub tried: Vec<Key>,
    pub refused: Vec<Refusal>,
}

impl SingleChange for SaveProgress {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let Self { peer, direction, bookmark, tried, refused } = self;
        if let Some(bookmark) = bookmark {
            let row = args![peer, direction.to_string(), serde_json::to_string(bookmark)?, None::<Time>];
            txn.stage(TABLE.merge(vec![row], "bookmark = excluded.bookmark"));
        }
        quarantine::update(txn, (peer, *direction), tried.iter().collect(), refused).await
    }
}

/// Records when digests were last compared with the named peer. `None` makes a comparison due.
pub struct SetRepairTime(pub String, pub Option<Time>);

impl SingleChange for SetRepairTime {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let note = Sql::new("UPDATE peer_cursors SET repaired_at = ? WHERE tenant_id = @tenant AND peer = ?");
        txn.stage([note.bind(self.1).bind(&self.0)]);
        Ok(())
    }
}
