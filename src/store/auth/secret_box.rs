//! Encrypts a value for the database under secrets that only the client holds, so that only that client can
//! have it read again.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::digest;
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct SecretBox {
    /// The id under which the row is stored. It reveals nothing about the key.
    pub id: String,
    key: LessSafeKey,
}

impl SecretBox {
    /// Derives the id and the encryption key from `secrets`, which the client presents with each request.
    pub fn derive(purpose: &str, secrets: &[&[u8]]) -> Result<Self> {
        let root = digest(purpose, secrets);
        let derived = |name: &str| digest("ai-memory/locker/v1", &[name.as_bytes(), root.as_bytes()]);
        let key = UnboundKey::new(&AES_256_GCM, derived("key").as_bytes()).map_err(Error::internal)?;
        Ok(Self { id: derived("id").to_string(), key: LessSafeKey::new(key) })
    }

    pub fn seal(&self, contents: &impl Serialize) -> Result<Vec<u8>> {
        let nonce = rand::random::<[u8; NONCE_LEN]>();
        let mut bytes = serde_json::to_vec(contents)?;
        let sealing =
            self.key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes);
        sealing.map(|()| [&nonce, &*bytes].concat()).map_err(Error::internal)
    }

    pub fn open<T: DeserializeOwned>(&self, mut sealed: Vec<u8>) -> Option<T> {
        let (nonce, bytes) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
        serde_json::from_slice(
            self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), bytes).ok()?,
        )
        .ok()
    }
}
