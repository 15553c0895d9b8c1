//! The `identity` commands that extend a key's lineage.

use std::path::Path;

use ai_memory_client::Client;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_store::auth::signing::key_files::{self, KeyFiles};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::lineage::{self, Step};
use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{SigningKey, VerifyingKey};
use serde_json::{Value, json};

/// A principal's lineage, and the key on this machine that stands at its end.
pub struct Heir<'a> {
    client: &'a Client,
    files: KeyFiles,
    principal: String,
    key_name: String,
}

impl<'a> Heir<'a> {
    pub fn of(client: &'a Client) -> Result<Self> {
        let login = client.config().login()?;
        let principal = login.map_or_else(|| client.agent_id(), |login| login.principal.clone());
        let key_name = login.and_then(|login| login.signing_key.clone()).unwrap_or_else(|| principal.clone());
        Ok(Self { client, files: KeyFiles::new(client.config())?, principal, key_name })
    }

    pub async fn enrol(&self) -> Result<Value> {
        let key = self.files.private(&self.key_name)?;
        self.append(Step::Genesis, &key.verifying_key(), &key).await
    }

    /// The private half goes to `output`, which belongs somewhere else than the key that it is to replace.
    pub async fn register_recovery_key(&self, output: &Path, earlier: Option<&Path>) -> Result<Value> {
        let (signer, key) = (self.signer(earlier)?, key_files::generate());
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

    /// The new key is on disk before the old one is revoked, so no failure leaves the agent with neither.
    pub async fn succeed(&self, recovery: Option<&Path>) -> Result<Value> {
        let waiting = format!("{}.next", self.key_name);
        let fresh = key_files::generate();
        self.files.save(&waiting, &fresh.verifying_key(), Some(&fresh), false)?;
        let key = self.files.private(&waiting)?;
        let (public, mut lineage) = (key.verifying_key(), self.lineage().await?);
        if lineage["key_id"] != keys::key_id(&public) {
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

    async fn lineage(&self) -> Result<Value> {
        Ok(self.client.ask("key_lineage", json!({ "agent_id": self.principal })).await?)
    }

    async fn append(&self, step: Step, key: &VerifyingKey, signer: &SigningKey) -> Result<Value> {
        let head = self.lineage().await?["head"].as_str().unwrap_or_default().parse()?;
        let signature = STANDARD.encode(lineage::sign(signer, head, step, key).to_bytes());
        let record = json!({ "agent_id": self.principal, "step": step, "pubkey": keys::encode(key), "signature": signature });
        Ok(self.client.ask("key_lineage_add", record).await?)
    }
}

/// After any other failure, the record may have landed.
fn is_refusal(failure: &anyhow::Error) -> bool {
    failure.downcast_ref::<Error>().is_some_and(|error| error.code.http_status() < 500)
}
