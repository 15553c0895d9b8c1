//! Extracts credentials from a request, and checks its `Host` and `Origin`.

use std::borrow::Cow;
use std::net::IpAddr;

use ai_memory_core::config;
use ai_memory_core::error::{Error, Result};
use ai_memory_store::auth::Caller;
use axum::http::header::{AUTHORIZATION, AsHeaderName, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;

pub const API_KEY_PARAMETER: &str = "api_key";

pub fn header(request: &Parts, name: impl AsHeaderName) -> Option<Cow<'_, str>> {
    request.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

/// Pins the caller to the end user in `x-user-id`. If a proxy has added its header beside the client's, the two
/// must agree. Bytes that are not UTF-8 are refused, since replacing them could make two ids equal.
pub fn pin_user(request: &Parts, caller: Caller) -> Result<Caller> {
    const HEADER: &str = "x-user-id";
    request.headers.get_all(HEADER).iter().try_fold(caller, |caller, value| {
        let user_id =
            str::from_utf8(value.as_bytes()).map_err(|_| Error::invalid(HEADER, "must be UTF-8"))?;
        caller.for_user(HEADER, Some(user_id))
    })
}

pub fn parameter<'a>(request: &'a Parts, wanted: &str) -> Option<Cow<'a, str>> {
    let mut pairs = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
    pairs.find(|(name, _)| name == wanted).map(|(_, value)| value)
}

/// Returns the API key or token from the `x-api-key` header, the bearer token or the `api_key` query
/// parameter, in that order.
pub fn secret(request: &Parts) -> Option<Cow<'_, str>> {
    let bearer = || {
        let authorization = header(request, AUTHORIZATION)?;
        let (scheme, token) = authorization.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned().into())
    };
    header(request, "x-api-key").or_else(bearer).or_else(|| parameter(request, API_KEY_PARAMETER))
}

pub fn host(request: &Parts) -> Option<Cow<'_, str>> {
    header(request, HOST).or_else(|| Some(request.uri.authority()?.as_str().into()))
}

/// Protects a daemon without a key, on which any client is the operator, from web pages. A page can reach the
/// port directly or by DNS rebinding, but it cannot forge the `Host` and `Origin` headers.
pub fn check_host_and_origin(request: &Parts, settings: &config::Http) -> Result<()> {
    let host = host(request);
    let is_allowed_host = |name: &str| {
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
            || settings.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    };
    if host
        .as_ref()
        .is_some_and(|host| !host.parse::<Authority>().is_ok_and(|host| is_allowed_host(host.host())))
    {
        return Err(Error::forbidden(
            "a daemon with no API key answers only as localhost, or as a name in AI_MEMORY_ALLOWED_HOSTS",
        ));
    }
    let is_allowed_origin = |origin: &str| {
        origin.split_once("://").map(|(_, authority)| authority) == host.as_deref()
            || settings.cors_origins.iter().any(|allowed| allowed == origin)
    };
    match header(request, ORIGIN) {
        Some(origin) if !is_allowed_origin(&origin) => {
            Err(Error::forbidden("this page's origin is not in AI_MEMORY_CORS_ORIGINS"))
        }
        _ => Ok(()),
    }
}
