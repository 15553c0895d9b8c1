//! The `[llm]` settings: which language model is used, and the limits on its use.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::environment::foreign;
use super::models::key_from;
use super::providers::{self, Api, Provider};

/// The `[llm]` table.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Llm {
    /// The LLM back end: `ollama`, `lmstudio`, `vllm`, `llama.cpp`, `openai-compatible`, `openai`,
    /// `anthropic`, `gemini`, `xai`, `deepseek`, `kimi`, `qwen`, `mistral`, `groq`, `together`, `cerebras`,
    /// `openrouter` or `fireworks`, or your own agent: `claude-code`, `codex` or `gemini-cli`.
    /// Setting it turns the LLM on in any tier, and `none` turns it off. If it
    /// is unset, it is inferred from `base_url` or other programs' variables, or else is `ollama`.
    pub(super) backend: Option<String>,
    /// The model's name, which hosted back ends require. Ollama's default is `gemma3:4b`. The older key
    /// `llm_model` also works.
    pub(super) model: Option<String>,
    /// The back end's URL, which is its usual one by default. Setting it turns the LLM on in any tier. The
    /// older key `ollama_url` also gives Ollama's URL.
    pub(super) base_url: Option<String>,
    /// The flat key `ollama_url`. It is kept apart from `base_url` so that no other back end's requests go
    /// there.
    #[serde(skip)]
    pub(super) ollama_url: Option<String>,
    #[serde(skip)]
    pub(super) api_key: Option<String>,
    /// This key is refused, to keep the secret out of the file. Use `api_key_env`, `api_key_file` or
    /// `AI_MEMORY_LLM_API_KEY` instead.
    #[serde(rename = "api_key")]
    inline_key: Option<String>,
    /// The name of the variable that holds the LLM's API key. `AI_MEMORY_LLM_API_KEY` overrides it. If no key
    /// is given, the vendor's usual variable is read.
    api_key_env: Option<String>,
    /// A file that holds the LLM's API key. It is read only if `api_key_env` is unset.
    #[schema(value_type = Option<String>)]
    api_key_file: Option<PathBuf>,
    /// The seconds allowed for all the LLM calls of one request, including retries. A daemon still ends a
    /// request after 60 seconds.
    pub(super) timeout_secs: u64,
    /// How many times an LLM call is retried after a 408, 429, 5xx or broken connection.
    pub max_retries: u32,
    /// The longest reply, in tokens. A reply that is cut off counts as a failure.
    pub max_output_tokens: usize,
    /// Each tenant's budget of input and output tokens per UTC day, at each site. 0 removes the limit.
    pub(super) daily_tokens: u64,
    /// Daily token budgets by tenant name, which override `llm.daily_tokens`. 0 removes a tenant's limit.
    tenants: HashMap<String, u64>,
    /// Whether recall has the LLM add search terms by default (`expand`).
    pub expand_queries: bool,
    /// Whether recall has the LLM rerank results by default (`llm_rerank`).
    pub rerank: bool,
    /// Whether the LLM judges the few memories that a new one may replace, and links those that it does.
    pub judge_replacements: bool,
    /// Whether the LLM may see memories that are classified `secret`.
    pub send_secret: bool,
}

impl Default for Llm {
    fn default() -> Self {
        Self {
            backend: None,
            model: None,
            base_url: None,
            ollama_url: None,
            api_key: None,
            inline_key: None,
            api_key_env: None,
            api_key_file: None,
            timeout_secs: 30,
            max_retries: 2,
            max_output_tokens: 4096,
            daily_tokens: 5_000_000,
            tenants: HashMap::new(),
            expand_queries: false,
            rerank: false,
            judge_replacements: true,
            send_secret: false,
        }
    }
}

/// The resolved address, model and key of an LLM. It does not implement `Debug`, so that no log can show the
/// key.
pub struct Endpoint {
    pub provider: &'static Provider,
    /// The URL of the chat route. A back end that is a program has none.
    pub url: Option<Url>,
    /// The model's name, which a server with only one model does not need.
    pub model: Option<String>,
    pub key: Option<String>,
}

impl Endpoint {
    pub fn name(&self) -> String {
        self.model.iter().fold(self.provider.name.to_owned(), |provider, model| format!("{provider}:{model}"))
    }
}

