//! A listener's TLS settings, and whose certificates it admits.

use std::collections::BTreeSet;
use std::sync::Arc;

use ai_memory_core::config::Tls;
use ai_memory_core::followed::Followed;
use ai_memory_core::tls::{self, Pin, Verdict};
use anyhow::{Result, bail};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DistinguishedName, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::http::Certified;

/// Whom a listener is for.
#[derive(Clone, PartialEq)]
pub enum Guests {
    Clients,
    /// With the peers' pins, which admit them whatever is asked of clients.
    ClientsAndPeers(BTreeSet<Pin>),
    Peers,
}

pub struct Certificates {
    config: Arc<ServerConfig>,
    doorkeeper: Arc<Doorkeeper>,
}

impl Certificates {
    /// `None` if the listener speaks plain HTTP.
    pub fn follow(
        settings: &Tls,
        guests: impl Fn() -> Guests + Send + 'static,
    ) -> Result<Option<Arc<Followed<Self>>>> {
        if [&settings.cert, &settings.key, &settings.client_ca, &settings.mtls_allowlist]
            .iter()
            .all(|file| file.is_none())
        {
            return Ok(None);
        }
        let settings = settings.clone();
        Followed::start("the TLS settings", move || Texts::read(&settings, guests()), Texts::build).map(Some)
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.config.clone().into()
    }

    /// For the chain of a handshake that has succeeded.
    pub fn identify(&self, chain: Option<&[CertificateDer]>) -> Option<Certified> {
        let (own, rest) = chain?.split_first()?;
        let is_a_client = self.doorkeeper.verify_as_a_client(own, rest, UnixTime::now()).is_ok();
        Some(Certified { pin: Pin::of(own), is_a_client })
    }
}

#[derive(Clone, PartialEq)]
struct Texts {
    cert: String,
    key: String,
    client_ca: Option<String>,
    allowlist: Option<String>,
    guests: Guests,
}

impl Texts {
    fn read(settings: &Tls, guests: Guests) -> Result<Self> {
        let (Some(cert), Some(key)) = (&settings.cert, &settings.key) else {
            bail!("TLS needs both --tls-cert and --tls-key")
        };
        Ok(Self {
            cert: tls::read(cert)?,
            key: tls::read(key)?,
            client_ca: settings.client_ca.as_deref().map(tls::read).transpose()?,
            allowlist: settings.mtls_allowlist.as_deref().map(tls::read).transpose()?,
            guests,
        })
    }

    fn build(&self) -> Result<Certificates> {
        let authority = |pem: &str| {
            let roots = tls::roots(pem, "--tls-client-ca")?;
            anyhow::Ok(WebPkiClientVerifier::builder_with_provider(roots, tls::provider()).build()?)
        };
        let doorkeeper = Arc::new(Doorkeeper {
            by_authority: self.client_ca.as_deref().map(authority).transpose()?,
            allowlist: self.allowlist.as_deref().map(tls::allowlist).transpose()?,
            peers: match &self.guests {
                Guests::ClientsAndPeers(pins) => Some(pins.clone()),
                Guests::Clients | Guests::Peers => None,
            },
            is_for_peers_alone: self.guests == Guests::Peers,
        });
        let key = tls::private_key(&self.key, "--tls-key")?;
        let mut config = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(doorkeeper.clone())
            .with_single_cert(tls::chain(&self.cert, "--tls-cert")?, key)
            .map_err(tls::misfit)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Certificates { config: Arc::new(config), doorkeeper })
    }
}

/// Whether a certificate is a peer's is asked again for each request, since pins change under a connection.
#[derive(Debug)]
struct Doorkeeper {
    by_authority: Option<Arc<dyn ClientCertVerifier>>,
    allowlist: Option<BTreeSet<Pin>>,
    peers: Option<BTreeSet<Pin>>,
    is_for_peers_alone: bool,
}

impl Doorkeeper {
    /// It must be listed, if there is a list, and vouched for, if there is an authority.
    fn verify_as_a_client(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        match &self.by_authority {
            _ if self.allowlist.as_ref().is_some_and(|pins| !pins.contains(&Pin::of(own))) => {
                Err(CertificateError::ApplicationVerificationFailure.into())
            }
            Some(authority) => authority.verify_client_cert(own, chain, now),
            None => Ok(ClientCertVerified::assertion()),
        }
    }
}

impl ClientCertVerifier for Doorkeeper {
    fn offer_client_auth(&self) -> bool {
        self.client_auth_mandatory() || self.peers.is_some()
    }

    fn client_auth_mandatory(&self) -> bool {
        self.by_authority.is_some() || self.allowlist.is_some() || self.is_for_peers_alone
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        let only_rule =
            self.by_authority.as_ref().filter(|_| self.allowlist.is_none() && self.peers.is_none());
        only_rule.map_or(&[], |authority| authority.root_hint_subjects())
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        match self.peers.as_ref().is_some_and(|pins| pins.contains(&Pin::of(own))) {
            true => Ok(ClientCertVerified::assertion()),
            false => self.verify_as_a_client(own, chain, now),
        }
    }

    ai_memory_core::verify_possession!();
}
