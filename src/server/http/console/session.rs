//! The console's sessions: signing in and signing out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ai_memory_core::config::{Issuer, Session};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::digest;
use ai_memory_engine::app::App;
use ai_memory_store::auth::console_sessions::{ConsoleSession, LIFETIME_SECS};
use ai_memory_store::auth::oidc::{self, Authorization, CodeFlow};
use ai_memory_store::auth::{Caller, Credential, Surface};
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, COOKIE, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::http::error::{ApiError, ApiResult};
use crate::http::{body, credentials};

const TOKEN_HEADER: &str = "x-csrf-token";
const MAX_BODY_BYTES: usize = 32 << 10;
/// The limit on concurrent session lookups, and on concurrent calls to identity providers. Unauthenticated
/// clients can trigger both.
const MAX_CONCURRENT: usize = 4;

pub struct Sessions {
    app: Arc<App>,
    lookups: Semaphore,
    issuer_calls: Semaphore,
    is_ticket_spent: AtomicBool,
}

/// The credential that a console session stores, and uses for its requests.
#[derive(Serialize, Deserialize)]
enum SessionCredential {
    Key(String),
    Tokens { issuer: String, session: Session },
}

impl SessionCredential {
    fn secret(&self) -> &str {
        match self {
            Self::Key(key) => key,
            Self::Tokens { session, .. } => &session.token,
        }
    }
}

/// Derives a single-use sign-in ticket from the launch token of the `dashboard` command. The browser is given
/// the ticket and not the token, since other users can read its command line.
pub fn ticket_for(launch_token: &str) -> String {
    digest("ai-memory/launch-ticket/v1", &[launch_token.as_bytes()]).to_string()
}

pub fn routes(sessions: &Arc<Sessions>) -> Router {
    Router::new()
        .route("/ui/session", get(session_status).post(handle_sign_in).delete(handle_sign_out))
        .route("/ui/session/authorization", post(authorize))
        .with_state(sessions.clone())
}

impl Sessions {
    pub fn new(app: &Arc<App>) -> Arc<Self> {
        let [lookups, issuer_calls] = [(); 2].map(|()| Semaphore::new(MAX_CONCURRENT));
        Arc::new(Self { app: app.clone(), lookups, issuer_calls, is_ticket_spent: false.into() })
    }

    /// Returns the API key or token of the request's session, or `None` if the request presents no session.
    pub async fn secret(&self, request: &Parts) -> Result<Option<String>> {
        let Some(sign_in) = self.read_sign_in(request) else { return Ok(None) };
        let ended = || Error::unauthorized("the session has ended; sign in again");
        Ok(Some(self.load_credential(&sign_in).await?.ok_or_else(ended)?.secret().to_owned()))
    }

    async fn load_credential(&self, sign_in: &ConsoleSession) -> Result<Option<SessionCredential>> {
        let _permit = self.lookups.acquire().await;
        sign_in.credential(&self.app.db).await
    }

    /// Returns a cookie name that is unique to this store. Browsers share cookies among a host's ports, so
    /// two stores on one host would otherwise collide.
    fn cookie_name(&self) -> String {
        format!("ai_memory_{}", &blake3::hash(self.app.db.site().as_bytes()).to_hex()[..8])
    }

    fn read_sign_in(&self, request: &Parts) -> Option<ConsoleSession> {
        let token = credentials::header(request, TOKEN_HEADER)?.into_owned();
        let name = self.cookie_name();
        let lines = request.headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs
            .find(|(known, _)| *known == name)
            .map(|(_, cookie)| ConsoleSession { cookie: cookie.to_owned(), token })
    }

