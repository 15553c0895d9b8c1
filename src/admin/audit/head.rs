//! A signed statement of a journal's last entry. If it is kept outside the store, it reveals a later
//! truncation of the journal.

use ai_memory_core::error::Result;
use ai_memory_core::model::{TenantId, Time, rules};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{self, Cursor};
use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Findings, is_valid_signature};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignedHead {
    pub tenant: String,
    position: i64,
    hash: String,
    signed_at: Time,
    signer: String,
    /// The hex signature over `ai-memory/head/v1`, `tenant`, `position`, `hash` and `signed_at`, joined by
    /// line feeds.
    signature: String,
}

impl SignedHead {
    pub fn new(tenant: TenantId, head: Cursor, key: &SigningKey) -> Self {
        let unsigned = Self {
            tenant: tenant.to_string(),
            position: head.position,
            hash: hex::encode(head.hash),
            signed_at: Time::now(),
            signer: keys::encode(&key.verifying_key()),
            signature: String::new(),
        };
        Self {
            signature: hex::encode(key.sign(unsigned.signing_message().as_bytes()).to_bytes()),
            ..unsigned
        }
    }

    fn signing_message(&self) -> String {
        format!("ai-memory/head/v1\n{}\n{}\n{}\n{}", self.tenant, self.position, self.hash, self.signed_at)
    }

    pub async fn check(
        &self,
        conn: &mut Conn,
        tenant: TenantId,
        trust: &TrustedKeys,
        findings: &mut Findings,
    ) -> Result<()> {
        rules::require(self.tenant == tenant.to_string(), "head", "is another tenant's")?;
        let signer = keys::decode(&self.signer).filter(|key| trust.sites.contains(key));
        let is_sound = signer.is_some_and(|key| {
            is_valid_signature(&key, self.signing_message().as_bytes(), Some(&self.signature))
        });
        rules::require(is_sound, "head", "was altered, or is not signed by a trusted key")?;

        let kept =
            Cursor { position: self.position, hash: hex::FromHex::from_hex(&self.hash).unwrap_or_default() };
        if !kept.is_valid(conn).await? {
            let end = journal::read_head(conn).await?.position;
            let Self { position, signed_at, .. } = self;
            let detail = format!(
                "on {signed_at} the journal reached entry {position}, which is gone or differs; it ends at {end}"
            );
            findings.add_entry_problem((end + 1).min(*position), "tail_cut", detail);
        }
        Ok(())
    }
}
