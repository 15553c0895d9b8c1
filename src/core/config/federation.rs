//! The `[federation]` settings: this site's peers, and what it shares with each.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Config;
use crate::tls::Pin;

/// The `[federation]` table.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Federation {
    /// How many sites, this one included, must have a write before it is answered (`--quorum-writes`). The
    /// default is a majority, and 0 turns federation off.
    writes: Option<usize>,
    /// The value of `--quorum-writes`, which overrides `writes` even after the file is read again.
    #[serde(skip)]
    pub writes_flag: Option<usize>,
    /// How long a write waits for its quorum, in milliseconds (`--quorum-timeout-ms`).
    pub timeout_ms: u64,
    /// How often the site reads its peers' journals, in seconds (`--catchup-interval-secs`).
    pub catchup_interval_secs: u64,
    /// How often, in seconds, the site compares its records with each peer's and exchanges what differs.
    pub repair_interval_secs: u32,
    /// The certificate that this site shows to peers, when it dials them and on its port for peers
    /// (`--quorum-client-cert`). The default is `tls.cert` (`--tls-cert`).
    #[schema(value_type = Option<String>)]
    pub cert: Option<PathBuf>,
    /// The private key of the certificate in `cert` (`--quorum-client-key`). The default is `tls.key`
    /// (`--tls-key`).
    #[schema(value_type = Option<String>)]
    pub key: Option<PathBuf>,
    /// An authority that must have issued the certificates of the peers that this site dials, which must also
    /// match their pins (`--quorum-ca-cert`). There is none by default.
    #[schema(value_type = Option<String>)]
    pub ca_cert: Option<PathBuf>,
    /// The address on which the port for peers listens (`--peer-host`). The default is that of `--host`.
    pub host: Option<String>,
    /// A separate port for peers (`--peer-port`). By default they share the main listener.
    pub port: Option<u16>,
    pub peers: Vec<PeerSettings>,
    /// The tenants, by name or id, that are meant to have no copy at any peer, so that `federation verify`
    /// and `doctor` do not report them.
    pub local_tenants: Vec<String>,
    /// The URLs of the peers that are named by flags. These peers share the whole default tenant.
    #[serde(skip)]
    pub urls: Vec<String>,
    /// The file that pins the peers in `urls`, with lines of `host fingerprint`.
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

    /// Returns these settings with `peers` and `writes` read again from the config file.
    pub fn reread(&self) -> Result<Self> {
        let Some(file) = &self.file else { return Ok(self.clone()) };
        let Self { peers, writes, .. } = super::read_toml::<Config>(file, |_| {})?.federation;
        Ok(Self { peers, writes, ..self.clone() })
    }
}

/// One peer. Unknown keys are rejected, because a misspelt one could share data that should stay at this
/// site.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PeerSettings {
    /// The name of the peer, which is another site. Each peer needs a `name`, `pins` and a `share` list, and
    /// an unknown key is an error.
    pub name: String,
    /// The URL at which this site dials the peer. Leave it out for a peer that only dials out.
    pub url: Option<String>,
    /// The SHA-256 fingerprints, in hex, of the certificates that the peer may show. Colons and a `sha256:`
    /// prefix are allowed.
    #[schema(value_type = Vec<String>)]
    pub pins: Vec<Pin>,
    pub share: Vec<Share>,
}

/// The part of one tenant that is shared with a peer.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { tenant = \"default\" }")]
pub struct Share {
    /// The tenant that is shared with the peer: `default`, a tenant's UUID, or `*` for every tenant. This key
    /// is required. A record passes only if the settings of both sites allow it.
    pub tenant: String,
    /// The namespaces that are shared, each with all below it. If it is unset, all are shared.
    pub namespaces: Option<Vec<String>>,
    /// Whether this site sends records to the peer, receives them from it, or does both, which is the
    /// default.
    #[serde(default)]
    pub direction: Flow,
    /// Whether principals, keys, grants, projects, policies, rules and held requests are shared. If it is
    /// unset, they are shared only where `namespaces` is unset too.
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
