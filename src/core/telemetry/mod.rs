//! Logs, traces and metrics. None of them contains a memory's text.

mod logs;
pub mod metrics;
pub mod traces;

use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub use logs::are_json as logs_are_json;

/// The start of the log target of every crate in this workspace. Operators name it in log filters.
const OWN_TARGET: &str = "ai_memory";

/// A guard that exports the remaining spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

/// Sets up logging and, for a daemon only, tracing. `runtime` must outlive the returned guard.
pub fn init(is_a_daemon: bool, runtime: &tokio::runtime::Runtime) -> anyhow::Result<Telemetry> {
    let provider = is_a_daemon.then(|| traces::provider(runtime)).transpose()?;
    let logs = logs::layer(if is_a_daemon { "info" } else { "warn" })?;
    tracing_subscriber::registry().with(logs).with(provider.as_ref().map(traces::layer)).init();
    Ok(Telemetry(provider))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(cause)) = self.0.as_ref().map(SdkTracerProvider::shutdown) {
            tracing::warn!("the last spans were not sent: {cause}");
        }
    }
}
