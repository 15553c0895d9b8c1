//! Embedding models and the cross-encoder reranker. They are optional: without a model, callers fall back to
//! keyword search.

mod embedder;
mod hub;
mod pool;
mod remote;
mod slot;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ai_memory_core::config::{Backend, Config, Embeddings, FeatureTier};
use ai_memory_core::model::TenantId;
use anyhow::{Context, Result};
use bert::Task;
use parking_lot::Mutex;

use embedder::Engine;
use pool::{Input, Pool};
use remote::RemoteEmbedder;

pub use embedder::Embedder;
pub use pool::JobPriority;
pub use remote::Throttled;
pub use slot::{ModelSlot, ModelState};

/// How long after a model starts loading a server's requests still wait for it. Later requests go on without
/// the model.
const LOAD_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_IDLE: Duration = Duration::from_secs(120);

type LastUsed = (Arc<ModelSlot<Embedder>>, Instant);

/// A process's models. Each is loaded when it is first asked for.
pub struct Models {
    source: Arc<ModelLoader>,
    tier: FeatureTier,
    embedders: Mutex<HashMap<String, LastUsed>>,
    reranker: Option<Arc<ModelSlot<LocalModel>>>,
    is_serving: AtomicBool,
}

impl Models {
    pub fn new(config: &Config) -> Self {
        let settings = config.embeddings.clone();
        let source = Arc::new(ModelLoader { pool: Pool::new(settings.threads), settings });
        let loader = source.clone();
        let reranker = reranker_of(config).map(|name| {
            ModelSlot::new(name, move |name| {
                let loader = loader.clone();
                async move { loader.local(&name, Task::Compare).await }
            })
        });
        Self { source, tier: config.tier, embedders: Mutex::default(), reranker, is_serving: false.into() }
    }

    /// Switches to server mode, and starts loading the reranker. A one-shot command waits for a download
    /// however long it takes, but a server does not.
    pub fn start_serving(&self) {
        self.is_serving.store(true, Ordering::Relaxed);
        self.reranker.iter().for_each(ModelSlot::start_loading);
    }

    pub fn is_serving(&self) -> bool {
        self.is_serving.load(Ordering::Relaxed)
    }

    pub fn are_enabled(&self) -> bool {
        self.tier != FeatureTier::Keyword
    }

    pub fn embedder(&self, name: &str) -> Arc<ModelSlot<Embedder>> {
        let new = || {
            let source = self.source.clone();
            (ModelSlot::new(name, move |name| source.clone().embedder(name)), Instant::now())
        };
        let mut embedders = self.embedders.lock();
        let (slot, last_used) = embedders.entry(name.to_owned()).or_insert_with(new);
        *last_used = Instant::now();
        slot.clone()
    }

    /// Unloads the embedders that have not been used lately. Background work constantly requests every
    /// tenant's models, so no tenant needs an idle one.
    pub fn unload_idle(&self) {
        self.embedders.lock().retain(|_, (_, last_used)| last_used.elapsed() < MAX_IDLE);
    }

    /// Unloads an embedder and forgets any failure, so that the next request loads it again.
    pub fn unload(&self, name: &str) {
        self.embedders.lock().remove(name);
    }

    pub fn reranker(&self) -> Option<&Arc<ModelSlot<LocalModel>>> {
        self.reranker.as_ref()
    }

    pub async fn wait_for<T: Send + Sync + 'static>(&self, slot: &Arc<ModelSlot<T>>) -> Option<Arc<T>> {
        slot.get(self.is_serving().then_some(LOAD_TIMEOUT)).await
    }

    /// Scores how well each text answers the query, as a logit. Returns `None` if the cross-encoder is
    /// unavailable or fails.
    pub async fn score_pairs(&self, tenant: TenantId, query: &str, texts: Vec<String>) -> Option<Vec<f32>> {
        let model = self.wait_for(self.reranker.as_ref()?).await?;
        let pairs = texts.into_iter().map(|text| Input { text: query.to_owned(), second: Some(text) });
        let logits = model.run(pairs.collect(), (tenant, JobPriority::Query)).await;
        let logits = logits.inspect_err(|error| tracing::warn!("could not rerank: {error:#}")).ok()?;
        Some(logits.concat())
    }
}

fn reranker_of(config: &Config) -> Option<&str> {
    let is_wanted = config.reranker.enabled.unwrap_or(config.tier == FeatureTier::Autonomous);
    (is_wanted && config.tier != FeatureTier::Keyword).then(|| config.reranker.model())
}

/// Downloads and test-loads the configured in-process models, and returns their folders.
pub async fn fetch_all(config: &Config) -> Result<Vec<PathBuf>> {
    let settings = &config.embeddings;
    let embedder = (settings.backend == Backend::Local).then(|| (settings.model(), Task::Embed));
    let reranker = reranker_of(config).map(|name| (name.to_owned(), Task::Compare));
    let mut folders = Vec::new();
    for (name, task) in embedder.into_iter().chain(reranker) {
        let folder = hub::ensure_model_folder(settings, &name).await.with_context(|| name.clone())?;
        load(folder.clone(), task).await.context(name)?;
        folders.push(folder);
    }
    Ok(folders)
}

async fn load(folder: PathBuf, task: Task) -> Result<bert::Model> {
    tokio::task::spawn_blocking(move || bert::Model::load(&folder, task)).await?
}

struct ModelLoader {
    settings: Embeddings,
    pool: Arc<Pool>,
}

impl ModelLoader {
    async fn local(&self, name: &str, task: Task) -> Result<LocalModel> {
        let model = load(hub::ensure_model_folder(&self.settings, name).await?, task).await?;
        Ok(LocalModel { model: Arc::new(model), pool: self.pool.clone() })
    }

    async fn embedder(self: Arc<Self>, name: String) -> Result<Embedder> {
        let engine = match self.settings.backend {
            Backend::Local => Engine::Local(self.local(&name, Task::Embed).await?),
            _ => Engine::Remote(RemoteEmbedder::new(&self.settings, &name)?),
        };
        Embedder::new(name, engine).await
    }
}

/// A model that runs in this process.
pub struct LocalModel {
    model: Arc<bert::Model>,
    pool: Arc<Pool>,
}

impl LocalModel {
    async fn run(&self, inputs: Vec<Input>, scheduling: (TenantId, JobPriority)) -> Result<Vec<Vec<f32>>> {
        self.pool.run(&self.model, inputs, scheduling).await
    }
}