impl Llm {
    /// Whether an LLM was configured for this program in particular. Variables that other programs read too
    /// do not count, because they must not be enough to send memories anywhere.
    pub fn is_named(&self) -> bool {
        self.backend.is_some() || self.base_url.is_some() || providers::AI_REVIEW.is_in_environment()
    }

    pub(super) fn is_off(&self) -> bool {
        self.backend.as_deref() == Some("none")
    }

    /// Returns the total time that one request may spend on the model, including retries.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_secs.clamp(1, 86_400))
    }

    pub fn budget_of(&self, tenant: &str) -> Option<u64> {
        Some(self.tenants.get(tenant).copied().unwrap_or(self.daily_tokens)).filter(|tokens| *tokens > 0)
    }

    fn provider(&self) -> Result<&'static Provider> {
        let has_a_path = |url: &str| Url::parse(url).is_ok_and(|url| url.has_host() && url.path() != "/");
        match (&self.backend, &self.base_url) {
            (Some(name), _) => providers::named(name),
            (None, Some(url)) => {
                providers::named(if has_a_path(url) { "openai-compatible" } else { "ollama" })
            }
            (None, None) => providers::in_environment().map_or_else(|| providers::named("ollama"), Ok),
        }
    }

    /// Resolves and validates the settings. This happens only when the model is first needed, so that a
    /// mistake in `[llm]` does not block access to memories.
    pub fn endpoint(&self) -> Result<Endpoint> {
        if self.inline_key.is_some() {
            bail!("[llm] api_key is refused; name the key with api_key_env or api_key_file");
        }
        let provider = self.provider()?;
        if matches!(provider.api, Api::Program(_)) {
            return Ok(Endpoint { provider, url: None, model: self.model.clone(), key: None });
        }
        let [url_variable, model_variable] = provider.variables.map_or([None, None], |it| it.map(foreign));
        let flat = self.ollama_url.clone().filter(|_| provider.api == Api::Ollama);
        let base = self.base_url.clone().or(url_variable).or(flat).or(provider.base_url.map(Into::into));
        let model = self.model.clone().or(model_variable).or(provider.model.map(Into::into));
        ensure!(model.is_some() || provider.keys.is_empty(), "set AI_MEMORY_LLM_MODEL for {}", provider.name);

        let key = key_from(&self.api_key, &self.api_key_env, &self.api_key_file)?;
        let key = key.or_else(|| provider.keys.iter().find_map(|name| foreign(name)));
        let base = base.context("set AI_MEMORY_LLM_BASE_URL")?;
        if let ([variable, ..], None) = (provider.keys, &key) {
            ensure!(provider.base_url != Some(&base), "set {variable} or AI_MEMORY_LLM_API_KEY");
        }
        Ok(Endpoint { provider, url: Some(chat_url(provider.api, &base)?), model, key })
    }
}

/// Builds the URL of the chat route. The base URL may already end in that route or, for Ollama, be a bare
/// host.
fn chat_url(api: Api, base: &str) -> Result<Url> {
    const OLLAMA_PORT: u16 = 11434;
    let is_bare = api == Api::Ollama && !base.contains("://");
    let text = match (is_bare, base.starts_with(':')) {
        (true, true) => format!("http://localhost{base}"),
        (true, false) => format!("http://{base}"),
        (false, _) => base.to_owned(),
    };
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.context("the LLM's base URL must start with http:// or https://")?;
    if is_bare && url.port().is_none() && !base.ends_with(":80") {
        url.set_port(Some(OLLAMA_PORT)).ok();
    }
    // `OLLAMA_HOST` also tells Ollama's server where to listen, so it may hold a wildcard address.
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
        url.set_host(Some("localhost"))?;
    }
    let path = url.path().trim_end_matches('/');
    url.set_path(&match api {
        Api::Ollama => {
            let root = ["/api/chat", "/api", "/v1"].iter().find_map(|end| path.strip_suffix(end));
            format!("{}/api/chat", root.unwrap_or(path))
        }
        _ => format!("{}/chat/completions", path.trim_end_matches("/chat/completions")),
    });
    Ok(url)
}
