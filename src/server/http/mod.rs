//! REST, MCP over HTTP, the console and the API's docs page, on one listener and behind one stack of layers.

mod admission;
mod body;
mod console;
mod credentials;
mod discovery;
mod error;
mod events;
mod export;
mod input;
mod layers;
mod mcp;
mod monitor;
mod peers;
mod rates;
mod rest;
mod shares;
mod sse;
mod verdicts;

use std::sync::Arc;

use ai_memory_core::error::{Code, Error};
use ai_memory_engine::app::App;
use ai_memory_store::auth::Access;
use axum::Router;
use tokio_util::sync::CancellationToken;
use utoipa_swagger_ui::{Config as DocsConfig, SwaggerUi};

use error::ApiError;

pub use console::ticket_for;
pub use monitor::Monitor;
pub use peers::Certified;

/// `stopping` ends the open streams, which would otherwise hold up a shutdown.
pub fn router(
    app: &Arc<App>,
    monitor: &Arc<Monitor>,
    stopping: &CancellationToken,
) -> anyhow::Result<Router> {
    let (probes, others): (Vec<_>, Vec<_>) =
        ai_memory_catalog::ops().iter().partition(|op| op.access == Access::Public);
    let guarded = rest::routes(app, others)
        .merge(mcp::routes(app))
        .merge(sse::routes(app, stopping))
        .merge(export::routes(app))
        .merge(console::guarded_routes())
        .merge(events::routes(app, stopping))
        .merge(monitor.guarded_metrics())
        .fallback(async || ApiError(Error::new(Code::NotFound, "no such route; /docs lists them")));
    let sessions = console::Sessions::new(app);
    let open = rest::routes(app, probes)
        .merge(monitor.probes())
        .merge(docs())
        .merge(discovery::routes(app))
        .merge(console::open_routes(&sessions));
    let mut all = layers::guard(app, sessions, guarded).merge(layers::leave_open(app, open)?);
    if app.mesh.is_enabled() && app.config.federation.port.is_none() {
        all = all.merge(peers::routes(app));
    }
    layers::observe(
        app,
        all.method_not_allowed_fallback(async || {
            ApiError(Error::new(Code::MethodNotAllowed, "this route has no such method"))
        }),
    )
}

/// For a listener that is the peers' alone.
pub fn peer_router(app: &Arc<App>) -> anyhow::Result<Router> {
    let others = async || ApiError(Error::new(Code::NotFound, "this port is for peers alone"));
    layers::observe(app, peers::routes(app).fallback(others).method_not_allowed_fallback(others))
}

/// The page calls no other host, and finds the document also under a proxy's prefix.
fn docs() -> SwaggerUi {
    let config = DocsConfig::from("../openapi.json").validator_url("none");
    SwaggerUi::new("/docs")
        .external_url_unchecked("/openapi.json", ai_memory_catalog::openapi())
        .config(config)
}
