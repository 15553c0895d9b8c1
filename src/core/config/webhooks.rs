//! The `[subscriptions]` settings: where webhooks may be sent, and for how long delivery is retried.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The `[subscriptions]` table.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Subscriptions {
    /// Whether webhooks may be sent to loopback addresses.
    pub allow_loopback_webhooks: bool,
    /// The private networks to which webhooks may be sent, each a range such as `10.0.0.0/8` or one address.
    /// There are none by default.
    #[schema(value_type = Vec<String>)]
    pub allowed_networks: Vec<Network>,
    /// A file with a private CA to trust for webhook receivers.
    #[schema(value_type = Option<String>)]
    pub ca_cert: Option<PathBuf>,
    /// How many seconds to wait for a webhook receiver that is down before its events become dead letters.
    pub outage_secs: u32,
}

impl Default for Subscriptions {
    fn default() -> Self {
        Self {
            allow_loopback_webhooks: false,
            allowed_networks: Vec::new(),
            ca_cert: None,
            outage_secs: 3600,
        }
    }
}

/// An IP range such as `10.0.0.0/8`, or one address.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Network(pub IpNet);

impl From<Network> for String {
    fn from(network: Network) -> Self {
        network.0.to_string()
    }
}

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| format!("`{text}` is no range such as 10.0.0.0/8"))
    }
}

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
