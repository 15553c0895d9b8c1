//! Bounds on what callers may ask of a store.

use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

use serde::Deserialize;

use crate::model::Quota;

/// Each admits the import of a few million memories in a day.
const FOR_A_PRINCIPAL: Quota = Quota {
    max_memories_per_day: Some(5_000_000),
    max_links_per_day: Some(20_000_000),
    max_storage_bytes: Some(20 << 30),
    max_requests_per_second: Some(20_000),
};
const FOR_A_TENANT: Quota = Quota {
    max_memories_per_day: Some(20_000_000),
    max_links_per_day: Some(80_000_000),
    max_storage_bytes: Some(200 << 30),
    max_requests_per_second: Some(50_000),
};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Limits {
    pub max_page_size: usize,
    /// Of this and the next three, 0 lifts the limit.
    pub max_inflight_requests: usize,
    pub max_inflight_body_mb: usize,
    pub max_streams: usize,
    pub max_connections: usize,
    /// How long a client may stall, while sending or receiving.
    pub client_timeout_secs: u64,
    /// To Postgres, from each process.
    pub db_connections: u32,
    /// How long Postgres may take over one statement.
    pub(super) db_timeout_secs: u64,
    // Flattening a `Quota` here would hide misspelt keys from the warning about them.
    pub(super) max_memories_per_day: Option<u64>,
    pub(super) max_links_per_day: Option<u64>,
    pub(super) max_storage_bytes: Option<u64>,
    pub(super) max_requests_per_second: Option<u64>,
    pub(super) tenant: Quota,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_page_size: 1000,
            max_inflight_requests: 1024,
            max_inflight_body_mb: 256,
            max_streams: 4096,
            max_connections: 16_384,
            client_timeout_secs: 30,
            db_connections: 16,
            db_timeout_secs: 60,
            max_memories_per_day: None,
            max_links_per_day: None,
            max_storage_bytes: None,
            max_requests_per_second: None,
            tenant: Quota::default(),
        }
    }
}

/// The limits of those for whom nobody has set any at run time.
#[derive(Clone, Copy, Debug)]
pub struct Quotas {
    pub principal: Quota,
    pub tenant: Quota,
}

impl Limits {
    pub fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.client_timeout_secs.clamp(1, 86_400))
    }

    pub fn db_timeout(&self) -> Duration {
        Duration::from_secs(self.db_timeout_secs.clamp(1, 86_400))
    }

    /// A store that nobody shares has only the limits that its user wrote down.
    pub fn quotas(&self, is_shared: bool) -> Quotas {
        let Self {
            max_memories_per_day,
            max_links_per_day,
            max_storage_bytes,
            max_requests_per_second,
            tenant,
            ..
        } = *self;
        let principal =
            Quota { max_memories_per_day, max_links_per_day, max_storage_bytes, max_requests_per_second };
        if is_shared {
            Quotas { principal: principal.or(FOR_A_PRINCIPAL), tenant: tenant.or(FOR_A_TENANT) }
        } else {
            Quotas { principal, tenant }
        }
    }
}
