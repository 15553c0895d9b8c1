//! An embedder behind Ollama's API or OpenAI's.

use std::time::Duration;

use ai_memory_core::config::{Backend, Embeddings};
use ai_memory_core::outbound;
use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, StatusCode, redirect};
use serde::Deserialize;
use serde_json::json;

use super::Urgency;

const TEXTS_PER_REQUEST: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
/// Long enough for a server to load its model.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(60);

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// For a rate limit to pass, while a caller waits.
const MAX_WAIT_IN_A_REQUEST: Duration = Duration::from_millis(1500);

/// The server limits our rate. That is no outage, so the model stays in service.
#[derive(Debug)]
pub struct Throttled;

impl std::fmt::Display for Throttled {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("it limits our rate, and answered 429 Too Many Requests")
    }
}

enum Refusal {
    /// With the wait that it asks for, if any.
    Throttled(Option<Duration>),
    /// These texts may have caused it.
    Status(StatusCode),
}

pub struct Remote {
    http: Client,
    url: reqwest::Url,
    key: Option<String>,
    model: String,
    dimensions: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Ollama { embeddings: Vec<Vec<f32>> },
    OpenAi { data: Vec<Numbered> },
}

#[derive(Deserialize)]
struct Numbered {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Remote {
    pub fn new(settings: &Embeddings, model: &str) -> Result<Self> {
        let path = if settings.backend == Backend::Ollama { "api/embed" } else { "embeddings" };
        Ok(Self {
            http: outbound::builder_for(settings.base_url()?)
                .connect_timeout(CONNECT_TIMEOUT)
                .redirect(redirect::Policy::none())
                .build()?,
            url: format!("{}/{path}", settings.base_url()?).parse().context("its base URL is no URL")?,
            key: settings.api_key()?,
            model: model.to_owned(),
            dimensions: settings.dim,
        })
    }

    /// A text that the server will never take gets a vector of zeros, and one on which it fails for now gets an empty
    /// one, so that neither holds up the others.
    pub async fn embed(&self, texts: &[String], urgency: Urgency) -> Result<Vec<Vec<f32>>> {
        let (mut vectors, mut size) = (Vec::with_capacity(texts.len()), TEXTS_PER_REQUEST);
        let mut waited = Duration::ZERO;
        while vectors.len() < texts.len() {
            let batch = &texts[vectors.len()..texts.len().min(vectors.len() + size)];
            match self.ask(batch, urgency).await? {
                Ok(answered) => {
                    vectors.extend(answered);
                    waited = Duration::ZERO;
                }
                Err(Refusal::Throttled(asked)) => {
                    // The limit may be on tokens, and below what this batch has.
                    size = if waited.is_zero() { size } else { batch.len().div_ceil(2) };
                    match self.wait(asked.unwrap_or(waited.max(FIRST_PAUSE)), waited, urgency).await {
                        Ok(pause) => waited += pause,
                        // What has been paid for is kept.
                        Err(_) if !vectors.is_empty() => vectors.resize(texts.len(), Vec::new()),
                        Err(throttled) => return Err(throttled),
                    }
                }
                Err(Refusal::Status(_)) => vectors.extend(self.one_by_one(batch, urgency).await?),
            }
        }
        Ok(vectors)
    }

    /// The background waits a little longer than it is asked to, so that a query gets the first of the new allowance.
    async fn wait(&self, pause: Duration, waited: Duration, urgency: Urgency) -> Result<Duration> {
        let (pause, patience) = match urgency {
            Urgency::Background => (pause + FIRST_PAUSE, BACKGROUND_TIMEOUT * 2),
            _ => (pause.max(FIRST_PAUSE / 4), MAX_WAIT_IN_A_REQUEST),
        };
        ensure!(waited + pause <= patience, Throttled);
        tokio::time::sleep(pause).await;
        Ok(pause)
    }

    /// Finds out whether the server refuses some of these texts, or all that it is sent.
    async fn one_by_one(&self, texts: &[String], urgency: Urgency) -> Result<Vec<Vec<f32>>> {
        let width = match self.ask_for_one("probe", urgency).await? {
            Ok(probe) => probe.len(),
            Err(status) => bail!("it answers {status} to any text; is `{}` its model's name?", self.model),
        };
        let mut vectors = Vec::new();
        for text in texts {
            vectors.push(self.ask_for_one(text, urgency).await?.unwrap_or_else(|status| {
                tracing::warn!("the embedder answered {status} to one text, which only its words will find");
                if status.is_server_error() { Vec::new() } else { vec![0.0; width] }
            }));
        }
        Ok(vectors)
    }

    async fn ask_for_one(&self, text: &str, urgency: Urgency) -> Result<Result<Vec<f32>, StatusCode>> {
        let mut waited = Duration::ZERO;
        loop {
            match self.ask(&[text.to_owned()], urgency).await? {
                Ok(mut vectors) => return Ok(Ok(vectors.remove(0))),
                Err(Refusal::Status(status)) => return Ok(Err(status)),
                Err(Refusal::Throttled(asked)) => {
                    waited += self.wait(asked.unwrap_or(waited.max(FIRST_PAUSE)), waited, urgency).await?
                }
            }
        }
    }

    async fn ask(&self, texts: &[String], urgency: Urgency) -> Result<Result<Vec<Vec<f32>>, Refusal>> {
        let mut body = json!({ "model": self.model, "input": texts });
        if let Some(dimensions) = self.dimensions {
            body["dimensions"] = dimensions.into();
        }
        let mut request = self.http.post(self.url.clone()).json(&body).timeout(match urgency {
            Urgency::Query => QUERY_TIMEOUT,
            Urgency::Write => WRITE_TIMEOUT,
            Urgency::Background => BACKGROUND_TIMEOUT,
        });
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        // Neither the URL nor the answer's body is repeated: they may hold a key or a memory's text.
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.status().as_u16() {
            200 => {}
            // Ollama answers 500 to a text that its model cannot take.
            400 | 413 | 422 | 500 => return Ok(Err(Refusal::Status(response.status()))),
            429 => return Ok(Err(Refusal::Throttled(outbound::retry_after(response.headers())))),
            401 | 403 => bail!("it answered {}; check AI_MEMORY_EMBED_API_KEY", response.status()),
            404 => bail!("it answered 404; check the base URL, and that it has the model `{}`", self.model),
            _ => bail!("it answered {}", response.status()),
        }
        let answer = response.json().await.map_err(reqwest::Error::without_url);
        let vectors = match answer.context("its answer holds no embeddings")? {
            Answer::Ollama { embeddings } => embeddings,
            Answer::OpenAi { mut data } => {
                data.sort_by_key(|numbered| numbered.index);
                data.into_iter().map(|numbered| numbered.embedding).collect()
            }
        };
        ensure!(vectors.len() == texts.len(), "it sent {} vectors for {} texts", vectors.len(), texts.len());
        Ok(Ok(vectors))
    }
}
