//! The HTTP client for a remote daemon. It calls each operation through the operation's first route.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_catalog::API;
use ai_memory_core::config::{self, Secret};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Object, rules};
use ai_memory_core::outbound;
use ai_memory_engine::app::{Method, Op};
use ai_memory_store::auth::oidc::RESOURCE_METADATA_PATH;
use reqwest::header::HeaderValue;
use serde_json::Value;
use url::Url;

use crate::credential::CredentialSource;

/// Longer than the daemon's own request timeout, so that the daemon's error arrives before the client gives
/// up.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(70);
const CERTIFICATE_HINT: &str =
    "; if it demands a certificate, set AI_MEMORY_CLIENT_CERT and AI_MEMORY_CLIENT_KEY";

#[derive(Clone)]
pub struct RemoteClient {
    http: reqwest::Client,
    base: Url,
    pub(crate) credential: Option<Arc<CredentialSource>>,
}

impl RemoteClient {
    pub fn new(url: &str, tls: &config::Remote, secret: Option<Secret>) -> anyhow::Result<Self> {
        let base = Url::parse(url.trim_end_matches('/').trim_end_matches(API)).ok();
        let base = base.filter(|base| matches!(base.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| Error::invalid("url", "must look like http://127.0.0.1:9077"))?;
        let credential = secret.map(|secret| Arc::new(CredentialSource::new(secret, tls)));
        Ok(Self { http: outbound::client(base.as_str(), tls, RESPONSE_TIMEOUT)?, base, credential })
    }

    pub async fn resource_metadata(&self) -> Result<Value> {
        self.send(
            self.http.get(format!("{}{RESOURCE_METADATA_PATH}", self.base.as_str().trim_end_matches('/'))),
        )
        .await
    }

    pub async fn call(
        &self,
        op: &Op,
        mut input: Object,
        headers: [(&str, Option<&str>); 3],
    ) -> Result<Value> {
        let url = self.url(op, &mut input)?;
        let mut request = match op.routes[0].method {
            Method::Get => {
                let given = input.iter().filter(|(_, value)| !value.is_null());
                self.http
                    .get(url)
                    .query(&given.map(|(field, value)| (field, as_text(value))).collect::<Vec<_>>())
            }
            Method::Post => self.http.post(url).json(&input),
            Method::Put => self.http.put(url).json(&input),
            Method::Delete => self.http.delete(url).json(&input),
        };
        let secret = match &self.credential {
            Some(source) => {
                Some(source.current().await.map_err(|cause| Error::unauthorized(format!("{cause:#}")))?)
            }
            None => None,
        };
        // The secret is sent in `authorization`, because proxies that check tokens look for them there.
        let bearer = secret.map(|secret| format!("Bearer {secret}"));
        for (name, value) in headers.into_iter().chain([("authorization", bearer.as_deref())]) {
            let Some(value) = value else { continue };
            let mut value = HeaderValue::from_bytes(value.as_bytes())
                .map_err(|_| Error::invalid(name, "holds characters that HTTP cannot carry"))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        self.send(request).await
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Value> {
        let response = request.send().await.map_err(|cause| self.connection_error(cause))?;
        let status = response.status();
        let body = response.bytes().await.map_err(|cause| self.connection_error(cause))?;
        let answer = if status.is_success() {
            serde_json::from_slice(&body).map(Ok)
        } else {
            serde_json::from_slice(&body).map(Err)
        };
        answer.unwrap_or_else(|_| {
            Err(Error::new(
                Code::Unavailable,
                format!("{} answered {status}, and not as ai-memory does", self.origin()),
            ))
        })
    }

    /// Builds an operation's URL, moving the route's path parameters out of `input`.
    fn url(&self, op: &Op, input: &mut Object) -> Result<Url> {
        let mut segments = Vec::new();
        for segment in
            API.split('/').chain(op.routes[0].path.split('/')).filter(|segment| !segment.is_empty())
        {
            let Some(field) = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
                segments.push(segment.to_owned());
                continue;
            };
            let value = input
                .remove(field)
                .as_ref()
                .map(as_text)
                .ok_or_else(|| Error::invalid(field, "is required"))?;
            // URL normalization would remove these segments, and the request would reach a different route.
            rules::require(!matches!(value.as_str(), "" | "." | ".."), field, "is not a valid id")?;
            segments.push(value);
        }
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| Error::internal("an HTTP URL has no path"))?
            .pop_if_empty()
            .extend(segments);
        Ok(url)
    }

    fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    fn connection_error(&self, cause: reqwest::Error) -> Error {
        let cause = anyhow::Error::from(cause.without_url()).root_cause().to_string();
        let hints = [
            ("UnknownIssuer", "; for a private CA, use --ca-cert"),
            ("CertificateRequired", CERTIFICATE_HINT),
            ("connection was not ready", CERTIFICATE_HINT),
            ("invalid HTTP version", "; does it speak https://?"),
        ];
        let hint = hints.iter().find(|(symptom, _)| cause.contains(symptom)).map_or("", |(_, hint)| hint);
        Error::new(Code::Unavailable, format!("cannot reach the daemon at {}: {cause}{hint}", self.origin()))
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
