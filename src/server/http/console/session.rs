//! Signing in to the console and out again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ai_memory_core::config::{Issuer, Session};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::digest;
use ai_memory_engine::app::App;
use ai_memory_store::auth::oidc::{self, Authorization, CodeFlow};
use ai_memory_store::auth::sign_ins::{LIFETIME_SECS, SignIn};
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
/// Anyone may ask for these, so they get only so many of the database's connections, or of an issuer's.
const AT_ONCE: usize = 4;

pub struct Sessions {
    app: Arc<App>,
    lookups: Semaphore,
    issuer_calls: Semaphore,
    is_ticket_spent: AtomicBool,
}

/// What a session stands for.
#[derive(Serialize, Deserialize)]
enum Held {
    Key(String),
    Tokens { issuer: String, session: Session },
}

impl Held {
    fn secret(&self) -> &str {
        match self {
            Self::Key(key) => key,
            Self::Tokens { session, .. } => &session.token,
        }
    }
}

/// Signs in once in the place of `dashboard`'s token, since other users can read a browser's command line.
pub fn ticket_for(launch_token: &str) -> String {
    digest("ai-memory/launch-ticket/v1", &[launch_token.as_bytes()]).to_string()
}

pub fn routes(sessions: &Arc<Sessions>) -> Router {
    Router::new()
        .route("/ui/session", get(describe).post(begin).delete(end))
        .route("/ui/session/authorization", post(authorize))
        .with_state(sessions.clone())
}

impl Sessions {
    pub fn new(app: &Arc<App>) -> Arc<Self> {
        let [lookups, issuer_calls] = [(); 2].map(|()| Semaphore::new(AT_ONCE));
        Arc::new(Self { app: app.clone(), lookups, issuer_calls, is_ticket_spent: false.into() })
    }

    /// The key or token of the request's session, if it claims to have one.
    pub async fn secret(&self, request: &Parts) -> Result<Option<String>> {
        let Some(sign_in) = self.presented(request) else { return Ok(None) };
        let ended = || Error::unauthorized("the session has ended; sign in again");
        Ok(Some(self.held_by(&sign_in).await?.ok_or_else(ended)?.secret().to_owned()))
    }

    async fn held_by(&self, sign_in: &SignIn) -> Result<Option<Held>> {
        let _turn = self.lookups.acquire().await;
        sign_in.credential(&self.app.db).await
    }

    /// Browsers share cookies among a host's ports, and so among its stores.
    fn cookie_name(&self) -> String {
        format!("ai_memory_{}", &blake3::hash(self.app.db.site().as_bytes()).to_hex()[..8])
    }

    fn presented(&self, request: &Parts) -> Option<SignIn> {
        let (token, name) = (credentials::header(request, TOKEN_HEADER)?.into_owned(), self.cookie_name());
        let lines = request.headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(known, _)| *known == name).map(|(_, cookie)| SignIn { cookie: cookie.to_owned(), token })
    }

    fn cookie(&self, request: &Parts, value: &str, seconds: i64) -> String {
        let is_tls = credentials::header(request, ORIGIN).is_some_and(|origin| origin.starts_with("https:"));
        let secure = if is_tls || self.app.config.tls.cert.is_some() { "; Secure" } else { "" };
        format!(
            "{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}",
            self.cookie_name()
        )
    }

    /// A page of another origin cannot send JSON without asking first.
    async fn read<T: DeserializeOwned>(&self, request: &Parts, sent: Body) -> Result<T> {
        if credentials::header(request, CONTENT_TYPE).is_none_or(|media| media != "application/json") {
            return Err(Error::new(
                Code::UnsupportedMediaType,
                "send the body with content-type: application/json",
            ));
        }
        let patience = self.app.config.limits.client_timeout();
        super::parse(
            &body::read_up_to(MAX_BODY_BYTES, request, sent, |bytes| bytes.is_some(), patience).await?,
        )
    }

    async fn caller_with(&self, secret: Option<&str>, request: &Parts) -> Result<Caller> {
        let pass = self.app.gate.recognise(secret).await?;
        let _turn = self.lookups.acquire().await;
        self.app.admit(pass, Surface::Rest, credentials::header(request, "x-agent-id").as_deref()).await
    }

    fn issuers(&self) -> impl Iterator<Item = &Issuer> {
        self.app.config.auth.issuers.iter().filter(|issuer| issuer.console_client().is_some())
    }

    async fn ask<T>(&self, name: &str, asking: impl AsyncFnOnce(CodeFlow) -> anyhow::Result<T>) -> Result<T> {
        let issuer = self.issuers().find(|issuer| issuer.issuer == name);
        let issuer =
            issuer.ok_or_else(|| Error::invalid("issuer", "is none that people sign in with here"))?;
        let _turn = self
            .issuer_calls
            .try_acquire()
            .map_err(|_| Error::new(Code::Overloaded, "too many are signing in; try again shortly"))?;
        let outcome = async { asking(CodeFlow::of(issuer)?).await }.await;
        outcome.map_err(|cause| match cause.downcast::<Error>() {
            Ok(refusal) => refusal,
            Err(cause) => {
                tracing::warn!("{cause:#}");
                Error::new(Code::Unavailable, "the identity provider cannot be used; the log has the cause")
            }
        })
    }

    /// Refreshes a token that is about to expire. Only this does, so that a page's requests do not race for it.
    async fn renewed(&self, sign_in: &SignIn) -> Result<Option<Held>> {
        match self.held_by(sign_in).await? {
            Some(Held::Tokens { issuer, session }) if oidc::is_due(&session) => {
                let session = self.ask(&issuer, async |flow| flow.refresh(&session).await).await?;
                let held = Held::Tokens { issuer, session };
                sign_in.replace(&self.app.db, &held).await.map(|()| Some(held))
            }
            held => Ok(held),
        }
    }

    fn redeem_ticket(&self, key: String) -> String {
        let is_its =
            |token: &&String| blake3::hash(ticket_for(token).as_bytes()) == blake3::hash(key.as_bytes());
        let token = self.app.config.auth.launch_token.as_ref().filter(is_its);
        token.filter(|_| !self.is_ticket_spent.swap(true, Ordering::SeqCst)).cloned().unwrap_or(key)
    }
}

