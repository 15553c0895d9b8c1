//! Admission control, which rejects a request as cheaply as possible. The steps are, in order: authenticate,
//! reserve a fair share of capacity, authorize, apply the rate limit, read the body, and wait for a permit to
//! run. A stream is closed when its caller is no longer authorized.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::{App, TenantSemaphore};
use ai_memory_store::auth::{Caller, Credential, Identity, Surface};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::console::Sessions;
use super::error::ApiError;
use super::fair_share::{FairShare, Reservation, ShareHolder};
use super::rate_limit::RateLimiter;
use super::{ClientCertificate, body, credentials, discovery};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The most requests of one tenant that run at once. The rest wait here, so that they do not queue at the
/// database ahead of other tenants' requests.
const RUNNING_PER_TENANT: usize = 64;
/// A body above this size counts as large. A tenant runs one large request per core at a time, since more
/// would only lengthen the write transactions that other tenants wait for.
const LARGE_BODY_BYTES: usize = 16 << 10;
/// How long a large request holds its permit. A request that takes longer is probably waiting for an LLM or a
/// peer, so the next one may start.
const LARGE_BODY_PERMIT_TIME: Duration = Duration::from_millis(250);
const REAUTHORIZE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Admission {
    app: Arc<App>,
    sessions: Arc<Sessions>,
    requests: Arc<FairShare>,
    body_bytes: Arc<FairShare>,
    streams: Arc<FairShare>,
    rates: RateLimiter,
    running_permits: TenantSemaphore,
    large_body_permits: TenantSemaphore,
}

/// A request's reserved capacity: one in-flight slot and the memory for its body. It is stored in the
/// request's extensions, so that work that outlives the response, as on `/messages`, stays counted.
pub struct Permit {
    _slot: Reservation,
    pub body_reservation: Mutex<Reservation>,
}

impl Permit {
    fn new(slot: Reservation, body_reservation: Reservation) -> Arc<Self> {
        METRICS.in_flight.inc();
        Arc::new(Self { _slot: slot, body_reservation: body_reservation.into() })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        METRICS.in_flight.dec();
    }
}

fn share_holder(identity: &Identity) -> ShareHolder {
    Some(identity.tenant).filter(|_| identity.credential != Credential::OperatorToken)
}

/// The middleware that applies admission control and the time limit to a request.
pub async fn admit(State(admission): State<Arc<Admission>>, request: Request, next: Next) -> Response {
    let (request, body) = request.into_parts();
    let (caller, slot) = match admission.authenticate(&request).await {
        Ok(admitted) => admitted,
        Err(refusal) => {
            body::discard(&request.headers, body).await;
            let mut response = refuse(refusal);
            if response.status() == StatusCode::UNAUTHORIZED {
                response
                    .headers_mut()
                    .insert(WWW_AUTHENTICATE, discovery::challenge(&admission.app.config, &request));
            }
            return response;
        }
    };
    // Serve the request in its own task, so that a write keeps its permit after the client disconnects.
    // Otherwise a client could fill the writer's queue without bound by sending requests and hanging up.
    let serving = async move {
        let late =
            |_| Error::new(Code::Timeout, "the request took over a minute; a write may still have landed");
        tokio::time::timeout(TIME_LIMIT, Box::pin(admission.serve(request, body, caller, slot, next)))
            .await
            .map_err(late)?
    };
    let served = tokio::spawn(serving.in_current_span()).await;
    served.unwrap_or_else(|panic| Err(panic.into())).unwrap_or_else(refuse)
}

fn refuse(refusal: Error) -> Response {
    METRICS.refusals.with_label_values(&[refusal.code.to_string()]).inc();
    ApiError(refusal).into_response()
}

impl Admission {
    pub fn new(app: &Arc<App>, sessions: Arc<Sessions>) -> Arc<Self> {
        let limits = &app.config.limits;
        Arc::new(Self {
            app: app.clone(),
            sessions,
            requests: FairShare::new(limits.max_inflight_requests),
            body_bytes: FairShare::new(limits.max_inflight_body_mb.saturating_mul(1 << 20)),
            streams: FairShare::new(limits.max_streams),
            rates: RateLimiter::default(),
            running_permits: TenantSemaphore::new(RUNNING_PER_TENANT, usize::MAX),
            large_body_permits: TenantSemaphore::new(
                std::thread::available_parallelism().map_or(1, usize::from),
                usize::MAX,
            ),
        })
    }

