//! Gives memories and queries their vectors. A model's failure is never a request's failure.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::config::FeatureTier;
use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Audience, Classification, Fields, Memory, Space, TenantId, Vectors, is_backstage,
};
use ai_memory_core::telemetry::metrics::{FOLLOWER_LAG, Readings};
use ai_memory_core::words;
use ai_memory_ml::inference::{Embedder, ModelState, Slot, Throttled, Urgency};
use ai_memory_search::ranking::similar;
use ai_memory_search::{Filter, Meaning, View};
use ai_memory_store::auth::Access;
use ai_memory_store::journal;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::vectors::{self, Attach, Choice, Embedded};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, Call};

const BACKGROUND_BATCH: usize = 64;
/// How long a tenant's backlog waits for a replica that has died while embedding it.
const LEASE: Duration = Duration::from_secs(15);
/// A read embeds so many memories itself rather than do without them.
const MAX_EMBEDDED_BY_A_READ: usize = 16;
/// But not if that means more passages than this.
const MAX_PASSAGES_BY_A_READ: usize = 128;

/// The most passages that a server's write embeds, and how long it waits for them. The background does the rest.
const BY_A_WRITE: (usize, Duration) = (32, Duration::from_secs(2));
const BY_A_WRITE_WHEN_IDLE: (usize, Duration) = (256, Duration::from_secs(15));
/// A backlog's vectors are committed after about so many passages, so that a restart loses little.
const PASSAGES_PER_STEP: usize = 128;

words! {
    /// A `pending` memory is found by its words until it has been embedded. A `skipped` one always is: the model
/// refuses it, or is remote and may not read it.
EmbedStatus { Indexed, Pending, Skipped }
}

/// One tenant's use of one embedder.
pub struct Embedding<'a> {
    app: &'a App,
    tenant: TenantId,
    slot: Arc<Slot<Embedder>>,
    embedder: Arc<Embedder>,
}

impl<'a> Embedding<'a> {
    /// With the model that answers the caller's recalls, if there is one to be had.
    pub async fn serving(call: &'a Call) -> Result<Option<Self>> {
        let Some(choice) = choice(&call.app, call.caller.tenant).await? else { return Ok(None) };
        Ok(Self::with(&call.app, call.caller.tenant, &choice.serving).await)
    }

    pub async fn with(app: &'a App, tenant: TenantId, model: &str) -> Option<Self> {
        let slot = app.models.embedder(model);
        Some(Self { app, tenant, embedder: app.models.wait_for(&slot).await?, slot })
    }

    fn if_ready(app: &'a App, tenant: TenantId, model: &str) -> Option<Self> {
        let slot = app.models.embedder(model);
        slot.wake();
        Some(Self { app, tenant, embedder: slot.ready()?, slot })
    }

    /// With the model that serves, and any that is being prepared.
    fn all_ready(app: &'a App, tenant: TenantId, choice: &Choice) -> Vec<Self> {
        let models = [Some(&choice.serving), choice.next.as_ref()].into_iter().flatten();
        models.filter_map(|model| Self::if_ready(app, tenant, model)).collect()
    }

    pub fn space(&self) -> Space {
        self.embedder.space
    }

    /// The highest classification that the model may read.
    fn ceiling(&self) -> Classification {
        if self.reads_secrets() { Classification::Secret } else { Classification::Confidential }
    }

    pub fn reads_secrets(&self) -> bool {
        !self.embedder.is_remote() || self.app.config.embeddings.send_secret
    }

    pub fn may_read(&self, memory: &Memory) -> bool {
        Audience::of(memory).classification <= self.ceiling()
    }

    pub async fn of_query(&self, text: &str) -> Option<Meaning> {
        Some(self.meaning(self.tolerate(self.embedder.query(self.tenant, text).await)??))
    }

    pub async fn of_text(&self, title: &str, content: &str) -> Option<Meaning> {
        let mut vectors =
            self.of_texts(&[ai_memory_search::texts_to_embed(title, content)], Urgency::Write).await?;
        Some(self.meaning(vectors.remove(0)?))
    }

    /// `None` if the model is out of reach, and within that, for each text on which it has failed.
    pub async fn of_texts(&self, texts: &[Vec<String>], urgency: Urgency) -> Option<Vec<Option<Vectors>>> {
        self.tolerate(self.embedder.memories(texts, (self.tenant, urgency)).await)
    }

