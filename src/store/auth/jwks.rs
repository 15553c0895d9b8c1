//! Fetches and caches an issuer's public keys (its JWKS), and refreshes them as they rotate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::config::{Issuer, Remote};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::{files, outbound};
use anyhow::{Context, ensure};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// The minimum time between fetches, so that tokens with made-up key ids cannot flood the issuer.
const MIN_REFETCH_INTERVAL: Duration = Duration::from_secs(2);
/// How long cached keys stay in use after their refresh is due, if the issuer cannot be reached.
const GRACE: Duration = Duration::from_secs(3600);

struct PublicKey {
    id: Option<String>,
    algorithm: Option<String>,
    key: Arc<DecodingKey>,
}

pub struct KeySet {
    pub issuer: Issuer,
    /// The cached keys, and when they were fetched.
    keys: Mutex<Option<(Vec<PublicKey>, Instant)>>,
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

impl KeySet {
    pub fn new(issuer: &Issuer) -> Self {
        Self { issuer: issuer.clone(), keys: Mutex::default(), last_attempt: tokio::sync::Mutex::default() }
    }

    /// The keys that may have signed a token with this header.
    pub async fn candidates(self: &Arc<Self>, header: &Header) -> Result<Vec<Arc<DecodingKey>>> {
        let lifetime = Duration::from_secs(self.issuer.jwks_refresh_secs);
        match self.matching_keys(header) {
            Some((keys, age)) if !keys.is_empty() && age < lifetime => return Ok(keys),
            Some((keys, age)) if !keys.is_empty() && age < lifetime + GRACE => {
                // Refresh in the background. While cached keys are usable, no request should wait for an
                // issuer that may be down.
                let set = self.clone();
                tokio::spawn(async move {
                    if let Ok(mut last_attempt) = set.last_attempt.try_lock() {
                        set.refresh(&mut last_attempt).await;
                    }
                });
                return Ok(keys);
            }
            _ => self.refresh(&mut *self.last_attempt.lock().await).await,
        }
        let unavailable =
            || Error::new(Code::Unavailable, "the issuer's keys cannot be fetched; the log has the cause");
        Ok(self.matching_keys(header).filter(|(_, age)| *age < lifetime + GRACE).ok_or_else(unavailable)?.0)
    }

    fn matching_keys(&self, header: &Header) -> Option<(Vec<Arc<DecodingKey>>, Duration)> {
        let known = self.keys.lock();
        let algorithm = format!("{:?}", header.alg);
        let (keys, fetched) = known.as_ref()?;
        let fitting = keys.iter().filter(|known| {
            (header.kid.is_none() || header.kid == known.id)
                && known.algorithm.as_ref().is_none_or(|own| *own == algorithm)
                && known.key.family().algorithms().contains(&header.alg)
        });
        Some((fitting.map(|known| known.key.clone()).collect(), fetched.elapsed()))
    }

    async fn refresh(&self, last_attempt: &mut Option<Instant>) {
        if last_attempt.is_some_and(|last| last.elapsed() < MIN_REFETCH_INTERVAL) {
            return;
        }
        if let Err(problem) = self.fetch().await {
            tracing::warn!("{problem:#}");
        }
        *last_attempt = Some(Instant::now());
    }

    pub async fn fetch(&self) -> anyhow::Result<()> {
        let reading = async {
            let document = self.document().await?;
            let keys: Vec<PublicKey> =
                document["keys"].as_array().into_iter().flatten().filter_map(parse_signing_key).collect();
            ensure!(!keys.is_empty(), "none of them is a public key for signatures");
            Ok(keys)
        };
        let keys = reading.await.with_context(|| format!("cannot get the keys of {}", self.issuer.issuer))?;
        *self.keys.lock() = Some((keys, Instant::now()));
        Ok(())
    }

    async fn document(&self) -> anyhow::Result<Value> {
        let Issuer { issuer, jwks_url, jwks_file, ca_cert, bearer_file, .. } = &self.issuer;
        let read = |file| files::read_text(&files::expand_home(file));
        if let Some(file) = jwks_file {
            return Ok(serde_json::from_str(&read(file)?)?);
        }
        let tls = Remote { ca_cert: ca_cert.clone(), ..Remote::default() };
        let client = outbound::client(jwks_url.as_ref().unwrap_or(issuer), &tls, FETCH_TIMEOUT)?;
        let bearer = bearer_file.as_ref().map(read).transpose()?;
        let get = |url: &str| {
            bearer.iter().fold(client.get(url), |request, token| request.bearer_auth(token.trim()))
        };
        let url = match jwks_url {
            Some(url) => url.clone(),
            None => outbound::discover(issuer, get).await?["jwks_uri"]
                .as_str()
                .context("it names no jwks_uri")?
                .to_owned(),
        };
        let (status, document) = outbound::fetch_json(get(&url)).await?;
        ensure!(status.is_success(), "{url} answered {status}");
        Ok(document)
    }
}

/// Parses a JWK if it is a public key for signatures. Issuers also publish encryption keys and keys of
/// unknown types, and a published HMAC key would let anyone sign.
fn parse_signing_key(jwk: &Value) -> Option<PublicKey> {
    let key = DecodingKey::from_jwk(&Jwk::deserialize(jwk).ok()?).ok()?;
    let text = |member: &str| jwk[member].as_str().map(str::to_owned);
    (key.family() != AlgorithmFamily::Hmac && text("use").is_none_or(|purpose| purpose == "sig"))
        .then(|| PublicKey { id: text("kid"), algorithm: text("alg"), key: Arc::new(key) })
}
