//! Verifies the HMAC with which a holder of the shared API key proves that it may approve or reject requests.

use ai_memory_core::config::Config;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Time;
use ai_memory_store::auth::signing::mac::{self, SIGNATURE_HEADER, TIMESTAMP_HEADER};
use axum::http::request::Parts;

use super::credentials::header;

const MAX_AGE_SECS: f64 = 300.0;
const MAX_SECS_AHEAD: f64 = 60.0;

/// Verifies and returns the request's approval HMAC, or returns `None` if it has none. A wrong or outdated
/// HMAC is an error.
pub fn verified_mac(
    config: &Config,
    request: &Parts,
    pending_id: &str,
    body: &[u8],
) -> Result<Option<String>> {
    let Some(given) = header(request, SIGNATURE_HEADER) else { return Ok(None) };
    let secret = config.hooks.subscription.hmac_secret.as_ref();
    let secret = secret.ok_or_else(|| {
        Error::unauthorized("the server has no secret to check this HMAC with; set AI_MEMORY_HMAC_SECRET")
    })?;
    let timestamp = header(request, TIMESTAMP_HEADER).unwrap_or_default();
    let expected =
        mac::sign(&mac::derive_key(secret), &[timestamp.as_bytes(), b"POST", pending_id.as_bytes(), body])?;
    // Compare BLAKE3 hashes of the two values, since their equality check takes constant time.
    if blake3::hash(expected.as_bytes()) != blake3::hash(given.trim().to_lowercase().as_bytes()) {
        return Err(Error::unauthorized("the HMAC is wrong"));
    }
    let age =
        timestamp.parse().map(|seconds| Time::now().seconds_since(Time::default().plus_seconds(seconds)));
    if age.is_ok_and(|age| (-MAX_SECS_AHEAD..=MAX_AGE_SECS).contains(&age)) {
        Ok(Some(expected))
    } else {
        Err(Error::unauthorized(format!(
            "{TIMESTAMP_HEADER} must be the Unix time, and at most {MAX_AGE_SECS} s old"
        )))
    }
}
