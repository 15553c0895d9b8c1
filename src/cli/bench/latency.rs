//! How long the common operations take, and whether they have slowed since an earlier run.

use std::path::Path;
use std::time::Instant;

use ai_memory_core::config::Config;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::corpus::{Corpus, NAMESPACE};
use super::percentile_ms;
use super::scratch::Scratch;

/// Gives an operation its input, from the corpus and the id of some memory.
type Input = fn(&mut Corpus, &Value) -> Value;

const OPERATIONS: [(&str, Input); 6] = [
    ("recall", |corpus, _| json!({ "context": corpus.words(5), "namespace": NAMESPACE })),
    ("search", |corpus, _| json!({ "query": corpus.words(1), "namespace": NAMESPACE })),
    ("list", |_, _| json!({ "namespace": NAMESPACE })),
    ("get", |_, id| json!({ "id": id })),
    ("store", |corpus, _| corpus.memory()),
    ("update", |corpus, id| json!({ "id": id, "content": corpus.words(40) })),
];

pub struct Plan {
    pub memories: usize,
    pub iterations: usize,
    pub warmup: usize,
    /// Whether to measure the configured database, rather than a file of its own.
    pub uses_the_store: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    setting: Setting,
    iterations: usize,
    operations: Vec<Timing>,
}

/// What two runs must share to be compared.
#[derive(Serialize, Deserialize, PartialEq)]
struct Setting {
    database: String,
    /// As a recall reports it.
    mode: String,
    memories: usize,
}

#[derive(Serialize, Deserialize)]
struct Timing {
    operation: String,
    p50_ms: f64,
    p95_ms: f64,
    p99_ms: f64,
    /// Of the median, against the baseline's.
    #[serde(skip_serializing_if = "Option::is_none")]
    change_percent: Option<f64>,
}

pub async fn run(config: Config, plan: &Plan) -> Result<Report> {
    let scratch =
        if plan.uses_the_store { Scratch::tenant(config).await } else { Scratch::file(config).await }?;
    let report = tokio::select! {
        report = measure(&scratch, plan) => report,
        () = ai_memory_server::daemon::stop_signal()? => Err(anyhow::anyhow!("interrupted")),
    };
    scratch.remove().await.and(report)
}

async fn measure(scratch: &Scratch, plan: &Plan) -> Result<Report> {
    let (client, mut corpus) = (&scratch.client, Corpus::default());
    let runs = plan.warmup.saturating_add(plan.iterations);
    let progress =
        ProgressBar::new(runs.saturating_mul(OPERATIONS.len()).saturating_add(plan.memories) as u64);
    let ids = scratch.load(progress.wrap_iter(0..plan.memories).map(|_| corpus.memory())).await?;
    let first = client.ask("recall", json!({ "context": corpus.words(1) })).await?;
    let mut operations = Vec::new();
    for (operation, input) in OPERATIONS {
        let mut times = Vec::new();
        for id in ids.iter().cycle().take(runs) {
            let (input, start) = (input(&mut corpus, id), Instant::now());
            client.ask(operation, input).await?;
            times.push(start.elapsed());
            progress.inc(1);
        }
        let timed = times.get_mut(plan.warmup..).context("the invented memories were refused")?;
        let [p50_ms, p95_ms, p99_ms] = [50, 95, 99].map(|percent| percentile_ms(timed, percent));
        operations.push(Timing { operation: operation.into(), p50_ms, p95_ms, p99_ms, change_percent: None });
    }
    progress.finish_and_clear();
    let database = client.local().context("`bench` needs a database, not a daemon")?.db.engine().into();
    let mode = first["mode"].as_str().unwrap_or_default().into();
    Ok(Report {
        setting: Setting { database, mode, memories: ids.len() },
        iterations: plan.iterations,
        operations,
    })
}

impl Report {
    pub fn read(file: &Path) -> Result<Self, Error> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::invalid(
                "baseline",
                format_args!("{}: {cause:#}; save one with `bench --json`", file.display()),
            )
        };
        serde_json::from_str(&files::read_text(file).map_err(|cause| invalid(&cause))?)
            .map_err(|cause| invalid(&cause))
    }

    /// Notes each change, and names the operations whose median has risen by more than `threshold` percent.
    pub fn compare_with(&mut self, baseline: &Self, threshold: f64) -> Result<Vec<String>, Error> {
        if self.setting != baseline.setting {
            let [then, now] = [&baseline.setting, &self.setting].map(|setting| json!(setting));
            return Err(Error::invalid("baseline", format_args!("is of {then}, and this run of {now}")));
        }
        let mut slower = Vec::new();
        for timing in &mut self.operations {
            let before = baseline.operations.iter().find(|before| before.operation == timing.operation);
            let Some(before) = before.filter(|before| before.p50_ms > 0.0) else { continue };
            let change = 100.0 * (timing.p50_ms / before.p50_ms - 1.0);
            timing.change_percent = Some((10.0 * change).round() / 10.0);
            slower.extend((change > threshold).then(|| timing.operation.clone()));
        }
        Ok(slower)
    }
}
