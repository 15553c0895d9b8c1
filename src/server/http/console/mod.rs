//! The console at `/ui`. Its data comes from the REST routes, under the credential of its session.

mod session;

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::ApiResult;
use crate::console::{self, diff, markdown};

pub use session::{Sessions, ticket_for};

/// Trusted Types with no policy: the browser refuses any text that a script would have parsed as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const FENCES: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-cache"),
];

pub fn open_routes(sessions: &Arc<Sessions>) -> Router {
    Router::new()
        // Relative, so that it holds under a proxy's prefix.
        .route("/ui", get(Redirect::permanent("ui/")))
        .route("/ui/", get(async |headers: HeaderMap| asset("index.html", &headers)))
        .route(
            "/ui/assets/{*path}",
            get(async |Path(path): Path<String>, headers: HeaderMap| asset(&path, &headers)),
        )
        .merge(session::routes(sessions))
}

pub fn guarded_routes() -> Router {
    Router::new().route("/ui/markdown", post(render)).route("/ui/diff", post(compare))
}

fn asset(path: &str, headers: &HeaderMap) -> ApiResult<Response> {
    let asset = console::asset(path).ok_or_else(|| Error::not_found("this file of the console"))?;
    let about = [(header::CONTENT_TYPE, asset.media_type), (header::ETAG, &asset.etag)];
    Ok(match headers.get(header::IF_NONE_MATCH).is_some_and(|tag| *tag == *asset.etag) {
        true => (StatusCode::NOT_MODIFIED, FENCES, about).into_response(),
        false => (FENCES, about, asset.bytes).into_response(),
    })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|why| Error::invalid("body", why))
}

async fn render(body: Bytes) -> ApiResult<Json<Vec<Vec<markdown::Node>>>> {
    let texts: Vec<String> = parse(&body)?;
    Ok(Json(
        tokio::task::spawn_blocking(move || texts.iter().map(|text| markdown::tree(text)).collect()).await?,
    ))
}

#[derive(Deserialize)]
struct Versions {
    old: String,
    new: String,
}

async fn compare(body: Bytes) -> ApiResult<Json<Vec<diff::Stretch>>> {
    let Versions { old, new } = parse(&body)?;
    Ok(Json(tokio::task::spawn_blocking(move || diff::stretches(&old, &new)).await?))
}
