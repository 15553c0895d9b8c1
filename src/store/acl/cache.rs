//! This process's cache of each tenant's [`TenantAcl`].

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantId;
use parking_lot::Mutex;

use super::TenantAcl;
use crate::db::{Db, Sql};

/// How stale the ACL that authorizes an open stream may be.
const MAX_STALENESS: Duration = Duration::from_secs(1);

pub struct AclCache {
    db: Db,
    slots: Mutex<HashMap<TenantId, Arc<Slot>>>,
    has_keys: AtomicBool,
}

#[derive(Default)]
struct Slot {
    /// The cached ACL, and when it was last confirmed to be current.
    acl: Mutex<Option<(Arc<TenantAcl>, Instant)>>,
    loading: tokio::sync::Mutex<()>,
    checking: tokio::sync::Mutex<()>,
}

impl AclCache {
    pub fn new(db: Db) -> Self {
        Self { db, slots: Mutex::default(), has_keys: AtomicBool::new(false) }
    }

    fn slot(&self, tenant: TenantId) -> Arc<Slot> {
        self.slots.lock().entry(tenant).or_default().clone()
    }

    /// Returns the tenant's ACL with every change that any process acknowledged before this call. It costs
    /// one point query unless the ACL has changed.
    pub async fn current(&self, tenant: TenantId) -> Result<Arc<TenantAcl>> {
        let asked = Instant::now();
        let query = Sql::new(
            "SELECT access_epoch, EXISTS (SELECT 1 FROM api_keys) AS has_keys FROM tenants WHERE id = ?",
        );
        let row = self.db.global().await?.optional(query.bind(tenant.to_string())).await?;
        let row = row.ok_or_else(|| Error::not_found("tenant"))?;
        self.has_keys.fetch_or(row.get("has_keys")?, Ordering::Relaxed);
        let slot = self.slot(tenant);
        let epoch = row.time("access_epoch")?;
        let confirm = || {
            let mut known = slot.acl.lock();
            let (acl, checked) = known.as_mut().filter(|(acl, _)| acl.tenant.access_epoch == epoch)?;
            *checked = asked.max(*checked);
            Some(acl.clone())
        };
        if let Some(acl) = confirm() {
            return Ok(acl);
        }
        let _loading = slot.loading.lock().await;
        if let Some(acl) = confirm() {
            return Ok(acl);
        }
        let acl = Arc::new(TenantAcl::load(&mut self.db.read_consistently(tenant).await?).await?);
        *slot.acl.lock() = Some((acl.clone(), asked));
        Ok(acl)
    }

    /// Returns an ACL that is at most a second stale. Any number of callers cost one query per second.
    pub async fn recent(&self, tenant: TenantId) -> Result<Arc<TenantAcl>> {
        let slot = self.slot(tenant);
        let _checking = slot.checking.lock().await;
        let known = slot.acl.lock().clone().filter(|(_, checked)| checked.elapsed() < MAX_STALENESS);
        match known {
            Some((acl, _)) => Ok(acl),
            None => self.current(tenant).await,
        }
    }

    /// Returns the cached ACL, however stale, without a query.
    pub fn cached(&self, tenant: TenantId) -> Option<Arc<TenantAcl>> {
        Some(self.slot(tenant).acl.lock().as_ref()?.0.clone())
    }

    /// Whether any tenant had ever been issued an API key, as of the last [`Self::current`].
    pub fn has_keys(&self) -> bool {
        self.has_keys.load(Ordering::Relaxed)
    }
}
