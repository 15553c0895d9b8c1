//! `fetch-models`, `bench`, and the steps of `reembed`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::render;
use super::settings::Invocation;
use crate::app::Op;
use crate::client::Client;
use crate::model::Object;
use crate::{bench, files, inference};

#[derive(Subcommand)]
pub enum Benchmark {
    /// Measure recall on LoCoMo or LongMemEval, in a throwaway store
    Recall {
        /// A JSON file of either data set, or a folder of them
        path: PathBuf,
        /// Only the first so many conversations (LoCoMo) or questions (LongMemEval)
        #[arg(long)]
        limit: Option<NonZeroUsize>,
    },
    /// Measure how long a query takes to embed
    Embed {
        /// The default is 16 tokens to the default model
        #[arg(
            long,
            default_value = "Which database did the billing team choose for the new service last year?"
        )]
        text: String,
        /// How many times to embed it
        #[arg(long, default_value = "300")]
        runs: NonZeroUsize,
    },
}

pub async fn benchmark(benchmark: Benchmark, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let report = match benchmark {
        Benchmark::Recall { path, limit } => {
            json!(bench::recall::run(config, &files::expand_home(path), limit.map(usize::from)).await?)
        }
        Benchmark::Embed { text, runs } => json!(bench::embed::run(&config, &text, runs.into()).await?),
    };
    render::show(&report, invocation)
}

pub async fn fetch(invocation: &Invocation<'_>) -> Result<()> {
    render::show(&json!({ "folders": inference::fetch_all(&invocation.config()?).await? }), invocation)
}

/// Calls until it is done, and answers as if that had been one step.
pub async fn reembed(client: &Client, op: &Op, input: Object) -> Result<Value> {
    let progress = ProgressBar::no_length();
    loop {
        let mut step = client.call(op, input.clone(), None).await?;
        progress.inc(step["embedded"].as_u64().unwrap_or(0));
        if step["done"] == true {
            progress.finish_and_clear();
            step["embedded"] = progress.position().into();
            return Ok(step);
        }
        match step["remaining"].as_u64() {
            Some(remaining) => progress.set_length(progress.position() + remaining),
            // The daemon is still downloading the model.
            None => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
        }
    }
}
