//! This site's peers, and what it shares with each.

use serde::Serialize;
use std::path::PathBuf;
use std::time::Duration;
use utoipa::ToSchema;

use anyhow::Result;
use serde::Deserialize;

use super::Config;
use crate::tls::Pin;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Federation {
    /// How many sites must have a write, this one included. Unset is a majority, and 0 turns federation off.
    writes: Option<usize>,
    /// It beats the file's.
    #[serde(skip)]
    pub writes_flag: Option<usize>,
    pub timeout_ms: u64,
    pub catchup_interval_secs: u64,
    pub repair_interval_secs: u32,
    /// What this site shows when it dials, and on its own port for peers. By default, `[tls]`'s.
    #[schema(value_type = Option<String>)]
    pub cert: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub key: Option<PathBuf>,
    /// If set, it must vouch for the peers' servers, besides their pins.
    #[schema(value_type = Option<String>)]
    pub ca_cert: Option<PathBuf>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub peers: Vec<PeerSettings>,
    /// By name or id, the tenants that are meant to have no copy at any peer.
    pub local_tenants: Vec<String>,
    /// Peers that flags name. They share the whole default tenant.
    #[serde(skip)]
    pub urls: Vec<String>,
    /// Their pins, as `host fingerprint` lines.
    #[serde(skip)]
    #[schema(value_type = Option<String>)]
    pub fingerprints: Option<PathBuf>,
    #[serde(skip)]
    #[schema(value_type = Option<String>)]
    pub(super) file: Option<PathBuf>,
}

impl Default for Federation {
    fn default() -> Self {
        Self {
            writes: None,
            writes_flag: None,
            timeout_ms: 2000,
            catchup_interval_secs: 30,
            repair_interval_secs: 3600,
            cert: None,
            key: None,
            ca_cert: None,
            host: None,
            port: None,
            peers: Vec::new(),
            local_tenants: Vec::new(),
            urls: Vec::new(),
            fingerprints: None,
            file: None,
        }
    }
}

impl Federation {
    pub fn writes(&self) -> Option<usize> {
        self.writes_flag.or(self.writes)
    }

    pub fn is_enabled(&self) -> bool {
        self.writes() != Some(0) && (!self.peers.is_empty() || !self.urls.is_empty() || self.port.is_some())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// With the peers and W as the file has them now.
    pub fn reread(&self) -> Result<Self> {
        let Some(file) = &self.file else { return Ok(self.clone()) };
        let Self { peers, writes, .. } = super::read_toml::<Config>(file, |_| {})?.federation;
        Ok(Self { peers, writes, ..self.clone() })
    }
}

/// A misspelt key could share what was meant to stay at home, so none is ignored.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PeerSettings {
    pub name: String,
    /// Absent for one that can only dial out.
    pub url: Option<String>,
    #[schema(value_type = Vec<String>)]
    pub pins: Vec<Pin>,
    pub share: Vec<Share>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { tenant = \"default\" }")]
pub struct Share {
    /// `default`, or a UUID.
    pub tenant: String,
    /// Prefixes. If absent, all.
    pub namespaces: Option<Vec<String>>,
    #[serde(default)]
    pub direction: Flow,
    /// Whether principals, keys and rights are shared. If absent, only where all namespaces are.
    pub identity: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flow {
    #[default]
    Both,
    Send,
    Receive,
}
