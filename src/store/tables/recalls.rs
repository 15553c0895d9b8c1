//! The recall log: what each recall returned, and which results were later cited. It stores ids and scores,
//! never the query.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{TenantId, Time};
use parking_lot::Mutex;

use crate::args;
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{SingleChange, WriteTxn, Writer};

pub const RECALLS: Table =
    Table { name: "recalls", key: &["id"], columns: &["principal", "observed_at", "retriever", "hits"] };
pub const CITATIONS: Table =
    Table { name: "recall_citations", key: &["recall_id", "principal", "memory_id"], columns: &["cited_at"] };
/// The most recalls that are buffered for a tenant between two saves. Further ones are dropped.
const MAX_UNSAVED: usize = 10_000;
const MAX_KEPT: usize = 100_000;
const DAYS_KEPT: u32 = 7;

pub struct RecallLogEntry {
    pub id: String,
    pub principal: String,
    pub observed_at: Time,
    pub retriever: String,
    /// The ids and scores of the results, best first.
    pub hits: Vec<(String, f64)>,
}

/// Buffers log entries in memory, so that a recall does not have to write to the database.
#[derive(Default)]
pub struct RecallLogBuffer(Mutex<HashMap<TenantId, Vec<RecallLogEntry>>>);

impl RecallLogBuffer {
    pub fn record(&self, tenant: TenantId, recall: RecallLogEntry) {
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
        if recalls.is_empty() {
            Ok(())
        } else {
            writer.commit_unless_erased(tenant, SaveRecalls(recalls)).await
        }
    }
}

struct SaveRecalls(Vec<RecallLogEntry>);

impl SingleChange for SaveRecalls {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let encode = |recall: &RecallLogEntry| {
            let hits = serde_json::to_string(&recall.hits)?;
            Ok(args![&recall.id, &recall.principal, recall.observed_at, &recall.retriever, hits])
        };
        txn.stage(RECALLS.insert(self.0.iter().map(encode).collect::<Result<_>>()?));
        Ok(())
    }
}

/// A change that records which results of one of its recalls a principal used. Another replica may not have
/// saved that recall yet.
pub struct RecordCitations {
    pub recall_id: String,
    pub principal: String,
    /// The cited memories, without duplicates.
    pub memory_ids: Vec<String>,
}

impl SingleChange for RecordCitations {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let rows = self.memory_ids.iter().map(|id| args![&self.recall_id, &self.principal, id, Time::now()]);
        txn.stage(CITATIONS.upsert(rows.collect()));
        Ok(())
    }
}

/// A change that deletes the log entries and citations that are too old, or beyond the number that is kept.
pub struct PruneRecalls;

impl SingleChange for PruneRecalls {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let surplus = Sql::new(
            "SELECT observed_at FROM recalls WHERE tenant_id = @tenant ORDER BY observed_at DESC LIMIT 1 OFFSET ?",
        );
        let surplus = txn.conn().map(surplus.bind(MAX_KEPT), |row| row.time("observed_at")).await?;
        let cutoff = surplus.into_iter().fold(Time::now().minus_days(DAYS_KEPT), Time::max);
        txn.stage([
            Sql::new("DELETE FROM recalls WHERE tenant_id = @tenant AND observed_at <= ?").bind(cutoff),
            Sql::new("DELETE FROM recall_citations WHERE tenant_id = @tenant AND cited_at <= ?").bind(cutoff),
        ]);
        Ok(())
    }
}

/// Starts a query on the recall log, to be continued with ` AND …` and read with [`decode`].
pub fn select() -> Sql {
    Sql::new("SELECT id, principal, observed_at, retriever, hits FROM recalls WHERE tenant_id = @tenant")
}

pub fn decode(row: &Row) -> Result<RecallLogEntry> {
    Ok(RecallLogEntry {
        id: row.get("id")?,
        principal: row.get("principal")?,
        observed_at: row.time("observed_at")?,
        retriever: row.get("retriever")?,
        hits: row.json("hits")?,
    })
}

/// Loads the citations of these recalls, each as `[recall_id, principal, memory_id]`.
pub async fn citations(conn: &mut Conn, recalls: &[RecallLogEntry]) -> Result<Vec<[String; 3]>> {
    let query = Sql::new(
        "SELECT recall_id, principal, memory_id FROM recall_citations WHERE tenant_id = @tenant AND recall_id",
    );
    let query = query.in_list(recalls.iter().map(|recall| &recall.id));
    conn.map(query, |row| Ok([row.get("recall_id")?, row.get("principal")?, row.get("memory_id")?])).await
}