    /// Gives the vectors of a memory that was just written, if it has them or they are quick to make.
    async fn of_written(&self, memory: &Memory) -> Result<Option<Vectors>> {
        let stored =
            vectors::load(&mut self.app.db.read(self.tenant).await?, std::slice::from_ref(&memory.id))
                .await?;
        if let Some((.., bytes)) = stored.into_iter().find(|(_, space, _)| *space == self.space()) {
            return Ok(Some(Vectors { dimension: self.embedder.dimension(), bytes }));
        }
        let storing = self.store(std::slice::from_ref(memory), Urgency::Write);
        let (passages, patience) = if self.embedder.is_idle() { BY_A_WRITE_WHEN_IDLE } else { BY_A_WRITE };
        let stored = match self.app.models.is_serving() {
            true if texts_of(memory.fields()).len() > passages => None,
            true => tokio::time::timeout(patience, storing).await.unwrap_or(Ok(None))?,
            false => storing.await?,
        };
        Ok(stored.and_then(|mut vectors| vectors.pop()))
    }

    /// Embeds these memories, and stores and gives the vectors that came of it. `None` if the model is out of reach.
    async fn store(&self, memories: &[Memory], urgency: Urgency) -> Result<Option<Vec<Vectors>>> {
        let texts: Vec<_> = memories.iter().map(|memory| texts_of(memory.fields())).collect();
        let Some(answers) = self.of_texts(&texts, urgency).await else { return Ok(None) };
        let mut rows = Vec::new();
        for (memory, vectors) in memories.iter().zip(answers) {
            let (memory_id, revision, version) =
                (memory.id.clone(), memory.revision.clone(), memory.fields().version);
            match vectors {
                Some(vectors) => rows.push(Embedded { memory_id, revision, version, vectors }),
                None => self.app.backlogs.rest(self.tenant, &memory_id),
            }
        }
        let vectors = Vec::from_iter(rows.iter().map(|row| row.vectors.clone()));
        if !rows.is_empty() {
            self.app.writer.commit(self.tenant, Attach { space: self.space(), rows }).await?;
        }
        Ok(Some(vectors))
    }

    /// The index, with a short backlog embedded first, and how many memories within the filter it
    /// has no vectors for.
    pub async fn view(&self, filter: &Filter) -> Result<(Arc<View>, usize)> {
        let view = self.app.indexes.current(self.tenant).await?;
        let (ids, count) =
            similar::unembedded(&view, filter, (self.space(), self.ceiling()), MAX_EMBEDDED_BY_A_READ);
        // In a one-shot command there is no background, so each read does a share of its work.
        let is_short = count <= MAX_EMBEDDED_BY_A_READ;
        if count == 0 || (!is_short && self.app.models.is_serving()) {
            return Ok((view, count));
        }
        let mut memories = self.load_unclaimed(ids).await?;
        let mut passages = 0;
        memories.retain(|memory| {
            passages += texts_of(memory.fields()).len();
            passages <= MAX_PASSAGES_BY_A_READ || !self.app.models.is_serving()
        });
        let stored = if memories.is_empty() { None } else { self.store(&memories, Urgency::Query).await? };
        let Some(stored) = stored else { return Ok((view, count)) };
        Ok((self.app.indexes.current(self.tenant).await?, count - stored.len()))
    }

    pub async fn backlog(&self) -> Result<usize> {
        Ok(self.app.backlogs.look(&self.app.db, self.tenant, (self.space(), self.ceiling()), 0).await?.1)
    }

    /// Embeds up to `limit` of the backlog, and says how many. `None` if the model failed.
    pub async fn work_off(&self, limit: usize) -> Result<Option<usize>> {
        self.work_off_in_steps(limit, usize::MAX).await
    }

