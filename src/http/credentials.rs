//! Turns a request's credential into its [`Caller`].

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::Response;

use crate::access::{Caller, Credential, Surface};
use crate::app::App;
use crate::config;
use crate::error::{Code, Error, Result};

pub const API_KEY_PARAMETER: &str = "api_key";

pub async fn identify(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Result<Response> {
    let config = &app.config;
    let credential = match &config.api_key {
        Some(key) => check_key(&request, key).map(|()| Credential::FleetKey)?,
        None => check_not_a_web_page(&request, &config.http).map(|()| Credential::Keyless)?,
    };
    let name = request.headers().get("x-agent-id").map(|name| String::from_utf8_lossy(name.as_bytes()));
    let caller = Caller::new(config, credential, Surface::Rest, name.as_deref())?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

fn header(request: &Request, name: impl axum::http::header::AsHeaderName) -> Option<Cow<'_, str>> {
    request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

fn check_key(request: &Request, key: &str) -> Result<()> {
    let bearer = || {
        let authorization = header(request, AUTHORIZATION)?;
        let (scheme, token) = authorization.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned().into())
    };
    let in_query = || {
        let mut pairs = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
        pairs.find(|(name, _)| name == API_KEY_PARAMETER).map(|(_, value)| value)
    };
    match header(request, "x-api-key").or_else(bearer).or_else(in_query) {
        // BLAKE3 hashes compare in constant time, and hide the key's length.
        Some(given) if blake3::hash(given.as_bytes()) == blake3::hash(key.as_bytes()) => Ok(()),
        Some(_) => Err(Error::new(Code::Unauthorized, "the API key is wrong")),
        None => Err(Error::new(
            Code::Unauthorized,
            "an API key is required; send it as x-api-key or a bearer token",
        )),
    }
}

/// With no key, whoever reaches the port is the operator. A web page can reach it, directly or by
/// rebinding its own name, but cannot hide where it came from.
fn check_not_a_web_page(request: &Request, settings: &config::Http) -> Result<()> {
    let host = header(request, HOST).or_else(|| Some(request.uri().authority()?.as_str().into()));
    let is_ours = |name: &str| {
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
            || settings.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    };
    if host.as_ref().is_some_and(|host| !host.parse::<Authority>().is_ok_and(|host| is_ours(host.host()))) {
        return Err(Error::forbidden(
            "a daemon with no API key answers only as localhost, or as a name in AI_MEMORY_ALLOWED_HOSTS",
        ));
    }
    let is_welcome = |origin: &str| {
        origin.split_once("://").map(|(_, authority)| authority) == host.as_deref()
            || settings.cors_origins.iter().any(|allowed| allowed == origin)
    };
    match header(request, ORIGIN) {
        Some(origin) if !is_welcome(&origin) => {
            Err(Error::forbidden("this page's origin is not in AI_MEMORY_CORS_ORIGINS"))
        }
        _ => Ok(()),
    }
}
