//! Embedders and the cross-encoder. Nothing here is needed for an answer: without a model, callers
//! go on by keyword.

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
use remote::Remote;

pub use embedder::Embedder;
pub use pool::Urgency;
pub use remote::Throttled;
pub use slot::{ModelState, Slot};

/// A server's requests wait for a model this long from the start of its loading, then do without.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_IDLE: Duration = Duration::from_secs(120);

type LastUsed = (Arc<Slot<Embedder>>, Instant);

/// A process's models. Each is loaded when it is first asked for.
pub struct Models {
    source: Arc<Source>,
    tier: FeatureTier,
    embedders: Mutex<HashMap<String, LastUsed>>,
    reranker: Option<Arc<Slot<Local>>>,
    is_serving: AtomicBool,
}

impl Models {
    pub fn new(config: &Config) -> Self {
        let settings = config.embeddings.clone();
        let source = Arc::new(Source { pool: Pool::new(settings.threads), settings });
        let loader = source.clone();
        let reranker = reranker_of(config).map(|name| {
            Slot::new(name, move |name| {
                let loader = loader.clone();
                async move { loader.local(&name, Task::Compare).await }
            })
        });
        Self { source, tier: config.tier, embedders: Mutex::default(), reranker, is_serving: false.into() }
    }

    /// A one-shot command waits for a download, and a server does not.
    pub fn start_serving(&self) {
        self.is_serving.store(true, Ordering::Relaxed);
        self.reranker.iter().for_each(Slot::wake);
    }

    pub fn is_serving(&self) -> bool {
        self.is_serving.load(Ordering::Relaxed)
    }

    pub fn are_enabled(&self) -> bool {
        self.tier != FeatureTier::Keyword
    }

    pub fn embedder(&self, name: &str) -> Arc<Slot<Embedder>> {
        let new = || {
            let source = self.source.clone();
            (Slot::new(name, move |name| source.clone().embedder(name)), Instant::now())
        };
        let mut embedders = self.embedders.lock();
        let (slot, last_used) = embedders.entry(name.to_owned()).or_insert_with(new);
        *last_used = Instant::now();
        slot.clone()
    }

    /// The background asks for every tenant's models all the time, so an idle one is nobody's.
    pub fn unload_idle(&self) {
        self.embedders.lock().retain(|_, (_, last_used)| last_used.elapsed() < MAX_IDLE);
    }

    /// Forgets an embedder, and why it failed.
    pub fn unload(&self, name: &str) {
        self.embedders.lock().remove(name);
    }

    pub fn reranker(&self) -> Option<&Arc<Slot<Local>>> {
        self.reranker.as_ref()
    }

    pub async fn wait_for<T: Send + Sync + 'static>(&self, slot: &Arc<Slot<T>>) -> Option<Arc<T>> {
        slot.get(self.is_serving().then_some(PATIENCE)).await
    }

    /// How well each text answers the query, as a logit. `None` if there is no cross-encoder.
    pub async fn compare(&self, tenant: TenantId, query: &str, texts: Vec<String>) -> Option<Vec<f32>> {
        let model = self.wait_for(self.reranker.as_ref()?).await?;
        let pairs = texts.into_iter().map(|text| Input { text: query.to_owned(), second: Some(text) });
        let logits = model.run(pairs.collect(), (tenant, Urgency::Query)).await;
        let logits = logits.inspect_err(|error| tracing::warn!("could not rerank: {error:#}")).ok()?;
        Some(logits.concat())
    }
}

fn reranker_of(config: &Config) -> Option<&str> {
    let is_wanted = config.reranker.enabled.unwrap_or(config.tier == FeatureTier::Autonomous);
    (is_wanted && config.tier != FeatureTier::Keyword).then(|| config.reranker.model())
}

/// Downloads and tries the models that run in process, and says where they are.
pub async fn fetch_all(config: &Config) -> Result<Vec<PathBuf>> {
    let settings = &config.embeddings;
    let embedder = (settings.backend == Backend::Local).then(|| (settings.model(), Task::Embed));
    let reranker = reranker_of(config).map(|name| (name.to_owned(), Task::Compare));
    let mut folders = Vec::new();
    for (name, task) in embedder.into_iter().chain(reranker) {
        let folder = hub::folder_of(settings, &name).await.with_context(|| name.clone())?;
        load(folder.clone(), task).await.context(name)?;
        folders.push(folder);
    }
    Ok(folders)
}

async fn load(folder: PathBuf, task: Task) -> Result<bert::Model> {
    tokio::task::spawn_blocking(move || bert::Model::load(&folder, task)).await?
}

struct Source {
    settings: Embeddings,
    pool: Arc<Pool>,
}

impl Source {
    async fn local(&self, name: &str, task: Task) -> Result<Local> {
        let model = load(hub::folder_of(&self.settings, name).await?, task).await?;
        Ok(Local { model: Arc::new(model), pool: self.pool.clone() })
    }

    async fn embedder(self: Arc<Self>, name: String) -> Result<Embedder> {
        let engine = match self.settings.backend {
            Backend::Local => Engine::Local(self.local(&name, Task::Embed).await?),
            _ => Engine::Remote(Remote::new(&self.settings, &name)?),
        };
        Embedder::new(name, engine).await
    }
}

/// A model that runs in this process.
pub struct Local {
    model: Arc<bert::Model>,
    pool: Arc<Pool>,
}

impl Local {
    async fn run(&self, inputs: Vec<Input>, turn: (TenantId, Urgency)) -> Result<Vec<Vec<f32>>> {
        self.pool.run(&self.model, inputs, turn).await
    }
}
