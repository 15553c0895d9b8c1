//! The probes, and `/metrics` for Prometheus.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ai_memory_catalog::API;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::telemetry::metrics::Readings;
use ai_memory_engine::app::App;
use ai_memory_engine::embedding;
use ai_memory_store::auth::{Access, Caller, Credential};
use ai_memory_store::journal;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::error::{ApiError, ApiResult};

const LIVE: &str = "/livez";
const READY: &str = "/readyz";
const METRICS: &str = "/metrics";
/// A scrape is needed most when the database is slow.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where a daemon stands between its start and its end.
#[derive(Default)]
pub struct Monitor {
    /// Set once it serves.
    pub app: OnceLock<Arc<App>>,
    pub draining: CancellationToken,
}

/// Whether a route is called so often, and says so little, that it is not traced.
pub fn is_routine(route: &str) -> bool {
    [LIVE, READY, METRICS].contains(&route.trim_start_matches(API))
}

impl Monitor {
    /// For a listener of its own, where nothing needs a credential.
    pub fn router(self: &Arc<Self>) -> Router {
        let others =
            async || ApiError(Error::new(Code::NotFound, "this port has /metrics, /livez and /readyz"));
        let metrics = Router::new().route(METRICS, get(scrape)).with_state(self.clone());
        self.probes().merge(metrics).fallback(others).method_not_allowed_fallback(others)
    }

    pub(super) fn probes(self: &Arc<Self>) -> Router {
        let ready = async |State(monitor): State<Arc<Self>>| {
            monitor.require_ready().await.map(|()| Json(json!({ "status": "ready" }))).map_err(ApiError)
        };
        Router::new()
            .route(LIVE, get(async || Json(json!({ "status": "alive" }))))
            .route(READY, get(ready))
            .with_state(self.clone())
    }

    pub(super) fn guarded_metrics(self: &Arc<Self>) -> Router {
        let guarded = async |monitor, Extension(caller): Extension<Caller>| {
            // That is how ai-memory 0.10 is scraped.
            if caller.credential() != Credential::FleetKey {
                caller.require(Access::Operator)?;
            }
            scrape(monitor).await
        };
        let in_the_api = format!("{API}{METRICS}");
        Router::new().route(METRICS, get(guarded)).route(&in_the_api, get(guarded)).with_state(self.clone())
    }

    async fn require_ready(&self) -> Result<()> {
        let not_now = |why| Error::new(Code::Unavailable, why);
        if self.draining.is_cancelled() {
            return Err(not_now("this replica is stopping"));
        }
        let app = self.app.get().ok_or_else(|| not_now("this replica is starting"))?;
        app.db.require_sound().and_then(|()| app.mesh.require_caught_up())?;
        app.mesh.require_filled().await
    }
}

async fn scrape(State(monitor): State<Arc<Monitor>>) -> ApiResult<impl IntoResponse> {
    let mut readings = Readings::default();
    readings.add(("build_info", "Always 1"), Some(("version", ai_memory_core::VERSION)), 1)?;
    readings.add(("ready", "Whether /readyz answers 200"), None, monitor.require_ready().await.is_ok())?;
    if let Some(app) = monitor.app.get() {
        app.db.read_gauges(&mut readings)?;
        tokio::time::timeout(PATIENCE, read_gauges(app, &mut readings)).await.ok();
    }
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], readings.into_text()?))
}

/// Those that need the database, as far as it answers.
async fn read_gauges(app: &App, readings: &mut Readings) -> Result<()> {
    app.indexes.read_gauges(&journal::heads(&app.db).await?, readings)?;
    embedding::read_gauges(app, readings).await?;
    // Last, since with many tenants it may run out of time.
    app.mesh.read_gauges(readings).await
}
