//! The language model as an operation meets it: within the request's time and the tenant's budget, with
//! no secret in the prompt, and stored text only ever as data.

pub mod budget;
mod prompt;

use std::collections::HashSet;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Fields, rules, secrets};
use ai_memory_core::step;
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_ml::llm::{Client, Failure, reply};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;
use utoipa::ToSchema;

use crate::app::{Call, Described};

pub use prompt::{Prompt, excerpt, gist, gist_of};

const BYTES_PER_TOKEN: usize = 4;

/// All that one is asked shares one deadline.
pub struct Assistant<'a> {
    call: &'a Call,
    deadline: Instant,
}

impl<'a> Assistant<'a> {
    /// `None` if there is no LLM.
    pub fn of(call: &'a Call) -> Option<Self> {
        call.app.llm.as_ref().map(|_| Self { call, deadline: Instant::now() + call.app.config.llm.timeout() })
    }

    pub fn required(call: &'a Call) -> Result<Self> {
        Self::of(call).ok_or_else(missing)
    }

    /// A back end may be another company's, or a proxy for one, so it gets a `secret` memory only if the settings say so.
    pub fn may_read(&self, fields: &Fields) -> bool {
        !fields.is_secret() || self.call.app.config.llm.send_secret
    }

    pub fn require_may_read(&self, fields: &Fields) -> Result<()> {
        self.may_read(fields).then_some(()).ok_or_else(withheld)
    }

    pub fn client(&self) -> Result<&'a Client> {
        let unusable = |why| Error::new(Code::Unavailable, format!("the LLM is not set up: {why}"));
        self.call.app.llm.as_ref().ok_or_else(missing)?.client().map_err(unusable)
    }

    /// For a reply that is one text. The request must ask for `{"text": ...}`.
    pub async fn write(&self, prompt: Prompt) -> Result<String> {
        #[derive(serde::Deserialize, ToSchema)]
        struct Reply {
            text: String,
        }
        as_content(&self.ask::<Reply>(prompt).await?.text)
    }

    pub async fn ask<T: DeserializeOwned + ToSchema>(&self, prompt: Prompt) -> Result<T> {
        if !self.call.app.config.llm.send_secret && prompt::has_a_secret_memory(&prompt.data) {
            return Err(withheld());
        }
        let (client, chat) = (self.client()?, prompt.into_chat(closed(Described::of::<T>().flat().into())));
        if Instant::now() >= self.deadline {
            return Err(failed("the request's time for it is used up".to_owned()));
        }
        let estimate = chat.bytes().div_ceil(BYTES_PER_TOKEN) as u64;
        let advance = budget::advance(self.call, estimate).await?;
        let completion = client.complete(&chat, self.deadline).instrument(step!("llm")).await;
        let spent = completion.as_ref().map_or(0, |completion| {
            completion.tokens.unwrap_or(estimate + (completion.text.len() / BYTES_PER_TOKEN) as u64)
        });
        advance.settle(self.call, spent).await;

        let outcome = completion.and_then(|completion| reply::read(&completion, &chat.schema));
        METRICS.llm_tokens.with_label_values(&[chat.task]).inc_by(spent);
        METRICS
            .llm_requests
            .with_label_values(&[chat.task, if outcome.is_ok() { "ok" } else { "failed" }])
            .inc();
        outcome.inspect_err(|why| tracing::warn!("the LLM failed at `{}`: {why}", chat.task)).map_err(failed)
    }
}

#[derive(Default, Serialize, ToSchema)]
pub struct Setback {
    /// Why the LLM's part was left out. The rest of the request was done.
    #[serde(skip_serializing_if = "Option::is_none")]
    llm_error: Option<String>,
}

impl Setback {
    /// Keeps the first failure.
    pub fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.llm_error.get_or_insert(error.message)).ok()
    }
}

/// A text that is redacted on its way to the model must not be replaced by what comes back.
pub fn require_read_whole(field: &str, text: &str) -> Result<()> {
    let problem =
        "has what may be a secret, which the LLM is not shown, so its words cannot take the text's place";
    rules::require(secrets::cleaned(text) == text, field, problem)
}

/// A model's list, trimmed and without repeats, or the dots of the example that it was shown.
pub fn distinct(texts: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let trimmed = texts.iter().map(|text| text.trim().to_owned());
    trimmed.filter(|text| text.contains(char::is_alphanumeric) && seen.insert(text.to_lowercase())).collect()
}

/// The text of a reply that is to be a memory's.
pub fn as_content(text: &str) -> Result<String> {
    rules::content(text)
        .map_err(|why| failed(format!("its {}", why.message)))
        .map(|()| text.trim().to_owned())
}

fn withheld() -> Error {
    Error::forbidden(
        "a memory that is classified `secret` is not sent to the LLM, unless the operator sets llm.send_secret",
    )
}

pub fn missing() -> Error {
    Error::new(Code::Unavailable, "this needs an LLM; use --tier smart, or set AI_MEMORY_LLM_BACKEND")
}

/// Also for a reply that has the right shape, and makes no sense.
pub fn failed(why: Failure) -> Error {
    Error::new(Code::ModelFailed, format!("the LLM failed: {why}"))
}

/// Strict servers want every member required, and no other allowed.
fn closed(mut schema: Value) -> Value {
    if let Some(items) = schema.get_mut("items") {
        *items = closed(items.take());
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(|property| *property = closed(property.take()));
        schema["required"] = properties.keys().cloned().collect();
        schema["additionalProperties"] = false.into();
    }
    if let Some(members) = schema.as_object_mut() {
        members.retain(|key, _| !matches!(key.as_str(), "description" | "default"));
    }
    schema
}
