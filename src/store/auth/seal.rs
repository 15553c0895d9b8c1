use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::signing::trust::Trust;

/// A site's signature, with its public key.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seal {
    #[serde(with = "hex")]
    pub signer: [u8; 32],
    #[serde(with = "hex")]
    pub signature: [u8; 64],
}

impl Seal {
    pub fn of(key: &SigningKey, message: &[u8]) -> Self {
        Self { signer: key.verifying_key().to_bytes(), signature: key.sign(message).to_bytes() }
    }

    pub fn covers(&self, message: &[u8]) -> bool {
        VerifyingKey::from_bytes(&self.signer)
            .is_ok_and(|key| key.verify_strict(message, &Signature::from_bytes(&self.signature)).is_ok())
    }

    pub fn trusted_key<'a>(&self, trust: &'a Trust) -> Option<&'a VerifyingKey> {
        trust.sites.iter().find(|key| key.to_bytes() == self.signer)
    }
}
