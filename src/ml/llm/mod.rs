//! The client for language models. It knows nothing of memories or tenants.

mod program;
pub mod reply;
mod wire;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ai_memory_core::backoff::Backoff;
use ai_memory_core::config::{self, Api, Config, Endpoint};
use ai_memory_core::outbound;
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

pub use wire::{Chat, Completion};

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(250), max: Duration::from_secs(64) };
const MAX_RESPONSE_BYTES: usize = 4 << 20;

/// The reason why an LLM request failed. It never contains the URL or the server's response, which may repeat
/// a key or a memory.
pub type Failure = String;

pub struct Llm {
    settings: config::Llm,
    /// The client, created on first use because loading the system's root certificates takes longer than most
    /// commands.
    client: OnceLock<Result<Client, Failure>>,
}

impl Llm {
    pub fn new(config: &Config) -> Option<Self> {
        config.has_llm().then(|| Self { settings: config.llm.clone(), client: OnceLock::new() })
    }

    /// Returns the client, or an error if the LLM settings are invalid.
    pub fn client(&self) -> Result<&Client, Failure> {
        let new = || Client::new(&self.settings).map_err(|cause| format!("{cause:#}"));
        self.client.get_or_init(new).as_ref().map_err(Clone::clone)
    }
}

pub struct Client {
    /// The HTTP client, unless the back end is a program.
    http: Option<reqwest::Client>,
    pub endpoint: Endpoint,
    max_retries: u32,
    max_output_tokens: usize,
    /// Set once the server has rejected a request's options and then accepted the same chat without them.
    wants_plain: AtomicBool,
}

enum LlmFailure {
    /// The request is worth retrying, after the delay that the server asked for, if any.
    Transient(Failure, Option<Duration>),
    /// The server rejected the request, possibly because it does not support the options.
    Rejected(Failure),
    Permanent(Failure),
}

impl Client {
    fn new(settings: &config::Llm) -> anyhow::Result<Self> {
        let endpoint = settings.endpoint()?;
        // The HTTP timeout is doubled, so that each chat's own deadline expires first.
        let client_for =
            |url: &Url| outbound::client(url.as_str(), &Default::default(), 2 * settings.timeout());
        let http = endpoint.url.as_ref().map(client_for).transpose()?;
        let config::Llm { max_retries, max_output_tokens, .. } = *settings;
        Ok(Self { http, endpoint, max_retries, max_output_tokens, wants_plain: false.into() })
    }

    pub async fn complete(&self, chat: &Chat, deadline: Instant) -> Result<Completion, Failure> {
        let late = |_| "it did not answer in time; see llm.timeout_secs".to_owned();
        timeout_at(deadline, self.complete_with_retries(chat, deadline)).await.map_err(late)?
    }

    async fn complete_with_retries(&self, chat: &Chat, deadline: Instant) -> Result<Completion, Failure> {
        let mut is_plain = self.wants_plain.load(Ordering::Relaxed);
        let mut retries = 0;
        loop {
            match self.attempt(chat, is_plain).await {
                Ok(completion) => {
                    self.wants_plain.fetch_or(is_plain, Ordering::Relaxed);
                    return Ok(completion);
                }
                Err(LlmFailure::Rejected(_)) if !is_plain => is_plain = true,
                Err(LlmFailure::Transient(failure, asked)) if retries < self.max_retries => {
                    let backoff = BACKOFF.delay(retries).mul_f64(rand::random_range(1.0..1.5));
                    let pause = asked.unwrap_or(backoff);
                    if pause >= deadline.saturating_duration_since(Instant::now()) {
                        return Err(format!("{failure}, and a retry must wait {} s", pause.as_secs()));
                    }
                    sleep(pause).await;
                    retries += 1;
                }
                Err(
                    LlmFailure::Transient(failure, _)
                    | LlmFailure::Rejected(failure)
                    | LlmFailure::Permanent(failure),
                ) => {
                    return Err(failure);
                }
            }
        }
    }

    async fn attempt(&self, chat: &Chat, is_plain: bool) -> Result<Completion, LlmFailure> {
        let Endpoint { url, key, provider, model } = &self.endpoint;
        if let Api::Program(agent) = provider.api {
            return program::complete(agent, model.as_deref(), chat).await.map_err(LlmFailure::Permanent);
        }
        let (http, url) = self
            .http
            .as_ref()
            .zip(url.as_ref())
            .ok_or_else(|| LlmFailure::Permanent("it has no URL".into()))?;
        let body = chat.encode(&self.endpoint, self.max_output_tokens, is_plain);
        let request = key.iter().fold(http.post(url.clone()).json(&body), |it, key| it.bearer_auth(key));
        let response = request.send().await.map_err(|error| {
            if error.is_connect() {
                LlmFailure::Permanent(format!("{} cannot be reached", self.endpoint.provider.name))
            } else {
                connection_failure(error)
            }
        })?;
        let status = response.status();
        let answered = |advice: &str| format!("it answered {status}{advice}");
        match status {
            _ if status.is_success() => {
                Completion::decode(&read(response).await?).map_err(LlmFailure::Permanent)
            }
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
                Err(LlmFailure::Rejected(answered("; the text may be too long for the model")))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(LlmFailure::Permanent(answered("; check its key")))
            }
            StatusCode::NOT_FOUND => {
                Err(LlmFailure::Permanent(answered("; check the base URL and the model's name")))
            }
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(LlmFailure::Transient(answered(""), outbound::retry_after(response.headers())))
            }
            _ => Err(LlmFailure::Permanent(answered(""))),
        }
    }
}

fn connection_failure(error: reqwest::Error) -> LlmFailure {
    LlmFailure::Transient(format!("the connection broke: {}", error.without_url()), None)
}

async fn read(mut response: Response) -> Result<Value, LlmFailure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(connection_failure)? {
        body.extend(chunk);
        if body.len() > MAX_RESPONSE_BYTES {
            return Err(LlmFailure::Permanent(format!(
                "its answer is larger than {MAX_RESPONSE_BYTES} bytes"
            )));
        }
    }
    serde_json::from_slice(&body)
        .map_err(|_| LlmFailure::Permanent("its answer is no JSON; check the base URL".into()))
}
