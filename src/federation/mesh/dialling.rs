//! An HTTPS client that shows this site's certificate, and talks to pinned servers alone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::config::{Federation, Tls};
use ai_memory_core::tls::{self, Pin, Verdict};
use anyhow::{Result, bail};
use rustls::ClientConfig;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

/// Shorter than a daemon's patience with an idle connection, so that no request meets its closing.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(15);
const CERTIFICATE: &str = "the site's certificate file";

#[derive(Clone, PartialEq)]
pub struct Credentials {
    cert: String,
    key: String,
    authority: Option<String>,
}

impl Credentials {
    pub fn read(settings: &Federation, listener: &Tls) -> Result<Option<Self>> {
        let (cert, key) = match (&settings.cert, &settings.key, &listener.cert, &listener.key) {
            (Some(cert), Some(key), ..) | (None, None, Some(cert), Some(key)) => (cert, key),
            (None, None, ..) => return Ok(None),
            _ => bail!("the certificate for peers and its key are needed together"),
        };
        let authority = settings.ca_cert.as_deref().map(tls::read).transpose()?;
        Ok(Some(Self { cert: tls::read(cert)?, key: tls::read(key)?, authority }))
    }

    pub fn pin(&self) -> Result<Pin> {
        Ok(Pin::of(&tls::chain(&self.cert, CERTIFICATE)?[0]))
    }

    pub fn client(&self, pins: &BTreeSet<Pin>) -> Result<reqwest::Client> {
        let authority = |pem: &str| {
            let roots = tls::roots(pem, "the peers' CA file")?;
            anyhow::Ok(WebPkiServerVerifier::builder_with_provider(roots, tls::provider()).build()?)
        };
        let verifier = Pinned {
            pins: pins.clone(),
            by_authority: self.authority.as_deref().map(authority).transpose()?,
        };
        let key = tls::private_key(&self.key, "the site's key file")?;
        let config = ClientConfig::builder_with_provider(tls::provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_auth_cert(tls::chain(&self.cert, CERTIFICATE)?, key)
            .map_err(tls::misfit)?;
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(config)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .pool_idle_timeout(IDLE_CONNECTION_LIFE);
        Ok(client.build()?)
    }
}

/// A pin stands for the name and the dates. If there is an authority, it checks those too.
#[derive(Debug)]
struct Pinned {
    pins: BTreeSet<Pin>,
    by_authority: Option<Arc<WebPkiServerVerifier>>,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let pin = Pin::of(own);
        match &self.by_authority {
            _ if !self.pins.contains(&pin) => {
                Err(rustls::Error::General(format!("its certificate, {pin}, is not pinned")))
            }
            Some(authority) => authority.verify_server_cert(own, chain, name, ocsp, now),
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    ai_memory_core::verify_possession!();
}
