//! Recomputes the rows of `memories` that an older build cached under different rules.

use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::{SYSTEM, SourceChange, TenantId, Time};
use ai_memory_store::acl::tenants;
use ai_memory_store::db::{Db, IDS_PER_QUERY, Row, Sql};
use ai_memory_store::journal::{Entry, RecordKind, SingleChange, WriteTxn};
use ai_memory_store::tables::{histories, memories};

use super::{Store, derived, heads};

/// Selects the stale rows: conflicts that were never merged by field, session records that were shared
/// without a request to share them, entities from before the `names` column, and deadlines that a newer peer
/// sent before this site could read them.
const STALE: &str = "SELECT id FROM memories WHERE tenant_id = @tenant AND (rivals IS NOT NULL \
    OR (scope <> 'private' AND (substr(family, 1, 10) = '_sessions:' OR substr(family, 1, 15) = '_page:sessions/')) \
    OR (names IS NULL AND replace(state, '\"kind\":\"entity\"', '') <> state) \
    OR id IN (SELECT memory_id FROM revisions WHERE tenant_id = @tenant AND replace(body, '\"expiry_source\"', '') <> body))";

/// Selects the sources that changed after a memory was derived from them. Older builds did not propagate such
/// changes.
const UNPROPAGATED_SOURCES: &str = "SELECT DISTINCT target_id, links.created_at FROM links \
    JOIN memories ON memories.tenant_id = @tenant AND memories.id = target_id \
    WHERE links.tenant_id = @tenant AND removed_at IS NULL AND links.created_at < memories.updated_at \
    AND relation IN ('reflects_on', 'derives_from', 'derived_from')";

pub async fn has_stale_heads(db: &Db) -> Result<bool> {
    let query = Sql::new("SELECT 1 FROM site WHERE has_stale_heads = 1");
    Ok(db.global().await?.optional(query).await?.is_some())
}

/// Recomputes the stale rows of every tenant, if a migration has flagged that. If it is interrupted, the next
/// process starts it again.
pub async fn rebuild_stale_heads(store: &Store) -> Result<()> {
    if !has_stale_heads(&store.db).await? {
        return Ok(());
    }
    for tenant in tenants::all(&store.db).await? {
        rebuild(store, tenant.id).await?;
    }
    store.db.global().await?.all(Sql::new("UPDATE site SET has_stale_heads = 0")).await?;
    Ok(())
}

async fn rebuild(store: &Store, tenant: TenantId) -> Result<()> {
    let ids: Vec<String> = store.db.read(tenant).await?.map(Sql::new(STALE), |row| row.get("id")).await?;
    for ids in ids.chunks(IDS_PER_QUERY) {
        match store.writer.commit(tenant, Rebuild { store: store.clone(), ids: ids.to_vec() }).await {
            // A damaged revision must not prevent the store from opening. The audit reports it.
            Err(error) if error.code == Code::Internal => {
                tracing::warn!("some memories of {tenant} keep their rows")
            }
            outcome => outcome?,
        }
    }
    store.writer.commit(tenant, ai_memory_store::tables::vectors::DropZeroVectors).await?;
    let decode = |row: &Row| Ok((row.get::<String>("target_id")?, row.time("created_at")?));
    let sources = store.db.read(tenant).await?.map(Sql::new(UNPROPAGATED_SOURCES), decode).await?;
    for sources in sources.chunks(IDS_PER_QUERY) {
        store.writer.commit(tenant, PropagateSourceChanges(sources.to_vec())).await?;
    }
    Ok(())
}

/// Propagates past changes of sources. Each entry is a source's id and the time when a memory was derived
/// from it.
struct PropagateSourceChanges(Vec<(String, Time)>);

impl SingleChange for PropagateSourceChanges {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let mut changes = Vec::new();
        for (id, time) in &self.0 {
            let ids = std::slice::from_ref(id);
            let then = histories::resolve_at(txn.conn(), ids, *time).await?.remove(id);
            let now = memories::load(txn.conn(), ids).await?.pop();
            changes.extend(
                then.zip(now)
                    .and_then(|(then, now)| SourceChange::between(&then, &now))
                    .map(|it| (id.clone(), it)),
            );
        }
        let consequences = derived::propagate_changes(txn.conn(), changes, |_| None).await?;
        derived::stage(txn, consequences)
    }
}

struct Rebuild {
    store: Store,
    ids: Vec<String>,
}

impl SingleChange for Rebuild {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        heads::refresh(txn, &self.store.storage, &self.ids).await?;
        // This is journalled as a usage entry, so that the index reloads the rows but no event is sent.
        txn.record(Entry::new(SYSTEM, RecordKind::Usage, "rebuild", self.ids.clone()));
        Ok(())
    }
}
