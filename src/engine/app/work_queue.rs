//! In-memory queues of work that requests leave for background jobs. They are lost when the process exits, so
//! the work must not be essential.

use std::collections::{HashMap, HashSet};

use ai_memory_core::model::TenantId;
use parking_lot::Mutex;

const MAX_PER_TENANT: usize = 10_000;

/// The ids of the memories that are waiting for one kind of background work, by tenant.
#[derive(Default)]
pub struct WorkQueue(Mutex<HashMap<TenantId, HashSet<String>>>);

impl WorkQueue {
    pub fn push(&self, tenant: TenantId, id: &str) {
        let mut all = self.0.lock();
        let waiting = all.entry(tenant).or_default();
        if waiting.len() < MAX_PER_TENANT {
            waiting.insert(id.to_owned());
        }
    }

    pub fn drain(&self) -> Vec<(TenantId, Vec<String>)> {
        self.0.lock().drain().map(|(tenant, ids)| (tenant, Vec::from_iter(ids))).collect()
    }
}
