//! Gives operations access to the LLM. Calls are limited by the request's deadline and the tenant's budget,
//! secrets are kept out of prompts, and stored text is passed only as data.

pub mod budget;
mod prompt;

use std::collections::HashSet;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Fields, estimate_tokens, rules, secrets};
use ai_memory_core::step;
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_ml::llm::{Client, Failure, reply};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;
use utoipa::ToSchema;

use crate::app::{RequestContext, TypeSchema};

pub use prompt::{Prompt, excerpt, gist, gist_of};

/// One request's handle on the LLM. All calls through it share one deadline.
pub struct Assistant<'a> {
    ctx: &'a RequestContext,
    deadline: Instant,
    /// The tenant's own instructions, which are added to each prompt's role.
    instructions: Option<String>,
}

impl<'a> Assistant<'a> {
    /// Returns a handle on the LLM, or `None` if no LLM is configured.
    pub fn if_configured(ctx: &'a RequestContext) -> Option<Self> {
        ctx.app.llm.as_ref().map(|_| Self {
            ctx,
            deadline: Instant::now() + ctx.app.config.llm.timeout(),
            instructions: None,
        })
    }

    /// Has the LLM extract by the `given` instructions, or else by those in the namespace's policy.
    pub fn extracting_in(self, namespace: &str, given: Option<&str>) -> Self {
        let instructions = given.or(self.ctx.caller.acl.standards.extraction_instructions(namespace));
        Self { instructions: instructions.map(secrets::sanitize), ..self }
    }

    pub fn required(ctx: &'a RequestContext) -> Result<Self> {
        Self::if_configured(ctx).ok_or_else(no_llm_error)
    }

    /// Whether a memory may be sent to the LLM. The back end may be run by a third party, or be a proxy for
    /// one, so a `secret` memory is sent only if `llm.send_secret` is set.
    pub fn may_read(&self, fields: &Fields) -> bool {
        !fields.is_secret() || self.ctx.app.config.llm.send_secret
    }

    pub fn require_may_read(&self, fields: &Fields) -> Result<()> {
        self.may_read(fields).then_some(()).ok_or_else(secret_withheld_error)
    }

    pub fn client(&self) -> Result<&'a Client> {
        let unusable = |why| Error::new(Code::Unavailable, format!("the LLM is not set up: {why}"));
        self.ctx.app.llm.as_ref().ok_or_else(no_llm_error)?.client().map_err(unusable)
    }

    /// Asks the LLM for a single text. The prompt must request a reply of the form `{"text": ...}`.
    pub async fn ask_for_text(&self, prompt: Prompt) -> Result<String> {
        #[derive(serde::Deserialize, ToSchema)]
        struct Reply {
            text: String,
        }
        validate_content(&self.ask::<Reply>(prompt).await?.text)
    }

    /// Sends a prompt to the LLM, charges the tokens to the tenant's budget, and decodes the reply as `T`.
    pub async fn ask<T: DeserializeOwned + ToSchema>(&self, prompt: Prompt) -> Result<T> {
        if !self.ctx.app.config.llm.send_secret && prompt::has_a_secret_memory(&prompt.data) {
            return Err(secret_withheld_error());
        }
        let client = self.client()?;
        let mut chat = prompt.into_chat(to_strict_schema(TypeSchema::of::<T>().flat().into()));
        if let Some(instructions) = &self.instructions {
            chat.system += "\n\nThe owner of this memory says what is worth keeping. Where that differs from the above, it holds:\n";
            chat.system += instructions;
        }
        if Instant::now() >= self.deadline {
            return Err(llm_error("the request's time for it is used up".to_owned()));
        }
        let estimate = (estimate_tokens(&chat.system) + estimate_tokens(&chat.user)) as u64;
        let reservation = budget::reserve(self.ctx, estimate).await?;
        let completion = client.complete(&chat, self.deadline).instrument(step!("llm")).await;
        let spent = completion.as_ref().map_or(0, |completion| {
            completion.tokens.unwrap_or(estimate + estimate_tokens(&completion.text) as u64)
        });
        reservation.settle(self.ctx, spent).await;

        let outcome = completion.and_then(|completion| reply::read(&completion, &chat.schema));
        METRICS.llm_tokens.with_label_values(&[chat.task]).inc_by(spent);
        METRICS
            .llm_requests
            .with_label_values(&[chat.task, if outcome.is_ok() { "ok" } else { "failed" }])
            .inc();
        outcome
            .inspect_err(|why| tracing::warn!("the LLM failed at `{}`: {why}", chat.task))
            .map_err(llm_error)
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Setback)]
pub struct LlmOutcome {
    /// The reason that the LLM step was skipped. The rest of the request completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm_error: Option<String>,
}

impl LlmOutcome {
    /// Returns the value of a successful outcome. Otherwise it records the error's message, unless an earlier
    /// error is already recorded.
    pub fn ok_or_record<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.llm_error.get_or_insert(error.message)).ok()
    }
}

/// Fails if `text` would be redacted in a prompt. The LLM would not see all of such a text, so its reply must
/// not replace the text.
pub fn require_unredacted(field: &str, text: &str) -> Result<()> {
    let problem =
        "has what may be a secret, which the LLM is not shown, so its words cannot take the text's place";
    rules::require(secrets::sanitize(text) == text, field, problem)
}

/// Cleans a list from the LLM: trims the items, and drops duplicates and placeholders such as the `...` from
/// the prompt's example.
pub fn clean_list(texts: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let trimmed = texts.iter().map(|text| text.trim().to_owned());
    trimmed.filter(|text| text.contains(char::is_alphanumeric) && seen.insert(text.to_lowercase())).collect()
}

/// Checks that a text from the LLM is valid as a memory's content, and trims it.
pub fn validate_content(text: &str) -> Result<String> {
    rules::content(text).map_err(|why| llm_error(format!("its {}", why.message)))?;
    Ok(text.trim().to_owned())
}

fn secret_withheld_error() -> Error {
    Error::forbidden(
        "a memory that is classified `secret` is not sent to the LLM, unless the operator sets llm.send_secret",
    )
}

pub fn no_llm_error() -> Error {
    Error::new(Code::Unavailable, "this needs an LLM; use --tier smart, or set AI_MEMORY_LLM_BACKEND")
}

/// Builds the error for a failed LLM call. It is also used for a reply that has the right shape but makes no
/// sense.
pub fn llm_error(why: Failure) -> Error {
    Error::new(Code::ModelFailed, format!("the LLM failed: {why}"))
}

/// Converts a schema to the form that servers with strict structured output demand: every property is
/// required, and no others are allowed.
fn to_strict_schema(mut schema: Value) -> Value {
    if let Some(items) = schema.get_mut("items") {
        *items = to_strict_schema(items.take());
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            *property = to_strict_schema(property.take());
        }
        schema["required"] = properties.keys().cloned().collect();
        schema["additionalProperties"] = false.into();
    }
    if let Some(members) = schema.as_object_mut() {
        members.retain(|key, _| !matches!(key.as_str(), "description" | "default"));
    }
    schema
}
