//! Telemetry for each run of an operation: a tracing span, a request counter and a duration histogram.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_core::step;
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::Op;
use ai_memory_store::auth::Surface;
use tracing::Instrument;
use tracing::field::Empty;

pub async fn with_telemetry<T>(
    op: &Op,
    surface: Surface,
    tenant: TenantId,
    running: impl Future<Output = Result<T>>,
) -> Result<T> {
    let operation = op.name;
    let via = <&str>::from(surface);
    let span = step!("operation", otel.name = operation, otel.status_code = Empty, operation, surface = via, %tenant, code = Empty);
    let _timer = METRICS.request_seconds.with_label_values(&[operation, via]).start_timer();
    let outcome = running.instrument(span.clone()).await;
    // Record only the error's code, since its message may quote a memory's title.
    if let Err(Error { code, .. }) = &outcome {
        span.record("code", code.to_string());
        span.record("otel.status_code", (code.http_status() >= 500).then_some("error"));
    }
    count_request(op, surface, outcome.as_ref().err());
    outcome
}

pub fn count_request(op: &Op, surface: Surface, error: Option<&Error>) {
    let code = error.map_or_else(|| "OK".to_owned(), |error| error.code.to_string());
    METRICS.requests.with_label_values(&[op.name, surface.into(), &code]).inc();
}