    async fn authenticate(&self, request: &Parts) -> Result<(Caller, Reservation)> {
        let secret = match credentials::secret(request) {
            None => self.sessions.secret(request).await?.map(Into::into),
            given => given,
        };
        let identity = match self.app.authenticator.authenticate(secret.as_deref()).await {
            // An unknown key or tenant may not have been replicated to this site yet, so wait for the startup
            // catch-up and try again.
            Err(refusal) if secret.is_some() && !refusal.is_server_error() => {
                let has_waited = self.app.mesh.wait_until_caught_up().await?;
                self.app.mesh.require_first_sync().await?;
                if has_waited {
                    self.app.authenticator.authenticate(secret.as_deref()).await?
                } else {
                    return Err(refusal);
                }
            }
            // A first sign-in with a JWT is a write, which would make an empty site appear to have its data.
            // So require the first sync before it.
            Ok(identity) if identity.credential == Credential::Jwt => {
                self.app.mesh.require_first_sync().await.map(|()| identity)?
            }
            identity => identity?,
        };
        if let Some(ClientCertificate { pin, is_valid_for_clients }) = request.extensions.get().copied()
            && (!is_valid_for_clients
                || (identity.credential == Credential::Keyless && self.app.mesh.is_peer_pin(pin)))
        {
            return Err(Error::forbidden(
                "this certificate is a peer's, and opens only the routes for peers",
            ));
        }
        let slot = self.requests.reserve_one(share_holder(&identity)).ok_or_else(|| {
            Error::new(Code::Overloaded, "too many requests are in flight; try again shortly")
                .with("max_inflight", self.requests.capacity)
        })?;
        let name = credentials::header(request, "x-agent-id");
        let _permit = self.running_permits.acquire(share_holder(&identity)).await;
        let mut caller = self.app.authorize(identity, Surface::Rest, name.as_deref()).await?;
        if caller.credential() == Credential::Keyless {
            credentials::check_host_and_origin(request, &self.app.config.http)?;
        }
        // The operator is exempt from rate limits, so that it can raise a limit that is too low.
        if caller.credential() != Credential::OperatorToken {
            self.rates.check(&caller)?;
        }
        caller.capability = credentials::header(request, "x-ai-memory-capability").map(Into::into);
        Ok((credentials::pin_user(request, caller)?, slot))
    }

    async fn serve(
        &self,
        mut request: Parts,
        body: Body,
        caller: Caller,
        slot: Reservation,
        next: Next,
    ) -> Result<Response> {
        let holder = share_holder(&caller.identity);
        let admitted = Instant::now();
        let mut body_reservation = self.body_bytes.empty_reservation(holder);
        let is_a_read = request.method == Method::GET;
        let body = body::read(&request, body, &mut body_reservation, self.app.config.limits.client_timeout())
            .await?;
        let permit = Permit::new(slot, body_reservation);
        request.extensions.insert(permit.clone());
        request.extensions.insert(tracing::Span::current());
        let large_body_permit = if body.len() > LARGE_BODY_BYTES {
            Some(self.large_body_permits.acquire(holder).await)
        } else {
            None
        };
        let running_permit = self.running_permits.acquire(holder).await;
        // Authorize again if the request was delayed, so that sending a body slowly cannot extend the life of
        // a revoked key.
        let is_stale = admitted.elapsed() > REAUTHORIZE_INTERVAL;
        request.extensions.insert(if is_stale {
            self.app.authenticator.reauthorize(&caller).await?
        } else {
            caller.clone()
        });
        let mut running = std::pin::pin!(next.run(Request::from_parts(request, body.into())));
        let early = match large_body_permit {
            Some(_permit) => tokio::time::timeout(LARGE_BODY_PERMIT_TIME, &mut running).await.ok(),
            None => None,
        };
        let response = if let Some(response) = early { response } else { running.await };
        drop((running_permit, permit));
        match response.headers().get(CONTENT_TYPE) {
            Some(media) if media.as_bytes().starts_with(b"text/event-stream") => {
                self.guard_stream(response, caller)
            }
            _ => body::with_reservation(response, self.body_bytes.empty_reservation(holder), is_a_read).await,
        }
    }

    fn guard_stream(&self, stream: Response, caller: Caller) -> Result<Response> {
        let full = || {
            Error::new(Code::Overloaded, "too many streams are open; use /mcp instead")
                .with("max_streams", self.streams.capacity)
        };
        let slot = self.streams.reserve_one(share_holder(&caller.identity)).ok_or_else(full)?;
        let app = self.app.clone();
        // The stream also ends if the check fails on a database error, so that it cannot outlive a revocation
        // unnoticed.
        let until_revoked = async move {
            let _held_by_the_stream = slot;
            while app.authenticator.reauthorize(&caller).await.is_ok() {
                tokio::time::sleep(REAUTHORIZE_INTERVAL).await;
            }
        };
        // Run the check in its own task. Otherwise a client that stops reading would suspend it, possibly
        // while it holds the ACL cache's lock.
        let until_revoked = AbortOnDropHandle::new(tokio::spawn(until_revoked));
        Ok(stream.map(|body| Body::from_stream(body.into_data_stream().take_until(until_revoked))))
    }
}
