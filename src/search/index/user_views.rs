//! The small indexes of end users' memories, which a query adds to its tenant's index.
//!
//! With one index for each user, a recall costs the same however many other users there are. They are built from
//! the database when first needed, and never saved, so erasing a user rewrites no segment.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::error::Result;
use ai_memory_core::model::TenantId;
use ai_memory_store::db::Db;
use ai_memory_store::journal::{self, Cursor};
use parking_lot::Mutex;

use super::update::{apply_journal, rebuild};
use super::view::View;

/// How long an unused view is kept. This also bounds how long a replica's memory holds an erased user's terms.
const MAX_IDLE: Duration = Duration::from_secs(600);
/// What a view takes besides its segments' contents.
const OVERHEAD_BYTES: usize = 2048;
/// Up to this many journal entries are read for any view. For more, a view with fewer rows is quicker to rebuild.
const MIN_ENTRIES_TO_REPLAY: usize = 16;

struct Cached {
    view: Arc<View>,
    bytes: usize,
    used_at: Instant,
}

#[derive(Default)]
pub struct UserViews(Mutex<HashMap<(TenantId, String), Cached>>);

impl UserViews {
    /// Returns a view of the user's memories that is at or past the journal position `head`.
    pub async fn at_least(
        &self,
        db: &Db,
        tenant: TenantId,
        user_id: &str,
        head: Cursor,
    ) -> Result<Arc<View>> {
        let key = (tenant, user_id.to_owned());
        let known = self.0.lock().get(&key).map(|cached| cached.view.clone());
        let view = match known {
            Some(view) if view.cursor == head => view,
            stale => Arc::new(catch_up(db, tenant, user_id, stale).await?),
        };
        let cached =
            Cached { bytes: view.bytes() + OVERHEAD_BYTES, view: view.clone(), used_at: Instant::now() };
        self.0.lock().insert(key, cached);
        Ok(view)
    }

    pub fn forget(&self, tenant: TenantId, user_id: &str) {
        self.0.lock().remove(&(tenant, user_id.to_owned()));
    }

    /// Drops idle views, and the least recently used of those that exceed the budget.
    pub fn evict(&self, budget_bytes: usize) {
        let mut views = self.0.lock();
        views.retain(|_, cached| cached.used_at.elapsed() < MAX_IDLE);
        if views.values().map(|cached| cached.bytes).sum::<usize>() <= budget_bytes {
            return;
        }
        let mut by_recency = Vec::from_iter(views.values().map(|cached| (cached.used_at, cached.bytes)));
        by_recency.sort_unstable_by_key(|(used_at, _)| std::cmp::Reverse(*used_at));
        let mut total = 0;
        let first_over = by_recency.into_iter().find(|(_, bytes)| {
            total += bytes;
            total > budget_bytes
        });
        views.retain(|_, cached| first_over.is_none_or(|(used_at, _)| cached.used_at > used_at));
    }
}

async fn catch_up(db: &Db, tenant: TenantId, user_id: &str, stale: Option<Arc<View>>) -> Result<View> {
    let mut conn = db.read_consistently(tenant).await?;
    let head = journal::read_head(&mut conn).await?;
    let is_recent = |view: &Arc<View>| {
        let rows: usize = view.parts.iter().map(|part| part.segment.docs.len()).sum();
        head.position - view.cursor.position <= (MIN_ENTRIES_TO_REPLAY + 8 * rows) as i64
    };
    let view = match stale.filter(is_recent) {
        Some(view) if view.cursor.is_valid(&mut conn).await? => {
            apply_journal(&mut conn, Arc::unwrap_or_clone(view), Some(user_id)).await?
        }
        _ => rebuild(&mut conn, Some(user_id)).await?,
    };
    Ok(View { cursor: head, ..view })
}
