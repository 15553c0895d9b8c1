//! Measures the latency of common operations, and compares it with an earlier run.

use std::path::Path;
use std::time::Instant;

use ai_memory_core::config::Config;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::Object;
use ai_memory_engine::app::{Op, OpId, With};
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_engine::ops::list::{GET, LIST};
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::ops::search::{SEARCH, SearchRequest};
use ai_memory_engine::ops::store::STORE;
use ai_memory_engine::ops::update::{UPDATE, UpdatePrecondition};
use ai_memory_engine::recall::filters::AuthorFilter;
use ai_memory_engine::write::patch::MemoryPatch;
use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::corpus::{Corpus, NAMESPACE};
use super::percentile_ms;
use super::scratch::{ScratchStore, in_namespace, recall_request};

/// Makes a request of one operation, given the id of a stored memory.
type RequestMaker = fn(&mut Corpus, &str) -> Result<(&'static Op, Object), Error>;

const OPERATIONS: [RequestMaker; 6] = [
    |corpus, _| request(RECALL, recall_request(corpus.words(5), NAMESPACE)),
    |corpus, _| {
        let search = SearchRequest { query: Some(corpus.words(1)), ..SearchRequest::default() };
        request(SEARCH, With(search, With(in_namespace(NAMESPACE), AuthorFilter::default())))
    },
    |_, _| request(LIST, With(in_namespace(NAMESPACE), Default::default())),
    |_, id| request(GET, MemoryIdParams::new(id)),
    |corpus, _| request(STORE, With(corpus.memory(), Default::default())),
    |corpus, id| {
        let patch = MemoryPatch { content: Some(corpus.words(40)), ..MemoryPatch::default() };
        request(UPDATE, With(MemoryIdParams::new(id), With(patch, UpdatePrecondition::default())))
    },
];

fn request<I: Serialize, O>(id: OpId<I, O>, request: I) -> Result<(&'static Op, Object), Error> {
    Ok((ai_memory_catalog::op(id), ai_memory_client::to_input(&request)?))
}

pub struct LatencyOptions {
    pub memories: usize,
    pub iterations: usize,
    pub warmup: usize,
    /// Whether to measure the configured database instead of a temporary SQLite file.
    pub uses_configured_db: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    setting: RunConditions,
    iterations: usize,
    operations: Vec<Timing>,
}

/// The conditions that two runs must share to be comparable.
#[derive(Serialize, Deserialize, PartialEq)]
struct RunConditions {
    database: String,
    /// The ranking mode that `recall` reported, such as `hybrid`.
    mode: String,
    memories: usize,
}

#[derive(Serialize, Deserialize)]
struct Timing {
    operation: String,
    p50_ms: f64,
    p95_ms: f64,
    p99_ms: f64,
    /// The change in the median latency from the baseline's, in percent.
    #[serde(skip_serializing_if = "Option::is_none")]
    change_percent: Option<f64>,
}

pub async fn run(config: Config, options: &LatencyOptions) -> Result<Report> {
    let scratch = if options.uses_configured_db {
        ScratchStore::in_new_tenant(config).await
    } else {
        ScratchStore::in_temp_file(config).await
    }?;
    let report = tokio::select! {
        report = measure(&scratch, options) => report,
        () = ai_memory_server::daemon::stop_signal()? => Err(anyhow::anyhow!("interrupted")),
    };
    scratch.remove().await.and(report)
}

async fn measure(scratch: &ScratchStore, options: &LatencyOptions) -> Result<Report> {
    let client = &scratch.client;
    let mut corpus = Corpus::default();
    let runs = options.warmup.saturating_add(options.iterations);
    let progress =
        ProgressBar::new(runs.saturating_mul(OPERATIONS.len()).saturating_add(options.memories) as u64);
    let ids = scratch.load(progress.wrap_iter(0..options.memories).map(|_| corpus.memory())).await?;
    let first = scratch.recall(corpus.words(1), NAMESPACE).await?;
    let mut operations = Vec::new();
    for make_request in OPERATIONS {
        let mut operation = "";
        let mut times = Vec::new();
        for id in ids.iter().cycle().take(runs) {
            let (op, input) = make_request(&mut corpus, id)?;
            operation = op.name;
            let start = Instant::now();
            client.call_op(op, input, None).await?;
            times.push(start.elapsed());
            progress.inc(1);
        }
        let timed = times.get_mut(options.warmup..).context("the invented memories were refused")?;
        let [p50_ms, p95_ms, p99_ms] = [50, 95, 99].map(|percent| percentile_ms(timed, percent));
        operations.push(Timing { operation: operation.into(), p50_ms, p95_ms, p99_ms, change_percent: None });
    }
    progress.finish_and_clear();
    let database = client.local_app().context("`bench` needs a database, not a daemon")?.db.engine().into();
    let mode = first.mode.to_string();
    Ok(Report {
        setting: RunConditions { database, mode, memories: ids.len() },
        iterations: options.iterations,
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

    /// Records each operation's change from the baseline, and returns the operations whose median rose by
    /// more than `threshold` percent.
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
