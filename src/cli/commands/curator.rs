//! The `curator` command: runs one pass, runs the curator as its own process, lists its steps, or rolls them
//! back.

use ai_memory_client::Client;
use ai_memory_core::config::Config;
use ai_memory_core::error::Error;
use ai_memory_core::model::{into_object, rules};
use ai_memory_server::daemon;
use ai_memory_store::auth::Surface;
use anyhow::Result;
use clap::{ArgGroup, Args};
use serde_json::json;

use crate::output::render;
use crate::shared_flags::Invocation;
use crate::{with_client, with_housekeeping};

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
    /// Stay, and run a pass in every tenant at each interval
    #[arg(long = "daemon", group = "mode", conflicts_with_all = ["dry_run", "take_over"])]
    pub stays: bool,
    /// List the latest steps
    #[arg(long, group = "mode")]
    log: bool,
    /// Undo this step, or this whole pass
    #[arg(long, group = "mode", value_name = "ID")]
    rollback: Option<String>,
    /// Undo so many of the latest steps
    #[arg(long, group = "mode", value_name = "N")]
    rollback_last: Option<usize>,
    /// 3600 by default [env: AI_MEMORY_CURATOR_INTERVAL_SECS]
    #[arg(long, value_name = "SECONDS")]
    interval_secs: Option<u64>,
    /// The most steps in a pass: 100 by default [env: AI_MEMORY_CURATOR_MAX_OPS]
    #[arg(long, value_name = "N")]
    max_ops: Option<usize>,
    /// List the steps, change nothing, and call no LLM
    #[arg(long)]
    dry_run: bool,
    /// Only in and below these namespaces
    #[arg(long, short = 'n', visible_alias = "namespace", value_name = "NAMESPACE", value_delimiter = ',')]
    include_namespace: Option<Vec<String>>,
    /// Not in or below these
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',')]
    exclude_namespace: Option<Vec<String>>,
    /// Only write reflections, which takes --namespace or --all-namespaces. With --daemon, write them too
    #[arg(long)]
    reflect: bool,
    /// For --reflect
    #[arg(long, requires = "reflect", conflicts_with = "include_namespace")]
    all_namespaces: bool,
    /// Make this the one of several sites that curates the tenant
    #[arg(long)]
    take_over: bool,
}

pub async fn run(flags: Curator, invocation: &Invocation<'_>) -> Result<()> {
    if flags.stays {
        return run_as_daemon(flags, invocation.config()?).await;
    }
    rules::require(flags.interval_secs.is_none(), "interval-secs", "is for --daemon")?;
    let (name, input) = if flags.log {
        ("curator_steps", json!({}))
    } else if flags.rollback.is_some() || flags.rollback_last.is_some() {
        ("curator_rollback", json!({ "id": flags.rollback, "last": flags.rollback_last }))
    } else {
        let is_bounded = !flags.reflect || flags.all_namespaces || flags.include_namespace.is_some();
        rules::require(is_bounded, "reflect", "give --namespace, or --all-namespaces")?;
        let input = json!({
            "dry_run": flags.dry_run, "max_ops": flags.max_ops, "include_namespaces": flags.include_namespace,
            "exclude_namespaces": flags.exclude_namespace, "only": flags.reflect.then_some(["reflect"]), "take_over": flags.take_over,
        });
        ("curate", input)
    };
    let mut input = into_object(input);
    input.retain(|_, value| !value.is_null());
    let op = ai_memory_catalog::op(name);
    let answer =
        with_client(invocation.config()?, true, async |client| Ok(client.call(op, input, None).await?))
            .await?;
    if invocation.wants_json() {
        render::print_json(&answer)?;
    } else {
        render::print(&render::format_answer(op, &answer))?;
        for caution in render::collect_warnings(&answer).iter() {
            render::print_warning(caution);
        }
    }
    match answer["kept"].as_u64() {
        Some(kept @ 1..) => Err(Error::conflict(format!("{kept} steps could not be undone")).into()),
        _ => Ok(()),
    }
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
    with_housekeeping(&client, async {
        stop.await;
        Ok(())
    })
    .await
}
