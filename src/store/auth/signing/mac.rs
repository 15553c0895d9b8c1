//! The HMAC on webhooks and approvals, compatible with ai-memory 0.10.

use ai_memory_core::error::{Error, Result};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

pub const SIGNATURE_HEADER: &str = "x-ai-memory-signature";
pub const TIMESTAMP_HEADER: &str = "x-ai-memory-timestamp";

pub fn derive_key(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

/// Returns the signature header's value for a message of these parts joined by dots.
pub fn sign(key: &[u8], parts: &[&[u8]]) -> Result<String> {
    let mac = Hmac::<Sha256>::new_from_slice(key).map_err(Error::internal)?;
    Ok(format!("sha256={}", hex::encode(mac.chain_update(parts.join(&b'.')).finalize().into_bytes())))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn the_vectors_of_ai_memory_0_10_verify() {
        let vectors: Value = include_str!("../../../../tests/fixtures/signing-vectors.json").parse().unwrap();
        for (kind, fields) in [
            ("webhook", &["timestamp", "body"][..]),
            ("approval", &["timestamp", "POST", "pending_id", "body"]),
        ] {
            let vector = &vectors[kind][0];
            let parts: Vec<_> =
                fields.iter().map(|field| vector[field].as_str().unwrap_or(field).as_bytes()).collect();
            let key = derive_key(vector["secret"].as_str().unwrap());
            assert_eq!(sign(&key, &parts).unwrap(), vector["signature_header"]);
        }
    }
}
