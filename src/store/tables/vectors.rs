//! The `vectors` table, and which model a tenant's vectors come from.
//!
//! A row is for its memory's present text: the commit that changes the text deletes it.

use std::collections::HashMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Classification, Space, State, TenantId, Vectors};
use serde::{Deserialize, Serialize};

use crate::args;
use crate::db::{Conn, Db, Row, Sql, Table};
use crate::journal::{Commit, Cursor, Entry, RecordKind, SingleChange};

pub const TABLE: Table = Table { name: "vectors", key: &["memory_id", "space"], columns: &["passages"] };
/// To be continued with [`Sql::within`].
pub const DELETE: &str = "DELETE FROM vectors WHERE tenant_id = @tenant AND memory_id";
const ACTOR: &str = "embedder";

/// Each memory's id, space and passages.
pub async fn load(conn: &mut Conn, ids: &[String]) -> Result<Vec<(String, Space, Vec<u8>)>> {
    let query =
        Sql::new("SELECT memory_id, space, passages FROM vectors WHERE tenant_id = @tenant AND memory_id");
    conn.map(query.within(ids), |row| {
        Ok((row.get("memory_id")?, Space(row.get("space")?), row.get("passages")?))
    })
    .await
}

/// The ids of the memories with no vectors in this space, of all or of those `among` these.
/// Those above `ceiling` are not for this model.
pub async fn lacking(
    conn: &mut Conn,
    (space, ceiling): (Space, Classification),
    among: Option<&[String]>,
) -> Result<Vec<String>> {
    let query = Sql::new(
        "SELECT id FROM memories WHERE tenant_id = @tenant AND NOT EXISTS \
         (SELECT 1 FROM vectors WHERE tenant_id = @tenant AND memory_id = memories.id AND space = ?)",
    )
    .bind(space.0);
    let query = super::memories::on_stage(query.push(" AND classification <= ?").bind(ceiling as u8));
    conn.map(if let Some(ids) = among { query.push(" AND id").within(ids) } else { query }, |row| {
        row.get("id")
    })
    .await
}

pub struct Embedded {
    pub memory_id: String,
    pub revision: String,
    /// A merge with a peer's edit may change the text under the same revision, but not the same version.
    pub version: i64,
    pub vectors: Vectors,
}

/// Stores the vectors of those memories that have not changed since they were read.
pub struct Attach {
    pub space: Space,
    pub rows: Vec<Embedded>,
}

impl SingleChange for Attach {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let query = Sql::new(
            "SELECT revision, CASE WHEN rivals IS NOT NULL OR merged_revisions IS NOT NULL THEN state END AS merged \
             FROM memories WHERE tenant_id = @tenant AND id",
        );
        let query = query.within(self.rows.iter().map(|row| &row.memory_id));
        let decode = |row: &Row| Ok((row.get("revision")?, row.optional_json("merged")?));
        let heads = HashMap::<String, Option<State>>::from_iter(commit.conn().map(query, decode).await?);
        let is_current = |row: &&Embedded| {
            let head = heads.get(&row.revision);
            head.is_some_and(|merged| merged.as_ref().is_none_or(|state| state.fields.version == row.version))
        };
        let current = || self.rows.iter().filter(is_current);
        let rows = current().map(|row| args![&row.memory_id, self.space.0, &row.vectors.bytes[..]]);
        commit.stage(TABLE.upsert(rows.collect()));
        record(commit, "embed", current().map(|row| row.memory_id.clone()).collect());
        Ok(())
    }
}

/// Deletes the vectors in every other space, of up to `limit` memories.
pub struct KeepOnly {
    /// What makes this space the only one that is needed.
    pub choice: Choice,
    pub space: Space,
    pub limit: usize,
}

impl SingleChange for KeepOnly {
    /// How many memories had any.
    type Outcome = usize;

    async fn decide(&self, commit: &mut Commit) -> Result<usize> {
        self.choice.must_stand(commit).await?;
        let query = Sql::new(
            "SELECT DISTINCT memory_id FROM vectors WHERE tenant_id = @tenant AND space <> ? LIMIT ?",
        );
        let query = query.bind(self.space.0).bind(self.limit);
        let ids: Vec<String> = commit.conn().map(query, |row| row.get("memory_id")).await?;
        if !ids.is_empty() {
            commit.stage([Sql::new(DELETE).within(&ids).push(" AND space <> ?").bind(self.space.0)]);
        }
        let count = ids.len();
        record(commit, "drop_vectors", ids);
        Ok(count)
    }
}

/// Deletes vectors of zeros, so that their memories are embedded again. Earlier builds stored those after a passing error.
pub struct DropBlank;

impl SingleChange for DropBlank {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let query = Sql::new(
            "SELECT memory_id FROM vectors WHERE tenant_id = @tenant AND substr(passages, 5, 32) = ?",
        );
        let ids: Vec<String> =
            commit.conn().map(query.bind(&[0_u8; 32][..]), |row| row.get("memory_id")).await?;
        commit.stage(ids.chunks(crate::db::IDS_PER_QUERY).map(|ids| Sql::new(DELETE).within(ids)));
        record(commit, "drop_vectors", ids);
        Ok(())
    }
}

fn record(commit: &mut Commit, action: &'static str, ids: Vec<String>) {
    if !ids.is_empty() {
        commit.record(Entry::new(ACTOR, RecordKind::Vector, action, ids));
    }
}

/// The model that answers a tenant's recalls, and the one that is being prepared to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// What the settings said when this was chosen. If they say otherwise now, they are the newer word.
    configured: String,
    pub serving: String,
    pub next: Option<String>,
}

impl Choice {
    pub async fn load(conn: &mut Conn, configured: &str) -> Result<Self> {
        let row = conn.one(Sql::new("SELECT embedding_choice FROM tenants WHERE id = @tenant")).await?;
        Self::decode(&row, configured)
    }

    /// Every tenant's, with its journal's head.
    pub async fn of_all(db: &Db, configured: &str) -> Result<Vec<(TenantId, Cursor, Self)>> {
        let query = Sql::new(
            "SELECT id, journal_position, journal_hash, embedding_choice FROM tenants WHERE status <> 'erased'",
        );
        let decode = |row: &Row| {
            Ok((TenantId(row.word("id")?), Cursor::from_tenant_row(row)?, Self::decode(row, configured)?))
        };
        db.global().await?.map(query, decode).await
    }

    fn decode(row: &Row, configured: &str) -> Result<Self> {
        let stored = row.get::<Option<String>>("embedding_choice")?;
        let stored = stored.map(|json| serde_json::from_str::<Self>(&json)).transpose()?;
        let plain = || Self { configured: configured.to_owned(), serving: configured.to_owned(), next: None };
        Ok(stored.filter(|choice| choice.configured == configured).unwrap_or_else(plain))
    }

    async fn must_stand(&self, commit: &mut Commit) -> Result<()> {
        let stands = Self::load(commit.conn(), &self.configured).await? == *self;
        if stands {
            Ok(())
        } else {
            Err(Error::conflict("another `reembed` has chosen another model meanwhile"))
        }
    }

    /// The model that will serve in the end.
    pub fn target(&self) -> &str {
        self.next.as_ref().unwrap_or(&self.serving)
    }
}

pub struct Choose {
    pub from: Choice,
    pub to: Choice,
}

impl SingleChange for Choose {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        self.from.must_stand(commit).await?;
        let update = Sql::new("UPDATE tenants SET embedding_choice = ? WHERE id = @tenant");
        commit.stage([update.bind(serde_json::to_string(&self.to)?)]);
        Ok(())
    }
}
