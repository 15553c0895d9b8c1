//! The `[limits]` settings: limits on load, and quotas for principals and tenants.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::Quota;

/// The default quotas, this and the next, are large enough to import a few million memories in a day.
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

/// The `[limits]` table.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Limits {
    /// The most items in one page of results. It must be at least 1.
    pub max_page_size: usize,
    /// How many requests a replica holds at once. Beyond that it answers 503 `OVERLOADED` with `Retry-After`.
    /// 0 lifts the limit.
    pub max_inflight_requests: usize,
    /// How many MiB the parsed bodies and the answers of requests in flight may take on a replica. Beyond
    /// that it answers 503 `OVERLOADED`. 0 lifts the limit.
    pub max_inflight_body_mb: usize,
    /// How many streams may be open on a replica. Beyond that it answers 503 `OVERLOADED`. 0 lifts the limit.
    pub max_streams: usize,
    /// How many connections a replica accepts, if the limit on open files allows that many. Further ones
    /// wait. 0 lifts the limit.
    pub max_connections: usize,
    /// For how many seconds a client may stall or stay idle. A stalled request body gets 408, and otherwise
    /// the connection is closed.
    pub client_timeout_secs: u64,
    /// The most connections to Postgres from each process. It must be at least 2.
    pub db_connections: u32,
    /// How many seconds Postgres may take over a statement before its connection counts as lost.
    pub(super) db_timeout_secs: u64,
    // The next four fields repeat those of `Quota`, because flattening one here would hide misspelt keys from
    // the warning about unknown keys.
    /// How many memories each principal may store in a UTC day; 0 lifts the limit. The default is 5,000,000,
    /// and 20,000,000 for each tenant under `[limits.tenant]`. These defaults apply only where there is a
    /// credential, but a value that you set applies to a local store too.
    pub(super) max_memories_per_day: Option<u64>,
    /// How many links each principal may make in a UTC day; 0 lifts the limit. The default is 20,000,000, and
    /// 80,000,000 for each tenant under `[limits.tenant]`. These defaults apply only where there is a
    /// credential.
    pub(super) max_links_per_day: Option<u64>,
    /// How many bytes each principal may store, counting the title, content, metadata and compressed files of
    /// every revision; 0 lifts the limit. The default is 20 GiB, and 200 GiB for each tenant under
    /// `[limits.tenant]`. These defaults apply only where there is a credential.
    pub(super) max_storage_bytes: Option<u64>,
    /// How many requests a second each principal may send to each replica; 0 lifts the limit. The default is
    /// 20,000, and 50,000 for each tenant under `[limits.tenant]`. These defaults apply only where there is a
    /// credential.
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

/// The quotas of principals and tenants for which none has been set at run time.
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

    /// Returns the configured quotas. The built-in defaults fill the gaps only if the store is shared.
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
