//! Settings of the listener, and of calls to a daemon.

use std::path::PathBuf;
use utoipa::ToSchema;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Http {
    pub require_api_key: bool,
    pub cors_origins: Vec<String>,
    /// Names besides loopback under which a daemon with no key answers.
    pub allowed_hosts: Vec<String>,
    /// Where clients reach the daemon, if a proxy hides that from it.
    pub public_url: Option<String>,
}

/// A listener for Prometheus and for probes, which need no credential there.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Metrics {
    pub host: Option<String>,
    pub port: Option<u16>,
}

/// The daemon's certificate, and whose certificates it demands.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Tls {
    #[schema(value_type = Option<String>)]
    pub cert: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub key: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub client_ca: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub mtls_allowlist: Option<PathBuf>,
}

/// What a client needs, besides its credential, to reach a daemon over TLS.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Remote {
    #[schema(value_type = Option<String>)]
    pub ca_cert: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub client_cert: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub client_key: Option<PathBuf>,
}

impl Remote {
    pub fn or(self, fallback: Self) -> Self {
        Self {
            ca_cert: self.ca_cert.or(fallback.ca_cert),
            client_cert: self.client_cert.or(fallback.client_cert),
            client_key: self.client_key.or(fallback.client_key),
        }
    }
}
