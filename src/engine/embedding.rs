//! Computes embeddings for memories and queries. A model failure never fails a request.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::config::FeatureTier;
use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Audience, Classification, Fields, Memory, Space, TenantId, Vectors, is_session_namespace,
};
use ai_memory_core::string_enum;
use ai_memory_core::telemetry::metrics::{FOLLOWER_LAG, ScrapeGauges};
use ai_memory_ml::inference::{Embedder, JobPriority, ModelSlot, ModelState, Throttled};
use ai_memory_search::ranking::similar;
use ai_memory_search::{Filter, Language, PROBE_MEANINGS, QueryEmbedding, View};
use ai_memory_store::auth::Access;
use ai_memory_store::journal;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::vectors::{self, Embedded, EmbedderChoice, StoreVectors};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, RequestContext};

const BACKGROUND_BATCH: usize = 64;
/// The length of the lease on a tenant's embedding backlog. If the holding replica dies, another takes over
/// after this long.
const LEASE: Duration = Duration::from_secs(15);
/// A read embeds a backlog of up to this many memories itself, instead of searching without their vectors.
const MAX_MEMORIES_PER_READ: usize = 16;
/// The most passages that a read on a server embeds from the backlog.
const MAX_PASSAGES_PER_READ: usize = 128;

/// The most passages that a write on a server embeds, and how long it waits for them. The background job
/// embeds the rest.
const WRITE_BUDGET: (usize, Duration) = (32, Duration::from_secs(2));
const IDLE_WRITE_BUDGET: (usize, Duration) = (256, Duration::from_secs(15));
/// The backlog's vectors are committed after about this many passages, so that a restart loses little work.
const PASSAGES_PER_STEP: usize = 128;

string_enum! {
    /// A memory's embedding state. Only keyword search finds `pending` (not yet embedded) and `skipped`
    /// memories (the model refuses them, or is remote and may not read them).
    EmbedStatus { Indexed, Pending, Skipped }
}

/// An embedding model, as used by one tenant.
pub struct TenantEmbedder<'a> {
    app: &'a App,
    tenant: TenantId,
    slot: Arc<ModelSlot<Embedder>>,
    embedder: Arc<Embedder>,
}

impl<'a> TenantEmbedder<'a> {
    /// The embedder that serves the tenant's recalls, or `None` if no model is available.
    pub async fn serving(ctx: &'a RequestContext) -> Result<Option<Self>> {
        let Some(choice) = load_model_choice(&ctx.app, ctx.caller.tenant).await? else { return Ok(None) };
        Ok(Self::for_model(&ctx.app, ctx.caller.tenant, &choice.serving).await)
    }

    /// Whether the embedder that serves the tenant's recalls has loaded. If not, it starts to load.
    pub async fn is_serving_ready(ctx: &RequestContext) -> Result<bool> {
        let choice = load_model_choice(&ctx.app, ctx.caller.tenant).await?;
        Ok(choice.is_some_and(|choice| {
            TenantEmbedder::if_ready(&ctx.app, ctx.caller.tenant, &choice.serving).is_some()
        }))
    }

    pub async fn for_model(app: &'a App, tenant: TenantId, model: &str) -> Option<Self> {
        let slot = app.models.embedder(model);
        Some(Self { app, tenant, embedder: app.models.wait_for(&slot).await?, slot })
    }

    fn if_ready(app: &'a App, tenant: TenantId, model: &str) -> Option<Self> {
        let slot = app.models.embedder(model);
        slot.start_loading();
        Some(Self { app, tenant, embedder: slot.ready()?, slot })
    }

    /// The tenant's loaded embedders: the one that serves recalls, and any that `reembed` is changing to.
    fn all_ready(app: &'a App, tenant: TenantId, choice: &EmbedderChoice) -> Vec<Self> {
        let models = [Some(&choice.serving), choice.next.as_ref()].into_iter().flatten();
        models.filter_map(|model| Self::if_ready(app, tenant, model)).collect()
    }

    pub fn space(&self) -> Space {
        self.embedder.space
    }

    pub fn model_name(&self) -> &str {
        &self.embedder.name
    }

