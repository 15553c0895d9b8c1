//! The `[coordination]` settings, which bound leases.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Coordination {
    /// The longest lease that an agent can take, in seconds, which must be at least 1. It is also how long a
    /// site that takes over another's records grants no lease on them, so give all sites the same value.
    pub max_lease_secs: u32,
}

impl Default for Coordination {
    fn default() -> Self {
        Self { max_lease_secs: 3600 }
    }
}
