//! Lets a request in, or turns it away before it costs anything. In order: credential, fair share,
//! current rights, rate limit, body, turn. A stream stays open only while its caller's rights do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::{App, Turns};
use ai_memory_store::auth::{Caller, Credential, Pass, Surface};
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
use super::rates::Rates;
use super::shares::{Claimant, Lease, Shares};
use super::{Certified, body, credentials, discovery};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The rest of a tenant's requests wait here, rather than ahead of other tenants' at the database.
const RUNNING_PER_TENANT: usize = 64;
/// Of a tenant's requests with a larger body, one for each core runs at once. More would only lengthen the commits
/// that other tenants wait behind.
const HEAVY_BYTES: usize = 16 << 10;
/// One that takes longer is likely to be waiting, as for an LLM or a peer, and lets the next begin.
const HEAVY_TURN: Duration = Duration::from_millis(250);
const READMIT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Admission {
    app: Arc<App>,
    sessions: Arc<Sessions>,
    requests: Arc<Shares>,
    body_bytes: Arc<Shares>,
    streams: Arc<Shares>,
    rates: Rates,
    turns: Turns,
    heavy_turns: Turns,
}

/// A request's place and its body's. It travels in the request, so that work which outlives the
/// answer, as on `/messages`, still counts.
pub struct Seat {
    _place: Lease,
    pub room: Mutex<Lease>,
}

impl Seat {
    fn new(place: Lease, room: Lease) -> Arc<Self> {
        METRICS.in_flight.inc();
        Arc::new(Self { _place: place, room: room.into() })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        METRICS.in_flight.dec();
    }
}

fn claimant(pass: &Pass) -> Claimant {
    Some(pass.tenant).filter(|_| pass.credential != Credential::OperatorToken)
}

pub async fn admit(State(admission): State<Arc<Admission>>, request: Request, next: Next) -> Response {
    let (request, body) = request.into_parts();
    let (caller, place) = match admission.identify(&request).await {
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
    // In a task of its own, a write keeps its seat after its client has gone. Otherwise, sending and
    // hanging up would fill the writer's queue without bound.
    let serving = async move {
        let late =
            |_| Error::new(Code::Timeout, "the request took over a minute; a write may still have landed");
        tokio::time::timeout(TIME_LIMIT, Box::pin(admission.serve((request, body), caller, place, next)))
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
            requests: Shares::new(limits.max_inflight_requests),
            body_bytes: Shares::new(limits.max_inflight_body_mb.saturating_mul(1 << 20)),
            streams: Shares::new(limits.max_streams),
            rates: Rates::default(),
            turns: Turns::new(RUNNING_PER_TENANT, usize::MAX),
            heavy_turns: Turns::new(std::thread::available_parallelism().map_or(1, usize::from), usize::MAX),
        })
    }

    async fn identify(&self, request: &Parts) -> Result<(Caller, Lease)> {
        let secret = match credentials::secret(request) {
            None => self.sessions.secret(request).await?.map(Into::into),
            given => given,
        };
        let pass = match self.app.gate.recognise(secret.as_deref()).await {
            // A key or tenant that is unknown here may be on its way from a peer.
            Err(refusal) if secret.is_some() && !refusal.is_ours() => {
                let has_waited = self.app.mesh.until_caught_up().await?;
                self.app.mesh.require_filled().await?;
                if has_waited {
                    self.app.gate.recognise(secret.as_deref()).await?
                } else {
                    return Err(refusal);
                }
            }
            // A first sign-in is a write, after which the site would seem filled.
            Ok(pass) if pass.credential == Credential::Jwt => {
                self.app.mesh.require_filled().await.map(|()| pass)?
            }
            pass => pass?,
        };
        if let Some(Certified { pin, is_a_client }) = request.extensions.get().copied()
            && (!is_a_client || (pass.credential == Credential::Keyless && self.app.mesh.is_anothers(pin)))
        {
            return Err(Error::forbidden(
                "this certificate is a peer's, and opens only the routes for peers",
            ));
        }
        let place = self.requests.lease_one(claimant(&pass)).ok_or_else(|| {
            Error::new(Code::Overloaded, "too many requests are in flight; try again shortly")
                .with("max_inflight", self.requests.capacity)
        })?;
        let name = credentials::header(request, "x-agent-id");
        let _turn = self.turns.wait(claimant(&pass)).await;
        let mut caller = self.app.admit(pass, Surface::Rest, name.as_deref()).await?;
        if caller.credential() == Credential::Keyless {
            credentials::check_not_a_web_page(request, &self.app.config.http)?;
        }
        // The operator must be able to lift a limit that is too tight.
        if caller.credential() != Credential::OperatorToken {
            self.rates.count(&caller)?;
        }
        caller.capability = credentials::header(request, "x-ai-memory-capability").map(Into::into);
        Ok((caller, place))
    }

    async fn serve(
        &self,
        (mut request, body): (Parts, Body),
        caller: Caller,
        place: Lease,
        next: Next,
    ) -> Result<Response> {
        let (claimant, admitted) = (claimant(&caller.pass), Instant::now());
        let (mut room, is_a_read) = (self.body_bytes.empty_lease(claimant), request.method == Method::GET);
        let body = body::read(&request, body, &mut room, self.app.config.limits.client_timeout()).await?;
        let seat = Seat::new(place, room);
        request.extensions.insert(seat.clone());
        request.extensions.insert(tracing::Span::current());
        let heavy_turn =
            if body.len() > HEAVY_BYTES { Some(self.heavy_turns.wait(claimant).await) } else { None };
        let turn = self.turns.wait(claimant).await;
        // A body that is held back must not keep a revoked key alive.
        let is_stale = admitted.elapsed() > READMIT_INTERVAL;
        request.extensions.insert(if is_stale {
            self.app.gate.readmit(&caller).await?
        } else {
            caller.clone()
        });
        let mut running = std::pin::pin!(next.run(Request::from_parts(request, body.into())));
        let early = match heavy_turn {
            Some(_turn) => tokio::time::timeout(HEAVY_TURN, &mut running).await.ok(),
            None => None,
        };
        let response = if let Some(response) = early { response } else { running.await };
        drop((turn, seat));
        match response.headers().get(CONTENT_TYPE) {
            Some(media) if media.as_bytes().starts_with(b"text/event-stream") => self.watch(response, caller),
            _ => body::charged(response, self.body_bytes.empty_lease(claimant), is_a_read).await,
        }
    }

    fn watch(&self, stream: Response, caller: Caller) -> Result<Response> {
        let full = || {
            Error::new(Code::Overloaded, "too many streams are open; use /mcp instead")
                .with("max_streams", self.streams.capacity)
        };
        let (place, app) =
            (self.streams.lease_one(claimant(&caller.pass)).ok_or_else(full)?, self.app.clone());
        // It ends also if the database cannot say, so no stream outlives a revocation unseen.
        let lapse = async move {
            let _held_by_the_stream = place;
            while app.gate.readmit(&caller).await.is_ok() {
                tokio::time::sleep(READMIT_INTERVAL).await;
            }
        };
        // A client that stops reading must not stop this task while it holds the roster's lock.
        let lapse = AbortOnDropHandle::new(tokio::spawn(lapse));
        Ok(stream.map(|body| Body::from_stream(body.into_data_stream().take_until(lapse))))
    }
}
