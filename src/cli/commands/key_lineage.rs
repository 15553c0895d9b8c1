//! The `identity` commands that extend a key's lineage.

use std::path::Path;

use ai_memory_admin::accounts::key_lineage::{
    KEY_LINEAGE, KEY_LINEAGE_ADD, KeyLineageAddRequest, KeyLineageRequest, KeyLineageResponse,
};
use ai_memory_client::Client;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_engine::app::With;
use ai_memory_store::auth::signing::key_files::{self, KeyFiles};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::lineage::{self, Step};
use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{SigningKey, VerifyingKey};

/// Extends a principal's key lineage, whose latest key is kept on this machine.
pub struct KeyLineage<'a> {
    client: &'a Client,
    files: KeyFiles,
    principal: String,
    key_name: String,
}

impl<'a> KeyLineage<'a> {
    pub fn new(client: &'a Client) -> Result<Self> {
        let login = client.config().login()?;
        let principal = login.map_or_else(|| client.agent_id(), |login| login.principal.clone());
        let key_name = login.and_then(|login| login.signing_key.clone()).unwrap_or_else(|| principal.clone());
        Ok(Self { client, files: KeyFiles::new(client.config())?, principal, key_name })
    }

    pub async fn enrol(&self) -> Result<KeyLineageResponse> {
        let key = self.files.private(&self.key_name)?;
        self.append(Step::Genesis, &key.verifying_key(), &key).await
    }

    /// Generates a recovery key and adds it to the lineage. The private key is written to `output`, which
    /// should be kept apart from the key that it may have to replace.
    pub async fn register_recovery_key(
        &self,
        output: &Path,
        earlier: Option<&Path>,
    ) -> Result<KeyLineageResponse> {
        let signer = self.signer(earlier)?;
        let key = key_files::generate();
        if !files::create_private(output, key.as_bytes())
            .with_context(|| format!("cannot write {}", output.display()))?
        {
            return Err(Error::conflict(format!("{} exists already", output.display())).into());
        }
        let outcome = self.append(Step::RecoveryKey, &key.verifying_key(), &signer).await;
        if outcome.as_ref().is_err_and(is_refusal) {
            std::fs::remove_file(output)?;
        }
        outcome
    }

    /// Replaces the signing key with a new one. The new key is saved before the old one is revoked, so that
    /// no failure leaves the agent without a valid key.
    pub async fn rotate_key(&self, recovery: Option<&Path>) -> Result<KeyLineageResponse> {
        let waiting = format!("{}.next", self.key_name);
        let fresh = key_files::generate();
        self.files.save(&waiting, &fresh.verifying_key(), Some(&fresh), false)?;
        let key = self.files.private(&waiting)?;
        let public = key.verifying_key();
        let mut lineage = self.fetch().await?;
        if lineage.key_id != Some(keys::key_id(&public)) {
            let step = if recovery.is_some() { Step::Recovery } else { Step::Succession };
            lineage = self.append(step, &public, &self.signer(recovery)?).await?;
        }
        self.files.save(&self.key_name, &public, Some(&key), true)?;
        self.files.remove(&waiting)?;
        Ok(lineage)
    }

    fn signer(&self, recovery: Option<&Path>) -> Result<SigningKey> {
        recovery.map_or_else(
            || self.files.private(&self.key_name),
            |file| key_files::read_private(&files::expand_home(file)),
        )
    }

    async fn fetch(&self) -> Result<KeyLineageResponse> {
        Ok(self.client.call(KEY_LINEAGE, KeyLineageRequest { agent_id: self.principal.clone() }).await?)
    }

    async fn append(
        &self,
        step: Step,
        key: &VerifyingKey,
        signer: &SigningKey,
    ) -> Result<KeyLineageResponse> {
        let head = self.fetch().await?.head.parse()?;
        let signature = STANDARD.encode(lineage::sign(signer, head, step, key).to_bytes());
        let agent = KeyLineageRequest { agent_id: self.principal.clone() };
        let record = KeyLineageAddRequest { step, pubkey: keys::encode(key), signature };
        Ok(self.client.call(KEY_LINEAGE_ADD, With(agent, record)).await?)
    }
}

/// Whether the store definitely rejected the request. After any other failure, the lineage record may have
/// been stored.
fn is_refusal(failure: &anyhow::Error) -> bool {
    failure.downcast_ref::<Error>().is_some_and(|error| error.code.http_status() < 500)
}
