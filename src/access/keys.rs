//! The public keys that are bound to principals.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::VerifyingKey;
use ed25519_dalek::pkcs8::DecodePublicKey;
use sha2::{Digest, Sha256};

use crate::db::{Conn, Sql};
use crate::error::{Error, Result};
use crate::model::Time;

#[derive(Clone, Debug)]
pub struct BoundKey {
    pub principal: String,
    pub id: String,
    pub key: VerifyingKey,
    pub bound_at: Time,
    pub revoked_at: Option<Time>,
}

pub fn key_id(key: &VerifyingKey) -> String {
    hex::encode(&Sha256::digest(key.as_bytes())[..16])
}

pub fn encode(key: &VerifyingKey) -> String {
    URL_SAFE_NO_PAD.encode(key.as_bytes())
}

/// Either alphabet, padded or not.
pub fn decode_base64<const N: usize>(text: &str) -> Option<[u8; N]> {
    let url_safe = text.trim().trim_end_matches('=').replace('+', "-").replace('/', "_");
    URL_SAFE_NO_PAD.decode(url_safe).ok()?.try_into().ok()
}

/// Reads base64, hex or PEM. A weak key is refused, because anyone can sign for one.
pub fn decode(text: &str) -> Option<VerifyingKey> {
    let raw = decode_base64(text).or_else(|| hex::FromHex::from_hex(text.trim()).ok());
    let key = match raw {
        Some(raw) => VerifyingKey::from_bytes(&raw).ok(),
        None => VerifyingKey::from_public_key_pem(text.trim()).ok(),
    };
    key.filter(|key| !key.is_weak())
}

/// The keys of these principals, revoked ones too, oldest first.
pub async fn bound_to(conn: &mut Conn, principals: Vec<String>) -> Result<Vec<BoundKey>> {
    let query = Sql::new(
        "SELECT principal, key_id, public_key, bound_at, revoked_at FROM signing_keys \
         WHERE tenant_id = @tenant AND principal",
    );
    conn.map(query.within(principals).push(" ORDER BY bound_at"), |row| {
        Ok(BoundKey {
            principal: row.get("principal")?,
            id: row.get("key_id")?,
            key: VerifyingKey::from_bytes(&row.bytes("public_key")?).map_err(Error::internal)?,
            bound_at: row.time("bound_at")?,
            revoked_at: row.optional_time("revoked_at")?,
        })
    })
    .await
}
