//! The `bench` command and its subcommands.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::rules;
use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::bench;
use crate::bench::latency::{self, LatencyOptions, Report};
use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Args)]
pub struct Bench {
    #[command(subcommand)]
    other: Option<BenchCommand>,
    /// The number of synthetic memories to store first
    #[arg(long, default_value = "10000")]
    memories: NonZeroUsize,
    /// How many times to time each operation
    #[arg(long, default_value = "200")]
    iterations: NonZeroUsize,
    /// The number of untimed warm-up runs of each operation
    #[arg(long, default_value_t = 20)]
    warmup: usize,
    /// Compare with this file, the output of an earlier `bench --json`
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Fail if a median exceeds the baseline's by more than this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 10.0)]
    regression_threshold: f64,
    /// Measure the configured database, in a temporary tenant that is then erased. A daemon on that database
    /// would curate and embed the tenant meanwhile
    #[arg(long)]
    in_store: bool,
}

#[derive(Subcommand)]
enum BenchCommand {
    /// Measure recall on data sets of questions, in a throwaway store
    Recall {
        /// JSON files of LoCoMo, LongMemEval or labelled documents, or folders of such files
        #[arg(required = true)]
        path: Vec<PathBuf>,
        /// The most histories of each set to use, counted from the start
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// Measure how long a query takes to embed
    Embed {
        /// The text to embed. The default text is 16 tokens long for the default model
        #[arg(
            long,
            default_value = "Which database did the billing team choose for the new service last year?"
        )]
        text: String,
        /// How many times to embed the text
        #[arg(long, default_value = "300")]
        runs: NonZeroUsize,
    },
}

pub async fn run(flags: Bench, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    for (flag, is_given) in [("baseline", flags.baseline.is_some()), ("in_store", flags.in_store)] {
        rules::require(!is_given || flags.other.is_none(), flag, "is for `bench` without a subcommand")?;
    }
    let report = match flags.other {
        None => return time_operations(flags, invocation).await,
        Some(BenchCommand::Recall { path, limit }) => {
            let paths = Vec::from_iter(path.into_iter().map(files::expand_home));
            json!(bench::recall::run(config, &paths, limit.map(usize::from)).await?)
        }
        Some(BenchCommand::Embed { text, runs }) => {
            json!(bench::embed::run(&config, &text, runs.into()).await?)
        }
    };
    render::show(&report, invocation)
}

async fn time_operations(flags: Bench, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let threshold = flags.regression_threshold;
    rules::require(threshold >= 0.0, "regression_threshold", "must be a percentage from 0")?;
    if flags.in_store && config.url.is_some() {
        return Err(
            Error::invalid("in_store", "needs a database, not a daemon; give --db or --store-url").into()
        );
    }
    let baseline = flags.baseline.map(|file| Report::read(&files::expand_home(file))).transpose()?;
    let plan = LatencyOptions {
        memories: flags.memories.into(),
        iterations: flags.iterations.into(),
        warmup: flags.warmup,
        uses_configured_db: flags.in_store,
    };
    let mut report = latency::run(config, &plan).await?;
    let compared = baseline.map(|baseline| report.compare_with(&baseline, threshold));
    render::show(&json!(report), invocation)?;
    let slower = compared.transpose()?.unwrap_or_default();
    ensure!(slower.is_empty(), "more than {threshold}% slower than the baseline: {}", slower.join(", "));
    Ok(())
}
