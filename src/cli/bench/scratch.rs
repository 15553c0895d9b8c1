//! A temporary store for a benchmark, which is deleted afterwards.

use ai_memory_admin::accounts::tenant_data::{TENANT_ERASE, TenantEraseRequest};
use ai_memory_admin::accounts::tenants::{TENANT_CREATE, TenantCreateRequest, TenantNameRequest};
use ai_memory_client::Client;
use ai_memory_core::config::{Config, Limits};
use ai_memory_core::model::secrets::ScreenMode;
use ai_memory_engine::app::With;
use ai_memory_engine::ops::bulk::{BULK_STORE, BulkStoreRequest};
use ai_memory_engine::ops::recall::{RECALL, RecallRequest, RecallResponse};
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::llm_recall::LlmRecallParams;
use ai_memory_engine::write::draft::StoreRequest;
use ai_memory_store::auth::Surface;
use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

const ROWS_PER_CALL: usize = 500;

pub struct ScratchStore {
    pub client: Client,
    /// The name of the temporary tenant, if the benchmark runs in the configured database.
    in_new_tenant: Option<String>,
    _folder: TempDir,
}

impl ScratchStore {
    /// Creates a store in a temporary SQLite file, with the configured tier and models.
    pub async fn in_temp_file(mut config: Config) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        config.insist_on_file(folder.path().join("bench.db"));
        config.identity.set_key_dir(folder.path().join("keys"));
        Self::open(config, folder).await
    }

    /// Creates a store as a new tenant in the configured database.
    pub async fn in_new_tenant(config: Config) -> Result<Self> {
        let scratch = Self::open(config, tempfile::tempdir()?).await?;
        let name = format!("bench-{}", hex::encode(rand::random::<[u8; 4]>()));
        scratch
            .client
            .call(
                TENANT_CREATE,
                With(TenantNameRequest { name: name.clone() }, TenantCreateRequest::default()),
            )
            .await?;
        let client = scratch.client.reconfigured(|config| config.tenant = Some(name.clone()));
        Ok(Self { client, in_new_tenant: Some(name), ..scratch })
    }

    async fn open(mut config: Config, folder: TempDir) -> Result<Self> {
        config.index.dir = Some(folder.path().join("index"));
        config.attestation.require = Some(false);
        config.tenant = None;
        config.identity.agent_id = None;
        config.limits = Limits::default();
        // Disable federation and hooks, so that the synthetic memories reach no peer or hook.
        (config.federation, config.hooks) = Default::default();
        config.storage.secret_screen_mode = ScreenMode::Off;
        Ok(Self {
            client: Client::connect(config, Surface::Cli).await?,
            in_new_tenant: None,
            _folder: folder,
        })
    }

    pub async fn recall(&self, question: String, namespace: &str) -> Result<RecallResponse> {
        Ok(self.client.call(RECALL, recall_request(question, namespace)).await?)
    }

    /// Stores the memories in bulk, and returns the ids of those that were accepted.
    pub async fn load(&self, memories: impl IntoIterator<Item = StoreRequest>) -> Result<Vec<String>> {
        let mut memories = memories.into_iter().peekable();
        let mut ids = Vec::new();
        while memories.peek().is_some() {
            let rows = memories.by_ref().take(ROWS_PER_CALL).map(|row| json!(row)).collect();
            ids.extend(self.client.call(BULK_STORE, BulkStoreRequest { memories: rows }).await?.ids);
        }
        Ok(ids)
    }

    pub async fn remove(self) -> Result<()> {
        if let Some(name) = &self.in_new_tenant {
            let operator = self.client.reconfigured(|config| config.tenant = None);
            operator
                .call(
                    TENANT_ERASE,
                    With(TenantNameRequest { name: name.clone() }, TenantEraseRequest { confirm: true }),
                )
                .await?;
        }
        Ok(())
    }
}

pub fn in_namespace(namespace: &str) -> FilterParams {
    FilterParams { namespace: Some(namespace.to_owned()), ..FilterParams::default() }
}

pub fn recall_request(
    question: String,
    namespace: &str,
) -> With<RecallRequest, With<FilterParams, LlmRecallParams>> {
    let request = RecallRequest { context: question, ..RecallRequest::default() };
    With(request, With(in_namespace(namespace), LlmRecallParams::default()))
}