/// Being signed out is no failure, so this answers 200 and says why.
async fn describe(State(sessions): State<Arc<Sessions>>, request: Parts) -> ApiResult<impl IntoResponse> {
    let admitting = async {
        let held = match sessions.presented(&request) {
            Some(sign_in) => sessions.renewed(&sign_in).await?,
            None => None,
        };
        if sessions.caller_with(held.as_ref().map(Held::secret), &request).await?.credential()
            == Credential::Keyless
        {
            credentials::check_not_a_web_page(&request, &sessions.app.config.http)?;
        }
        Ok::<_, Error>(held)
    };
    let mut state = match admitting.await {
        Ok(Some(Held::Tokens { session, .. })) if session.refresh_token.is_some() => {
            json!({ "is_signed_in": true, "renew_in_secs": oidc::seconds_until_due(&session) })
        }
        Ok(_) => json!({ "is_signed_in": true }),
        Err(failure) if failure.is_ours() => return Err(failure.into()),
        Err(refusal) => json!({ "is_signed_in": false, "reason": refusal.message }),
    };
    state["issuers"] = Value::from_iter(sessions.issuers().map(|issuer| issuer.issuer.clone()));
    state["is_launched"] = sessions.app.config.auth.launch_token.is_some().into();
    Ok(([(CACHE_CONTROL, "no-store")], Json(state)))
}

#[derive(Deserialize)]
struct Departure {
    issuer: String,
    redirect_uri: String,
}

/// The page keeps the state and the verifier until the issuer sends it back.
async fn authorize(
    State(sessions): State<Arc<Sessions>>,
    request: Parts,
    body: Body,
) -> ApiResult<Json<Authorization>> {
    let Departure { issuer, redirect_uri } = sessions.read(&request, body).await?;
    sessions
        .ask(&issuer, async |flow| flow.authorization(&redirect_uri).await)
        .await
        .map(Json)
        .map_err(ApiError)
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key, or an issuer's code")]
enum Proof {
    Key { key: String },
    Code { issuer: String, redirect_uri: String, code: String, verifier: String },
}

async fn begin(
    State(sessions): State<Arc<Sessions>>,
    request: Parts,
    body: Body,
) -> ApiResult<impl IntoResponse> {
    let held = match sessions.read(&request, body).await? {
        Proof::Key { key } => Held::Key(sessions.redeem_ticket(key.trim().to_owned())),
        Proof::Code { issuer, redirect_uri, code, verifier } => {
            let session = sessions
                .ask(&issuer, async |flow| flow.redeem(&redirect_uri, &code, &verifier).await)
                .await?;
            Held::Tokens { issuer, session }
        }
    };
    let caller = sessions.caller_with(Some(held.secret()), &request).await?;
    if caller.credential() == Credential::Keyless {
        return Err(Error::invalid("key", "is not needed, since this daemon has none").into());
    }
    let _turn = sessions.lookups.acquire().await;
    let SignIn { cookie, token } = SignIn::begin(&sessions.app.db, &caller, &held).await?;
    let headers = [
        (SET_COOKIE, sessions.cookie(&request, &cookie, LIFETIME_SECS)),
        (CACHE_CONTROL, "no-store".to_owned()),
    ];
    Ok((headers, Json(json!({ "token": token }))))
}

async fn end(State(sessions): State<Arc<Sessions>>, request: Parts) -> ApiResult<impl IntoResponse> {
    let sign_in = sessions.presented(&request);
    if let Some(sign_in) = &sign_in
        && sessions.held_by(sign_in).await?.is_some()
    {
        sign_in.end(&sessions.app.db).await?;
    }
    Ok((sign_in.map(|_| [(SET_COOKIE, sessions.cookie(&request, "", 0))]), Json(json!({}))))
}
