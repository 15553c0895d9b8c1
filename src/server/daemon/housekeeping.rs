//! The chores of whichever process has a store open. Those that look after the database, rather than
//! the process, are left to one process at a time.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_admin::webhooks::Postmaster;
use ai_memory_agents::coordination::tending::Watch;
use ai_memory_agents::pages::retention;
use ai_memory_agents::sessions;
use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, members};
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

const EXAMINE_INTERVAL: Duration = Duration::from_secs(1);
const INDEX_INTERVAL: Duration = Duration::from_secs(1);
const EMBED_INTERVAL: Duration = Duration::from_millis(500);
const WEBHOOK_INTERVAL: Duration = Duration::from_millis(500);
const TEND_INTERVAL: Duration = Duration::from_secs(1);
const ERRAND_INTERVAL: Duration = Duration::from_secs(1);
/// Erased words must leave every file within a minute.
const SCRUB_INTERVAL: Duration = Duration::from_secs(20);
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(20);

pub struct Housekeeping {
    app: Arc<App>,
    chores: JoinSet<()>,
    stopping: CancellationToken,
}

impl Housekeeping {
    pub fn start(app: &Arc<App>) -> Self {
        let mut housekeeping = Self::without_models(app);
        app.models.start_serving();
        housekeeping.until_stopped(deliver_webhooks(Postmaster::new(app), Record::of("webhooks")));
        housekeeping.until_stopped(embed_backlogs(app.clone(), Record::of("embedding")));
        if app.config.confidence.decay {
            housekeeping.every(ERRAND_INTERVAL, "decay", |app| async move {
                confidence::decay_the_recalled(&app).await
            });
        }
        if app.llm.is_some() {
            housekeeping.again_and_again(ERRAND_INTERVAL, "atomise", |app| async move {
                atoms::split_the_deferred(&app).await
            });
            housekeeping.again_and_again(ERRAND_INTERVAL, "sessions", |app| async move {
                sessions::review_the_ended(&app).await
            });
        }
        if app.config.curator.enabled {
            housekeeping.again_and_again(schedule::pause(app), "curator", |app| async move {
                schedule::run_those_due(&app).await
            });
        }
        housekeeping
    }

    fn until_stopped(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.stopping.clone();
        self.chores.spawn(async move { stopping.run_until_cancelled(work).await.unwrap_or(()) });
    }

    /// For a process that recalls nothing, and leaves embedding to those that do.
    pub fn without_models(app: &Arc<App>) -> Self {
        let mut housekeeping =
            Self { app: app.clone(), chores: JoinSet::new(), stopping: CancellationToken::new() };
        let seconds = |seconds: u64| Duration::from_secs(seconds.max(1));
        let ttl = app.config.ttl;
        housekeeping.every(EXAMINE_INTERVAL, "database", |app| async move { app.db.examine().await });
        housekeeping.every(INDEX_INTERVAL, "index", |app| async move { advance_indexes(&app).await });
        housekeeping.until_stopped(tend_coordination(app.clone(), Record::of("coordination")));
        housekeeping.every(SCRUB_INTERVAL, "scrub", |app| async move { scrub(&app).await });
        housekeeping.every(seconds(ttl.access_fold_interval_secs), "fold_accesses", |app| async move {
            app.fold_all_accesses().await
        });
        housekeeping.every(seconds(ttl.gc_interval_secs), "gc", |app| async move { collect(&app).await });
        housekeeping
    }

    /// Runs the chore now and after each pause. Stopping waits for a run that has begun.
    fn every<F>(&mut self, pause: Duration, name: &'static str, chore: fn(Arc<App>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (app, stopping, mut record) = (self.app.clone(), self.stopping.clone(), Record::of(name));
        self.chores.spawn(async move {
            while !stopping.is_cancelled() {
                record.note(chore(app.clone()).await);
                stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
            }
        });
    }

    /// As [`Self::every`], for a chore that may wait long for the LLM, and can stop anywhere.
    fn again_and_again<F>(&mut self, pause: Duration, name: &'static str, chore: fn(Arc<App>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (app, mut record) = (self.app.clone(), Record::of(name));
        self.until_stopped(async move {
            loop {
                record.note(chore(app.clone()).await);
                tokio::time::sleep(pause).await;
            }
        });
    }

