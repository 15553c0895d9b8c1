//! The stack that a request passes through, outermost first:
//! request id, trace, CORS, admission. `rest` adds the attestation gate.

use std::sync::Arc;

use anyhow::Context;
use axum::extract::{MatchedPath, Request};
use axum::http::HeaderValue;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::{Extension, Router};
use tower::ServiceBuilder;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::trace::TraceLayer;

use super::admission::{self, Admission};
use crate::access::{Caller, Credential, Pass, Surface};
use crate::app::App;
use crate::error::Error;
use crate::roster::Roster;
use crate::roster::tenants::Tenant;

/// For every request.
pub fn observe(app: &App, routes: Router) -> anyhow::Result<Router> {
    let origin = |origin: &String| HeaderValue::from_str(origin).ok().filter(|_| origin.contains("://"));
    let origins: Option<Vec<HeaderValue>> = app.config.http.cors_origins.iter().map(origin).collect();
    let origins = origins.context("each CORS origin must look like https://app.example.com")?;
    let cors = CorsLayer::new()
        .allow_origin(origins)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([RETRY_AFTER, WWW_AUTHENTICATE]);
    // The route stands for the URL, which may hold a key or what someone searched for.
    let span = |request: &Request| {
        let id = request.headers().get("x-request-id").and_then(|id| id.to_str().ok());
        let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
        tracing::info_span!("request", id, method = %request.method(), route)
    };
    let stack = ServiceBuilder::new()
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(TraceLayer::new_for_http().make_span_with(span).on_failure(()))
        .layer(CompressionLayer::new())
        .layer(CatchPanicLayer::custom(|_| Error::internal("a request panicked").into_response()))
        .layer(cors);
    Ok(routes.layer(stack))
}

/// For everything but probes and docs.
pub fn guard(app: &Arc<App>, routes: Router) -> Router {
    routes.layer(from_fn_with_state(Admission::new(app), admission::admit))
}

/// Probes need no key and are never shed.
pub fn leave_open(app: &App, routes: Router) -> anyhow::Result<Router> {
    let (roster, pass) = (Roster::empty(Tenant::unread_default()), Pass::shared(Credential::None));
    Ok(routes.layer(Extension(Caller::new(&app.config, roster.into(), pass, Surface::Rest, None)?)))
}