    /// Like [`Self::embed_texts`], for texts that nobody is waiting for.
    pub async fn embed_in_background(&self, texts: &[Vec<String>]) -> Option<Vec<Option<Vectors>>> {
        self.embed_texts(texts, JobPriority::Background).await
    }

    /// The highest classification of memory that may be sent to the model.
    fn max_classification(&self) -> Classification {
        if self.reads_secrets() { Classification::Secret } else { Classification::Confidential }
    }

    pub fn reads_secrets(&self) -> bool {
        !self.embedder.is_remote() || self.app.config.embeddings.send_secret
    }

    pub fn may_read(&self, memory: &Memory) -> bool {
        Audience::from_memory(memory).classification <= self.max_classification()
    }

    pub async fn embed_query(&self, text: &str) -> Option<QueryEmbedding> {
        Some(self.meaning(self.report_failure(self.embedder.embed_query(self.tenant, text).await)??))
    }

    /// Returns those of `languages` that the model reads badly, or on which it failed.
    pub async fn unread_among(&self, languages: impl Iterator<Item = Language>) -> Vec<Language> {
        let mut unread = Vec::new();
        for language in languages {
            let reads =
                self.embedder.reads(self.tenant, language.code(), [language.probes(), PROBE_MEANINGS]);
            if self.report_failure(reads.await) != Some(true) {
                unread.push(language);
            }
        }
        unread
    }

    pub async fn embed_text(&self, title: &str, content: &str) -> Option<QueryEmbedding> {
        let mut vectors =
            self.embed_texts(&[ai_memory_search::texts_to_embed(title, content)], JobPriority::Write).await?;
        Some(self.meaning(vectors.remove(0)?))
    }

    /// Embeds the passages of several memories. Returns `None` if the model is unavailable, and an inner
    /// `None` for each memory on which the model failed.
    pub async fn embed_texts(
        &self,
        texts: &[Vec<String>],
        urgency: JobPriority,
    ) -> Option<Vec<Option<Vectors>>> {
        self.report_failure(self.embedder.embed_memories(texts, (self.tenant, urgency)).await)
    }

    /// Returns the vectors of a memory that was just written, if they are already stored or can be computed
    /// within the write's budget.
    async fn embed_written(&self, memory: &Memory) -> Result<Option<Vectors>> {
        let stored =
            vectors::load(&mut self.app.db.read(self.tenant).await?, std::slice::from_ref(&memory.id))
                .await?;
        if let Some((.., bytes)) = stored.into_iter().find(|(_, space, _)| *space == self.space()) {
            return Ok(Some(Vectors { dimension: self.embedder.dimension(), bytes }));
        }
        Ok(self.embed_within_budget(std::slice::from_ref(memory)).await?.pop())
    }

    /// Embeds as many of the first of these memories as a write may wait for, and returns their vectors.
    async fn embed_within_budget(&self, memories: &[Memory]) -> Result<Vec<Vectors>> {
        if !self.app.models.is_serving() {
            return Ok(self.embed_and_store(memories, JobPriority::Write).await?.unwrap_or_default());
        }
        let (budget, timeout) = if self.embedder.is_idle() { IDLE_WRITE_BUDGET } else { WRITE_BUDGET };
        let mut passages = 0;
        let fits = |memory: &&Memory| {
            passages += passages_of(memory.fields()).len();
            passages <= budget
        };
        let fitting = &memories[..memories.iter().take_while(fits).count()];
        if fitting.is_empty() {
            return Ok(Vec::new());
        }
        let storing = self.embed_and_store(fitting, JobPriority::Write);
        Ok(tokio::time::timeout(timeout, storing).await.unwrap_or(Ok(None))?.unwrap_or_default())
    }

