//! How far this site has got with each peer. Its replicas share that, and a restore takes it back
//! along with the records.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use ai_memory_store::args;
use ai_memory_store::db::{Conn, Row, Sql, Table};
use ai_memory_store::journal::{Commit, SingleChange};

use super::feed::Bookmark;
use super::quarantine::{self, Lane};
use super::{Direction, Key, Refusal};

pub const TABLE: Table =
    Table { name: "peer_cursors", key: &["peer", "direction"], columns: &["bookmark", "repaired_at"] };

pub struct Progress {
    pub bookmark: Bookmark,
    pub repaired_at: Option<Time>,
}

pub async fn load(conn: &mut Conn, (peer, direction): Lane<'_>) -> Result<Option<Progress>> {
    let query = TABLE.select().push(" AND peer = ? AND direction = ?").bind(peer).bind(direction.to_string());
    let decode = |row: &Row| {
        Ok(Progress { bookmark: row.json("bookmark")?, repaired_at: row.optional_time("repaired_at")? })
    };
    Ok(conn.map(query, decode).await?.pop())
}

/// What came of carrying some records.
pub struct Advance {
    pub peer: String,
    pub direction: Direction,
    pub bookmark: Option<Bookmark>,
    pub tried: Vec<Key>,
    pub refused: Vec<Refusal>,
}

impl SingleChange for Advance {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let Self { peer, direction, bookmark, tried, refused } = self;
        if let Some(bookmark) = bookmark {
            let row = args![peer, direction.to_string(), serde_json::to_string(bookmark)?, None::<Time>];
            commit.stage(TABLE.merge(vec![row], "bookmark = excluded.bookmark"));
        }
        quarantine::update(commit, (peer, *direction), tried.iter().collect(), refused).await
    }
}

/// Notes when a peer's digests were compared. No time makes a comparison due.
pub struct Repaired(pub String, pub Option<Time>);

impl SingleChange for Repaired {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let note = Sql::new("UPDATE peer_cursors SET repaired_at = ? WHERE tenant_id = @tenant AND peer = ?");
        commit.stage([note.bind(self.1).bind(&self.0)]);
        Ok(())
    }
}