    async fn work_off_in_steps(&self, limit: usize, steps: usize) -> Result<Option<usize>> {
        let (ids, _) =
            self.app.backlogs.look(&self.app.db, self.tenant, (self.space(), self.ceiling()), limit).await?;
        let (memories, mut count) = (self.load_unclaimed(ids).await?, 0);
        let mut rest = &memories[..];
        for _ in 0..steps {
            let mut passages = 0;
            let is_full = |memory: &Memory| {
                passages += texts_of(memory.fields()).len();
                passages >= PASSAGES_PER_STEP
            };
            let step;
            (step, rest) = rest.split_at(rest.iter().position(is_full).map_or(rest.len(), |last| last + 1));
            if step.is_empty() {
                break;
            }
            let Some(stored) = self.store(step, Urgency::Background).await? else { return Ok(None) };
            count += stored.len();
        }
        Ok(Some(count))
    }

    async fn load_unclaimed(&self, mut ids: Vec<String>) -> Result<Vec<Memory>> {
        ids.retain(|id| self.app.backlogs.is_free(self.tenant, id));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let query =
            memories::select().push(" AND classification <= ? AND id").bind(self.ceiling() as u8).within(ids);
        Ok(memories::readable(&mut self.app.db.read(self.tenant).await?, query).await?.1)
    }

    fn meaning(&self, vector: Vectors) -> Meaning {
        Meaning { space: self.space(), vector, max_exact_scan: self.app.config.index.max_exact_scan }
    }

    fn tolerate<T>(&self, outcome: anyhow::Result<T>) -> Option<T> {
        let report = |error: &anyhow::Error| match self.embedder.is_remote() && !error.is::<Throttled>() {
            true => self.slot.fail(error),
            false => tracing::warn!("could not embed with {}: {error:#}", self.embedder.name),
        };
        outcome.inspect_err(report).ok()
    }
}

pub fn texts_of(fields: &Fields) -> Vec<String> {
    ai_memory_search::texts_to_embed(&fields.title, &fields.content)
}

/// `None` in the keyword tier.
pub async fn choice(app: &App, tenant: TenantId) -> Result<Option<Choice>> {
    if !app.models.are_enabled() {
        return Ok(None);
    }
    Choice::load(&mut app.db.read(tenant).await?, &app.config.embeddings.model()).await.map(Some)
}

/// Embeds a memory that was just written, and gives its meaning. The write stands whatever happens.
pub async fn after_write(call: &Call, memory: &Memory) -> (EmbedStatus, Option<Meaning>) {
    if is_backstage(&memory.fields().namespace) {
        return (EmbedStatus::Pending, None);
    }
    // No recall is owed a new memory before its store has been answered, so none need wait to embed it.
    let is_new = memory.fields().version == 1;
    let _claim = is_new.then(|| call.app.backlogs.claim(call.caller.tenant, &memory.id));
    let embed = async {
        let Some(embedding) = Embedding::serving(call).await? else {
            return Ok((EmbedStatus::Pending, None));
        };
        if !embedding.may_read(memory) {
            return Ok((EmbedStatus::Skipped, None));
        }
        Ok(match embedding.of_written(memory).await? {
            Some(vectors) if vectors.is_blank() => (EmbedStatus::Skipped, None),
            Some(vectors) => (EmbedStatus::Indexed, Some(embedding.meaning(vectors))),
            None => (EmbedStatus::Pending, None),
        })
    };
    let outcome: Result<_> = embed.await;
    let outcome =
        outcome.inspect_err(|error| tracing::warn!("memory {} is not embedded yet: {error}", memory.id));
    outcome.unwrap_or((EmbedStatus::Pending, None))
}

/// Embeds a batch for each tenant that has a backlog, and says whether it did any.
pub async fn work_in_background(app: &App) -> Result<bool> {
    let mut has_worked = false;
    for (tenant, head, choice) in choices(app).await? {
        for embedding in Embedding::all_ready(app, tenant, &choice) {
            let job = format!("embed {tenant} {}", embedding.space().0);
            if !app.backlogs.is_clear(tenant, embedding.space(), head)
                && embedding.backlog().await? > 0
                && app.db.holds_job(&job, LEASE).await?
            {
                // A step may wait out a rate limit, and no other replica is to pay for the same texts meanwhile.
                let keeping = async {
                    loop {
                        tokio::time::sleep(LEASE / 3).await;
                        app.db.holds_job(&job, LEASE).await.ok();
                    }
                };
                let count = tokio::select! { count = embedding.work_off_in_steps(BACKGROUND_BATCH, 1) => count?, () = keeping => None };
                has_worked |= count.is_some_and(|count| count > 0);
            }
        }
    }
    app.models.unload_idle();
    Ok(has_worked)
}

