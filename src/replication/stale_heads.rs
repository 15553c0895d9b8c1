//! Computes again the rows of `memories` that an older build cached under other rules.

use super::{Store, heads};
use crate::db::{Db, IDS_PER_QUERY, Sql};
use crate::error::{Code, Result};
use crate::journal::{Commit, Entry, RecordKind, SingleChange};
use crate::model::{SYSTEM, TenantId};
use crate::roster::tenants;

/// Conflicts that were never merged by field, entities from before their names had a column, and deadlines
/// that a newer peer sent while this site could not read them.
const STALE: &str = "SELECT id FROM memories WHERE tenant_id = @tenant AND (rivals IS NOT NULL \
    OR (names IS NULL AND replace(state, '\"kind\":\"entity\"', '') <> state) \
    OR id IN (SELECT memory_id FROM revisions WHERE tenant_id = @tenant AND replace(body, '\"expiry_source\"', '') <> body))";

pub async fn has_stale_heads(db: &Db) -> Result<bool> {
    let query = Sql::new("SELECT 1 FROM site WHERE has_stale_heads = 1");
    Ok(db.global().await?.optional(query).await?.is_some())
}

/// Does nothing unless a migration has asked for it. If it is cut off, the next process starts it again.
pub async fn rebuild_stale_heads(store: &Store) -> Result<()> {
    if !has_stale_heads(&store.db).await? {
        return Ok(());
    }
    for tenant in tenants::all(&store.db).await? {
        rebuild(store, tenant.id).await?;
    }
    store.db.global().await?.all(Sql::new("UPDATE site SET has_stale_heads = 0")).await.map(drop)
}

async fn rebuild(store: &Store, tenant: TenantId) -> Result<()> {
    let ids: Vec<String> = store.db.read(tenant).await?.map(Sql::new(STALE), |row| row.get("id")).await?;
    for ids in ids.chunks(IDS_PER_QUERY) {
        match store.writer.commit(tenant, Rebuild { store: store.clone(), ids: ids.to_vec() }).await {
            // A damaged revision must not keep the store shut. The audit names it.
            Err(error) if error.code == Code::Internal => {
                tracing::warn!("some memories of {tenant} keep their rows")
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

struct Rebuild {
    store: Store,
    ids: Vec<String>,
}

impl SingleChange for Rebuild {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        heads::refresh(commit, &self.store.storage, &self.ids).await?;
        // As for a fold of usage, the index reads the rows again and no event is sent.
        commit.record(Entry::new(SYSTEM, RecordKind::Usage, "rebuild", self.ids.clone()));
        Ok(())
    }
}
