//! Delivery of what hooks have spooled: in a process that outlives the hook, or when a person asks.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ai_memory_client::workstation::spool::Spool;
use ai_memory_client::{Client, delivery};
use ai_memory_core::config::{Config, FeatureTier};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::App;
use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Invocation;
use crate::output::render;
use crate::with_client;

/// The lock of the process that will deliver next.
const NEXT: &str = "next";
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// Lets the agent go on first, and gathers events that come close together.
const HEAD_START: Duration = Duration::from_millis(50);

#[derive(Args, Default)]
pub struct Background {
    #[arg(long, hide = true)]
    pub deliver: bool,
    /// A tenant and a session's record in it, which the hook had no time to show to the LLM.
    #[arg(long, hide = true)]
    review: Vec<String>,
}

impl Background {
    pub fn take_over_reviews(&mut self, app: &App) {
        for (tenant, ids) in app.reviewing.take() {
            self.review.extend(ids.iter().map(|id| format!("{tenant}/{id}")));
        }
    }

    pub fn has_reviews(&self) -> bool {
        !self.review.is_empty()
    }

    /// With this process's own arguments, which choose the store. One that is about to deliver will do.
    pub fn start(&self, spool: &Spool) -> Result<()> {
        if !self.has_reviews() && spool.try_lock(NEXT)?.is_none() {
            return Ok(());
        }
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(std::env::args_os().skip(1))
            .arg("--deliver")
            .args(self.review.iter().map(|it| format!("--review={it}")));
        // An agent waits for its hook's pipes to close, and may kill its group.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, 0x0800_0200);
        Ok(command.spawn().map(drop)?)
    }

    /// At most one such process waits behind the one that delivers, however many hooks start them.
    pub async fn work(self, mut config: Config) -> Result<()> {
        #[cfg(unix)]
        rustix::process::nice(10).ok();
        let (spool, started, mut pause) = (Spool::of(&config)?, Instant::now(), HEAD_START);
        if !config.has_llm() {
            // The next recall embeds the pages.
            config.tier = FeatureTier::Keyword;
        }
        spool.drop_old_marks();
        loop {
            let place = spool.try_lock(NEXT)?;
            if place.is_none() && !self.has_reviews() {
                return Ok(());
            }
            tokio::time::sleep(pause).await;
            let turn = delivery::wait_for_turn(&spool).await?;
            drop(place);

            let delivering = async |client: &Client| {
                let turn = turn;
                for (tenant, id) in self.review.iter().filter_map(|it| it.split_once('/')) {
                    client
                        .local()
                        .zip(tenant.parse().ok())
                        .into_iter()
                        .for_each(|(app, tenant)| app.reviewing.note(TenantId(tenant), id));
                }
                let ends = delivery::deliver(client, &spool, &turn).await?;
                drop(turn);
                // Otherwise the next recall would have a whole session to index first.
                if let Some(app) = client.local().filter(|_| ends > 0 && config.tenant.is_none()) {
                    app.indexes.current(TenantId::DEFAULT).await?;
                }
                Ok(())
            };
            match with_client(config.clone(), false, delivering).await {
                Err(cause) if started.elapsed().as_secs() < config.capture.retry_secs => {
                    spool.note(Some(format!("{cause:#}")))
                }
                outcome => return outcome.inspect_err(|cause| spool.note(Some(format!("{cause:#}")))),
            }
            pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }
}

pub async fn show(flushes: bool, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let spool = Spool::of(&config)?;
    if flushes {
        let flushing = async |client: &Client| {
            let turn = delivery::wait_for_turn(&spool).await?;
            spool.take_back_the_refused()?;
            delivery::deliver(client, &spool, &turn).await
        };
        with_client(config, false, flushing).await?;
    }
    render::show(&json!(spool.standing()?), invocation)
}
