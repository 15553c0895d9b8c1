//! A listener's TLS configuration, and the verification of client certificates.

use std::collections::BTreeSet;
use std::sync::Arc;

use ai_memory_core::config::Tls;
use ai_memory_core::reloadable::Reloadable;
use ai_memory_core::tls::{self, Pin, TlsResult};
use anyhow::{Result, bail};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DistinguishedName, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::http::ClientCertificate;

/// Who may connect to a listener.
#[derive(Clone, PartialEq)]
pub enum AllowedCallers {
    Clients,
    /// Both clients and peers. A certificate with one of these peer pins is accepted regardless of the rules
    /// for clients.
    ClientsAndPeers(BTreeSet<Pin>),
    Peers,
}

/// A listener's TLS configuration and its client certificate verifier.
pub struct ServerTls {
    config: Arc<ServerConfig>,
    verifier: Arc<PinnedClientVerifier>,
}

impl ServerTls {
    /// Loads the TLS configuration, and reloads it when its files change. Returns `None` if the listener uses
    /// plain HTTP.
    pub fn watch(
        settings: &Tls,
        callers: impl Fn() -> AllowedCallers + Send + 'static,
    ) -> Result<Option<Arc<Reloadable<Self>>>> {
        if [&settings.cert, &settings.key, &settings.client_ca, &settings.mtls_allowlist]
            .iter()
            .all(|file| file.is_none())
        {
            return Ok(None);
        }
        let settings = settings.clone();
        Reloadable::start(
            "the TLS settings",
            move || TlsSources::read(&settings, callers()),
            TlsSources::build,
        )
        .map(Some)
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.config.clone().into()
    }

    /// Identifies the other end of a connection from the certificate chain of a successful handshake.
    pub fn identify(&self, chain: Option<&[CertificateDer]>) -> Option<ClientCertificate> {
        let (end_entity, rest) = chain?.split_first()?;
        let is_valid_for_clients =
            self.verifier.verify_as_a_client(end_entity, rest, UnixTime::now()).is_ok();
        Some(ClientCertificate { pin: Pin::from_certificate(end_entity), is_valid_for_clients })
    }
}

#[derive(Clone, PartialEq)]
struct TlsSources {
    cert: String,
    key: String,
    client_ca: Option<String>,
    allowlist: Option<String>,
    callers: AllowedCallers,
}

impl TlsSources {
    fn read(settings: &Tls, callers: AllowedCallers) -> Result<Self> {
        let (Some(cert), Some(key)) = (&settings.cert, &settings.key) else {
            bail!("TLS needs both --tls-cert and --tls-key")
        };
        Ok(Self {
            cert: tls::read(cert)?,
            key: tls::read(key)?,
            client_ca: settings.client_ca.as_deref().map(tls::read).transpose()?,
            allowlist: settings.mtls_allowlist.as_deref().map(tls::read).transpose()?,
            callers,
        })
    }

    fn build(&self) -> Result<ServerTls> {
        let authority = |pem: &str| {
            let roots = tls::parse_root_store(pem, "--tls-client-ca")?;
            anyhow::Ok(WebPkiClientVerifier::builder_with_provider(roots, tls::provider()).build()?)
        };
        let verifier = Arc::new(PinnedClientVerifier {
            ca_verifier: self.client_ca.as_deref().map(authority).transpose()?,
            allowlist: self.allowlist.as_deref().map(tls::parse_allowlist).transpose()?,
            peers: match &self.callers {
                AllowedCallers::ClientsAndPeers(pins) => Some(pins.clone()),
                AllowedCallers::Clients | AllowedCallers::Peers => None,
            },
            is_peers_only: self.callers == AllowedCallers::Peers,
        });
        let key = tls::parse_private_key(&self.key, "--tls-key")?;
        let mut config = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.clone())
            .with_single_cert(tls::parse_cert_chain(&self.cert, "--tls-cert")?, key)
            .map_err(tls::key_mismatch_error)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(ServerTls { config: Arc::new(config), verifier })
    }
}

/// Verifies client certificates against pins and an optional CA during the handshake. Whether a certificate
/// is a peer's is checked again for each request, because pins can change while a connection is open.
#[derive(Debug)]
struct PinnedClientVerifier {
    ca_verifier: Option<Arc<dyn ClientCertVerifier>>,
    allowlist: Option<BTreeSet<Pin>>,
    peers: Option<BTreeSet<Pin>>,
    is_peers_only: bool,
}

impl PinnedClientVerifier {
    /// Checks a certificate against the rules for clients. It must be on the allowlist, if there is one, and
    /// be signed by the CA, if there is one.
    fn verify_as_a_client(
        &self,
        end_entity: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> TlsResult<ClientCertVerified> {
        match &self.ca_verifier {
            _ if self
                .allowlist
                .as_ref()
                .is_some_and(|pins| !pins.contains(&Pin::from_certificate(end_entity))) =>
            {
                Err(CertificateError::ApplicationVerificationFailure.into())
            }
            Some(authority) => authority.verify_client_cert(end_entity, chain, now),
            None => Ok(ClientCertVerified::assertion()),
        }
    }
}

impl ClientCertVerifier for PinnedClientVerifier {
    fn offer_client_auth(&self) -> bool {
        self.client_auth_mandatory() || self.peers.is_some()
    }

    fn client_auth_mandatory(&self) -> bool {
        self.ca_verifier.is_some() || self.allowlist.is_some() || self.is_peers_only
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        let only_rule =
            self.ca_verifier.as_ref().filter(|_| self.allowlist.is_none() && self.peers.is_none());
        only_rule.map_or(&[], |authority| authority.root_hint_subjects())
    }

    fn verify_client_cert(
        &self,
        end_entity: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> TlsResult<ClientCertVerified> {
        if self.peers.as_ref().is_some_and(|pins| pins.contains(&Pin::from_certificate(end_entity))) {
            Ok(ClientCertVerified::assertion())
        } else {
            self.verify_as_a_client(end_entity, chain, now)
        }
    }

    ai_memory_core::verify_possession!();
}
