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
    // Admission checks Host and Origin, for every route alike.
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
    Router::new().route_service("/mcp", service).route_layer(axum::middleware::map_request(mend))
}

/// rmcp's parser would refuse half an emoji without the request's id, and the client would wait for good.
async fn mend(request: Request) -> ApiResult<Request> {
    let (request, body) = request.into_parts();
    let mended = lenient_json::mend(&body::admitted(body).await?).into_owned();
    Ok(Request::from_parts(request, mended.into()))
}
