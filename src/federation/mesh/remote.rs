//! Sends requests to a peer, and records the outcome of each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, Time};
use ai_memory_core::telemetry::traces;
use ai_memory_core::tls::Pin;
use ai_memory_core::{step, string_enum};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::peers::Peer;
use super::protocol::{MAX_BYTES, ROUTES, SITE_HEADER};
use crate::replication::Bounds;

/// The response header with the pin of a site's client certificate. Error responses have it too, so that two
/// sites can learn each other's pins before they trust each other.
pub const PIN_HEADER: &str = "ai-memory-client-pin";
const MISS_REASON_KEY: &str = "reason";

string_enum! {
    /// Why a peer did not count towards a quorum. `id_drift` means that the peer is a site that was already
    /// counted.
    MissReason { IdDrift, Refused, Unreachable, Timeout }
}

impl MissReason {
    pub fn from_error(error: &Error) -> Self {
        let stated = error.details.get(MISS_REASON_KEY).and_then(|miss| miss.as_str()?.parse().ok());
        stated.unwrap_or(Self::Unreachable)
    }
}

/// The state of a peer, as last seen by this process.
#[derive(Clone, Default)]
pub struct PeerState {
    pub site: Option<String>,
    /// The pin of the client certificate that the peer says it uses.
    pub client_pin: Option<Pin>,
    /// The records that the peer accepts from this site, by tenant, according to its last handshake.
    pub accepts: BTreeMap<TenantId, Bounds>,
    pub heard_at: Option<Time>,
    /// The error of the last request to the peer, if that failed.
    pub last_error: Option<String>,
    pub caught_up_at: Option<Time>,
    /// For each tenant, the number of unread entries in the peer's journal when it last reported its head.
    pub lags: BTreeMap<TenantId, i64>,
}

impl PeerState {
    pub fn lag(&self) -> Option<i64> {
        self.lags.values().copied().reduce(i64::saturating_add)
    }
}

#[derive(Clone)]
pub struct PeerClient {
    pub peer: Arc<Peer>,
    pub state: Arc<Mutex<PeerState>>,
    pub own_site: String,
    pub timeout: Duration,
}

impl PeerClient {
    pub fn site(&self) -> Option<String> {
        self.state.lock().site.clone()
    }

    pub async fn call<T: DeserializeOwned>(&self, path: &str, message: &impl Serialize) -> Result<T> {
        let name = path.rsplit('/').next();
        let span = step!("call", otel.name = name, otel.kind = "client", peer = self.peer.name);
        let outcome = self.exchange(path, message).instrument(span).await;
        let mut state = self.state.lock();
        state.last_error = outcome.as_ref().err().map(|error| error.message.clone());
        state.heard_at = outcome.as_ref().map_or(state.heard_at, |_| Some(Time::now()));
        outcome
    }

    async fn exchange<T: DeserializeOwned>(&self, path: &str, message: &impl Serialize) -> Result<T> {
        let (url, client) = self
            .peer
            .address
            .as_ref()
            .ok_or_else(|| self.peer_error(MissReason::Unreachable, "has no URL"))?;
        let request = client.post(format!("{}{ROUTES}/{path}", url.as_str().trim_end_matches('/')));
        let request = request.headers(traces::propagation_headers()).header(SITE_HEADER, &self.own_site);
        let request = request.json(message).timeout(self.timeout);
        let mut response = request.send().await.map_err(|cause| self.transport_error(cause))?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let site = header(SITE_HEADER).map(String::from);
        let client_pin = header(PIN_HEADER).and_then(|pin| pin.parse().ok());
        let status = response.status();
        let is_a_site = site.is_some();
        {
            let mut state = self.state.lock();
            state.site = site.or(state.site.take());
            state.client_pin = client_pin.or(state.client_pin);
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.transport_error(cause))? {
            body.extend(chunk);
            if body.len() > MAX_BYTES {
                return Err(self
                    .peer_error(MissReason::Refused, &format!("answered with more than {MAX_BYTES} bytes")));
            }
        }
        let protocol_error = || {
            let problem =
                format!("answered {status}, and not by this protocol; does it serve peers on that port?");
            self.peer_error(MissReason::Refused, &problem)
        };
        match (
            status.is_success(),
            serde_json::from_slice::<Error>(if status.is_success() { b"" } else { &body }),
        ) {
            (true, _) if is_a_site => serde_json::from_slice(&body).map_err(|_| protocol_error()),
            (false, Ok(refusal)) if is_a_site => {
                let miss =
                    if status.is_server_error() { MissReason::Unreachable } else { MissReason::Refused };
                Err(self
                    .peer_error(miss, &format!("says: {}", refusal.message.replace(char::is_control, " "))))
            }
            _ => Err(protocol_error()),
        }
    }

    fn transport_error(&self, cause: reqwest::Error) -> Error {
        if cause.is_timeout() {
            return self
                .peer_error(MissReason::Timeout, &format!("did not answer within {:?}", self.timeout));
        }
        let cause = anyhow::Error::from(cause.without_url()).root_cause().to_string();
        let hints = [
            ("fatal alert", "; is this site's certificate among its pins, and in any allowlist that it has?"),
            ("InvalidContentType", "; that port does not speak TLS, so is it the one for peers?"),
            (
                "invalid peer certificate",
                "; it is pinned, but `ca_cert` or --quorum-ca-cert does not vouch for it",
            ),
        ];
        let hint = hints.iter().find(|(symptom, _)| cause.contains(symptom)).map_or("", |(_, hint)| hint);
        self.peer_error(
            MissReason::Unreachable,
            &format!("cannot be reached: {}{hint}", cause.trim_start_matches("unexpected error: ")),
        )
    }

    fn peer_error(&self, miss: MissReason, problem: &str) -> Error {
        Error::new(Code::Unavailable, format!("the peer {} {problem}", self.peer.name))
            .with(MISS_REASON_KEY, miss.to_string())
    }
}
