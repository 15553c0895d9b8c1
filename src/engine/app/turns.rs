//! A queue for each tenant, so that one with much to do delays only itself.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::model::TenantId;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Turns {
    per_tenant: usize,
    of_tenants: Mutex<HashMap<Option<TenantId>, Arc<Semaphore>>>,
    of_all: Semaphore,
}

impl Turns {
    pub fn new(per_tenant: usize, in_all: usize) -> Self {
        Self {
            per_tenant,
            of_tenants: Mutex::default(),
            of_all: Semaphore::new(in_all.min(Semaphore::MAX_PERMITS)),
        }
    }

    fn queue_of(&self, tenant: Option<TenantId>) -> Arc<Semaphore> {
        self.of_tenants.lock().entry(tenant).or_insert_with(|| Semaphore::new(self.per_tenant).into()).clone()
    }

    /// One of the tenant's turns, if one is free now.
    pub fn try_take(&self, tenant: TenantId) -> Option<OwnedSemaphorePermit> {
        self.queue_of(Some(tenant)).try_acquire_owned().ok()
    }

    /// The turn lasts until it is dropped. No tenant stands for the operator.
    pub async fn wait(&self, tenant: Option<TenantId>) -> impl Sized {
        (self.queue_of(tenant).acquire_owned().await, self.of_all.acquire().await)
    }
}
