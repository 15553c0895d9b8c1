//! Concurrency limits with a queue for each tenant, so that a busy tenant delays only itself.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::model::TenantId;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A semaphore for each tenant, together with an overall limit.
pub struct TenantSemaphore {
    per_tenant: usize,
    by_tenant: Mutex<HashMap<Option<TenantId>, Arc<Semaphore>>>,
    global: Semaphore,
}

impl TenantSemaphore {
    pub fn new(per_tenant: usize, total: usize) -> Self {
        Self {
            per_tenant,
            by_tenant: Mutex::default(),
            global: Semaphore::new(total.min(Semaphore::MAX_PERMITS)),
        }
    }

    fn semaphore_for(&self, tenant: Option<TenantId>) -> Arc<Semaphore> {
        self.by_tenant.lock().entry(tenant).or_insert_with(|| Semaphore::new(self.per_tenant).into()).clone()
    }

    /// Takes one of the tenant's permits if one is free now. The overall limit does not apply.
    pub fn try_acquire(&self, tenant: TenantId) -> Option<OwnedSemaphorePermit> {
        self.semaphore_for(Some(tenant)).try_acquire_owned().ok()
    }

    /// Waits for both a permit of the tenant and an overall permit, which are released when the result is
    /// dropped. A `tenant` of `None` is the operator.
    pub async fn acquire(&self, tenant: Option<TenantId>) -> impl Sized {
        (self.semaphore_for(tenant).acquire_owned().await, self.global.acquire().await)
    }
}
