//! Ed25519 signatures on requests and on the journal, the keys that make them, and the webhook HMAC.

pub mod attestation;
pub mod envelope;
pub mod key_files;
pub mod keys;
pub mod lineage;
pub mod mac;
pub mod trust;
