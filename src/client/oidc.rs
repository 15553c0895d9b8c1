//! The OAuth device flow (RFC 8628), and refreshing what it gave.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use crate::access::tokens;
use crate::config::{Remote, Session};
use crate::model::Time;
use crate::outbound;

const PATIENCE: Duration = Duration::from_secs(30);
const DEFAULT_INTERVAL_SECS: u64 = 5;
const MAX_WAIT_SECS: u64 = 1800;

/// What a daemon's resource metadata says under `ai_memory_login`.
#[derive(Deserialize)]
pub struct Provider {
    issuer: String,
    client_id: String,
    audience: String,
    scope: String,
}

/// `show` is given the page to open and the code to enter there.
pub async fn device_flow(provider: Provider, tls: &Remote, show: impl FnOnce(&str, &str)) -> Result<Session> {
    let Provider { issuer, client_id, audience, scope } = provider;
    let http = client(&issuer, tls)?;
    let configuration = outbound::discover(&issuer, |url| http.get(url)).await?;
    let endpoint =
        |name: &str| configuration[name].as_str().with_context(|| format!("{issuer} has no {name}"));
    let asking = [("client_id", &client_id), ("scope", &scope), ("audience", &audience)];
    let (_, device) =
        outbound::exchange(http.post(endpoint("device_authorization_endpoint")?).form(&asking)).await?;
    let page = ["verification_uri_complete", "verification_uri", "verification_url"]
        .iter()
        .find_map(|name| device[name].as_str());
    let (Some(page), Some(user_code), Some(device_code)) =
        (page, device["user_code"].as_str(), device["device_code"].as_str())
    else {
        bail!("{issuer} refused to start a login: {}", reason(&device));
    };
    show(page, user_code);

    let session = Session {
        id: hex::encode(rand::random::<[u8; 8]>()),
        token: String::new(),
        expires_at: Time::now(),
        refresh_token: None,
        token_endpoint: endpoint("token_endpoint")?.to_owned(),
        client_id,
        audience,
    };
    let seconds = |name: &str, default: u64| {
        Duration::from_secs(device[name].as_u64().unwrap_or(default).clamp(1, MAX_WAIT_SECS))
    };
    let (mut interval, deadline) =
        (seconds("interval", DEFAULT_INTERVAL_SECS), Instant::now() + seconds("expires_in", MAX_WAIT_SECS));
    let polling = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
        ("device_code", device_code),
        ("client_id", &session.client_id),
    ];
    while Instant::now() < deadline {
        tokio::time::sleep(interval).await;
        let (_, answer) = outbound::exchange(http.post(&session.token_endpoint).form(&polling)).await?;
        match answer["error"].as_str() {
            Some("authorization_pending") => {}
            Some("slow_down") => interval += Duration::from_secs(DEFAULT_INTERVAL_SECS),
            Some(_) => bail!("{issuer} refused the login: {}", reason(&answer)),
            None => return with_tokens(&session, &answer),
        }
    }
    bail!("the code expired before it was confirmed")
}

pub(super) async fn refresh(session: &Session, tls: &Remote) -> Result<Session> {
    let token = session.refresh_token.as_deref().unwrap_or_default();
    let asking =
        [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", &session.client_id)];
    let (_, answer) =
        outbound::exchange(client(&session.token_endpoint, tls)?.post(&session.token_endpoint).form(&asking))
            .await?;
    if answer["error"].is_string() {
        bail!("the login has ended ({}); run `ai-memory login` again", reason(&answer));
    }
    with_tokens(session, &answer)
}

/// The private CA may be the issuer's too. The client's certificate is for the daemon alone.
fn client(url: &str, tls: &Remote) -> Result<reqwest::Client> {
    outbound::client(url, &Remote { ca_cert: tls.ca_cert.clone(), ..Remote::default() }, PATIENCE)
}

fn reason(answer: &Value) -> &str {
    answer["error_description"].as_str().or(answer["error"].as_str()).unwrap_or("it gave no reason")
}

/// Takes only a token for the audience that the daemon named. Where access tokens are opaque, that
/// is the ID token.
fn with_tokens(session: &Session, answer: &Value) -> Result<Session> {
    let fitting = |name: &str| {
        let token = answer[name].as_str()?;
        let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
        let audiences = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let is_ours = audiences.iter().any(|audience| *audience == *session.audience);
        Some((token.to_owned(), tokens::expiry(&claims).filter(|_| is_ours)?))
    };
    let none_fits = || format!("the issuer gave no JWT for the audience `{}`", session.audience);
    let (token, expires_at) =
        fitting("access_token").or_else(|| fitting("id_token")).with_context(none_fits)?;
    let refresh_token = answer["refresh_token"].as_str().map(Into::into).or(session.refresh_token.clone());
    Ok(Session { token, expires_at, refresh_token, ..session.clone() })
}
