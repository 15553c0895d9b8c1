//! OAuth's device flow (RFC 8628), the authorization code flow with PKCE (RFC 7636), and token refresh.

use std::time::{Duration, Instant};

use ai_memory_core::config::{Issuer, Remote, Session, is_safe_url};
use ai_memory_core::error::Error;
use ai_memory_core::model::Time;
use ai_memory_core::{files, outbound};
use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::tokens;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_INTERVAL_SECS: u64 = 5;
const MAX_WAIT_SECS: u64 = 1800;
/// How long before its expiry a token is refreshed.
const REFRESH_MARGIN_SECS: f64 = 30.0;

/// The identity provider's settings, which a daemon publishes under `ai_memory_login` in its resource
/// metadata.
#[derive(Deserialize)]
pub struct Provider {
    issuer: String,
    client_id: String,
    audience: String,
    scope: String,
}

/// Logs in with the device flow. `show` is called with the page that the user must open and the code to enter
/// there.
pub async fn device_flow(provider: Provider, tls: &Remote, show: impl FnOnce(&str, &str)) -> Result<Session> {
    let Provider { issuer, client_id, audience, scope } = provider;
    let http = http_client(&issuer, tls)?;
    let configuration = outbound::discover(&issuer, |url| http.get(url)).await?;
    let endpoint =
        |name: &str| configuration[name].as_str().with_context(|| format!("{issuer} has no {name}"));
    let params = [("client_id", &client_id), ("scope", &scope), ("audience", &audience)];
    let (_, device) =
        outbound::fetch_json(http.post(endpoint("device_authorization_endpoint")?).form(&params)).await?;
    let page = ["verification_uri_complete", "verification_uri", "verification_url"]
        .iter()
        .find_map(|name| device[name].as_str());
    let (Some(page), Some(user_code), Some(device_code)) =
        (page, device["user_code"].as_str(), device["device_code"].as_str())
    else {
        bail!("{issuer} refused to start a login: {}", error_reason(&device));
    };
    show(page, user_code);

    let session = empty_session(endpoint("token_endpoint")?, client_id, audience);
    let seconds = |name: &str, default: u64| {
        Duration::from_secs(device[name].as_u64().unwrap_or(default).clamp(1, MAX_WAIT_SECS))
    };
    let mut interval = seconds("interval", DEFAULT_INTERVAL_SECS);
    let deadline = Instant::now() + seconds("expires_in", MAX_WAIT_SECS);
    let polling =
        [("grant_type", "urn:ietf:params:oauth:grant-type:device_code"), ("device_code", device_code)];
    while Instant::now() < deadline {
        tokio::time::sleep(interval).await;
        let answer = request_tokens(&http, &session, &polling).await?;
        match answer["error"].as_str() {
            Some("authorization_pending") => {}
            Some("slow_down") => interval += Duration::from_secs(DEFAULT_INTERVAL_SECS),
            Some(_) => bail!("{issuer} refused the login: {}", error_reason(&answer)),
            None => return with_tokens(&session, &answer),
        }
    }
    bail!("the code expired before it was confirmed")
}

fn empty_session(token_endpoint: &str, client_id: String, audience: String) -> Session {
    Session {
        id: hex::encode(rand::random::<[u8; 8]>()),
        token: String::new(),
        expires_at: Time::now(),
        refresh_token: None,
        token_endpoint: token_endpoint.to_owned(),
        client_id,
        audience,
    }
}

/// The authorization code flow, which the daemon runs to sign users in to its console.
pub struct CodeFlow {
    issuer: Issuer,
    client_id: String,
    client_secret: Option<String>,
    http: reqwest::Client,
}

#[derive(Serialize)]
pub struct Authorization {
    url: String,
    state: String,
    verifier: String,
}

impl CodeFlow {
    pub fn new(issuer: &Issuer) -> Result<Self> {
        let secret = issuer
            .console_client_secret_file
            .as_ref()
            .map(|file| files::read_text(&files::expand_home(file)));
        Ok(Self {
            client_id: issuer.console_client().context("the issuer has no client_id")?.clone(),
            client_secret: secret.transpose()?.map(|secret| secret.trim().to_owned()),
            http: http_client(
                &issuer.issuer,
                &Remote { ca_cert: issuer.ca_cert.clone(), ..Remote::default() },
            )?,
            issuer: issuer.clone(),
        })
    }

