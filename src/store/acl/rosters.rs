//! This process's copy of each tenant's [`Roster`].

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantId;
use parking_lot::Mutex;

use super::Roster;
use crate::db::{Db, Sql};

/// How stale the rights behind an open stream may be.
const RECENT: Duration = Duration::from_secs(1);

pub struct Rosters {
    db: Db,
    slots: Mutex<HashMap<TenantId, Arc<Slot>>>,
    has_keys: AtomicBool,
}

#[derive(Default)]
struct Slot {
    /// With the time at which it was last found current.
    roster: Mutex<Option<(Arc<Roster>, Instant)>>,
    loading: tokio::sync::Mutex<()>,
    checking: tokio::sync::Mutex<()>,
}

impl Rosters {
    pub fn new(db: Db) -> Self {
        Self { db, slots: Mutex::default(), has_keys: AtomicBool::new(false) }
    }

    fn slot(&self, tenant: TenantId) -> Arc<Slot> {
        self.slots.lock().entry(tenant).or_default().clone()
    }

    /// Has every change that any process acknowledged before this call. It costs one point query.
    pub async fn current(&self, tenant: TenantId) -> Result<Arc<Roster>> {
        let asked = Instant::now();
        let query = Sql::new(
            "SELECT access_epoch, EXISTS (SELECT 1 FROM api_keys) AS has_keys FROM tenants WHERE id = ?",
        );
        let row = self.db.global().await?.optional(query.bind(tenant.to_string())).await?;
        let row = row.ok_or_else(|| Error::not_found("tenant"))?;
        self.has_keys.fetch_or(row.get("has_keys")?, Ordering::Relaxed);
        let (slot, epoch) = (self.slot(tenant), row.time("access_epoch")?);
        let confirm = || {
            let mut known = slot.roster.lock();
            let (roster, checked) =
                known.as_mut().filter(|(roster, _)| roster.tenant.access_epoch == epoch)?;
            *checked = asked.max(*checked);
            Some(roster.clone())
        };
        if let Some(roster) = confirm() {
            return Ok(roster);
        }
        let _loading = slot.loading.lock().await;
        if let Some(roster) = confirm() {
            return Ok(roster);
        }
        let roster = Arc::new(Roster::load(&mut self.db.read_consistently(tenant).await?).await?);
        *slot.roster.lock() = Some((roster.clone(), asked));
        Ok(roster)
    }

    /// Current as of a second ago. Any number of callers cost one query a second.
    pub async fn recent(&self, tenant: TenantId) -> Result<Arc<Roster>> {
        let slot = self.slot(tenant);
        let _checking = slot.checking.lock().await;
        let known = slot.roster.lock().clone().filter(|(_, checked)| checked.elapsed() < RECENT);
        match known {
            Some((roster, _)) => Ok(roster),
            None => self.current(tenant).await,
        }
    }

    /// However old, and at no cost.
    pub fn known(&self, tenant: TenantId) -> Option<Arc<Roster>> {
        Some(self.slot(tenant).roster.lock().as_ref()?.0.clone())
    }

    /// Whether any tenant had ever been issued a key, at the last [`Self::current`].
    pub fn has_keys(&self) -> bool {
        self.has_keys.load(Ordering::Relaxed)
    }
}
