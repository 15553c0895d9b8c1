//! Signatures made with a site's key.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::signing::trust::TrustedKeys;

/// A site's signature, with its public key.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SiteSignature {
    #[serde(with = "hex")]
    pub signer: [u8; 32],
    #[serde(with = "hex")]
    pub signature: [u8; 64],
}

impl SiteSignature {
    pub fn sign(key: &SigningKey, message: &[u8]) -> Self {
        Self { signer: key.verifying_key().to_bytes(), signature: key.sign(message).to_bytes() }
    }

    pub fn verifies(&self, message: &[u8]) -> bool {
        VerifyingKey::from_bytes(&self.signer)
            .is_ok_and(|key| key.verify_strict(message, &Signature::from_bytes(&self.signature)).is_ok())
    }

    pub fn trusted_key<'a>(&self, trust: &'a TrustedKeys) -> Option<&'a VerifyingKey> {
        trust.sites.iter().find(|key| key.to_bytes() == self.signer)
    }
}
