//! The background jobs of any process that has a store open. Jobs that maintain the database rather than the
//! process take a lease, so that one process runs them at a time.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_admin::webhooks::Dispatcher;
use ai_memory_agents::coordination::sweep::Sweeper;
use ai_memory_agents::pages::retention;
use ai_memory_agents::sessions;
use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, into_object};
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::App;
use ai_memory_engine::embedding;
use ai_memory_engine::ops::gc;
use ai_memory_engine::write::confidence;
use ai_memory_knowledge::curator::schedule;
use ai_memory_knowledge::derive::atoms;
use ai_memory_store::journal;
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

const DB_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const INDEX_INTERVAL: Duration = Duration::from_secs(1);
const EMBED_INTERVAL: Duration = Duration::from_millis(500);
const WEBHOOK_INTERVAL: Duration = Duration::from_millis(500);
const COORDINATION_INTERVAL: Duration = Duration::from_secs(1);
const WORK_QUEUE_INTERVAL: Duration = Duration::from_secs(1);
/// How often to scrub erased text from files. It must be gone from every file within a minute.
const SCRUB_INTERVAL: Duration = Duration::from_secs(20);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

/// The running background jobs of this process.
pub struct BackgroundJobs {
    app: Arc<App>,
    tasks: JoinSet<()>,
    stopping: CancellationToken,
}

impl BackgroundJobs {
    pub fn start(app: &Arc<App>) -> Self {
        let mut jobs = Self::start_without_models(app);
        app.models.start_serving();
        jobs.spawn_cancellable(deliver_webhooks(Dispatcher::new(app), JobStatus::new("webhooks")));
        jobs.spawn_cancellable(embed_backlogs(app.clone(), JobStatus::new("embedding")));
        if app.config.confidence.decay {
            jobs.spawn_periodic(WORK_QUEUE_INTERVAL, "decay", |app| async move {
                confidence::decay_queued(&app).await
            });
        }
        if app.llm.is_some() {
            jobs.spawn_periodic_cancellable(WORK_QUEUE_INTERVAL, "atomise", |app| async move {
                atoms::split_deferred(&app).await
            });
            jobs.spawn_periodic_cancellable(WORK_QUEUE_INTERVAL, "sessions", |app| async move {
                sessions::review_ended_sessions(&app).await
            });
        }
        if app.config.curator.enabled {
            jobs.spawn_periodic_cancellable(schedule::poll_interval(app), "curator", |app| async move {
                schedule::run_due_passes(&app).await
            });
        }
        jobs
    }

    fn spawn_cancellable(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.stopping.clone();
        self.tasks.spawn(async move { stopping.run_until_cancelled(work).await.unwrap_or(()) });
    }

    /// Starts only the jobs that need no model, for a process that serves no recalls and leaves embedding to
    /// those that do.
    pub fn start_without_models(app: &Arc<App>) -> Self {
        let mut jobs = Self { app: app.clone(), tasks: JoinSet::new(), stopping: CancellationToken::new() };
        let seconds = |seconds: u64| Duration::from_secs(seconds.max(1));
        let ttl = app.config.ttl;
        jobs.spawn_periodic(DB_CHECK_INTERVAL, "database", |app| async move { app.db.check_health().await });
        jobs.spawn_periodic(INDEX_INTERVAL, "index", |app| async move { advance_indexes(&app).await });
        jobs.spawn_cancellable(run_coordination_timers(app.clone(), JobStatus::new("coordination")));
        jobs.spawn_periodic(SCRUB_INTERVAL, "scrub", |app| async move { scrub(&app).await });
        jobs.spawn_periodic(seconds(ttl.access_fold_interval_secs), "fold_accesses", |app| async move {
            app.flush_all_accesses().await
        });
        jobs.spawn_periodic(
            seconds(ttl.gc_interval_secs),
            "gc",
            |app| async move { collect_garbage(&app).await },
        );
        jobs
    }

    /// Runs `job` now and again after each `pause`. Shutdown waits for a run that is in progress.
    fn spawn_periodic<F>(&mut self, pause: Duration, name: &'static str, job: fn(Arc<App>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let app = self.app.clone();
        let stopping = self.stopping.clone();
        let mut status = JobStatus::new(name);
        self.tasks.spawn(async move {
            while !stopping.is_cancelled() {
                status.record(job(app.clone()).await);
                stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
            }
        });
    }

    /// Like [`Self::spawn_periodic`], but shutdown cancels a run in progress. Use it for a job that may wait
    /// long for the LLM and is safe to cancel at any point.
    fn spawn_periodic_cancellable<F>(&mut self, pause: Duration, name: &'static str, job: fn(Arc<App>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let app = self.app.clone();
        let mut status = JobStatus::new(name);
        self.spawn_cancellable(async move {
            loop {
                status.record(job(app.clone()).await);
                tokio::time::sleep(pause).await;
            }
        });
    }

