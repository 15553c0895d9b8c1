//! REST, MCP over HTTP and the API's docs page, on one listener and behind one stack of layers.

mod credentials;
mod input;
mod layers;
mod mcp;
mod rest;
mod sse;

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio_util::sync::CancellationToken;
use utoipa_swagger_ui::{Config as DocsConfig, SwaggerUi};

use crate::access::Access;
use crate::app::App;
use crate::catalog;
use crate::error::{Code, Error};

/// `stopping` ends the open streams, which would otherwise hold up a shutdown.
pub fn router(app: &Arc<App>, stopping: &CancellationToken) -> anyhow::Result<Router> {
    let (probes, others): (Vec<_>, Vec<_>) =
        catalog::ops().iter().partition(|op| op.access == Access::Public);
    let guarded = rest::routes(app, others)
        .merge(mcp::routes(app, stopping))
        .merge(sse::routes(app, stopping))
        .fallback(async || Error::new(Code::NotFound, "no such route; /docs lists them"));
    let open = rest::routes(app, probes).merge(docs());
    let all = layers::guard(app, guarded).merge(layers::leave_open(app, open)?);
    layers::observe(
        app,
        all.method_not_allowed_fallback(async || {
            Error::new(Code::MethodNotAllowed, "this route has no such method")
        }),
    )
}

/// The page calls no other host, and finds the document also under a proxy's prefix.
fn docs() -> SwaggerUi {
    let config = DocsConfig::from("../openapi.json").validator_url("none");
    SwaggerUi::new("/docs").external_url_unchecked("/openapi.json", catalog::openapi()).config(config)
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let advice = match status {
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (status, advice, axum::Json(self)).into_response()
    }
}
