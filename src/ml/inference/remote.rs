//! A client for embedding servers with the Ollama or OpenAI API.

use std::time::Duration;

use ai_memory_core::backoff::Backoff;
use ai_memory_core::config::{Backend, Embeddings};
use ai_memory_core::outbound;
use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, StatusCode, redirect};
use serde::Deserialize;
use serde_json::json;

use super::JobPriority;

const TEXTS_PER_REQUEST: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
/// The timeout for background requests, which is long enough for a server to load its model.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(60);

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(250), max: Duration::from_secs(64) };
/// The longest that a caller's request waits for a rate limit to pass.
const MAX_WAIT_IN_A_REQUEST: Duration = Duration::from_millis(1500);

/// The error for a server that is rate-limiting this client. It is not an outage, so the model stays in
/// service.
#[derive(Debug)]
pub struct Throttled;

impl std::fmt::Display for Throttled {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("it limits our rate, and answered 429 Too Many Requests")
    }
}

enum Rejection {
    /// The server answered 429, with this `Retry-After` delay if it gave one.
    Throttled(Option<Duration>),
    /// The server answered with an error status that the submitted texts may have caused.
    Status(StatusCode),
}

pub struct RemoteEmbedder {
    http: Client,
    url: reqwest::Url,
    key: Option<String>,
    model: String,
    dimensions: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum EmbedResponse {
    Ollama { embeddings: Vec<Vec<f32>> },
    OpenAi { data: Vec<IndexedEmbedding> },
}

#[derive(Deserialize)]
struct IndexedEmbedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl RemoteEmbedder {
    pub fn new(settings: &Embeddings, model: &str) -> Result<Self> {
        let path = if settings.backend == Backend::Ollama { "api/embed" } else { "embeddings" };
        Ok(Self {
            http: outbound::proxy_aware_builder(settings.base_url()?)
                .connect_timeout(CONNECT_TIMEOUT)
                .redirect(redirect::Policy::none())
                .build()?,
            url: format!("{}/{path}", settings.base_url()?).parse().context("its base URL is no URL")?,
            key: settings.api_key()?,
            model: model.to_owned(),
            dimensions: settings.dim,
        })
    }

    /// Embeds the texts. A text that the server rejects permanently gets a vector of zeros, and one that
    /// fails for now gets an empty vector, so that neither blocks the others.
    pub async fn embed(&self, texts: &[String], priority: JobPriority) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(texts.len());
        let mut size = TEXTS_PER_REQUEST;
        let mut retries = Retries::default();
        while vectors.len() < texts.len() {
            let batch = &texts[vectors.len()..texts.len().min(vectors.len() + size)];
            match self.request_batch(batch, priority).await? {
                Ok(answered) => {
                    vectors.extend(answered);
                    retries = Retries::default();
                }
                Err(Rejection::Throttled(asked)) => {
                    // Halve the batch if it is throttled again, since the limit may be on tokens and smaller
                    // than this batch.
                    size = if retries.count == 0 { size } else { batch.len().div_ceil(2) };
                    match retries.wait(asked, priority).await {
                        Ok(()) => {}
                        // Keep the vectors that were already paid for, and mark the rest as failed for now.
                        Err(_) if !vectors.is_empty() => vectors.resize(texts.len(), Vec::new()),
                        Err(throttled) => return Err(throttled),
                    }
                }
                Err(Rejection::Status(_)) => vectors.extend(self.embed_individually(batch, priority).await?),
            }
        }
        Ok(vectors)
    }

    /// Embeds the texts of a rejected batch one at a time. A probe first checks that the server does not
    /// reject every text.
    async fn embed_individually(&self, texts: &[String], priority: JobPriority) -> Result<Vec<Vec<f32>>> {
        let width = match self.request_one("probe", priority).await? {
            Ok(probe) => probe.len(),
            Err(status) => bail!("it answers {status} to any text; is `{}` its model's name?", self.model),
        };
        let mut vectors = Vec::new();
        for text in texts {
            vectors.push(self.request_one(text, priority).await?.unwrap_or_else(|status| {
                tracing::warn!("the embedder answered {status} to one text, which only its words will find");
                if status.is_server_error() { Vec::new() } else { vec![0.0; width] }
            }));
        }
        Ok(vectors)
    }

    async fn request_one(&self, text: &str, priority: JobPriority) -> Result<Result<Vec<f32>, StatusCode>> {
        let mut retries = Retries::default();
        loop {
            match self.request_batch(&[text.to_owned()], priority).await? {
                Ok(mut vectors) => return Ok(Ok(vectors.remove(0))),
                Err(Rejection::Status(status)) => return Ok(Err(status)),
                Err(Rejection::Throttled(asked)) => retries.wait(asked, priority).await?,
            }
        }
    }

    async fn request_batch(
        &self,
        texts: &[String],
        priority: JobPriority,
    ) -> Result<Result<Vec<Vec<f32>>, Rejection>> {
        let mut body = json!({ "model": self.model, "input": texts });
        if let Some(dimensions) = self.dimensions {
            body["dimensions"] = dimensions.into();
        }
        let mut request = self.http.post(self.url.clone()).json(&body).timeout(match priority {
            JobPriority::Query => QUERY_TIMEOUT,
            JobPriority::Write => WRITE_TIMEOUT,
            JobPriority::Background => BACKGROUND_TIMEOUT,
        });
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        // Errors include neither the URL nor the response body, which may hold a key or a memory's text.
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.status().as_u16() {
            200 => {}
            // Ollama answers 500 to a text that its model cannot process.
            400 | 413 | 422 | 500 => return Ok(Err(Rejection::Status(response.status()))),
            429 => return Ok(Err(Rejection::Throttled(outbound::retry_after(response.headers())))),
            401 | 403 => bail!("it answered {}; check AI_MEMORY_EMBED_API_KEY", response.status()),
            404 => bail!("it answered 404; check the base URL, and that it has the model `{}`", self.model),
            _ => bail!("it answered {}", response.status()),
        }
        let answer = response.json().await.map_err(reqwest::Error::without_url);
        let vectors = match answer.context("its answer holds no embeddings")? {
            EmbedResponse::Ollama { embeddings } => embeddings,
            EmbedResponse::OpenAi { mut data } => {
                data.sort_by_key(|numbered| numbered.index);
                data.into_iter().map(|numbered| numbered.embedding).collect()
            }
        };
        ensure!(vectors.len() == texts.len(), "it sent {} vectors for {} texts", vectors.len(), texts.len());
        Ok(Ok(vectors))
    }
}

/// The retries of one request that the server has throttled.
#[derive(Default)]
struct Retries {
    count: u32,
    waited: Duration,
}

impl Retries {
    /// Sleeps for as long as the server `asked`, or else with backoff. Fails if the total wait would be too long.
    /// Background work waits a little longer, so that queries get the renewed allowance first.
    async fn wait(&mut self, asked: Option<Duration>, priority: JobPriority) -> Result<()> {
        let pause = asked.unwrap_or(BACKOFF.delay(self.count));
        let (pause, max_wait) = match priority {
            JobPriority::Background => (pause + BACKOFF.first, BACKGROUND_TIMEOUT * 2),
            _ => (pause.max(BACKOFF.first / 4), MAX_WAIT_IN_A_REQUEST),
        };
        ensure!(self.waited + pause <= max_wait, Throttled);
        tokio::time::sleep(pause).await;
        self.count += 1;
        self.waited += pause;
        Ok(())
    }
}
