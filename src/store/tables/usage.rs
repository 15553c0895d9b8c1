//! Access counts. A recall only buffers its hits in memory, and they are flushed to the database in batches.

use std::collections::HashMap;

use ai_memory_core::config::Ttl;
use ai_memory_core::error::Result;
use ai_memory_core::model::{SYSTEM, TenantId, Time, Usage};
use parking_lot::Mutex;

use super::memories;
use crate::args;
use crate::db::{Conn, IDS_PER_QUERY, Row, Sql, Table};
use crate::journal::{Entry, RecordKind, SingleChange, WriteTxn, Writer};

pub const TABLE: Table = Table {
    name: "usage",
    key: &["memory_id", "site"],
    columns: &["access_count", "last_accessed_at", "kept_until"],
};
const MEMORIES_PER_FLUSH: usize = 512;

/// Loads the usage of these memories, summed over all sites, by memory id.
pub async fn totals(conn: &mut Conn, ids: &[String]) -> Result<HashMap<String, Usage>> {
    let mut totals = HashMap::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT memory_id, CAST(SUM(access_count) AS BIGINT) AS access_count, \
             MAX(last_accessed_at) AS last_accessed_at, MAX(kept_until) AS kept_until \
             FROM usage WHERE tenant_id = @tenant AND memory_id",
        );
        let decode = |row: &Row| Ok((row.get("memory_id")?, memories::decode_usage(row)?));
        totals.extend(conn.map(query.in_list(ids).push(" GROUP BY memory_id"), decode).await?);
    }
    Ok(totals)
}

#[derive(Clone, Copy, Default)]
struct Hits {
    count: i64,
    latest: Time,
}

/// The accesses that this process has not yet flushed to the database.
#[derive(Default)]
pub struct AccessBuffer(Mutex<HashMap<TenantId, HashMap<String, Hits>>>);

impl AccessBuffer {
    pub fn record(&self, tenant: TenantId, ids: impl Iterator<Item = String>) {
        let hit = Hits { count: 1, latest: Time::now() };
        self.add(tenant, ids.map(|id| (id, hit)));
    }

    fn add(&self, tenant: TenantId, hits: impl Iterator<Item = (String, Hits)>) {
        let mut tenants = self.0.lock();
        let pending = tenants.entry(tenant).or_default();
        for (id, more) in hits {
            let hits = pending.entry(id).or_default();
            *hits = Hits { count: hits.count + more.count, latest: hits.latest.max(more.latest) };
        }
    }

    pub fn tenants(&self) -> Vec<TenantId> {
        self.0.lock().keys().copied().collect()
    }

    /// Writes a tenant's buffered accesses to the database. Those that could not be written stay in the
    /// buffer for the next flush.
    pub async fn flush(&self, tenant: TenantId, writer: &Writer, ttl: Ttl) -> Result<()> {
        let pending = Vec::from_iter(self.0.lock().remove(&tenant).unwrap_or_default());
        let mut outcome = Ok(());
        for hits in pending.chunks(MEMORIES_PER_FLUSH) {
            if outcome.is_ok() {
                outcome = writer
                    .commit_unless_erased(tenant, FlushAccesses { hits: hits.iter().cloned().collect(), ttl })
                    .await;
            }
            if outcome.is_err() {
                self.add(tenant, hits.iter().cloned());
            }
        }
        outcome
    }
}

struct FlushAccesses {
    hits: HashMap<String, Hits>,
    ttl: Ttl,
}

impl SingleChange for FlushAccesses {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let site = txn.site().to_owned();
        let ids: Vec<String> = self.hits.keys().cloned().collect();
        let mut recalled = memories::load(txn.conn(), &ids).await?;
        if recalled.is_empty() {
            return Ok(());
        }
        let query = Sql::new(
            "SELECT memory_id, access_count FROM usage WHERE tenant_id = @tenant AND site = ? AND memory_id",
        );
        let counted = txn.conn().map(query.bind(&site).in_list(&ids), |row| {
            Ok((row.get("memory_id")?, row.get("access_count")?))
        });
        let counted_here: HashMap<String, i64> = counted.await?.into_iter().collect();

        let mut rows = Vec::new();
        for memory in &mut recalled {
            let hits = self.hits[&memory.id];
            let usage = Usage {
                access_count: memory.usage.access_count + hits.count,
                last_accessed_at: memory.usage.last_accessed_at.max(Some(hits.latest)),
                kept_until: memory
                    .usage
                    .kept_until
                    .max(self.ttl.extension(memory.fields().tier, hits.latest)),
            };
            memory.apply_usage(usage);
            let count_here = counted_here.get(&memory.id).unwrap_or(&0) + hits.count;
            rows.push(args![&memory.id, &site, count_here, usage.last_accessed_at, usage.kept_until]);
        }
        txn.stage(TABLE.upsert(rows));
        txn.stage(memories::TABLE.upsert(recalled.iter().map(memories::encode).collect::<Result<_>>()?));
        txn.record(Entry::new(
            SYSTEM,
            RecordKind::Usage,
            "fold",
            recalled.into_iter().map(|memory| memory.id).collect(),
        ));
        Ok(())
    }
}