    pub async fn shut_down(self) {
        self.stopping.cancel();
        let finishing = async {
            self.tasks.join_all().await;
            flush_and_close(&self.app, true).await;
        };
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, finishing).await.is_err() {
            tracing::warn!("leaving before the last accesses were counted; no write is lost");
        }
    }
}

/// Runs the queued background work once, for a one-shot command that has no background jobs.
pub async fn run_queued_work(app: &Arc<App>) {
    JobStatus::new("decay").record(confidence::decay_queued(app).await);
    JobStatus::new("atomise").record(atoms::split_deferred(app).await);
    JobStatus::new("sessions").record(sessions::review_ended_sessions(app).await);
}

/// Flushes buffered state, releases leases and closes the database. This is the last thing that a process
/// does with its store.
pub async fn flush_and_close(app: &App, may_have_erased: bool) {
    app.mesh.flush().await;
    JobStatus::new("fold_accesses").record(app.flush_all_accesses().await);
    JobStatus::new("index").record(app.indexes.catch_up_and_save().await);
    if may_have_erased {
        JobStatus::new("scrub").record(app.indexes.scrub_snapshots().await);
    }
    // A failure is harmless, because the leases expire anyway.
    app.db.release_job_leases().await.ok();
    app.db.close().await;
}

/// Embeds the tenants' backlogs in a loop. It is safe to cancel at any point, since a memory stays in the
/// backlog until its vectors are stored.
async fn embed_backlogs(app: Arc<App>, mut status: JobStatus) {
    loop {
        let has_worked = embedding::embed_next_batches(&app).await;
        status.record(has_worked.clone().map(drop));
        if !has_worked.unwrap_or(false) {
            tokio::time::sleep(EMBED_INTERVAL).await;
        }
    }
}

async fn advance_indexes(app: &App) -> Result<()> {
    let advanced = app.indexes.catch_up_and_save().await;
    for tenant in app.indexes.evict_over_budget() {
        app.hooks
            .notify(
                HookEvent::OnIndexEviction,
                into_object(json!({ "tenant_id": tenant, "reason": "memory_budget" })),
            )
            .await;
    }
    advanced
}

/// Delivers webhooks in a loop. It is safe to cancel at any point, since an unacknowledged event is sent
/// again.
async fn deliver_webhooks(mut dispatcher: Dispatcher, mut status: JobStatus) {
    loop {
        status.record(dispatcher.reconcile().await);
        tokio::time::sleep(WEBHOOK_INTERVAL).await;
    }
}

async fn run_coordination_timers(app: Arc<App>, mut status: JobStatus) {
    let mut watch = Sweeper::default();
    loop {
        status.record(watch.sweep_all(&app).await);
        tokio::time::sleep(COORDINATION_INTERVAL).await;
    }
}

async fn scrub(app: &App) -> Result<()> {
    app.indexes.scrub_snapshots().await.and(app.db.truncate_wal().await)
}

async fn collect_garbage(app: &Arc<App>) -> Result<()> {
    let lease = Duration::from_secs(app.config.ttl.gc_interval_secs.max(1).saturating_mul(2));
    let mut outcome = Ok(());
    if app.db.acquire_job_lease("gc", lease).await? {
        for (tenant, _) in journal::heads(&app.db).await? {
            let now = Time::now();
            let mut collected = gc::collect(app, tenant).await.map(drop);
            if gc::confirmed_time(app, tenant).await.is_ok_and(|confirmed| confirmed >= now) {
                collected = collected.and(retention::sweep_in_background(app, tenant).await);
            }
            outcome = outcome.and(
                collected.map_err(|error| error.with_context_note(format_args!("in the tenant {tenant}"))),
            );
        }
    }
    outcome
}

/// Counts a job's runs in the metrics, and logs only when the outcome changes.
struct JobStatus {
    job: &'static str,
    problem: Option<String>,
}

impl JobStatus {
    fn new(job: &'static str) -> Self {
        ["ok", "failed"].iter().for_each(|outcome| _ = METRICS.job_runs.with_label_values(&[job, outcome]));
        Self { job, problem: None }
    }

    fn record(&mut self, outcome: Result<()>) {
        let job = self.job;
        let problem = outcome.err().map(|error| error.message);
        METRICS.job_runs.with_label_values(&[job, if problem.is_some() { "failed" } else { "ok" }]).inc();
        match &problem {
            _ if problem == self.problem => {}
            Some(problem) => tracing::warn!("the job `{job}` fails: {problem}"),
            None => tracing::info!("the job `{job}` works again"),
        }
        self.problem = problem;
    }
}
