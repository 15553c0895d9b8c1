//! Keeps long scans from taking every connection to the database.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

use crate::model::TenantId;

const AT_ONCE: usize = 2;

pub struct Turns {
    of_tenants: parking_lot::Mutex<HashMap<TenantId, Arc<Mutex<()>>>>,
    of_all: Semaphore,
}

impl Default for Turns {
    fn default() -> Self {
        Self { of_tenants: parking_lot::Mutex::default(), of_all: Semaphore::new(AT_ONCE) }
    }
}

impl Turns {
    /// A tenant has one turn at a time, so it cannot fill the queue for the others.
    pub async fn take<T>(&self, tenant: TenantId, scan: impl Future<Output = T>) -> T {
        let own = self.of_tenants.lock().entry(tenant).or_default().clone();
        let (_own, _shared) = (own.lock().await, self.of_all.acquire().await);
        scan.await
    }
}
