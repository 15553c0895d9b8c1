//! The listener's TLS settings, which follow their files as those are replaced.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, RootCertStore, ServerConfig, SignatureScheme,
};
use sha2::{Digest, Sha256};
use tokio_rustls::TlsAcceptor;

use crate::config::Tls;
use crate::files;

/// Files are compared rather than watched, which works however they are mounted or swapped.
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

pub struct Certificates(Mutex<Arc<ServerConfig>>);

impl Certificates {
    /// `None` if the listener speaks plain HTTP.
    pub fn watch(settings: &Tls) -> Result<Option<Arc<Self>>> {
        if [&settings.cert, &settings.key, &settings.client_ca, &settings.mtls_allowlist]
            .iter()
            .all(|file| file.is_none())
        {
            return Ok(None);
        }
        let texts = Texts::read(settings)?;
        let certificates = Arc::new(Self(Mutex::new(texts.server_config()?)));
        tokio::spawn(follow(Arc::downgrade(&certificates), settings.clone(), texts));
        Ok(Some(certificates))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.lock().clone().into()
    }
}

/// The whole configuration is built anew, so a reload cannot lose client authentication.
async fn follow(certificates: Weak<Certificates>, settings: Tls, first: Texts) {
    let mut last = Ok(first);
    while let Some(certificates) = certificates.upgrade() {
        let texts = Texts::read(&settings).map_err(|cause| format!("{cause:#}"));
        if texts != last {
            match texts.clone().and_then(|texts| texts.server_config().map_err(|cause| format!("{cause:#}")))
            {
                Ok(config) => {
                    *certificates.0.lock() = config;
                    tracing::info!("reloaded the TLS files");
                }
                Err(cause) => tracing::warn!("keeping the TLS settings as they were: {cause}"),
            }
            last = texts;
        }
        drop(certificates);
        tokio::time::sleep(RELOAD_INTERVAL).await;
    }
}

#[derive(Clone, PartialEq)]
struct Texts {
    cert: String,
    key: String,
    client_ca: Option<String>,
    allowlist: Option<String>,
}

impl Texts {
    fn read(settings: &Tls) -> Result<Self> {
        let read = |file: &Path| files::read_text(&files::expand_home(file));
        let (Some(cert), Some(key)) = (&settings.cert, &settings.key) else {
            bail!("TLS needs both --tls-cert and --tls-key")
        };
        Ok(Self {
            cert: read(cert)?,
            key: read(key)?,
            client_ca: settings.client_ca.as_deref().map(read).transpose()?,
            allowlist: settings.mtls_allowlist.as_deref().map(read).transpose()?,
        })
    }

    fn server_config(&self) -> Result<Arc<ServerConfig>> {
        let by_authority = self.client_ca.as_deref().map(authority).transpose()?;
        let verifier = match &self.allowlist {
            Some(allowlist) => Arc::new(Pinned {
                pins: pins(allowlist)?,
                by_authority,
                algorithms: provider().signature_verification_algorithms,
            }),
            None => by_authority.unwrap_or_else(WebPkiClientVerifier::no_client_auth),
        };
        // The parser's own report may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .ok()
            .context("--tls-key holds no unencrypted PEM key")?;
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier);
        let mut config = builder
            .with_single_cert(chain(&self.cert, "--tls-cert")?, key)
            .context("--tls-key does not fit --tls-cert")?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

fn provider() -> Arc<CryptoProvider> {
    crypto::aws_lc_rs::default_provider().into()
}

fn chain(pem: &str, flag: &str) -> Result<Vec<CertificateDer<'static>>> {
    let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    chain.filter(|chain| !chain.is_empty()).with_context(|| format!("{flag} holds no PEM certificate"))
}

fn authority(pem: &str) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    chain(pem, "--tls-client-ca")?
        .into_iter()
        .try_for_each(|root| roots.add(root))
        .context("--tls-client-ca")?;
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?)
}

/// One SHA-256 of a DER certificate to a line, as `openssl x509 -fingerprint -sha256` prints it or bare.
fn pins(allowlist: &str) -> Result<HashSet<[u8; 32]>> {
    let mut pins = HashSet::new();
    for (line, number) in allowlist.lines().zip(1..) {
        let pin = line.split('#').next().unwrap_or_default().trim().to_lowercase();
        if !pin.is_empty() {
            let digits =
                pin.trim_start_matches("sha256:").trim_start_matches("sha256 fingerprint=").replace(':', "");
            let pin = hex::FromHex::from_hex(digits.trim()).ok();
            pins.insert(
                pin.with_context(|| format!("line {number} of --mtls-allowlist is no SHA-256 in hex"))?,
            );
        }
    }
    ensure!(!pins.is_empty(), "--mtls-allowlist lists no certificate");
    Ok(pins)
}

/// Admits the listed certificates alone. If there is an authority, it must vouch for them too.
#[derive(Debug)]
struct Pinned {
    pins: HashSet<[u8; 32]>,
    by_authority: Option<Arc<dyn ClientCertVerifier>>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Verdict<ClientCertVerified> {
        match &self.by_authority {
            _ if !self.pins.contains(&Sha256::digest(own)[..]) => {
                Err(CertificateError::ApplicationVerificationFailure.into())
            }
            Some(authority) => authority.verify_client_cert(own, chain, now),
            None => Ok(ClientCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