pub async fn read_gauges(app: &App, readings: &mut Readings) -> Result<()> {
    let (mut backlog, mut lag, mut are_ready) = (0, 0, None);
    for (tenant, head, choice) in choices(app).await? {
        *are_ready.get_or_insert(true) &= app.models.embedder(&choice.serving).ready().is_some();
        for embedding in Embedding::all_ready(app, tenant, &choice) {
            let (position, waiting) =
                app.backlogs.last_seen(tenant, embedding.space()).await.unwrap_or_default();
            (backlog, lag) = (backlog + waiting, lag + (head.position - position).max(0));
        }
    }
    let reranker = app.models.reranker().map(|slot| slot.ready().is_some());
    for (model, is_ready) in [("embedder", are_ready), ("reranker", reranker)] {
        let gauge = ("model_ready", "Whether recall can use the model");
        is_ready.map(|is_ready| readings.add(gauge, Some(("model", model)), is_ready)).transpose()?;
    }
    readings.add(
        ("embedding_backlog", "The site's memories that wait for a ready embedder"),
        None,
        backlog,
    )?;
    readings.add(FOLLOWER_LAG, Some(("follower", "embedding")), lag)
}

/// Embeds the whole backlog, for a process that will not stay to do so in the background.
pub async fn finish_unless_serving(call: &Call) -> Result<()> {
    if !call.app.models.is_serving()
        && let Some(embedding) = Embedding::serving(call).await?
    {
        while embedding.work_off(BACKGROUND_BATCH).await?.is_some_and(|count| count > 0) {}
    }
    Ok(())
}

async fn choices(app: &App) -> Result<Vec<(TenantId, journal::Cursor, Choice)>> {
    if !app.models.are_enabled() {
        return Ok(Vec::new());
    }
    Choice::of_all(&app.db, &app.config.embeddings.model()).await
}

#[derive(Serialize, ToSchema)]
pub struct ModelStatus {
    pub state: ModelState,
    /// Absent if it is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl ModelStatus {
    fn of<T: Send + Sync + 'static>(slot: Option<&Arc<Slot<T>>>) -> Self {
        Self {
            state: slot.map_or(ModelState::Off, |slot| slot.state()),
            model: slot.map(|slot| slot.name.clone()),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.state == ModelState::Ready
    }
}

/// What recall can use at this moment.
#[derive(Serialize, ToSchema)]
pub struct Readiness {
    /// The tier that is really running.
    pub tier: FeatureTier,
    pub embedder: ModelStatus,
    pub reranker: ModelStatus,
    /// How many memories wait to be embedded. Absent while there is no embedder, and from a guarded daemon's probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding_backlog: Option<usize>,
}

impl Readiness {
    /// A server does not wait for its models here.
    pub async fn of(call: &Call) -> Result<Self> {
        let (app, tenant) = (&*call.app, call.caller.tenant);
        let model = choice(app, tenant).await?.map(|choice| choice.serving);
        let (slot, reranker) =
            (model.as_ref().map(|model| app.models.embedder(model)), app.models.reranker());
        if !app.models.is_serving() {
            if let Some(slot) = &slot {
                app.models.wait_for(slot).await;
            }
            if let Some(slot) = reranker {
                app.models.wait_for(slot).await;
            }
        }
        // A stranger learns nothing of a tenant from a probe.
        let is_welcome = call.caller.require(Access::Read).is_ok() || !app.gate.is_guarded();
        let model = model.filter(|_| is_welcome);
        let embedding_backlog = match model.and_then(|model| Embedding::if_ready(app, tenant, &model)) {
            Some(embedding) => Some(embedding.backlog().await?),
            None => None,
        };
        let (embedder, reranker) = (ModelStatus::of(slot.as_ref()), ModelStatus::of(reranker));
        let tier = match app.config.tier {
            _ if !embedder.is_ready() => FeatureTier::Keyword,
            FeatureTier::Autonomous if !reranker.is_ready() => FeatureTier::Semantic,
            tier => tier,
        };
        Ok(Self { tier, embedder, reranker, embedding_backlog })
    }
}
