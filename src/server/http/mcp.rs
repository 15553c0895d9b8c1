//! MCP's Streamable HTTP transport. It keeps no sessions, so any replica can answer any message.

use std::sync::Arc;

use ai_memory_core::model::lenient_json;
use ai_memory_engine::app::App;
use axum::Router;
use axum::extract::Request;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::body;
use super::error::ApiResult;
use crate::mcp::{Backend, Server};

pub fn server(app: &Arc<App>) -> Server {
    Server { backend: Backend::Daemon(app.clone()), profile: app.config.mcp.profile.clone() }
}

pub fn routes(app: &Arc<App>) -> Router {
    // rmcp's `Host` and `Origin` checks are disabled, since admission control makes them for every route.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(body::MAX_BYTES);
    let server = server(app);
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Router::new().route_service("/mcp", service).route_layer(axum::middleware::map_request(repair_surrogates))
}

/// Replaces unpaired surrogates, as in a truncated emoji, in the request's JSON. rmcp's parser would reject
/// the message without its request id, and the client would wait forever.
async fn repair_surrogates(request: Request) -> ApiResult<Request> {
    let (request, body) = request.into_parts();
    let repaired = lenient_json::replace_lone_surrogates(&body::buffered(body).await?).into_owned();
    Ok(Request::from_parts(request, repaired.into()))
}
