//! The liveness and readiness probes, and `/metrics` for Prometheus.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ai_memory_catalog::API;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::telemetry::metrics::ScrapeGauges;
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
/// The time limit for the gauges that need the database. A scrape must still succeed when the database is
/// slow, which is when it matters most.
const GAUGE_TIMEOUT: Duration = Duration::from_secs(2);

/// The daemon's lifecycle state (starting, serving or draining), as the probes report it.
#[derive(Default)]
pub struct Monitor {
    /// The application, which is set once the daemon starts serving.
    pub app: OnceLock<Arc<App>>,
    pub draining: CancellationToken,
}

/// Whether a route is a probe or the metrics endpoint. These are called too often, and are too uninformative,
/// to be traced.
pub fn is_untraced(route: &str) -> bool {
    [LIVE, READY, METRICS].contains(&route.trim_start_matches(API))
}

impl Monitor {
    /// Builds the router for a separate monitoring listener, on which no route needs a credential.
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

    pub(super) fn authenticated_metrics(self: &Arc<Self>) -> Router {
        let guarded = async |monitor, Extension(caller): Extension<Caller>| {
            // The shared API key may read the metrics too, since ai-memory 0.10 is scraped with it.
            if caller.credential() != Credential::FleetKey {
                caller.require(Access::Operator)?;
            }
            if caller.user_id().is_some() {
                return Err(Error::forbidden("the metrics cannot be read for an end user").into());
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
        app.db.require_healthy().and_then(|()| app.mesh.require_caught_up())?;
        app.mesh.require_first_sync().await
    }
}

async fn scrape(State(monitor): State<Arc<Monitor>>) -> ApiResult<impl IntoResponse> {
    let mut readings = ScrapeGauges::default();
    readings.add(("build_info", "Always 1"), Some(("version", ai_memory_core::VERSION)), 1)?;
    readings.add(("ready", "Whether /readyz answers 200"), None, monitor.require_ready().await.is_ok())?;
    if let Some(app) = monitor.app.get() {
        app.db.read_gauges(&mut readings)?;
        tokio::time::timeout(GAUGE_TIMEOUT, read_gauges(app, &mut readings)).await.ok();
    }
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], readings.into_text()?))
}

/// Adds the gauges that need database queries, and stops at the first error.
async fn read_gauges(app: &App, readings: &mut ScrapeGauges) -> Result<()> {
    app.indexes.read_gauges(&journal::heads(&app.db).await?, readings)?;
    embedding::read_gauges(app, readings).await?;
    // The peer gauges come last, since with many tenants they may run out of time.
    app.mesh.read_gauges(readings).await
}
