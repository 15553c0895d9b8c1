//! The HTTPS client for peers. It presents this site's certificate, and accepts only pinned server
//! certificates.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::config::{Federation, Tls};
use ai_memory_core::tls::{self, Pin, TlsResult};
use anyhow::{Result, bail};
use rustls::ClientConfig;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

/// How long an idle connection is reused. It is shorter than a daemon's idle timeout, so that no request is
/// sent on a connection that the peer is closing.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(15);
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
        Ok(Pin::from_certificate(&tls::parse_cert_chain(&self.cert, CERTIFICATE)?[0]))
    }

    pub fn client(&self, pins: &BTreeSet<Pin>) -> Result<reqwest::Client> {
        let authority = |pem: &str| {
            let roots = tls::parse_root_store(pem, "the peers' CA file")?;
            anyhow::Ok(WebPkiServerVerifier::builder_with_provider(roots, tls::provider()).build()?)
        };
        let verifier = PinnedServerVerifier {
            pins: pins.clone(),
            ca_verifier: self.authority.as_deref().map(authority).transpose()?,
        };
        let key = tls::parse_private_key(&self.key, "the site's key file")?;
        let config = ClientConfig::builder_with_provider(tls::provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_auth_cert(tls::parse_cert_chain(&self.cert, CERTIFICATE)?, key)
            .map_err(tls::key_mismatch_error)?;
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(config)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .pool_idle_timeout(POOL_IDLE_TIMEOUT);
        Ok(client.build()?)
    }
}

/// Accepts a server certificate only if it is pinned. The pin replaces the checks of host name and validity
/// period, unless a CA is configured, which then verifies the certificate too.
#[derive(Debug)]
struct PinnedServerVerifier {
    pins: BTreeSet<Pin>,
    ca_verifier: Option<Arc<WebPkiServerVerifier>>,
}

impl ServerCertVerifier for PinnedServerVerifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        let pin = Pin::from_certificate(own);
        match &self.ca_verifier {
            _ if !self.pins.contains(&pin) => {
                Err(rustls::Error::General(format!("its certificate, {pin}, is not pinned")))
            }
            Some(authority) => authority.verify_server_cert(own, chain, name, ocsp, now),
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    ai_memory_core::verify_possession!();
}
