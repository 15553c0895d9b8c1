//! Certificates, keys and pins, for both ends of a connection.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::RootCertStore;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files;

pub type TlsResult<T> = Result<T, rustls::Error>;

/// The SHA-256 of a DER certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pin([u8; 32]);

impl Pin {
    pub fn from_certificate(certificate: &CertificateDer) -> Self {
        Self(Sha256::digest(certificate).into())
    }
}

/// Parses a pin as `openssl x509 -fingerprint -sha256` prints it, or as bare hex.
impl FromStr for Pin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let digits =
            text.trim_start_matches("sha256:").trim_start_matches("sha256 fingerprint=").replace(':', "");
        hex::FromHex::from_hex(digits.trim()).map(Self).map_err(|_| "a pin must be a SHA-256 in hex")
    }
}

impl Display for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sha256:{}", hex::encode(self.0))
    }
}

impl TryFrom<String> for Pin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Pin> for String {
    fn from(pin: Pin) -> Self {
        pin.to_string()
    }
}

/// Yields the non-empty lines of a list file with their line numbers, after removing `#` comments.
pub fn content_lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    lines.zip(1..).filter(|(line, _)| !line.is_empty())
}

pub fn parse_allowlist(text: &str) -> Result<BTreeSet<Pin>> {
    let pin = |(line, number): (&str, _)| {
        line.parse().ok().with_context(|| format!("line {number} of --mtls-allowlist is no SHA-256 in hex"))
    };
    let pins: BTreeSet<Pin> = content_lines(text).map(pin).collect::<Result<_>>()?;
    ensure!(!pins.is_empty(), "--mtls-allowlist lists no certificate");
    Ok(pins)
}

pub fn read(file: &Path) -> Result<String> {
    files::read_text(&files::expand_home(file))
}

pub fn provider() -> Arc<CryptoProvider> {
    crypto::aws_lc_rs::default_provider().into()
}

/// Parses a PEM certificate chain, which must have at least one certificate. `flag` names the option in
/// errors.
pub fn parse_cert_chain(pem: &str, flag: &str) -> Result<Vec<CertificateDer<'static>>> {
    let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    chain.filter(|chain| !chain.is_empty()).with_context(|| format!("{flag} holds no PEM certificate"))
}

pub fn parse_private_key(pem: &str, flag: &str) -> Result<PrivateKeyDer<'static>> {
    // The parser's error is dropped, because it may quote a line of the key.
    PrivateKeyDer::from_pem_slice(pem.as_bytes())
        .ok()
        .with_context(|| format!("{flag} holds no unencrypted PEM key"))
}

/// Explains why rustls rejected a certificate and key pair.
pub fn key_mismatch_error(cause: rustls::Error) -> anyhow::Error {
    if format!("{cause:?}").contains("UnsupportedCertVersion") {
        anyhow!(
            "the certificate is of X.509 version 1; issue it again with an extension, such as subjectAltName"
        )
    } else {
        anyhow!("the TLS key does not fit its certificate: {cause}")
    }
}

pub fn parse_root_store(pem: &str, flag: &'static str) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    parse_cert_chain(pem, flag)?.into_iter().try_for_each(|root| roots.add(root)).context(flag)?;
    Ok(roots.into())
}

/// Implements the methods of a rustls verifier that check the handshake signature, by which the other end
/// proves that it holds its certificate's key.
#[macro_export]
macro_rules! verify_possession {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &rustls::pki_types::CertificateDer,
            signed: &rustls::DigitallySignedStruct,
        ) -> $crate::tls::TlsResult<rustls::client::danger::HandshakeSignatureValid> {
            let algorithms = $crate::tls::provider().signature_verification_algorithms;
            rustls::crypto::verify_tls12_signature(message, certificate, signed, &algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &rustls::pki_types::CertificateDer,
            signed: &rustls::DigitallySignedStruct,
        ) -> $crate::tls::TlsResult<rustls::client::danger::HandshakeSignatureValid> {
            let algorithms = $crate::tls::provider().signature_verification_algorithms;
            rustls::crypto::verify_tls13_signature(message, certificate, signed, &algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
            $crate::tls::provider().signature_verification_algorithms.supported_schemes()
        }
    };
}