    /// Embeds the memories, then stores and returns their vectors. Returns `None` if the model is
    /// unavailable.
    async fn embed_and_store(
        &self,
        memories: &[Memory],
        urgency: JobPriority,
    ) -> Result<Option<Vec<Vectors>>> {
        let texts: Vec<_> = memories.iter().map(|memory| passages_of(memory.fields())).collect();
        let Some(answers) = self.embed_texts(&texts, urgency).await else { return Ok(None) };
        let mut rows = Vec::new();
        for (memory, vectors) in memories.iter().zip(answers) {
            let memory_id = memory.id.clone();
            let revision = memory.revision.clone();
            let version = memory.fields().version;
            match vectors {
                Some(vectors) => rows.push(Embedded { memory_id, revision, version, vectors }),
                None => self.app.backlogs.back_off(self.tenant, &memory_id),
            }
        }
        let vectors = Vec::from_iter(rows.iter().map(|row| row.vectors.clone()));
        if !rows.is_empty() {
            self.app.writer.commit(self.tenant, StoreVectors { space: self.space(), rows }).await?;
        }
        Ok(Some(vectors))
    }

    /// Returns the current index, and how many memories that pass `filter` have no vectors in it. A short
    /// backlog is embedded first.
    pub async fn current_view(&self, filter: &Filter) -> Result<(Arc<View>, usize)> {
        let view = self.app.indexes.current_for(self.tenant, &filter.viewer).await?;
        let (ids, count) = similar::unembedded(
            &view,
            filter,
            self.space(),
            self.max_classification(),
            MAX_MEMORIES_PER_READ,
        );
        // A one-shot command has no background job, so each of its reads embeds part of even a long backlog.
        let is_short = count <= MAX_MEMORIES_PER_READ;
        if count == 0 || (!is_short && self.app.models.is_serving()) {
            return Ok((view, count));
        }
        let mut memories = self.load_unclaimed(ids).await?;
        let mut passages = 0;
        memories.retain(|memory| {
            passages += passages_of(memory.fields()).len();
            passages <= MAX_PASSAGES_PER_READ || !self.app.models.is_serving()
        });
        let stored = if memories.is_empty() {
            None
        } else {
            self.embed_and_store(&memories, JobPriority::Query).await?
        };
        let Some(stored) = stored else { return Ok((view, count)) };
        Ok((self.app.indexes.current_for(self.tenant, &filter.viewer).await?, count - stored.len()))
    }

    pub async fn backlog_len(&self) -> Result<usize> {
        Ok(self
            .app
            .backlogs
            .next_batch(&self.app.db, self.tenant, self.space(), self.max_classification(), 0)
            .await?
            .1)
    }

    /// Embeds up to `limit` memories from the backlog, and returns how many. Returns `None` if the model
    /// failed.
    pub async fn embed_backlog(&self, limit: usize) -> Result<Option<usize>> {
        self.embed_backlog_in_steps(limit, usize::MAX).await
    }

    async fn embed_backlog_in_steps(&self, limit: usize, steps: usize) -> Result<Option<usize>> {
        let (ids, _) = self
            .app
            .backlogs
            .next_batch(&self.app.db, self.tenant, self.space(), self.max_classification(), limit)
            .await?;
        let memories = self.load_unclaimed(ids).await?;
        let mut count = 0;
        let mut rest = &memories[..];
        for _ in 0..steps {
            let mut passages = 0;
            let is_full = |memory: &Memory| {
                passages += passages_of(memory.fields()).len();
                passages >= PASSAGES_PER_STEP
            };
            let step;
            (step, rest) = rest.split_at(rest.iter().position(is_full).map_or(rest.len(), |last| last + 1));
            if step.is_empty() {
                break;
            }
            let Some(stored) = self.embed_and_store(step, JobPriority::Background).await? else {
                return Ok(None);
            };
            count += stored.len();
        }
        Ok(Some(count))
    }

    async fn load_unclaimed(&self, mut ids: Vec<String>) -> Result<Vec<Memory>> {
        ids.retain(|id| self.app.backlogs.is_available(self.tenant, id));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let query = memories::select()
            .push(" AND classification <= ? AND id")
            .bind(self.max_classification() as u8)
            .in_list(ids);
        Ok(memories::load_skipping_corrupt(&mut self.app.db.read(self.tenant).await?, query).await?.1)
    }

    fn meaning(&self, vector: Vectors) -> QueryEmbedding {
        let max_exact_scan = self.app.config.index.max_exact_scan;
        QueryEmbedding { space: self.space(), vector, max_exact_scan, unread_languages: Vec::new() }
    }

