//! Waits for new entries in a tenant's journal.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::error::Result;
use ai_memory_core::model::TenantId;
use parking_lot::Mutex;

use super::Cursor;
use crate::db::Db;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

type Slot = tokio::sync::Mutex<Option<(Cursor, Instant)>>;

/// Watches journal heads by polling, which works behind any connection pooler. All waiters on a tenant share
/// one query.
#[derive(Default)]
pub struct HeadWatcher(Mutex<HashMap<TenantId, Arc<Slot>>>);

impl HeadWatcher {
    /// Waits until `is_news` holds for the tenant's journal head.
    pub async fn wait_until(
        &self,
        db: &Db,
        tenant: TenantId,
        is_news: impl Fn(Cursor) -> bool,
    ) -> Result<()> {
        let slot = self.0.lock().entry(tenant).or_default().clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let mut known = slot.lock().await;
            let head = match known.filter(|(_, asked)| asked.elapsed() < POLL_INTERVAL) {
                Some((head, _)) => head,
                None => known.insert((super::head(db, tenant).await?, Instant::now())).0,
            };
            if is_news(head) {
                return Ok(());
            }
        }
    }
}
