//! The web console at `/ui`. It gets its data from the REST routes, using the credential of the signed-in
//! session.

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

/// The console's Content Security Policy. It requires Trusted Types and allows no policy, so the browser
/// rejects any attempt by a script to parse a string as HTML.
const CSP: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const SECURITY_HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CSP),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-cache"),
];

pub fn public_routes(sessions: &Arc<Sessions>) -> Router {
    Router::new()
        // The redirect is relative, so that it also works behind a proxy's path prefix.
        .route("/ui", get(Redirect::permanent("ui/")))
        .route("/ui/", get(async |headers: HeaderMap| asset("index.html", &headers)))
        .route(
            "/ui/assets/{*path}",
            get(async |Path(path): Path<String>, headers: HeaderMap| asset(&path, &headers)),
        )
        .merge(session::routes(sessions))
}

pub fn authenticated_routes() -> Router {
    Router::new().route("/ui/markdown", post(render)).route("/ui/diff", post(compare))
}

fn asset(path: &str, headers: &HeaderMap) -> ApiResult<Response> {
    let asset = console::asset(path).ok_or_else(|| Error::not_found("this file of the console"))?;
    let about = [(header::CONTENT_TYPE, asset.media_type), (header::ETAG, &asset.etag)];
    Ok(if headers.get(header::IF_NONE_MATCH).is_some_and(|tag| *tag == *asset.etag) {
        (StatusCode::NOT_MODIFIED, SECURITY_HEADERS, about).into_response()
    } else {
        (SECURITY_HEADERS, about, asset.bytes).into_response()
    })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|why| Error::invalid("body", why))
}

async fn render(body: Bytes) -> ApiResult<Json<Vec<Vec<markdown::Node>>>> {
    let texts: Vec<String> = parse(&body)?;
    Ok(Json(
        tokio::task::spawn_blocking(move || texts.iter().map(|text| markdown::parse(text)).collect()).await?,
    ))
}

#[derive(Deserialize)]
struct Versions {
    old: String,
    new: String,
}

async fn compare(body: Bytes) -> ApiResult<Json<Vec<diff::DiffSpan>>> {
    let Versions { old, new } = parse(&body)?;
    Ok(Json(tokio::task::spawn_blocking(move || diff::diff_words(&old, &new)).await?))
}
