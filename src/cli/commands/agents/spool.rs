//! Delivers the events that agent hooks have spooled, either in a background process that outlives the hook
//! or on `spool --flush`.

use std::process::Command;
use std::time::{Duration, Instant};

use ai_memory_client::resident::spawn_detached;
use ai_memory_client::workstation::spool::Spool;
use ai_memory_client::{Client, delivery, learning};
use ai_memory_core::backoff::Backoff;
use ai_memory_core::config::FeatureTier;
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::App;
use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Invocation, resident};
use crate::output::render;
use crate::with_client;

/// The name of the lock held by the worker process that is next in line to deliver.
const NEXT_WORKER_LOCK: &str = "next";
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), max: Duration::from_secs(15) };
/// The delay before a worker's first delivery. It lets the agent continue first, and batches events that
/// arrive close together.
const INITIAL_DELAY: Duration = Duration::from_millis(50);

#[derive(Args, Default)]
pub struct DeliveryWorker {
    #[arg(long, hide = true)]
    pub deliver: bool,
    /// A session for the LLM to review after the hook exits, as `<tenant>/<session record id>`
    #[arg(long, hide = true)]
    review: Vec<String>,
}

impl DeliveryWorker {
    /// Takes the app's queued session reviews, so that the worker runs them after the hook has exited.
    pub fn take_over_reviews(&mut self, app: &App) {
        for (tenant, ids) in app.review_queue.drain() {
            self.review.extend(ids.iter().map(|id| format!("{tenant}/{id}")));
        }
    }

    pub fn has_reviews(&self) -> bool {
        !self.review.is_empty()
    }

    /// Spawns a detached delivery worker, passing on this process's arguments so that it uses the same store.
    /// Does nothing if a worker is already next in line and there are no reviews to hand over.
    pub fn spawn(&self, spool: &Spool) -> Result<()> {
        if !self.has_reviews() && spool.try_lock(NEXT_WORKER_LOCK)?.is_none() {
            return Ok(());
        }
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(std::env::args_os().skip(1))
            .arg("--deliver")
            .args(self.review.iter().map(|it| format!("--review={it}")));
        Ok(spawn_detached(&mut command).map(drop)?)
    }

    /// Delivers the spool, retrying with backoff for up to `capture.retry_secs`. However many hooks spawn
    /// workers, only one waits behind the worker that is delivering; the others exit unless they carry
    /// reviews.
    pub async fn run(self, invocation: &Invocation<'_>) -> Result<()> {
        let mut config = invocation.config()?;
        #[cfg(unix)]
        rustix::process::nice(10).ok();
        let spool = Spool::open(&config)?;
        let started = Instant::now();
        let mut pause = INITIAL_DELAY;
        let mut failures = 0;
        if !config.has_llm() {
            // Without an LLM, load no model: the next recall will embed the new pages.
            config.tier = FeatureTier::Keyword;
        }
        spool.remove_old_markers();
        loop {
            let next_lock = spool.try_lock(NEXT_WORKER_LOCK)?;
            if next_lock.is_none() && !self.has_reviews() {
                return Ok(());
            }
            tokio::time::sleep(pause).await;
            let delivery_lock = delivery::acquire_lock(&spool).await?;
            drop(next_lock);

            let delivering = async |client: &Client| {
                let delivery_lock = delivery_lock;
                for (tenant, id) in self.review.iter().filter_map(|it| it.split_once('/')) {
                    if let Some((app, tenant)) = client.local_app().zip(tenant.parse().ok()) {
                        app.review_queue.push(TenantId(tenant), id);
                    }
                }
                let ends = delivery::deliver(client, &spool, &delivery_lock).await?;
                drop(delivery_lock);
                // Update the search index now, or the next recall would first have to index a whole session.
                if let Some(app) = client.local_app().filter(|_| ends > 0 && config.tenant.is_none()) {
                    app.indexes.current(TenantId::DEFAULT).await?;
                }
                Ok(())
            };
            let outcome = with_client(config.clone(), false, delivering).await;
            match if outcome.is_ok() { learn(invocation, &spool).await } else { outcome } {
                Err(cause) if started.elapsed().as_secs() < config.capture.retry_secs => {
                    spool.set_last_error(Some(format!("{cause:#}")))
                }
                outcome => {
                    return outcome.inspect_err(|cause| spool.set_last_error(Some(format!("{cause:#}"))));
                }
            }
            pause = BACKOFF.delay(failures);
            failures += 1;
        }
    }
}

/// Takes notes from the turns that have ended, with the resident process's model if that is running.
async fn learn(invocation: &Invocation<'_>, spool: &Spool) -> Result<()> {
    if !learning::is_due(spool) {
        return Ok(());
    }
    let config = invocation.config()?;
    match resident::client_if_running(invocation, &config).await? {
        Some(client) => learning::learn(&client, spool).await,
        None => with_client(config, false, async |client| learning::learn(client, spool).await).await,
    }
}

pub async fn show(flushes: bool, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let spool = Spool::open(&config)?;
    if flushes {
        let flushing = async |client: &Client| {
            let delivery_lock = delivery::acquire_lock(&spool).await?;
            spool.requeue_refused()?;
            delivery::deliver(client, &spool, &delivery_lock).await
        };
        with_client(config, false, flushing).await?;
        learn(invocation, &spool).await?;
    }
    render::show(&json!(spool.status()?), invocation)
}
