//! Which language model to ask, and how much may be asked of it.

use serde::Serialize;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;
use utoipa::ToSchema;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use url::Url;

use super::environment::foreign;
use super::models::key_from;
use super::providers::{self, Api, Provider};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Llm {
    /// Checked when the model is first needed, so that a slip here keeps nobody from their memories.
    pub(super) backend: Option<String>,
    pub(super) model: Option<String>,
    pub(super) base_url: Option<String>,
    /// The flat key `ollama_url`, which no other back end must be sent to.
    #[serde(skip)]
    pub(super) ollama_url: Option<String>,
    #[serde(skip)]
    pub(super) api_key: Option<String>,
    #[serde(rename = "api_key")]
    inline_key: Option<String>,
    api_key_env: Option<String>,
    #[schema(value_type = Option<String>)]
    api_key_file: Option<PathBuf>,
    pub(super) timeout_secs: u64,
    pub max_retries: u32,
    pub max_output_tokens: usize,
    pub(super) daily_tokens: u64,
    /// By name, those with another daily budget.
    tenants: HashMap<String, u64>,
    pub expand_queries: bool,
    pub rerank: bool,
    /// Whether it is shown memories that are classified `secret`.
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
            send_secret: false,
        }
    }
}

/// It has no `Debug`, so that no log can show the key.
pub struct Endpoint {
    pub provider: &'static Provider,
    /// Of the route for chats.
    pub url: Url,
    /// A server with one model needs no name for it.
    pub model: Option<String>,
    pub key: Option<String>,
}

impl Endpoint {
    pub fn name(&self) -> String {
        self.model.iter().fold(self.provider.name.to_owned(), |provider, model| format!("{provider}:{model}"))
    }
}

impl Llm {
    /// Whether it was set up for us. Variables that other programs read too do not count: they must
    /// not be enough to send memories anywhere.
    pub fn is_named(&self) -> bool {
        self.backend.is_some() || self.base_url.is_some() || providers::AI_REVIEW.is_in_environment()
    }

    pub(super) fn is_off(&self) -> bool {
        self.backend.as_deref() == Some("none")
    }

    /// All that one request may spend on the model, with its retries.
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

    pub fn endpoint(&self) -> Result<Endpoint> {
        if self.inline_key.is_some() {
            bail!("[llm] api_key is refused; name the key with api_key_env or api_key_file");
        }
        let provider = self.provider()?;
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
        Ok(Endpoint { provider, url: chat_url(provider.api, &base)?, model, key })
    }
}

/// Takes a base URL as people write it: with the route already on it, or for Ollama, as a bare host.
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
    // Ollama's variable also tells its server where to listen.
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
