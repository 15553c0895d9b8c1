//! Which models to use, and where they come from.

use serde::Serialize;
use std::path::PathBuf;
use utoipa::ToSchema;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::environment::foreign;
use crate::{files, string_enum};

const DEFAULT_EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";
const DEFAULT_RERANKER: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";

string_enum! {
    /// Which models recall may use.
    #[derive(Default)]
    FeatureTier { Keyword, #[default] Semantic, Smart, Autonomous }
}

#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Backend {
    #[default]
    Local,
    Ollama,
    Openai,
    Lmstudio,
    Vllm,
    OpenaiCompatible,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Embeddings {
    pub backend: Backend,
    pub(super) model: Option<String>,
    #[serde(alias = "url")]
    pub(super) base_url: Option<String>,
    #[serde(skip)]
    pub(super) api_key: Option<String>,
    api_key_env: Option<String>,
    #[schema(value_type = Option<String>)]
    api_key_file: Option<PathBuf>,
    /// Asks a remote model that can shorten its vectors to do so.
    pub dim: Option<usize>,
    #[schema(value_type = Option<String>)]
    pub(super) models_dir: Option<PathBuf>,
    pub offline: bool,
    pub threads: Option<usize>,
    /// Whether a remote embedder is sent memories that are classified `secret`.
    pub send_secret: bool,
}

impl Embeddings {
    pub fn model(&self) -> String {
        let default = match self.backend {
            Backend::Local => DEFAULT_EMBEDDER,
            // `Config::check` has made sure that a vendor's model is named.
            _ => "nomic-embed-text",
        };
        self.full_name(self.model.as_deref().unwrap_or(default))
    }

    /// Spells out the short names, among them those of ai-memory 0.10.
    pub fn full_name(&self, model: &str) -> String {
        let full = match model.trim() {
            remote if self.backend != Backend::Local => remote,
            "mini_lm_l6_v2" | "all-MiniLM-L6-v2" => DEFAULT_EMBEDDER,
            "multilingual" => "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            // A choice of model is kept in the database, for processes in other folders.
            path if path.starts_with('.') => {
                return std::path::absolute(path)
                    .map_or_else(|_| path.into(), |path| path.display().to_string());
            }
            other => other,
        };
        full.to_owned()
    }

    pub fn base_url(&self) -> Result<&str> {
        let usual = match self.backend {
            Backend::Ollama => Some("http://localhost:11434"),
            Backend::Openai => Some("https://api.openai.com/v1"),
            Backend::Lmstudio => Some("http://localhost:1234/v1"),
            Backend::Vllm => Some("http://localhost:8000/v1"),
            Backend::Local | Backend::OpenaiCompatible => None,
        };
        let url = self.base_url.as_deref().or(usual).context("set AI_MEMORY_EMBED_BASE_URL")?;
        Ok(url.trim_end_matches('/'))
    }

    pub fn api_key(&self) -> Result<Option<String>> {
        // OpenAI's key goes to OpenAI alone.
        let is_openai = self.backend == Backend::Openai && self.base_url.is_none();
        let key = key_from(&self.api_key, &self.api_key_env, &self.api_key_file)?;
        Ok(key.or_else(|| foreign("OPENAI_API_KEY").filter(|_| is_openai)))
    }

    pub fn models_dir(&self) -> Result<PathBuf> {
        let default = || Some(dirs::cache_dir()?.join("ai-memory/models"));
        let folder = self.models_dir.as_ref().map(files::expand_home).or_else(default);
        folder.context("no home folder to keep models in; set AI_MEMORY_MODELS_DIR")
    }
}

/// The first of a key itself, the name of its variable, and its file.
pub(super) fn key_from(
    key: &Option<String>,
    variable: &Option<String>,
    file: &Option<PathBuf>,
) -> Result<Option<String>> {
    Ok(match (key, variable, file) {
        (Some(key), ..) => Some(key.clone()),
        (_, Some(name), _) => Some(foreign(name).with_context(|| format!("api_key_env: {name} is not set"))?),
        (_, _, Some(file)) => Some(files::read_secret(&files::expand_home(file))?),
        _ => None,
    })
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Reranker {
    /// Unset, the autonomous tier reranks and the others do not.
    pub enabled: Option<bool>,
    pub(super) model: Option<String>,
}

impl Reranker {
    pub fn model(&self) -> &str {
        match self.model.as_deref() {
            None | Some("ms-marco-MiniLM-L-6-v2" | "ms-marco-MiniLM-L6-v2") => DEFAULT_RERANKER,
            Some(other) => other,
        }
    }
}
