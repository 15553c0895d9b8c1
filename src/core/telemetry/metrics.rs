//! Prometheus metrics.
//!
//! Label values come from the program or its settings, never from a caller, so their number is bounded.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};

use crate::error::{Code, Error, Result};

const NAMESPACE: &str = "ai_memory";
const LATENCY_BUCKETS: [f64; 14] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];

/// The name and help text of the follower lag gauge, to pass to [`ScrapeGauges::add`] with the label
/// `follower`.
pub const FOLLOWER_LAG: (&str, &str) =
    ("follower_lag_entries", "Journal entries that a follower has yet to read");

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::new().expect("each has a name of its own"));

/// The result of checking a write's signature, as a metric label.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum AttestationOutcome {
    Verified,
    /// The write had no signature, and needed none.
    Unsigned,
    Missing,
    Invalid,
    Stale,
    Unbound,
    Revoked,
    Replayed,
}

impl AttestationOutcome {
    pub fn count(self) {
        METRICS.attestations.with_label_values(&[<&str>::from(self)]).inc();
    }
}

pub struct Metrics {
    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub refusals: IntCounterVec,
    pub in_flight: IntGauge,
    attestations: IntCounterVec,
    pub commit_seconds: prometheus::Histogram,
    pub job_runs: IntCounterVec,
    pub quorum_writes: IntCounterVec,
    pub hook_runs: IntCounterVec,
    pub webhook_deliveries: IntCounterVec,
    pub llm_requests: IntCounterVec,
    pub llm_tokens: IntCounterVec,
    pub curator_steps: IntCounterVec,
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        fn registered<M: Collector + Clone + 'static>(
            metric: prometheus::Result<M>,
        ) -> prometheus::Result<M> {
            metric.and_then(|metric| prometheus::register(Box::new(metric.clone())).map(|()| metric))
        }
        let counter = |name, help, labels| registered(IntCounterVec::new(options(name, help), labels));
        let timed = |name, help| HistogramOpts::from(options(name, help)).buckets(LATENCY_BUCKETS.into());
        let metrics = Self {
            requests: counter(
                "requests_total",
                "Operations that were run",
                &["operation", "surface", "code"],
            )?,
            request_seconds: registered(HistogramVec::new(
                timed("request_duration_seconds", "How long operations took, with any wait for a quorum"),
                &["operation", "surface"],
            ))?,
            refusals: counter("refused_requests_total", "Requests that admission turned away", &["code"])?,
            in_flight: registered(IntGauge::with_opts(options("requests_in_flight", "Admitted requests")))?,
            attestations: counter("attestations_total", "What became of writes' signatures", &["result"])?,
            commit_seconds: registered(prometheus::Histogram::with_opts(timed(
                "commit_duration_seconds",
                "How long commits took, with the wait for the journal's lock",
            )))?,
            job_runs: counter("job_runs_total", "Runs of background jobs", &["job_name", "outcome"])?,
            quorum_writes: counter("quorum_writes_total", "Writes that were for peers", &["outcome"])?,
            llm_requests: counter("llm_requests_total", "Questions to the LLM", &["task", "outcome"])?,
            llm_tokens: counter("llm_tokens_total", "Tokens that they cost, in and out", &["task"])?,
            curator_steps: counter("curator_steps_total", "What the curator tried", &["kind", "outcome"])?,
            hook_runs: counter("hook_runs_total", "Runs of the operator's hooks", &["event", "outcome"])?,
            webhook_deliveries: counter(
                "webhook_deliveries_total",
                "Attempts to deliver an event",
                &["outcome"],
            )?,
        };
        // Create each series at 0, because Prometheus's `rate()` misses the first event of a series that
        // starts above 0.
        use Code::*;
        let refusals = [Unauthorized, Forbidden, RequestTimeout, PayloadTooLarge, RateLimited];
        for code in refusals.into_iter().chain([Overloaded, Unavailable, Timeout, Internal]) {
            metrics.refusals.with_label_values(&[code.to_string()]);
        }
        for result in <AttestationOutcome as strum::VariantArray>::VARIANTS {
            metrics.attestations.with_label_values(&[<&str>::from(*result)]);
        }
        for outcome in ["met", "missed"] {
            metrics.quorum_writes.with_label_values(&[outcome]);
        }
        for outcome in ["delivered", "failed", "dead"] {
            metrics.webhook_deliveries.with_label_values(&[outcome]);
        }
        Ok(metrics)
    }
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace(NAMESPACE)
}

/// The gauges that are read for one scrape. A gauge that cannot be read is omitted, so it never shows a stale
/// value.
#[derive(Default)]
pub struct ScrapeGauges {
    registry: Registry,
    gauges: HashMap<&'static str, IntGaugeVec>,
}

impl ScrapeGauges {
    pub fn add(
        &mut self,
        (name, help): (&'static str, &str),
        label: Option<(&str, &str)>,
        value: impl TryInto<i64>,
    ) -> Result<()> {
        let (label, label_value) = label.unzip();
        let gauge = match self.gauges.entry(name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let gauge =
                    IntGaugeVec::new(options(name, help), label.as_slice()).map_err(Error::internal)?;
                self.registry.register(Box::new(gauge.clone())).map_err(Error::internal)?;
                new.insert(gauge)
            }
        };
        gauge.with_label_values(label_value.as_slice()).set(value.try_into().unwrap_or(i64::MAX));
        Ok(())
    }

    /// Renders these gauges and all of the process's other metrics in Prometheus's text format.
    pub fn into_text(self) -> Result<String> {
        LazyLock::force(&METRICS);
        let families = [prometheus::gather(), self.registry.gather()].concat();
        TextEncoder::new().encode_to_string(&families).map_err(Error::internal)
    }
}
