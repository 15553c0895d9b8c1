//! Where webhooks may be sent, and how long they are tried.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use ipnet::IpNet;
use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Subscriptions {
    pub allow_loopback_webhooks: bool,
    pub allowed_networks: Vec<Network>,
    /// A private CA to trust for receivers.
    pub ca_cert: Option<PathBuf>,
    /// For how long a receiver that is down is waited for, before its events become dead letters.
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

/// A range such as `10.0.0.0/8`, or one address.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(pub IpNet);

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
