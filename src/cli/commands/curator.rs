//! The `curator` command: runs one pass, runs the curator as its own process, lists its steps, or rolls them
//! back.

use ai_memory_client::Client;
use ai_memory_core::config::Config;
use ai_memory_core::model::rules;
use ai_memory_engine::app::OpId;
use ai_memory_knowledge::curator::rollback::CuratorRollbackRequest;
use ai_memory_knowledge::curator::steps::{CuratorStepsRequest, StepKind};
use ai_memory_knowledge::curator::{CURATE, CURATOR_ROLLBACK, CURATOR_STEPS, CurateRequest};
use ai_memory_server::daemon;
use ai_memory_store::auth::Surface;
use anyhow::Result;
use clap::{ArgGroup, Args};
use serde::Serialize;

use crate::shared_flags::Invocation;
use crate::{with_background_jobs, with_client};

#[derive(Args)]
#[command(group(ArgGroup::new("mode")))]
#[command(group(
    ArgGroup::new("no_pass").args(["log", "rollback", "rollback_last"]).conflicts_with_all([
        "dry_run", "max_ops", "include_namespace", "exclude_namespace", "reflect", "all_namespaces", "take_over",
    ])
))]
pub struct Curator {
    /// Run one pass in one tenant. This is the default
    #[arg(long, group = "mode")]
    once: bool,
    /// Keep running, and run a pass in every tenant at each interval
    #[arg(long = "daemon", group = "mode", conflicts_with_all = ["dry_run", "take_over"])]
    pub stays: bool,
    /// List the curator's latest steps
    #[arg(long, group = "mode")]
    log: bool,
    /// Undo the step, or the whole pass, with this id
    #[arg(long, group = "mode", value_name = "ID")]
    rollback: Option<String>,
    /// Undo the latest N steps
    #[arg(long, group = "mode", value_name = "N")]
    rollback_last: Option<usize>,
    /// The time between passes. The default is 3600 seconds [env: AI_MEMORY_CURATOR_INTERVAL_SECS]
    #[arg(long, value_name = "SECONDS")]
    interval_secs: Option<u64>,
    /// The most steps in a pass: 100 by default [env: AI_MEMORY_CURATOR_MAX_OPS]
    #[arg(long, value_name = "N")]
    max_ops: Option<usize>,
    /// List the planned steps, without changing anything or calling an LLM
    #[arg(long)]
    dry_run: bool,
    /// Curate only these namespaces and those below them
    #[arg(long, short = 'n', visible_alias = "namespace", value_name = "NAMESPACE", value_delimiter = ',')]
    include_namespace: Option<Vec<String>>,
    /// Skip these namespaces and those below them
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',')]
    exclude_namespace: Option<Vec<String>>,
    /// Only write reflections. Requires --namespace or --all-namespaces. With --daemon, write reflections as
    /// well as the other steps
    #[arg(long)]
    reflect: bool,
    /// With --reflect, write reflections in every namespace
    #[arg(long, requires = "reflect", conflicts_with = "include_namespace")]
    all_namespaces: bool,
    /// Make this site the one that curates the tenant, when several sites share it
    #[arg(long)]
    take_over: bool,
}

pub async fn run(flags: Curator, invocation: &Invocation<'_>) -> Result<()> {
    if flags.stays {
        return run_as_daemon(flags, invocation.config()?).await;
    }
    rules::require(flags.interval_secs.is_none(), "interval-secs", "is for --daemon")?;
    let is_bounded = !flags.reflect || flags.all_namespaces || flags.include_namespace.is_some();
    rules::require(is_bounded, "reflect", "give --namespace, or --all-namespaces")?;
    if flags.log {
        run_and_print(CURATOR_STEPS, CuratorStepsRequest { limit: None }, invocation).await
    } else if flags.rollback.is_some() || flags.rollback_last.is_some() {
        run_and_print(
            CURATOR_ROLLBACK,
            CuratorRollbackRequest { id: flags.rollback, last: flags.rollback_last },
            invocation,
        )
        .await
    } else {
        let request = CurateRequest {
            dry_run: flags.dry_run,
            max_ops: flags.max_ops,
            include_namespaces: flags.include_namespace,
            exclude_namespaces: flags.exclude_namespace,
            only: flags.reflect.then(|| vec![StepKind::Reflect]),
            take_over: flags.take_over,
        };
        run_and_print(CURATE, request, invocation).await
    }
}

async fn run_and_print<I: Serialize, O>(
    id: OpId<I, O>,
    request: I,
    invocation: &Invocation<'_>,
) -> Result<()> {
    let op = ai_memory_catalog::op(id);
    let input = ai_memory_client::to_input(&request)?;
    let reply =
        with_client(invocation.config()?, true, async |client| Ok(client.call_op(op, input, None).await?))
            .await?;
    crate::operation::print(op, &reply, "", invocation)?;
    crate::output::outcome::require_success(op, &reply)
}

async fn run_as_daemon(flags: Curator, mut config: Config) -> Result<()> {
    rules::require(
        config.url.is_none(),
        "daemon",
        "opens the store itself; to have a daemon curate, start it with `serve --curator`",
    )?;
    let settings = &mut config.curator;
    settings.enabled = true;
    settings.reflect |= flags.reflect;
    settings.interval_secs = flags.interval_secs.unwrap_or(settings.interval_secs);
    settings.max_ops = flags.max_ops.unwrap_or(settings.max_ops);
    if let Some(these) = flags.include_namespace {
        settings.include_namespaces = these;
    }
    if let Some(these) = flags.exclude_namespace {
        settings.exclude_namespaces = these;
    }
    let stop = daemon::stop_signal()?;
    let client = Client::connect(config, Surface::Cli).await?;
    with_background_jobs(&client, async {
        stop.await;
        Ok(())
    })
    .await
}
