//! Settings of the listener, and of calls to a daemon.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The `[http]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Http {
    /// Whether the daemon refuses to serve, even on loopback, while no credential is configured or issued.
    pub require_api_key: bool,
    /// The web origins that may call the daemon, such as `https://app.example.com`. There are none by
    /// default.
    pub cors_origins: Vec<String>,
    /// The host names, besides loopback, under which a daemon with no key answers.
    pub allowed_hosts: Vec<String>,
    /// The URL at which clients reach the daemon, for use behind a proxy that changes the host or path. By
    /// default it is taken from the `Host` header.
    pub public_url: Option<String>,
}

/// The `[metrics]` table: a separate listener for Prometheus and for probes, which needs no credential.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Metrics {
    /// The address on which the metrics port listens. The default is that of `--host`.
    pub host: Option<String>,
    /// A port that serves the probes and metrics in plain HTTP, with no credential. There is none by default.
    pub port: Option<u16>,
}

/// The `[tls]` table: the daemon's certificate, and the client certificates that it requires.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Tls {
    /// The file with the PEM certificate chain with which the daemon serves HTTPS (`--tls-cert`). If it is
    /// unset, the daemon serves plain HTTP.
    #[schema(value_type = Option<String>)]
    pub cert: Option<PathBuf>,
    /// The file with the private key of the certificate in `cert` (`--tls-key`).
    #[schema(value_type = Option<String>)]
    pub key: Option<PathBuf>,
    /// If set, every client must show a certificate from the authority in this file (`--tls-client-ca`).
    #[schema(value_type = Option<String>)]
    pub client_ca: Option<PathBuf>,
    /// If set, every client must show a certificate whose SHA-256 is on a line of this file
    /// (`--mtls-allowlist`). Colons, `sha256:` prefixes and `#` comments are allowed.
    #[schema(value_type = Option<String>)]
    pub mtls_allowlist: Option<PathBuf>,
}

/// The `[remote]` table: the files that a client needs to reach a daemon over TLS.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Remote {
    /// A file with a private CA that a client trusts for the daemon's certificate.
    #[schema(value_type = Option<String>)]
    pub ca_cert: Option<PathBuf>,
    /// The file with the certificate that a client shows to the daemon.
    #[schema(value_type = Option<String>)]
    pub client_cert: Option<PathBuf>,
    /// The file with the private key of the client's certificate.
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