    fn report_failure<T>(&self, outcome: anyhow::Result<T>) -> Option<T> {
        let report = |error: &anyhow::Error| {
            if self.embedder.is_remote() && !error.is::<Throttled>() {
                self.slot.fail(error)
            } else {
                tracing::warn!("could not embed with {}: {error:#}", self.embedder.name)
            }
        };
        outcome.inspect_err(report).ok()
    }
}

pub fn passages_of(fields: &Fields) -> Vec<String> {
    ai_memory_search::texts_to_embed(&fields.title, &fields.content)
}

/// Loads the tenant's choice of embedding model. Returns `None` in the keyword tier.
pub async fn load_model_choice(app: &App, tenant: TenantId) -> Result<Option<EmbedderChoice>> {
    if !app.models.are_enabled() {
        return Ok(None);
    }
    EmbedderChoice::load(&mut app.db.read(tenant).await?, &app.config.embeddings.model()).await.map(Some)
}

/// Embeds a memory that was just written, and returns its status and vectors. A failure is only logged, since
/// the write has already committed.
pub async fn embed_after_write(
    ctx: &RequestContext,
    memory: &Memory,
) -> (EmbedStatus, Option<QueryEmbedding>) {
    if is_session_namespace(&memory.fields().namespace) {
        return (EmbedStatus::Pending, None);
    }
    // Claim the new memory so that concurrent recalls do not wait to embed it. They need not find it until
    // its store has returned.
    let is_new = memory.fields().version == 1;
    let _claim = is_new.then(|| ctx.app.backlogs.claim(ctx.caller.tenant, &memory.id));
    let embed = async {
        let Some(embedding) = TenantEmbedder::serving(ctx).await? else {
            return Ok((EmbedStatus::Pending, None));
        };
        if !embedding.may_read(memory) {
            return Ok((EmbedStatus::Skipped, None));
        }
        Ok(match embedding.embed_written(memory).await? {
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

/// Like [`embed_after_write`], for memories that one request wrote. They share a commit and the write's budget.
pub async fn embed_all_after_write(ctx: &RequestContext, mut memories: Vec<Memory>) {
    memories.retain(|memory| !is_session_namespace(&memory.fields().namespace));
    let embed = async {
        if !memories.is_empty()
            && let Some(embedding) = TenantEmbedder::serving(ctx).await?
        {
            memories.retain(|memory| embedding.may_read(memory));
            let at_most = memories.iter().take(IDLE_WRITE_BUDGET.0);
            let _claims =
                Vec::from_iter(at_most.map(|memory| ctx.app.backlogs.claim(ctx.caller.tenant, &memory.id)));
            embedding.embed_within_budget(&memories).await?;
        }
        Result::<()>::Ok(())
    };
    if let Err(error) = embed.await {
        tracing::warn!("the memories are stored, but not all are embedded yet: {error}");
    }
}

/// Embeds one batch for each tenant that has a backlog, and returns whether anything was embedded.
pub async fn embed_next_batches(app: &App) -> Result<bool> {
    let mut has_worked = false;
    for (tenant, head, choice) in load_model_choices(app).await? {
        for embedding in TenantEmbedder::all_ready(app, tenant, &choice) {
            let job = format!("embed {tenant} {}", embedding.space().0);
            if !app.backlogs.is_known_empty(tenant, embedding.space(), head)
                && embedding.backlog_len().await? > 0
                && app.db.acquire_job_lease(&job, LEASE).await?
            {
                // Keep renewing the lease, because a step may wait out a rate limit, and another replica must
                // not pay to embed the same texts meanwhile.
                let renew_lease = async {
                    loop {
                        tokio::time::sleep(LEASE / 3).await;
                        app.db.acquire_job_lease(&job, LEASE).await.ok();
                    }
                };
                let count = tokio::select! { count = embedding.embed_backlog_in_steps(BACKGROUND_BATCH, 1) => count?, () = renew_lease => None };
                has_worked |= count.is_some_and(|count| count > 0);
            }
        }
    }
    app.models.unload_idle();
    Ok(has_worked)
}

pub async fn read_gauges(app: &App, readings: &mut ScrapeGauges) -> Result<()> {
    let mut backlog = 0;
    let mut lag = 0;
    let mut are_ready = None;
    for (tenant, head, choice) in load_model_choices(app).await? {
        *are_ready.get_or_insert(true) &= app.models.embedder(&choice.serving).ready().is_some();
        for embedding in TenantEmbedder::all_ready(app, tenant, &choice) {
            let (position, waiting) =
                app.backlogs.last_seen(tenant, embedding.space()).await.unwrap_or_default();
            backlog += waiting;
            lag += (head.position - position).max(0);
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

/// Embeds the whole backlog, unless this process is a server whose background job will do so.
pub async fn drain_backlog_unless_serving(ctx: &RequestContext) -> Result<()> {
    if !ctx.app.models.is_serving()
        && let Some(embedding) = TenantEmbedder::serving(ctx).await?
    {
        while embedding.embed_backlog(BACKGROUND_BATCH).await?.is_some_and(|count| count > 0) {}
    }
    Ok(())
}

async fn load_model_choices(app: &App) -> Result<Vec<(TenantId, journal::Cursor, EmbedderChoice)>> {
    if !app.models.are_enabled() {
        return Ok(Vec::new());
    }
    EmbedderChoice::load_all(&app.db, &app.config.embeddings.model()).await
}

#[derive(Serialize, ToSchema)]
pub struct ModelStatus {
    pub state: ModelState,
    /// The model's name. Absent if the model is turned off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl ModelStatus {
    fn of<T: Send + Sync + 'static>(slot: Option<&Arc<ModelSlot<T>>>) -> Self {
        Self {
            state: slot.map_or(ModelState::Off, |slot| slot.state()),
            model: slot.map(|slot| slot.name.clone()),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.state == ModelState::Ready
    }
}

/// The feature tier and models that recall can currently use.
#[derive(Serialize, ToSchema)]
pub struct Readiness {
    /// The feature tier that is actually running.
    pub tier: FeatureTier,
    pub embedder: ModelStatus,
    pub reranker: ModelStatus,
    /// The number of memories waiting to be embedded. Absent if the embedder is off or unavailable, and in
    /// the probe of a daemon that requires credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding_backlog: Option<usize>,
}

impl Readiness {
    /// Reports the state of the models. A one-shot command waits for them to load, but a server does not.
    pub async fn check(ctx: &RequestContext) -> Result<Self> {
        let app = &*ctx.app;
        let tenant = ctx.caller.tenant;
        let model = load_model_choice(app, tenant).await?.map(|choice| choice.serving);
        let slot = model.as_ref().map(|model| app.models.embedder(model));
        let reranker = app.models.reranker();
        if !app.models.is_serving() {
            if let Some(slot) = &slot {
                app.models.wait_for(slot).await;
            }
            if let Some(slot) = reranker {
                app.models.wait_for(slot).await;
            }
        }
        // A probe without credentials must learn nothing about a tenant, so it gets no backlog count.
        let may_see_backlog =
            ctx.caller.require(Access::Read).is_ok() || !app.authenticator.requires_credentials();
        let model = model.filter(|_| may_see_backlog);
        let embedder = ModelStatus::of(slot.as_ref());
        let embedding_backlog = match model.map(|model| TenantEmbedder::if_ready(app, tenant, &model)) {
            Some(Some(embedding)) => Some(embedding.backlog_len().await?),
            // A client that waits for the backlog to empty must also wait for the model to load. Until then,
            // the model's embedding space is unknown.
            Some(None) if embedder.state == ModelState::Loading => {
                Some(vectors::count_never_embedded(&mut app.db.read(tenant).await?).await?)
            }
            _ => None,
        };
        let reranker = ModelStatus::of(reranker);
        let tier = match app.config.tier {
            _ if !embedder.is_ready() => FeatureTier::Keyword,
            FeatureTier::Autonomous if !reranker.is_ready() => FeatureTier::Semantic,
            tier => tier,
        };
        Ok(Self { tier, embedder, reranker, embedding_backlog })
    }
}
