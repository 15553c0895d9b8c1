//! Calls a peer, and remembers how that went.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, Time};
use ai_memory_core::telemetry::traces;
use ai_memory_core::tls::Pin;
use ai_memory_core::{step, words};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::peers::Peer;
use super::protocol::{MAX_BYTES, ROUTES, SITE_HEADER};
use crate::replication::Bounds;

/// In a refusal too, so that two sites can learn each other's before they trust them.
pub const PIN_HEADER: &str = "ai-memory-client-pin";
const MISS: &str = "reason";

words! {
    /// Why a peer did not count towards a quorum. With `id_drift`, it was a site that had counted already.
    Miss { IdDrift, Refused, Unreachable, Timeout }
}

impl Miss {
    pub fn behind(error: &Error) -> Self {
        let stated = error.details.get(MISS).and_then(|miss| miss.as_str()?.parse().ok());
        stated.unwrap_or(Self::Unreachable)
    }
}

/// What this process has seen of a peer.
#[derive(Clone, Default)]
pub struct Contact {
    pub site: Option<String>,
    /// The certificate with which it says that it dials.
    pub client_pin: Option<Pin>,
    /// What it takes from this site, by its last greeting.
    pub accepts: BTreeMap<TenantId, Bounds>,
    pub heard_at: Option<Time>,
    /// Why the last call failed, if it did.
    pub problem: Option<String>,
    pub caught_up_at: Option<Time>,
    /// The entries of each of its journals that were still to be read, when last it said.
    pub lags: BTreeMap<TenantId, i64>,
}

impl Contact {
    pub fn lag(&self) -> Option<i64> {
        self.lags.values().copied().reduce(i64::saturating_add)
    }
}

#[derive(Clone)]
pub struct Remote {
    pub peer: Arc<Peer>,
    pub contact: Arc<Mutex<Contact>>,
    pub own_site: String,
    pub patience: Duration,
}

impl Remote {
    pub fn site(&self) -> Option<String> {
        self.contact.lock().site.clone()
    }

    pub async fn call<T: DeserializeOwned>(&self, path: &str, message: &impl Serialize) -> Result<T> {
        let name = path.rsplit('/').next();
        let span = step!("call", otel.name = name, otel.kind = "client", peer = self.peer.name);
        let outcome = self.exchange(path, message).instrument(span).await;
        let mut contact = self.contact.lock();
        contact.problem = outcome.as_ref().err().map(|error| error.message.clone());
        contact.heard_at = outcome.as_ref().map_or(contact.heard_at, |_| Some(Time::now()));
        outcome
    }

    async fn exchange<T: DeserializeOwned>(&self, path: &str, message: &impl Serialize) -> Result<T> {
        let (url, client) =
            self.peer.address.as_ref().ok_or_else(|| self.failed(Miss::Unreachable, "has no URL"))?;
        let request = client.post(format!("{}{ROUTES}/{path}", url.as_str().trim_end_matches('/')));
        let request = request.headers(traces::headers()).header(SITE_HEADER, &self.own_site);
        let request = request.json(message).timeout(self.patience);
        let mut response = request.send().await.map_err(|cause| self.unreachable(cause))?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let (site, client_pin) =
            (header(SITE_HEADER).map(String::from), header(PIN_HEADER).and_then(|pin| pin.parse().ok()));
        let (status, is_a_site) = (response.status(), site.is_some());
        {
            let mut contact = self.contact.lock();
            (contact.site, contact.client_pin) =
                (site.or(contact.site.take()), client_pin.or(contact.client_pin));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.unreachable(cause))? {
            body.extend(chunk);
            if body.len() > MAX_BYTES {
                return Err(self.failed(Miss::Refused, &format!("answered with more than {MAX_BYTES} bytes")));
            }
        }
        let strange = || {
            let problem =
                format!("answered {status}, and not by this protocol; does it serve peers on that port?");
            self.failed(Miss::Refused, &problem)
        };
        match (
            status.is_success(),
            serde_json::from_slice::<Error>(if status.is_success() { b"" } else { &body }),
        ) {
            (true, _) if is_a_site => serde_json::from_slice(&body).map_err(|_| strange()),
            (false, Ok(refusal)) if is_a_site => {
                let miss = if status.is_server_error() { Miss::Unreachable } else { Miss::Refused };
                Err(self.failed(miss, &format!("says: {}", refusal.message.replace(char::is_control, " "))))
            }
            _ => Err(strange()),
        }
    }

    fn unreachable(&self, cause: reqwest::Error) -> Error {
        if cause.is_timeout() {
            return self.failed(Miss::Timeout, &format!("did not answer within {:?}", self.patience));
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
        self.failed(
            Miss::Unreachable,
            &format!("cannot be reached: {}{hint}", cause.trim_start_matches("unexpected error: ")),
        )
    }

    fn failed(&self, miss: Miss, problem: &str) -> Error {
        Error::new(Code::Unavailable, format!("the peer {} {problem}", self.peer.name))
            .with(MISS, miss.to_string())
    }
}
