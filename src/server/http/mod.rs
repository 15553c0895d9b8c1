//! The HTTP server: REST, MCP over HTTP, the console and the API docs, on one listener and behind one
//! middleware stack.

mod admission;
mod approval_hmac;
mod body;
mod console;
mod credentials;
mod discovery;
mod error;
mod events;
mod export;
mod fair_share;
mod input;
mod layers;
mod mcp;
mod monitor;
mod peers;
mod rate_limit;
mod rest;
mod sse;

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
pub use peers::ClientCertificate;

/// Builds the main router. Cancelling `stopping` ends the open streams, which would otherwise delay a
/// shutdown.
pub fn router(
    app: &Arc<App>,
    monitor: &Arc<Monitor>,
    stopping: &CancellationToken,
) -> anyhow::Result<Router> {
    let (probes, others): (Vec<_>, Vec<_>) =
        ai_memory_catalog::ops().iter().partition(|op| op.access == Access::Public);
    let authenticated = rest::routes(app, others)
        .merge(mcp::routes(app))
        .merge(sse::routes(app, stopping))
        .merge(export::routes(app))
        .merge(console::authenticated_routes())
        .merge(events::routes(app, stopping))
        .merge(monitor.authenticated_metrics())
        .fallback(async || ApiError(Error::new(Code::NotFound, "no such route; /docs lists them")));
    let sessions = console::Sessions::new(app);
    let public = rest::routes(app, probes)
        .merge(monitor.probes())
        .merge(docs())
        .merge(discovery::routes(app))
        .merge(console::public_routes(&sessions));
    let mut all = layers::with_admission(app, sessions, authenticated)
        .merge(layers::with_anonymous_caller(app, public)?);
    if app.mesh.is_enabled() && app.config.federation.port.is_none() {
        all = all.merge(peers::routes(app));
    }
    layers::with_common_layers(
        app,
        all.method_not_allowed_fallback(async || {
            ApiError(Error::new(Code::MethodNotAllowed, "this route has no such method"))
        }),
    )
}

/// Builds the router for a listener that serves only peers.
pub fn peer_router(app: &Arc<App>) -> anyhow::Result<Router> {
    let others = async || ApiError(Error::new(Code::NotFound, "this port is for peers alone"));
    layers::with_common_layers(app, peers::routes(app).fallback(others).method_not_allowed_fallback(others))
}

/// Serves Swagger UI at `/docs`. The page contacts no other host, and uses a relative URL for the OpenAPI
/// document so that it works behind a proxy's path prefix.
fn docs() -> SwaggerUi {
    let config = DocsConfig::from("../openapi.json").validator_url("none");
    SwaggerUi::new("/docs")
        .external_url_unchecked("/openapi.json", ai_memory_catalog::openapi())
        .config(config)
}
