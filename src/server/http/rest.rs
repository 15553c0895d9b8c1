//! The generic handler that serves every REST route.

use std::sync::Arc;

use ai_memory_catalog::{API, FORMAT, Format, IDEMPOTENCY_KEY};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Object;
use ai_memory_engine::app::{App, Method, Op};
use ai_memory_store::auth::signing::attestation;
use ai_memory_store::auth::signing::envelope::ATTESTATION;
use ai_memory_store::auth::{Access, Caller, Surface};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Json, Router};
use serde_json::Value;

use super::error::ApiResult;
use super::{approval_hmac, credentials, input};

pub const REPLAYED_HEADER: HeaderName = HeaderName::from_static("idempotent-replayed");

#[derive(Clone)]
struct RouteState {
    app: Arc<App>,
    op: &'static Op,
}

pub fn routes(app: &Arc<App>, ops: Vec<&'static Op>) -> Router {
    let mut router = Router::new();
    for op in ops {
        let state = RouteState { app: app.clone(), op };
        for route in &op.routes {
            let method = match route.method {
                Method::Get => MethodFilter::GET,
                Method::Post => MethodFilter::POST,
                Method::Put => MethodFilter::PUT,
                Method::Delete => MethodFilter::DELETE,
            };
            let handler = on(method, handle).route_layer(from_fn_with_state(state.clone(), attestation_gate));
            router = router.route(&format!("{API}{}", route.path), handler.with_state(state.clone()));
        }
    }
    router
}

async fn attestation_gate(
    State(RouteState { app, op }): State<RouteState>,
    request: Request,
    next: Next,
) -> ApiResult<Response> {
    let (mut request, body) = request.into_parts();
    let alternate = op.alternate_op.filter(|(field, _)| credentials::parameter(&request, field).is_some());
    let op = alternate.and_then(|(_, name)| ai_memory_catalog::op_named(name)).unwrap_or(op);
    request.extensions.insert(op);
    let input = read_input(&app, op, &mut request, body).await;
    request
        .extensions
        .insert(input.inspect_err(|error| ai_memory_catalog::count_request(op, Surface::Rest, Some(error)))?);
    Ok(next.run(Request::from_parts(request, Body::empty())).await)
}

/// Reads the input, and rejects a write that lacks a required signature before it costs a database query. The
/// operation verifies the signature later, in the same way on every surface.
async fn read_input(app: &App, op: &Op, request: &mut Parts, body: Body) -> Result<Object> {
    // Check access first, so that a caller who may not write is told so, and not that a signature is missing.
    request.extensions.get::<Caller>().map(|caller| caller.require(op.access)).transpose()?;
    // Ignore the body of a public route, which needs none and whose size no layer has limited.
    let body = if op.access == Access::Public { Body::empty() } else { body };
    let body = super::body::buffered(body).await?;
    let input = input::from_request(op, request, body.clone().into()).await?;

    if op.is_a_verdict {
        let mac = approval_hmac::verified_mac(
            &app.config,
            request,
            input.get("id").and_then(Value::as_str).unwrap_or_default(),
            &body,
        )?;
        if let Some(caller) = request.extensions.get_mut::<Caller>() {
            caller.verdict_mac.clone_from(&mac);
        }
    }
    let write = op.authoring.zip(request.extensions.get::<Caller>());
    if write.is_some_and(|(authoring, caller)| {
        attestation::is_required(&app.config.attestation, authoring, caller)
    }) {
        let is_signed = |write: &Object| {
            [ATTESTATION, "signature"]
                .iter()
                .any(|field| write.get(*field).is_some_and(|value| !value.is_null()))
        };
        let all_signed = match op.rows {
            Some(field) => input
                .get(field)
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .filter_map(Value::as_object)
                .all(is_signed),
            None => is_signed(&input),
        };
        if !all_signed {
            return Err(attestation::unsigned_error());
        }
    }
    Ok(input)
}

async fn handle(State(RouteState { app, .. }): State<RouteState>, mut request: Parts) -> ApiResult<Response> {
    let extensions = &mut request.extensions;
    let (Some(op), Some(mut caller), Some(input)) =
        (extensions.remove::<&Op>(), extensions.remove::<Caller>(), extensions.remove::<Object>())
    else {
        return Err(Error::internal("a route is missing a layer").into());
    };
    let format = match input.get(FORMAT).filter(|format| op.table.is_some() && !format.is_null()) {
        Some(format) => serde_json::from_value(format.clone())
            .map_err(|_| Error::invalid(FORMAT, "must be json, toon or toon_compact"))?,
        None => Format::Json,
    };
    caller.idempotency_key = credentials::header(&request, IDEMPOTENCY_KEY).map(Into::into);
    let reply = ai_memory_catalog::dispatch(&app, caller, op, input).await?;
    let status = StatusCode::from_u16(reply.http_status(op)).map_err(Error::internal)?;
    let replayed = reply.is_replayed.then_some([(REPLAYED_HEADER, "true")]);
    let etag = reply.head.version.map(|version| [(header::ETAG, format!("\"{version}\""))]);
    Ok(match format.render(op, &reply.body) {
        Some(text) => (status, text).into_response(),
        None => (status, etag, replayed, Json(reply.body)).into_response(),
    })
}
