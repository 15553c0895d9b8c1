//! The middleware stack. From the outside in, its main layers are request id, tracing, CORS and admission
//! control. `rest` adds the attestation gate.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::Error;
use ai_memory_core::telemetry::traces;
use ai_memory_engine::app::App;
use ai_memory_store::acl::TenantAcl;
use ai_memory_store::acl::tenants::Tenant;
use ai_memory_store::auth::{Caller, Credential, Identity, Surface};
use anyhow::Context;
use axum::extract::{MatchedPath, Request};
use axum::http::HeaderValue;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use opentelemetry::trace::Status;
use tower::ServiceBuilder;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::trace::TraceLayer;
use tracing::Span;
use tracing::field::Empty;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::admission::{self, Admission};
use super::console::Sessions;
use super::error::ApiError;
use super::monitor;

const MAX_REQUEST_ID_BYTES: usize = 128;

/// Adds the layers that apply to every request: request id, tracing, compression, panic handling and CORS.
pub fn with_common_layers(app: &App, routes: Router) -> anyhow::Result<Router> {
    let origin = |origin: &String| HeaderValue::from_str(origin).ok().filter(|_| origin.contains("://"));
    let origins: Option<Vec<HeaderValue>> = app.config.http.cors_origins.iter().map(origin).collect();
    let origins = origins.context("each CORS origin must look like https://app.example.com")?;
    let cors = CorsLayer::new()
        .allow_origin(origins)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([RETRY_AFTER, WWW_AUTHENTICATE, super::rest::REPLAYED_HEADER]);
    let stack = ServiceBuilder::new()
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(
            TraceLayer::new_for_http()
                .make_span_with(request_span)
                .on_request(())
                .on_response(log_response)
                .on_eos(())
                .on_failure(()),
        )
        .layer(CompressionLayer::new())
        .layer(CatchPanicLayer::custom(|_| ApiError(Error::internal("a request panicked")).into_response()))
        .layer(cors);
    Ok(routes.layer(stack))
}

/// Creates a request's tracing span. It records the route and not the URL, which may contain an API key or a
/// search query.
fn request_span(request: &Request) -> Span {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let id = request.headers().get("x-request-id").and_then(|id| id.to_str().ok()).unwrap_or_default();
    if monitor::is_untraced(route) {
        return Span::none();
    }
    let request_id = &id[..id.len().min(MAX_REQUEST_ID_BYTES)];
    let method = request.method().as_str();
    let name = format!("{method} {route}");
    let span = tracing::info_span!(
        "request",
        request_id,
        trace_id = Empty,
        method,
        route,
        otel.name = name.trim_end(),
        otel.kind = "server"
    );
    traces::set_parent_from_headers(&span, request.headers());
    span.set_attribute("http.request.method", method.to_owned());
    span.set_attribute("http.route", route.to_owned());
    span
}

fn log_response(response: &Response<impl Sized>, time: Duration, span: &Span) {
    let status = response.status().as_u16();
    let milliseconds = time.as_micros() as f64 / 1000.0;
    span.set_attribute("http.response.status_code", i64::from(status));
    if status >= 500 {
        span.set_status(Status::error(""));
    }
    // A 503 is not logged as a warning, since they come in floods and their cause is logged once elsewhere.
    match status {
        500 | 504 => tracing::warn!(target: "access", status, milliseconds, "answered"),
        _ => tracing::debug!(target: "access", status, milliseconds, "answered"),
    }
}

/// Adds admission control, which applies to all routes except public ones such as probes and docs.
pub fn with_admission(app: &Arc<App>, sessions: Arc<Sessions>, routes: Router) -> Router {
    routes.layer(from_fn_with_state(Admission::new(app, sessions), admission::admit))
}

/// Gives public routes an anonymous caller. They skip admission control, so probes need no key and are never
/// shed under load.
pub fn with_anonymous_caller(app: &App, routes: Router) -> anyhow::Result<Router> {
    let acl = TenantAcl::empty(Tenant::offline_default());
    let identity = Identity::shared(Credential::None);
    Ok(routes.layer(Extension(Caller::new(&app.config, acl.into(), identity, Surface::Rest, None)?)))
}
