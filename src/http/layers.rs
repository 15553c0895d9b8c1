//! The stack that a request passes through, outermost first:
//! request id, trace, CORS, admission, time limit, credential. `rest` adds the attestation gate.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::error_handling::HandleErrorLayer;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Extension, Router};
use tower::ServiceBuilder;
use tower::limit::GlobalConcurrencyLimitLayer;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::trace::TraceLayer;

use super::credentials;
use crate::access::{Caller, Credential, Surface};
use crate::app::App;
use crate::error::{Code, Error};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// For every request.
pub fn observe(app: &App, routes: Router) -> anyhow::Result<Router> {
    let origin = |origin: &String| HeaderValue::from_str(origin).ok().filter(|_| origin.contains("://"));
    let origins: Option<Vec<HeaderValue>> = app.config.http.cors_origins.iter().map(origin).collect();
    let origins = origins.context("each CORS origin must look like https://app.example.com")?;
    let cors = CorsLayer::new()
        .allow_origin(origins)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request());
    // The query is left out, since it may hold a key or what someone searched for.
    let span = |request: &Request| {
        let id = request.headers().get("x-request-id").and_then(|id| id.to_str().ok());
        tracing::info_span!("request", id, method = %request.method(), path = request.uri().path())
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
    let max_inflight = match app.config.limits.max_inflight_requests {
        0 => tokio::sync::Semaphore::MAX_PERMITS,
        limit => limit.min(tokio::sync::Semaphore::MAX_PERMITS),
    };
    let shed = move |_: BoxError| async move {
        Error::new(Code::Overloaded, "too many requests are in flight; try again shortly")
            .with("max_inflight", max_inflight)
    };
    let stack = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(shed))
        .load_shed()
        .layer(GlobalConcurrencyLimitLayer::new(max_inflight))
        .layer(from_fn(limit_time))
        .layer(from_fn_with_state(app.clone(), credentials::identify));
    routes.layer(stack)
}

/// Probes need no key and are never shed.
pub fn leave_open(app: &App, routes: Router) -> anyhow::Result<Router> {
    Ok(routes.layer(Extension(Caller::new(&app.config, Credential::None, Surface::Rest, None)?)))
}

async fn limit_time(request: Request, next: Next) -> Result<Response, Error> {
    let late = |_| Error::new(Code::Timeout, "the request took over a minute; a write may still have landed");
    tokio::time::timeout(TIME_LIMIT, next.run(request)).await.map_err(late)
}
