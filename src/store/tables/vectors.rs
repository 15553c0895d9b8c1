//! The `vectors` table, and each tenant's choice of embedding model.
//!
//! A row always matches its memory's current text, because the transaction that changes the text deletes the
//! row.

use std::collections::HashMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Classification, Space, State, TenantId, Vectors};
use serde::{Deserialize, Serialize};

use crate::args;
use crate::db::{Conn, Db, Row, Sql, Table};
use crate::journal::{Cursor, Entry, RecordKind, SingleChange, WriteTxn};

pub const TABLE: Table = Table { name: "vectors", key: &["memory_id", "space"], columns: &["passages"] };
/// The start of a statement that deletes memories' vectors, to be continued with [`Sql::in_list`].
pub const DELETE: &str = "DELETE FROM vectors WHERE tenant_id = @tenant AND memory_id";
const ACTOR: &str = "embedder";

/// Loads the vectors of these memories, as (memory id, embedding space, passage vectors).
pub async fn load(conn: &mut Conn, ids: &[String]) -> Result<Vec<(String, Space, Vec<u8>)>> {
    let query =
        Sql::new("SELECT memory_id, space, passages FROM vectors WHERE tenant_id = @tenant AND memory_id");
    conn.map(query.in_list(ids), |row| {
        Ok((row.get("memory_id")?, Space(row.get("space")?), row.get("passages")?))
    })
    .await
}

/// Returns the ids of the memories that have no vectors in this space, limited to `among` if given. Session
/// records are skipped, and so are memories above `max_classification`, which this model may not see.
pub async fn unembedded_ids(
    conn: &mut Conn,
    (space, max_classification): (Space, Classification),
    among: Option<&[String]>,
) -> Result<Vec<String>> {
    let query = Sql::new(
        "SELECT id FROM memories WHERE tenant_id = @tenant AND NOT EXISTS \
         (SELECT 1 FROM vectors WHERE tenant_id = @tenant AND memory_id = memories.id AND space = ?)",
    )
    .bind(space.0);
    let query = super::memories::exclude_session_namespaces(
        query.push(" AND classification <= ?").bind(max_classification as u8),
    );
    conn.map(if let Some(ids) = among { query.push(" AND id").in_list(ids) } else { query }, |row| {
        row.get("id")
    })
    .await
}

/// Counts the memories that have vectors from no model.
pub async fn count_never_embedded(conn: &mut Conn) -> Result<usize> {
    let query = Sql::new(
        "SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant AND NOT EXISTS \
         (SELECT 1 FROM vectors WHERE tenant_id = @tenant AND memory_id = memories.id)",
    );
    let count: i64 = conn.one(super::memories::exclude_session_namespaces(query)).await?.get("count")?;
    Ok(count as usize)
}

pub struct Embedded {
    pub memory_id: String,
    pub revision: String,
    /// The version that was embedded. Merging a peer's edit can change the text without changing the
    /// revision, but it does change the version.
    pub version: i64,
    pub vectors: Vectors,
}

/// A change that stores vectors, for those memories that have not changed since they were read.
pub struct StoreVectors {
    pub space: Space,
    pub rows: Vec<Embedded>,
}

impl SingleChange for StoreVectors {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let query = Sql::new(
            "SELECT revision, CASE WHEN rivals IS NOT NULL OR merged_revisions IS NOT NULL THEN state END AS merged \
             FROM memories WHERE tenant_id = @tenant AND id",
        );
        let query = query.in_list(self.rows.iter().map(|row| &row.memory_id));
        let decode = |row: &Row| Ok((row.get("revision")?, row.optional_json("merged")?));
        let heads = HashMap::<String, Option<State>>::from_iter(txn.conn().map(query, decode).await?);
        let is_current = |row: &&Embedded| {
            let head = heads.get(&row.revision);
            head.is_some_and(|merged| merged.as_ref().is_none_or(|state| state.fields.version == row.version))
        };
        let current = || self.rows.iter().filter(is_current);
        let rows = current().map(|row| args![&row.memory_id, self.space.0, &row.vectors.bytes[..]]);
        txn.stage(TABLE.upsert(rows.collect()));
        record(txn, "embed", current().map(|row| row.memory_id.clone()).collect());
        Ok(())
    }
}

