//! What each recall returned, and which of that was later cited. Ids and scores only, never a query.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{TenantId, Time};
use parking_lot::Mutex;

use crate::args;
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{Commit, SingleChange, Writer};

pub const RECALLS: Table =
    Table { name: "recalls", key: &["id"], columns: &["principal", "observed_at", "retriever", "hits"] };
pub const CITATIONS: Table =
    Table { name: "recall_citations", key: &["recall_id", "principal", "memory_id"], columns: &["cited_at"] };
/// A tenant's recalls past this many between two saves are not kept.
const MAX_UNSAVED: usize = 10_000;
const MAX_KEPT: usize = 100_000;
const DAYS_KEPT: u32 = 7;

pub struct Recall {
    pub id: String,
    pub principal: String,
    pub observed_at: Time,
    pub retriever: String,
    /// Ids and scores, best first.
    pub hits: Vec<(String, f64)>,
}

/// Recalls wait here, so that none of them has to write.
#[derive(Default)]
pub struct Unsaved(Mutex<HashMap<TenantId, Vec<Recall>>>);

impl Unsaved {
    pub fn note(&self, tenant: TenantId, recall: Recall) {
        let mut unsaved = self.0.lock();
        let recalls = unsaved.entry(tenant).or_default();
        if !recall.hits.is_empty() && recalls.len() < MAX_UNSAVED {
            recalls.push(recall);
        }
    }

    pub fn tenants(&self) -> Vec<TenantId> {
        self.0.lock().keys().copied().collect()
    }

    pub async fn save(&self, tenant: TenantId, writer: &Writer) -> Result<()> {
        let recalls = self.0.lock().remove(&tenant).unwrap_or_default();
        if recalls.is_empty() { Ok(()) } else { writer.tend(tenant, Save(recalls)).await }
    }
}

struct Save(Vec<Recall>);

impl SingleChange for Save {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let encode = |recall: &Recall| {
            let hits = serde_json::to_string(&recall.hits)?;
            Ok(args![&recall.id, &recall.principal, recall.observed_at, &recall.retriever, hits])
        };
        commit.stage(RECALLS.insert(self.0.iter().map(encode).collect::<Result<_>>()?));
        Ok(())
    }
}

/// Says that a principal used these results of one of its recalls, which another replica may not
/// have saved yet.
pub struct Cite {
    pub recall_id: String,
    pub principal: String,
    /// Distinct.
    pub memory_ids: Vec<String>,
}

impl SingleChange for Cite {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let rows = self.memory_ids.iter().map(|id| args![&self.recall_id, &self.principal, id, Time::now()]);
        commit.stage(CITATIONS.upsert(rows.collect()));
        Ok(())
    }
}

/// Drops what is too old or too much.
pub struct Prune;

impl SingleChange for Prune {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let surplus = Sql::new(
            "SELECT observed_at FROM recalls WHERE tenant_id = @tenant ORDER BY observed_at DESC LIMIT 1 OFFSET ?",
        );
        let surplus = commit.conn().map(surplus.bind(MAX_KEPT), |row| row.time("observed_at")).await?;
        let cutoff = surplus.into_iter().fold(Time::now().minus_days(DAYS_KEPT), Time::max);
        commit.stage([
            Sql::new("DELETE FROM recalls WHERE tenant_id = @tenant AND observed_at <= ?").bind(cutoff),
            Sql::new("DELETE FROM recall_citations WHERE tenant_id = @tenant AND cited_at <= ?").bind(cutoff),
        ]);
        Ok(())
    }
}

/// To be continued with ` AND …` and read with [`decode`].
pub fn select() -> Sql {
    Sql::new("SELECT id, principal, observed_at, retriever, hits FROM recalls WHERE tenant_id = @tenant")
}

pub fn decode(row: &Row) -> Result<Recall> {
    Ok(Recall {
        id: row.get("id")?,
        principal: row.get("principal")?,
        observed_at: row.time("observed_at")?,
        retriever: row.get("retriever")?,
        hits: row.json("hits")?,
    })
}

/// Each citation's recall, principal and memory.
pub async fn citations(conn: &mut Conn, recalls: &[Recall]) -> Result<Vec<[String; 3]>> {
    let query = Sql::new(
        "SELECT recall_id, principal, memory_id FROM recall_citations WHERE tenant_id = @tenant AND recall_id",
    );
    let query = query.within(recalls.iter().map(|recall| &recall.id));
    conn.map(query, |row| Ok([row.get("recall_id")?, row.get("principal")?, row.get("memory_id")?])).await
}
