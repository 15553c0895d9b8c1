//! HTTP clients for outgoing requests that send or fetch credentials.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Client, ClientBuilder, Identity, RequestBuilder};
use serde_json::Value;

use crate::config::{Remote, is_safe_url};
use crate::files;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// Builds a client for `url`. If `tls` names them, the client also trusts a private CA and presents a client
/// certificate.
pub fn client(url: &str, tls: &Remote, timeout: Duration) -> Result<Client> {
    Ok(builder(url, tls, timeout)?.build()?)
}

/// Starts a client that honours the proxy environment variables, unless `url` is on this machine. A proxy
/// would receive the keys and prompts, and then connect to its own loopback interface.
pub fn proxy_aware_builder(url: &str) -> ClientBuilder {
    let is_local =
        |address: std::net::IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    let is_here = url::Url::parse(url).is_ok_and(|url| match url.host() {
        Some(url::Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(url::Host::Ipv4(address)) => is_local(address.into()),
        Some(url::Host::Ipv6(address)) => is_local(address.into()),
        None => false,
    });
    if is_here { Client::builder().no_proxy() } else { Client::builder() }
}

pub fn builder(url: &str, tls: &Remote, timeout: Duration) -> Result<ClientBuilder> {
    let read = |file: &Path| files::read_text(&files::expand_home(file));
    // Redirects are not followed, because one could send the credential to another host.
    let mut builder = proxy_aware_builder(url)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(timeout);
    if let Some(file) = &tls.ca_cert {
        let roots = Certificate::from_pem_bundle(read(file)?.as_bytes()).unwrap_or_default();
        ensure!(!roots.is_empty(), "{} holds no PEM certificate", file.display());
        builder = builder.tls_certs_merge(roots);
    } else if url.starts_with("http:") {
        // Plain HTTP needs no root certificates, and loading the system's would take longer than the request.
        builder = builder.tls_certs_only([]);
    }
    match (&tls.client_cert, &tls.client_key) {
        (Some(cert), Some(key)) => {
            let identity = Identity::from_pem(format!("{}\n{}", read(cert)?, read(key)?).as_bytes());
            builder = builder.identity(identity.context("the client's certificate or key is not PEM")?);
        }
        (None, None) => {}
        _ => bail!("a client certificate and its key are needed together"),
    }
    Ok(builder)
}

/// Sends a request to an identity provider, and returns the status and JSON body. Rejects unsafe URLs and
/// oversized responses.
pub async fn fetch_json(request: RequestBuilder) -> Result<(reqwest::StatusCode, Value)> {
    let (client, request) = request.build_split();
    let request = request?;
    let url = request.url().to_string();
    ensure!(is_safe_url(&url), "{url} is not https://");
    let fetching = async {
        let mut response = client.execute(request).await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            ensure!(body.len() <= MAX_DOCUMENT_BYTES, "the answer is larger than {MAX_DOCUMENT_BYTES} bytes");
        }
        let status = response.status();
        Ok((
            status,
            serde_json::from_slice(&body).with_context(|| format!("it answered {status}, and no JSON"))?,
        ))
    };
    fetching.await.with_context(|| format!("cannot use {url}"))
}

/// Fetches an issuer's OpenID configuration, and checks that it describes that issuer. `get` builds the
/// request for a URL.
pub async fn discover(issuer: &str, get: impl Fn(&str) -> RequestBuilder) -> Result<Value> {
    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let (status, document) = fetch_json(get(&url)).await?;
    ensure!(status.is_success(), "{url} answered {status}");
    ensure!(document["issuer"] == issuer, "{url} describes the issuer {}, not {issuer}", document["issuer"]);
    Ok(document)
}

/// Parses the `Retry-After` header, which holds either seconds or a date, as the time to wait.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = |time: SystemTime| {
        time.duration_since(crate::model::Time::now().as_timestamp().into()).unwrap_or_default()
    };
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| httpdate::parse_http_date(text).ok().map(until))
}