    pub async fn finish(self) {
        self.stopping.cancel();
        let finishing = async {
            self.chores.join_all().await;
            tidy_up(&self.app, true).await;
        };
        if tokio::time::timeout(PATIENCE_AT_EXIT, finishing).await.is_err() {
            tracing::warn!("leaving before the last accesses were counted; no write is lost");
        }
    }
}

/// For a command that ends, and so has no background to leave them to.
pub async fn run_errands(app: &Arc<App>) {
    Record::of("decay").note(confidence::decay_the_recalled(app).await);
    Record::of("atomise").note(atoms::split_the_deferred(app).await);
    Record::of("sessions").note(sessions::review_the_ended(app).await);
}

/// The last thing that a process does with its store.
pub async fn tidy_up(app: &App, may_have_erased: bool) {
    app.mesh.flush().await;
    Record::of("fold_accesses").note(app.fold_all_accesses().await);
    Record::of("index").note(app.indexes.advance().await);
    if may_have_erased {
        Record::of("scrub").note(app.indexes.scrub().await);
    }
    // If this fails, the leases run out.
    app.db.give_up_jobs().await.ok();
    app.db.close().await;
}

/// Unlike a chore, it can stop anywhere: what it has not stored is still in the backlog.
async fn embed_backlogs(app: Arc<App>, mut record: Record) {
    loop {
        let has_worked = embedding::work_in_background(&app).await;
        record.note(has_worked.clone().map(drop));
        if !has_worked.unwrap_or(false) {
            tokio::time::sleep(EMBED_INTERVAL).await;
        }
    }
}

async fn advance_indexes(app: &App) -> Result<()> {
    let advanced = app.indexes.advance().await;
    for tenant in app.indexes.unload_beyond_budget() {
        app.hooks
            .tell(
                HookEvent::OnIndexEviction,
                members(json!({ "tenant_id": tenant, "reason": "memory_budget" })),
            )
            .await;
    }
    advanced
}

/// It can stop anywhere: an event that was not acknowledged is sent again.
async fn deliver_webhooks(mut postmaster: Postmaster, mut record: Record) {
    loop {
        record.note(postmaster.make_rounds().await);
        tokio::time::sleep(WEBHOOK_INTERVAL).await;
    }
}

async fn tend_coordination(app: Arc<App>, mut record: Record) {
    let mut watch = Watch::default();
    loop {
        record.note(watch.make_rounds(&app).await);
        tokio::time::sleep(TEND_INTERVAL).await;
    }
}

async fn scrub(app: &App) -> Result<()> {
    app.indexes.scrub().await.and(app.db.drop_erased_pages().await)
}

async fn collect(app: &Arc<App>) -> Result<()> {
    let term = Duration::from_secs(app.config.ttl.gc_interval_secs.max(1).saturating_mul(2));
    let mut outcome = Ok(());
    if app.db.holds_job("gc", term).await? {
        for (tenant, _) in journal::heads(&app.db).await? {
            let (now, mut collected) = (Time::now(), gc::collect(app, tenant).await.map(drop));
            if gc::confirmed_time(app, tenant).await.is_ok_and(|confirmed| confirmed >= now) {
                collected = collected.and(retention::sweep_unasked(app, tenant).await);
            }
            outcome =
                outcome.and(collected.map_err(|error| error.amid(format_args!("in the tenant {tenant}"))));
        }
    }
    outcome
}

/// Counts a job's runs, and logs when their outcome changes.
struct Record {
    job: &'static str,
    problem: Option<String>,
}

impl Record {
    fn of(job: &'static str) -> Self {
        ["ok", "failed"].iter().for_each(|outcome| _ = METRICS.job_runs.with_label_values(&[job, outcome]));
        Self { job, problem: None }
    }

    fn note(&mut self, outcome: Result<()>) {
        let (job, problem) = (self.job, outcome.err().map(|error| error.message));
        METRICS.job_runs.with_label_values(&[job, if problem.is_some() { "failed" } else { "ok" }]).inc();
        match &problem {
            _ if problem == self.problem => {}
            Some(problem) => tracing::warn!("the job `{job}` fails: {problem}"),
            None => tracing::info!("the job `{job}` works again"),
        }
        self.problem = problem;
    }
}