/// A change that deletes the vectors in all other embedding spaces, for up to `limit` memories.
pub struct DropOtherSpaces {
    /// The choice of model that makes the other spaces unnecessary. The change fails if it is no longer
    /// current.
    pub choice: EmbedderChoice,
    pub space: Space,
    pub limit: usize,
}

impl SingleChange for DropOtherSpaces {
    /// The number of memories that had vectors in other spaces.
    type Outcome = usize;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<usize> {
        self.choice.require_unchanged(txn).await?;
        let query = Sql::new(
            "SELECT DISTINCT memory_id FROM vectors WHERE tenant_id = @tenant AND space <> ? LIMIT ?",
        );
        let query = query.bind(self.space.0).bind(self.limit);
        let ids: Vec<String> = txn.conn().map(query, |row| row.get("memory_id")).await?;
        if !ids.is_empty() {
            txn.stage([Sql::new(DELETE).in_list(&ids).push(" AND space <> ?").bind(self.space.0)]);
        }
        let count = ids.len();
        record(txn, "drop_vectors", ids);
        Ok(count)
    }
}

/// A change that deletes all-zero vectors, so that their memories are embedded again. Earlier builds stored
/// those after a transient error.
pub struct DropZeroVectors;

impl SingleChange for DropZeroVectors {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let query = Sql::new(
            "SELECT memory_id FROM vectors WHERE tenant_id = @tenant AND substr(passages, 5, 32) = ?",
        );
        let ids: Vec<String> =
            txn.conn().map(query.bind(&[0_u8; 32][..]), |row| row.get("memory_id")).await?;
        txn.stage(ids.chunks(crate::db::IDS_PER_QUERY).map(|ids| Sql::new(DELETE).in_list(ids)));
        record(txn, "drop_vectors", ids);
        Ok(())
    }
}

fn record(txn: &mut WriteTxn, action: &'static str, ids: Vec<String>) {
    if !ids.is_empty() {
        txn.record(Entry::new(ACTOR, RecordKind::Vector, action, ids));
    }
}

/// The embedding model that serves a tenant's recalls, and the one that is being prepared to replace it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EmbedderChoice {
    /// The configured model at the time of this choice. If the settings have changed since, they override the
    /// choice.
    configured: String,
    pub serving: String,
    pub next: Option<String>,
}

impl EmbedderChoice {
    pub async fn load(conn: &mut Conn, configured: &str) -> Result<Self> {
        let row = conn.one(Sql::new("SELECT embedding_choice FROM tenants WHERE id = @tenant")).await?;
        Self::decode(&row, configured)
    }

    /// Loads every tenant's choice, with its journal head.
    pub async fn load_all(db: &Db, configured: &str) -> Result<Vec<(TenantId, Cursor, Self)>> {
        let query = Sql::new(
            "SELECT id, journal_position, journal_hash, embedding_choice FROM tenants WHERE status <> 'erased'",
        );
        let decode = |row: &Row| {
            Ok((TenantId(row.parse("id")?), Cursor::from_tenant_row(row)?, Self::decode(row, configured)?))
        };
        db.global().await?.map(query, decode).await
    }

    fn decode(row: &Row, configured: &str) -> Result<Self> {
        let stored = row.get::<Option<String>>("embedding_choice")?;
        let stored = stored.map(|json| serde_json::from_str::<Self>(&json)).transpose()?;
        let plain = || Self { configured: configured.to_owned(), serving: configured.to_owned(), next: None };
        Ok(stored.filter(|choice| choice.configured == configured).unwrap_or_else(plain))
    }

    async fn require_unchanged(&self, txn: &mut WriteTxn) -> Result<()> {
        let stands = Self::load(txn.conn(), &self.configured).await? == *self;
        if stands {
            Ok(())
        } else {
            Err(Error::conflict("another `reembed` has chosen another model meanwhile"))
        }
    }

    /// Returns the model that will serve once any switch is complete.
    pub fn target(&self) -> &str {
        self.next.as_ref().unwrap_or(&self.serving)
    }
}

pub struct SetEmbedderChoice {
    pub from: EmbedderChoice,
    pub to: EmbedderChoice,
}

impl SingleChange for SetEmbedderChoice {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        self.from.require_unchanged(txn).await?;
        let update = Sql::new("UPDATE tenants SET embedding_choice = ? WHERE id = @tenant");
        txn.stage([update.bind(serde_json::to_string(&self.to)?)]);
        Ok(())
    }
}
