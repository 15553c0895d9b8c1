use serde::Deserialize;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Coordination {
    /// Also how long a site that adopts another's records grants no lease on them.
    pub max_lease_secs: u32,
}

impl Default for Coordination {
    fn default() -> Self {
        Self { max_lease_secs: 3600 }
    }
}
