//! Work that requests leave for later. It is lost with the process, so none of it may be essential.

use std::collections::{HashMap, HashSet};

use ai_memory_core::model::TenantId;
use parking_lot::Mutex;

const MAX_PER_TENANT: usize = 10_000;

/// The ids of the memories that wait for one kind of work.
#[derive(Default)]
pub struct Errands(Mutex<HashMap<TenantId, HashSet<String>>>);

impl Errands {
    pub fn note(&self, tenant: TenantId, id: &str) {
        let mut all = self.0.lock();
        let waiting = all.entry(tenant).or_default();
        if waiting.len() < MAX_PER_TENANT {
            waiting.insert(id.to_owned());
        }
    }

    pub fn take(&self) -> Vec<(TenantId, Vec<String>)> {
        self.0.lock().drain().map(|(tenant, ids)| (tenant, Vec::from_iter(ids))).collect()
    }
}
