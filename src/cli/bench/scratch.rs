//! A store that a benchmark may fill, and that is gone afterwards.

use ai_memory_client::Client;
use ai_memory_core::config::{Config, Limits};
use ai_memory_core::model::secrets::ScreenMode;
use ai_memory_store::auth::Surface;
use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

const ROWS_PER_CALL: usize = 500;

pub struct Scratch {
    pub client: Client,
    /// If the store is not ours alone.
    tenant: Option<String>,
    _folder: TempDir,
}

impl Scratch {
    /// A SQLite file of its own, with the configured tier and models.
    pub async fn file(mut config: Config) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        config.insist_on_file(folder.path().join("bench.db"));
        config.identity.set_key_dir(folder.path().join("keys"));
        Self::open(config, folder).await
    }

    /// A new tenant in the configured database.
    pub async fn tenant(config: Config) -> Result<Self> {
        let scratch = Self::open(config, tempfile::tempdir()?).await?;
        let name = format!("bench-{}", hex::encode(rand::random::<[u8; 4]>()));
        scratch.client.ask("tenant_create", json!({ "name": name })).await?;
        let client = scratch.client.reconfigured(|config| config.tenant = Some(name.clone()));
        Ok(Self { client, tenant: Some(name), ..scratch })
    }

    async fn open(mut config: Config, folder: TempDir) -> Result<Self> {
        (config.index.dir, config.attestation.require) = (Some(folder.path().join("index")), Some(false));
        (config.tenant, config.identity.agent_id, config.limits) = (None, None, Limits::default());
        // No peer or hook is to hear of invented memories.
        (config.federation, config.hooks) = Default::default();
        config.storage.secret_screen_mode = ScreenMode::Off;
        Ok(Self { client: Client::connect(config, Surface::Cli).await?, tenant: None, _folder: folder })
    }

    /// Gives the ids of those that were stored.
    pub async fn load(&self, memories: impl IntoIterator<Item = Value>) -> Result<Vec<Value>> {
        let (mut memories, mut ids) = (memories.into_iter().peekable(), Vec::new());
        while memories.peek().is_some() {
            let rows: Vec<Value> = memories.by_ref().take(ROWS_PER_CALL).collect();
            let answer = self.client.ask("bulk_store", json!({ "memories": rows })).await?;
            ids.extend(answer["ids"].as_array().into_iter().flatten().cloned());
        }
        Ok(ids)
    }

    pub async fn remove(self) -> Result<()> {
        if let Some(name) = &self.tenant {
            let operator = self.client.reconfigured(|config| config.tenant = None);
            operator.ask("tenant_erase", json!({ "name": name, "confirm": true })).await?;
        }
        Ok(())
    }
}
