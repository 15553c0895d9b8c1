//! OAuth protected resource metadata (RFC 9728), which tells a client where to get a token.

use std::sync::Arc;

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error};
use ai_memory_engine::app::App;
use ai_memory_store::auth::oidc::RESOURCE_METADATA_PATH;
use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::credentials;
use super::error::ApiResult;

/// The MCP endpoints. Each is a separate OAuth resource, since a client checks that the metadata names the
/// URL that it used.
const ENDPOINTS: [&str; 2] = ["/mcp", "/sse"];

pub fn routes(app: &Arc<App>) -> Router {
    let add = |router: Router<Arc<App>>, endpoint: &str| {
        router.route(&format!("{RESOURCE_METADATA_PATH}{endpoint}"), get(metadata))
    };
    ENDPOINTS.into_iter().chain([""]).fold(Router::new(), add).with_state(app.clone())
}

fn base_url(config: &Config, request: &Parts) -> String {
    if let Some(url) = &config.http.public_url {
        return url.trim_end_matches('/').to_owned();
    }
    let is_tls = config.tls.cert.is_some()
        || credentials::header(request, "x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let host = credentials::host(request).filter(|host| host.parse::<Authority>().is_ok());
    format!("{}://{}", if is_tls { "https" } else { "http" }, host.as_deref().unwrap_or("localhost"))
}

async fn metadata(State(app): State<Arc<App>>, request: Parts) -> ApiResult<Json<Value>> {
    let issuers = &app.config.auth.issuers;
    if issuers.is_empty() {
        return Err(Error::new(Code::NotFound, "this daemon trusts no token issuer; use an API key").into());
    }
    let endpoint = request.uri.path().trim_start_matches(RESOURCE_METADATA_PATH);
    let mut metadata = json!({
        "resource": base_url(&app.config, &request) + endpoint,
        "resource_name": "ai-memory",
        "authorization_servers": issuers.iter().map(|issuer| &issuer.issuer).collect::<Vec<_>>(),
        "bearer_methods_supported": ["header"],
    });
    if let Some(issuer) = issuers.iter().find(|issuer| issuer.client_id.is_some()) {
        metadata["ai_memory_login"] = json!({
            "issuer": issuer.issuer,
            "client_id": issuer.client_id,
            "audience": issuer.audience,
            "scope": issuer.scope,
        });
    }
    Ok(Json(metadata))
}

/// Builds the `WWW-Authenticate` header of a 401 response. As RFC 6750 specifies, it names an error only if a
/// credential was sent.
pub fn challenge(config: &Config, request: &Parts) -> HeaderValue {
    let mut challenge = r#"Bearer realm="ai-memory""#.to_owned();
    if credentials::secret(request).is_some() {
        challenge += r#", error="invalid_token""#;
    }
    if !config.auth.issuers.is_empty() {
        let endpoint =
            ENDPOINTS.into_iter().find(|endpoint| *endpoint == request.uri.path()).unwrap_or_default();
        challenge += &format!(
            r#", resource_metadata="{}{RESOURCE_METADATA_PATH}{endpoint}""#,
            base_url(config, request)
        );
    }
    HeaderValue::from_str(&challenge).unwrap_or(HeaderValue::from_static("Bearer"))
}