    fn cookie(&self, request: &Parts, value: &str, seconds: i64) -> String {
        let is_tls = credentials::header(request, ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
        let secure = if is_tls || self.app.config.tls.cert.is_some() { "; Secure" } else { "" };
        format!(
            "{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}",
            self.cookie_name()
        )
    }

    /// Reads a JSON body. The content type is required as a defence against CSRF, since a page from another
    /// origin cannot send it without a CORS preflight.
    async fn read<T: DeserializeOwned>(&self, request: &Parts, sent: Body) -> Result<T> {
        if credentials::header(request, CONTENT_TYPE).is_none_or(|media| media != "application/json") {
            return Err(Error::new(
                Code::UnsupportedMediaType,
                "send the body with content-type: application/json",
            ));
        }
        let timeout = self.app.config.limits.client_timeout();
        super::parse(
            &body::read_up_to(MAX_BODY_BYTES, request, sent, |bytes| bytes.is_some(), timeout).await?,
        )
    }

    async fn authenticate(&self, secret: Option<&str>, request: &Parts) -> Result<Caller> {
        let identity = self.app.authenticator.authenticate(secret).await?;
        let _permit = self.lookups.acquire().await;
        self.app
            .authorize(identity, Surface::Rest, credentials::header(request, "x-agent-id").as_deref())
            .await
    }

    fn issuers(&self) -> impl Iterator<Item = &Issuer> {
        self.app.config.auth.issuers.iter().filter(|issuer| issuer.console_client().is_some())
    }

    async fn call_issuer<T>(
        &self,
        name: &str,
        asking: impl AsyncFnOnce(CodeFlow) -> anyhow::Result<T>,
    ) -> Result<T> {
        let issuer = self.issuers().find(|issuer| issuer.issuer == name);
        let issuer =
            issuer.ok_or_else(|| Error::invalid("issuer", "is none that people sign in with here"))?;
        let _permit = self
            .issuer_calls
            .try_acquire()
            .map_err(|_| Error::new(Code::Overloaded, "too many are signing in; try again shortly"))?;
        let outcome = async { asking(CodeFlow::new(issuer)?).await }.await;
        outcome.map_err(|cause| match cause.downcast::<Error>() {
            Ok(refusal) => refusal,
            Err(cause) => {
                tracing::warn!("{cause:#}");
                Error::new(Code::Unavailable, "the identity provider cannot be used; the log has the cause")
            }
        })
    }

    /// Loads a session's credential, and refreshes a token that is about to expire. Only this function
    /// refreshes tokens, so that a page's concurrent requests do not race to do so.
    async fn load_and_refresh(&self, sign_in: &ConsoleSession) -> Result<Option<SessionCredential>> {
        match self.load_credential(sign_in).await? {
            Some(SessionCredential::Tokens { issuer, session }) if oidc::needs_refresh(&session) => {
                let session = self.call_issuer(&issuer, async |flow| flow.refresh(&session).await).await?;
                let credential = SessionCredential::Tokens { issuer, session };
                sign_in.replace(&self.app.db, &credential).await.map(|()| Some(credential))
            }
            credential => Ok(credential),
        }
    }

    fn redeem_ticket(&self, key: String) -> String {
        let is_its =
            |token: &&String| blake3::hash(ticket_for(token).as_bytes()) == blake3::hash(key.as_bytes());
        let token = self.app.config.auth.launch_token.as_ref().filter(is_its);
        token.filter(|_| !self.is_ticket_spent.swap(true, Ordering::SeqCst)).cloned().unwrap_or(key)
    }
}

/// Reports whether the browser is signed in. Being signed out is not an error, so the response is then a 200
/// with the reason.
async fn session_status(
    State(sessions): State<Arc<Sessions>>,
    request: Parts,
) -> ApiResult<impl IntoResponse> {
    let authenticating = async {
        let credential = match sessions.read_sign_in(&request) {
            Some(sign_in) => sessions.load_and_refresh(&sign_in).await?,
            None => None,
        };
        if sessions
            .authenticate(credential.as_ref().map(SessionCredential::secret), &request)
            .await?
            .credential()
            == Credential::Keyless
        {
            credentials::check_host_and_origin(&request, &sessions.app.config.http)?;
        }
        Ok::<_, Error>(credential)
    };
    let mut state = match authenticating.await {
        Ok(Some(SessionCredential::Tokens { session, .. })) if session.refresh_token.is_some() => {
            json!({ "is_signed_in": true, "renew_in_secs": oidc::seconds_until_refresh(&session) })
        }
        Ok(_) => json!({ "is_signed_in": true }),
        Err(failure) if failure.is_server_error() => return Err(failure.into()),
        Err(refusal) => json!({ "is_signed_in": false, "reason": refusal.message }),
    };
    state["issuers"] = Value::from_iter(sessions.issuers().map(|issuer| issuer.issuer.clone()));
    state["is_launched"] = sessions.app.config.auth.launch_token.is_some().into();
    Ok(([(CACHE_CONTROL, "no-store")], Json(state)))
}

#[derive(Deserialize)]
struct AuthorizationRequest {
    issuer: String,
    redirect_uri: String,
}

/// Starts an OIDC sign-in. The page keeps the returned state and PKCE verifier until the issuer redirects
/// back to it.
async fn authorize(
    State(sessions): State<Arc<Sessions>>,
    request: Parts,
    body: Body,
) -> ApiResult<Json<Authorization>> {
    let AuthorizationRequest { issuer, redirect_uri } = sessions.read(&request, body).await?;
    sessions
        .call_issuer(&issuer, async |flow| flow.authorization(&redirect_uri).await)
        .await
        .map(Json)
        .map_err(ApiError)
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key, or an issuer's code")]
enum SignInRequest {
    Key { key: String },
    Code { issuer: String, redirect_uri: String, code: String, verifier: String },
}

async fn handle_sign_in(
    State(sessions): State<Arc<Sessions>>,
    request: Parts,
    body: Body,
) -> ApiResult<impl IntoResponse> {
    let credential = match sessions.read(&request, body).await? {
        SignInRequest::Key { key } => SessionCredential::Key(sessions.redeem_ticket(key.trim().to_owned())),
        SignInRequest::Code { issuer, redirect_uri, code, verifier } => {
            let session = sessions
                .call_issuer(&issuer, async |flow| flow.redeem(&redirect_uri, &code, &verifier).await)
                .await?;
            SessionCredential::Tokens { issuer, session }
        }
    };
    let caller = sessions.authenticate(Some(credential.secret()), &request).await?;
    if caller.credential() == Credential::Keyless {
        return Err(Error::invalid("key", "is not needed, since this daemon has none").into());
    }
    let _permit = sessions.lookups.acquire().await;
    let ConsoleSession { cookie, token } =
        ConsoleSession::begin(&sessions.app.db, &caller, &credential).await?;
    let headers = [
        (SET_COOKIE, sessions.cookie(&request, &cookie, LIFETIME_SECS)),
        (CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, Json(json!({ "token": token }))))
}

async fn handle_sign_out(
    State(sessions): State<Arc<Sessions>>,
    request: Parts,
) -> ApiResult<impl IntoResponse> {
    let sign_in = sessions.read_sign_in(&request);
    if let Some(sign_in) = &sign_in
        && sessions.load_credential(sign_in).await?.is_some()
    {
        sign_in.end(&sessions.app.db).await?;
    }
    Ok((sign_in.map(|_| [(SET_COOKIE, sessions.cookie(&request, "", 0))]), Json(json!({}))))
}
