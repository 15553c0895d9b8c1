//! The one client for language models. It knows nothing of memories or tenants.

pub mod reply;
mod wire;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ai_memory_core::config::{self, Config, Endpoint};
use ai_memory_core::outbound;
use reqwest::{Response, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

pub use wire::{Chat, Completion};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// Why there is no reply. It never holds the URL or the server's words, which may repeat a key or a memory.
pub type Failure = String;

pub struct Llm {
    settings: config::Llm,
    /// Made when it is first needed, as loading the system's roots takes longer than most commands.
    client: OnceLock<Result<Client, Failure>>,
}

impl Llm {
    pub fn new(config: &Config) -> Option<Self> {
        config.has_llm().then(|| Self { settings: config.llm.clone(), client: OnceLock::new() })
    }

    /// Fails if the settings are wrong.
    pub fn client(&self) -> Result<&Client, Failure> {
        let new = || Client::new(&self.settings).map_err(|cause| format!("{cause:#}"));
        self.client.get_or_init(new).as_ref().map_err(Clone::clone)
    }
}

pub struct Client {
    http: reqwest::Client,
    pub endpoint: Endpoint,
    max_retries: u32,
    max_output_tokens: usize,
    /// Set once the server has refused the options, and taken the same chat without them.
    wants_plain: AtomicBool,
}

enum Setback {
    /// Worth another try, after the wait that the server asked for, if any.
    Passing(Failure, Option<Duration>),
    /// It may be the options that the server does not take.
    Refused(Failure),
    Final(Failure),
}

impl Client {
    fn new(settings: &config::Llm) -> anyhow::Result<Self> {
        let endpoint = settings.endpoint()?;
        // The deadline of each chat comes first.
        let http = outbound::client(endpoint.url.as_str(), &Default::default(), 2 * settings.timeout())?;
        let config::Llm { max_retries, max_output_tokens, .. } = *settings;
        Ok(Self { http, endpoint, max_retries, max_output_tokens, wants_plain: false.into() })
    }

    pub async fn complete(&self, chat: &Chat, deadline: Instant) -> Result<Completion, Failure> {
        let late = |_| "it did not answer in time; see llm.timeout_secs".to_owned();
        timeout_at(deadline, self.persist(chat, deadline)).await.map_err(late)?
    }

    async fn persist(&self, chat: &Chat, deadline: Instant) -> Result<Completion, Failure> {
        let (mut is_plain, mut retries) = (self.wants_plain.load(Ordering::Relaxed), 0);
        loop {
            match self.attempt(chat, is_plain).await {
                Ok(completion) => {
                    self.wants_plain.fetch_or(is_plain, Ordering::Relaxed);
                    return Ok(completion);
                }
                Err(Setback::Refused(_)) if !is_plain => is_plain = true,
                Err(Setback::Passing(failure, asked)) if retries < self.max_retries => {
                    let backoff = (FIRST_PAUSE * (1 << retries.min(8))).mul_f64(rand::random_range(1.0..1.5));
                    let pause = asked.unwrap_or(backoff);
                    if pause >= deadline.saturating_duration_since(Instant::now()) {
                        return Err(format!("{failure}, and a retry must wait {} s", pause.as_secs()));
                    }
                    sleep(pause).await;
                    retries += 1;
                }
                Err(Setback::Passing(failure, _) | Setback::Refused(failure) | Setback::Final(failure)) => {
                    return Err(failure);
                }
            }
        }
    }

    async fn attempt(&self, chat: &Chat, is_plain: bool) -> Result<Completion, Setback> {
        let Endpoint { url, key, .. } = &self.endpoint;
        let body = chat.encode(&self.endpoint, self.max_output_tokens, is_plain);
        let request = key.iter().fold(self.http.post(url.clone()).json(&body), |it, key| it.bearer_auth(key));
        let response = request.send().await.map_err(|error| match error.is_connect() {
            true => Setback::Final(format!("{} cannot be reached", self.endpoint.provider.name)),
            false => broken(error),
        })?;
        let status = response.status();
        let answered = |advice: &str| format!("it answered {status}{advice}");
        match status {
            _ if status.is_success() => Completion::decode(&read(response).await?).map_err(Setback::Final),
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
                Err(Setback::Refused(answered("; the text may be too long for the model")))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Setback::Final(answered("; check its key")))
            }
            StatusCode::NOT_FOUND => {
                Err(Setback::Final(answered("; check the base URL and the model's name")))
            }
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(Setback::Passing(answered(""), outbound::retry_after(response.headers())))
            }
            _ => Err(Setback::Final(answered(""))),
        }
    }
}

fn broken(error: reqwest::Error) -> Setback {
    Setback::Passing(format!("the connection broke: {}", error.without_url()), None)
}

async fn read(mut response: Response) -> Result<Value, Setback> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend(chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(Setback::Final(format!("its answer is larger than {MAX_ANSWER_BYTES} bytes")));
        }
    }
    serde_json::from_slice(&body)
        .map_err(|_| Setback::Final("its answer is no JSON; check the base URL".into()))
}