    async fn endpoint(&self, name: &str) -> Result<String> {
        let configuration = outbound::discover(&self.issuer.issuer, |url| self.http.get(url)).await?;
        let url =
            configuration[name].as_str().with_context(|| format!("{} has no {name}", self.issuer.issuer))?;
        ensure!(is_safe_url(url), "{url} is not https://");
        Ok(url.to_owned())
    }

    pub async fn authorization(&self, redirect_uri: &str) -> Result<Authorization> {
        let [state, verifier] = [(); 2].map(|()| URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
        let params = [
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", redirect_uri),
            ("scope", &self.issuer.scope),
            ("audience", &self.issuer.audience),
            ("state", &state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
        ];
        let url = Url::parse_with_params(&self.endpoint("authorization_endpoint").await?, params)?.into();
        Ok(Authorization { url, state, verifier })
    }

    pub async fn redeem(&self, redirect_uri: &str, code: &str, verifier: &str) -> Result<Session> {
        let endpoint = self.endpoint("token_endpoint").await?;
        let session = empty_session(&endpoint, self.client_id.clone(), self.issuer.audience.clone());
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", verifier),
        ];
        self.exchange_grant(&session, &grant).await
    }

    pub async fn refresh(&self, session: &Session) -> Result<Session> {
        self.exchange_grant(session, &refresh_grant(session)).await
    }

    async fn exchange_grant(&self, session: &Session, grant: &[(&str, &str)]) -> Result<Session> {
        let secret = self.client_secret.as_deref().map(|secret| ("client_secret", secret));
        let answer =
            request_tokens(&self.http, session, &Vec::from_iter(grant.iter().copied().chain(secret))).await?;
        let refused =
            || Error::unauthorized(format!("the identity provider refused: {}", error_reason(&answer)));
        ensure!(!answer["error"].is_string(), refused());
        with_tokens(session, &answer)
    }
}

pub fn seconds_until_refresh(session: &Session) -> f64 {
    session.expires_at.seconds_since(Time::now()) - REFRESH_MARGIN_SECS
}

pub fn needs_refresh(session: &Session) -> bool {
    session.refresh_token.is_some() && seconds_until_refresh(session) <= 0.0
}

fn refresh_grant(session: &Session) -> [(&str, &str); 2] {
    [("grant_type", "refresh_token"), ("refresh_token", session.refresh_token.as_deref().unwrap_or_default())]
}

async fn request_tokens(http: &reqwest::Client, session: &Session, grant: &[(&str, &str)]) -> Result<Value> {
    let form = [grant, &[("client_id", &session.client_id)]].concat();
    Ok(outbound::fetch_json(http.post(&session.token_endpoint).form(&form)).await?.1)
}

pub async fn refresh(session: &Session, tls: &Remote) -> Result<Session> {
    let answer =
        request_tokens(&http_client(&session.token_endpoint, tls)?, session, &refresh_grant(session)).await?;
    if answer["error"].is_string() {
        bail!("the login has ended ({}); run `ai-memory login` again", error_reason(&answer));
    }
    with_tokens(session, &answer)
}

/// Builds an HTTP client for the issuer. It trusts the configured private CA, which may be the issuer's too,
/// but omits the client certificate, which is only for the daemon.
fn http_client(url: &str, tls: &Remote) -> Result<reqwest::Client> {
    outbound::client(url, &Remote { ca_cert: tls.ca_cert.clone(), ..Remote::default() }, REQUEST_TIMEOUT)
}

fn error_reason(answer: &Value) -> &str {
    answer["error_description"].as_str().or(answer["error"].as_str()).unwrap_or("it gave no reason")
}

/// Updates a session from a token response. It accepts only a JWT for the daemon's audience: the access token
/// if that is one, and otherwise the ID token.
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

/// The path at which a daemon publishes its OAuth resource metadata, which names the issuers that it trusts.
pub const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
