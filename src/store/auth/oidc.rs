//! OAuth's device flow (RFC 8628), the authorization code flow with PKCE (RFC 7636), and token refresh.

use std::borrow::Cow;
use std::time::Duration;

use ai_memory_core::config::{Issuer, Remote, Session, is_safe_url};
use ai_memory_core::error::Error;
use ai_memory_core::model::Time;
use ai_memory_core::{files, outbound};
use anyhow::{Context, Result, anyhow, ensure};
use oauth2::{
    AuthUrl, AuthorizationCode, CsrfToken, DeviceAuthorizationUrl, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RefreshToken, Scope, StandardDeviceAuthorizationResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::oauth::{OAuthClient, Tokens, explain, oauth_client, send, send_or_give_up};
use super::tokens;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_LOGIN_WAIT: Duration = Duration::from_secs(1800);
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);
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
    let device_url = endpoint(&issuer, &configuration, "device_authorization_endpoint")?;
    let session = empty_session(&endpoint(&issuer, &configuration, "token_endpoint")?, client_id, audience);
    let client = oauth_client(&session.client_id, None)
        .set_device_authorization_url(DeviceAuthorizationUrl::new(device_url)?)
        .set_token_uri(TokenUrl::new(session.token_endpoint.clone())?);
    let send = |request| send_or_give_up(http.clone(), request);

    let starting = client
        .exchange_device_code()
        .add_scope(Scope::new(scope))
        .add_extra_param("audience", &session.audience);
    let device: StandardDeviceAuthorizationResponse =
        starting.request_async(&send).await.map_err(|failure| {
            explain(failure, |reason| anyhow!("{issuer} refused to start a login: {reason}"))
        })?;
    let page =
        device.verification_uri_complete().map_or(device.verification_uri().as_str(), |page| page.secret());
    show(page, device.user_code().secret());

    let pause = |interval: Duration| tokio::time::sleep(interval.max(MIN_POLL_INTERVAL));
    let patience = device.expires_in().min(MAX_LOGIN_WAIT);
    let tokens =
        client.exchange_device_access_token(&device).request_async(&send, pause, Some(patience)).await;
    with_tokens(
        &session,
        tokens
            .map_err(|failure| explain(failure, |reason| anyhow!("{issuer} refused the login: {reason}")))?,
    )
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
        endpoint(&self.issuer.issuer, &configuration, name)
    }

    pub async fn authorization(&self, redirect_uri: &str) -> Result<Authorization> {
        let client =
            self.client().set_auth_uri(AuthUrl::new(self.endpoint("authorization_endpoint").await?)?);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state) = client
            .authorize_url(|| CsrfToken::new_random_len(32))
            .set_redirect_uri(Cow::Owned(RedirectUrl::new(redirect_uri.to_owned())?))
            .add_scope(Scope::new(self.issuer.scope.clone()))
            .add_extra_param("audience", &self.issuer.audience)
            .set_pkce_challenge(challenge)
            .url();
        Ok(Authorization { url: url.into(), state: state.into_secret(), verifier: verifier.into_secret() })
    }

    pub async fn redeem(&self, redirect_uri: &str, code: &str, verifier: &str) -> Result<Session> {
        let endpoint = self.endpoint("token_endpoint").await?;
        let session = empty_session(&endpoint, self.client_id.clone(), self.issuer.audience.clone());
        let client = self.client().set_token_uri(TokenUrl::new(endpoint)?);
        let request = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .set_redirect_uri(Cow::Owned(RedirectUrl::new(redirect_uri.to_owned())?))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()));
        let tokens = request.request_async(&|request| send(self.http.clone(), request)).await;
        with_tokens(&session, tokens.map_err(|failure| explain(failure, refused_sign_in))?)
    }

    pub async fn refresh(&self, session: &Session) -> Result<Session> {
        refresh_with(self.client(), &self.http, session, refused_sign_in).await
    }

    fn client(&self) -> OAuthClient {
        oauth_client(&self.client_id, self.client_secret.clone())
    }
}

pub fn seconds_until_refresh(session: &Session) -> f64 {
    session.expires_at.seconds_since(Time::now()) - REFRESH_MARGIN_SECS
}

pub fn needs_refresh(session: &Session) -> bool {
    session.refresh_token.is_some() && seconds_until_refresh(session) <= 0.0
}

pub async fn refresh(session: &Session, tls: &Remote) -> Result<Session> {
    let ended = |reason: &str| anyhow!("the login has ended ({reason}); run `ai-memory login` again");
    refresh_with(
        oauth_client(&session.client_id, None),
        &http_client(&session.token_endpoint, tls)?,
        session,
        ended,
    )
    .await
}

/// Builds an HTTP client for the issuer. It trusts the configured private CA, which may be the issuer's too,
/// but omits the client certificate, which is only for the daemon.
fn http_client(url: &str, tls: &Remote) -> Result<reqwest::Client> {
    outbound::client(url, &Remote { ca_cert: tls.ca_cert.clone(), ..Remote::default() }, REQUEST_TIMEOUT)
}

/// Updates a session from a token response. It accepts only a JWT for the daemon's audience: the access token
/// if that is one, and otherwise the ID token.
fn with_tokens(session: &Session, granted: Tokens) -> Result<Session> {
    let fitting = |token: &str| {
        let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
        let audiences = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let is_ours = audiences.iter().any(|audience| *audience == *session.audience);
        Some((token.to_owned(), tokens::expiry(&claims).filter(|_| is_ours)?))
    };
    let none_fits = || format!("the issuer gave no JWT for the audience `{}`", session.audience);
    let (token, expires_at) = fitting(granted.access_token.secret())
        .or_else(|| fitting(granted.id_token.as_deref()?))
        .with_context(none_fits)?;
    let refresh_token =
        granted.refresh_token.map(RefreshToken::into_secret).or(session.refresh_token.clone());
    Ok(Session { token, expires_at, refresh_token, ..session.clone() })
}

/// The path at which a daemon publishes its OAuth resource metadata, which names the issuers that it trusts.
pub const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

async fn refresh_with(
    client: OAuthClient,
    http: &reqwest::Client,
    session: &Session,
    refused: impl FnOnce(&str) -> anyhow::Error,
) -> Result<Session> {
    let client = client.set_token_uri(TokenUrl::new(session.token_endpoint.clone())?);
    let refresh_token = RefreshToken::new(session.refresh_token.clone().unwrap_or_default());
    let tokens = client
        .exchange_refresh_token(&refresh_token)
        .request_async(&|request| send(http.clone(), request))
        .await;
    with_tokens(session, tokens.map_err(|failure| explain(failure, refused))?)
}

fn refused_sign_in(reason: &str) -> anyhow::Error {
    Error::unauthorized(format!("the identity provider refused: {reason}")).into()
}

/// Reads an endpoint from an issuer's discovery document.
fn endpoint(issuer: &str, configuration: &Value, name: &str) -> Result<String> {
    let url = configuration[name].as_str().with_context(|| format!("{issuer} has no {name}"))?;
    ensure!(is_safe_url(url), "{url} is not https://");
    Ok(url.to_owned())
}
