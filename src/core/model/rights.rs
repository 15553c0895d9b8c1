//! Types for roles, permissions, clearances and quotas.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::string_enum;

string_enum! {
    /// A principal's role: a `reader` only reads, a `writer` also writes, and an `admin` also manages the
    /// tenant.
    Role { Reader, Writer, Admin }
}

string_enum! {
    /// The level of access. The default is `read`, and `write` includes `read`.
    #[derive(Default)]
    Permission { #[default] Read, Write }
}

string_enum! {
    /// Only its owner, and principals with at least this clearance, can read a memory.
    #[derive(Default)]
    Classification { Public, #[default] Internal, Confidential, Secret }
}

string_enum! {
    TenantStatus { Active, Suspended, Erased }
}

string_enum! {
    /// A kind of journal entry that can be countersigned with a dedicated key.
    Duty { Recorder, Judge, Stopper }
}

/// A permission on a namespace and all namespaces below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub namespace: String,
    pub permission: Permission,
}

/// Limits on a principal or a tenant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Quota {
    /// The most new memories in a UTC day. 0 means no limit.
    pub max_memories_per_day: Option<u64>,
    /// The most new links in a UTC day. 0 means no limit.
    pub max_links_per_day: Option<u64>,
    /// The most bytes of titles, content and metadata, across all revisions. 0 means no limit.
    pub max_storage_bytes: Option<u64>,
    /// The most requests per second on each replica. 0 means no limit.
    pub max_requests_per_second: Option<u64>,
}

impl Quota {
    pub const UNLIMITED: Self = Self {
        max_memories_per_day: Some(0),
        max_links_per_day: Some(0),
        max_storage_bytes: Some(0),
        max_requests_per_second: Some(0),
    };

    /// Fills each unset limit from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            max_memories_per_day: self.max_memories_per_day.or(fallback.max_memories_per_day),
            max_links_per_day: self.max_links_per_day.or(fallback.max_links_per_day),
            max_storage_bytes: self.max_storage_bytes.or(fallback.max_storage_bytes),
            max_requests_per_second: self.max_requests_per_second.or(fallback.max_requests_per_second),
        }
    }
}

/// Returns the limit that a field of a [`Quota`] imposes, or `None` if the field is unset or 0.
pub fn effective_limit(limit: Option<u64>) -> Option<u64> {
    limit.filter(|limit| *limit > 0)
}
