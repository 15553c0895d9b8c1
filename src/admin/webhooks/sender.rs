//! Signs one event and posts it to a webhook, without retrying.

use std::time::Duration;

use ai_memory_core::config::{Config, Remote};
use ai_memory_core::model::{Time, digest, uuid_from};
use ai_memory_core::outbound;
use ai_memory_store::auth::signing::mac::{self, SIGNATURE_HEADER, TIMESTAMP_HEADER};
use anyhow::Context;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode};
use serde_json::json;

use super::ssrf::{self, BlockedAddress, SsrfGuard};
use super::subscriptions::Subscription;
use crate::events::Event;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The HTTP clients and the server-wide signing key for webhook deliveries.
pub struct Sender {
    guard: SsrfGuard,
    plain: Client,
    tls: Client,
    shared_key: Option<[u8; 32]>,
}

pub struct DeliveryFailure {
    pub reason: String,
    /// Whether the receiver is down or overloaded, as opposed to rejecting the event.
    pub is_an_outage: bool,
}

impl DeliveryFailure {
    fn permanent(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), is_an_outage: false }
    }

    fn from_request_error(error: reqwest::Error) -> Self {
        let is_timeout = error.is_timeout();
        let error = anyhow::Error::from(error.without_url());
        if error.chain().any(|cause| cause.is::<BlockedAddress>()) {
            return Self::permanent(format_args!("url: {BlockedAddress}"));
        }
        let reason = if is_timeout {
            format!("no answer in {} s", REQUEST_TIMEOUT.as_secs())
        } else {
            error.root_cause().to_string()
        };
        Self { reason, is_an_outage: true }
    }
}

/// The id of a delivery. It is the same for every attempt, so that a receiver can detect duplicates.
pub fn correlation_id(subscription_id: &str, event_id: impl ToString) -> String {
    uuid_from(digest("ai-memory/delivery/v1", &[subscription_id.as_bytes(), event_id.to_string().as_bytes()]))
}

impl Sender {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let guard = SsrfGuard::new(&config.subscriptions);
        let roots = Remote { ca_cert: config.subscriptions.ca_cert.clone(), ..Remote::default() };
        let client = |scheme: &str| {
            // Use no proxy, because a proxy would resolve the host name itself and bypass the SSRF guard.
            let builder = outbound::builder(scheme, &roots, REQUEST_TIMEOUT)?
                .no_proxy()
                .user_agent(format!("ai-memory/{}", ai_memory_core::VERSION));
            builder
                .dns_resolver(guard.resolver(scheme == "https:", ssrf::look_up))
                .build()
                .context("cannot make a client")
        };
        let shared_key = config.hooks.subscription.hmac_secret.as_deref().map(mac::derive_key);
        Ok(Self { plain: client("http:")?, tls: client("https:")?, guard, shared_key })
    }

    pub async fn send(
        &self,
        subscription: &Subscription,
        tenant: &str,
        event: &Event,
    ) -> Result<(), DeliveryFailure> {
        let url = self.guard.check_url(&subscription.terms.url).map_err(DeliveryFailure::permanent)?;
        let key = subscription
            .signing_key
            .or(self.shared_key)
            .ok_or_else(|| DeliveryFailure::permanent("the server has no secret to sign with"))?;
        let now = Time::now();
        let correlation_id = correlation_id(&subscription.id, event.id);
        let mut body = json!(event);
        body["tenant"] = tenant.into();
        body["delivered_at"] = json!(now);
        body["correlation_id"] = correlation_id.as_str().into();
        let timestamp = (now.seconds_since(Time::default()) as i64).to_string();
        let body = body.to_string();
        let signature =
            mac::sign(&key, &[timestamp.as_bytes(), body.as_bytes()]).map_err(DeliveryFailure::permanent)?;
        let mut request = if url.scheme() == "https" { &self.tls } else { &self.plain }
            .post(url)
            .header(CONTENT_TYPE, "application/json")
            .header(TIMESTAMP_HEADER, timestamp)
            .header(SIGNATURE_HEADER, signature)
            .header("x-ai-memory-correlation-id", correlation_id);
        if let Some(secret) = &subscription.body_secret {
            let signature =
                mac::sign(secret.as_bytes(), &[body.as_bytes()]).map_err(DeliveryFailure::permanent)?;
            request = request.header("x-ai-memory-body-signature", signature);
        }
        match request.body(body).send().await.map_err(DeliveryFailure::from_request_error)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(DeliveryFailure {
                reason: format!("it answered {status}"),
                is_an_outage: status.is_server_error()
                    || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS),
            }),
        }
    }
}
