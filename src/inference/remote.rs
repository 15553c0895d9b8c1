//! An embedder behind Ollama's API or OpenAI's.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, StatusCode, redirect};
use serde::Deserialize;
use serde_json::json;

use super::Urgency;
use crate::config::{Backend, Embeddings};

const TEXTS_PER_REQUEST: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
/// Long enough for a server to load its model.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(60);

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
            http: Client::builder()
                .connect_timeout(CONNECT_TIMEOUT)
                .redirect(redirect::Policy::none())
                .build()?,
            url: format!("{}/{path}", settings.base_url()?).parse().context("its base URL is no URL")?,
            key: settings.api_key()?,
            model: model.to_owned(),
            dimensions: settings.dim,
        })
    }

    /// A text that the server refuses gets a vector of zeros, so that it holds up no other.
    pub async fn embed(&self, texts: &[String], urgency: Urgency) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(texts.len());
        for texts in texts.chunks(TEXTS_PER_REQUEST) {
            if let Ok(batch) = self.ask(texts, urgency).await? {
                vectors.extend(batch);
                continue;
            }
            let width = match self.ask(&["probe".to_owned()], urgency).await? {
                Ok(probe) => probe[0].len(),
                Err(status) => {
                    bail!("it answers {status} to any text; is `{}` its model's name?", self.model)
                }
            };
            for text in texts.chunks(1) {
                vectors.extend(self.ask(text, urgency).await?.unwrap_or_else(|status| {
                    tracing::warn!(
                        "the embedder answered {status} to one text, which only its words will find"
                    );
                    vec![vec![0.0; width]]
                }));
            }
        }
        Ok(vectors)
    }

    /// The inner error is a refusal that these texts may have caused.
    async fn ask(&self, texts: &[String], urgency: Urgency) -> Result<Result<Vec<Vec<f32>>, StatusCode>> {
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
            400 | 413 | 422 | 500 => return Ok(Err(response.status())),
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
