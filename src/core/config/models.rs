//! Settings for the embedder and the reranker: which models are used, and where they come from.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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

/// The `[embeddings]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Embeddings {
    /// Where the embedder runs: in this process (`local`), or on a server of the named kind.
    pub backend: Backend,
    /// For the local back end, this is `owner/model`, `multilingual`, or a folder (starting with `/`, `.` or
    /// `~`), and the default is `sentence-transformers/all-MiniLM-L6-v2`. For a remote one, it is the
    /// server's name for the model, which is required for `openai` and otherwise defaults to
    /// `nomic-embed-text`.
    pub(super) model: Option<String>,
    /// The remote embedder's URL, including `/v1` except for Ollama. The default is the back end's usual URL,
    /// but `openai-compatible` has none. The key may also be spelt `url`.
    #[serde(alias = "url")]
    pub(super) base_url: Option<String>,
    #[serde(skip)]
    pub(super) api_key: Option<String>,
    /// The name of a variable that holds the remote embedder's key. The `openai` back end with no `base_url`
    /// also reads `OPENAI_API_KEY`.
    api_key_env: Option<String>,
    /// A file that holds the remote embedder's key. It is read only if `api_key_env` is unset.
    #[schema(value_type = Option<String>)]
    api_key_file: Option<PathBuf>,
    /// The vector length to ask of a remote model that can shorten its vectors, sent as `dimensions`. If it
    /// is unset, the model's own length is used.
    pub dim: Option<usize>,
    /// The folder that holds local models, in `owner/model/` folders. The default is `ai-memory/models` in
    /// the user's cache folder.
    #[schema(value_type = Option<String>)]
    pub(super) models_dir: Option<PathBuf>,
    /// If true, models are never downloaded.
    pub offline: bool,
    /// The number of threads for local models. The default is the number of cores, up to 8.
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

    /// Expands a model's short name, including the names that ai-memory 0.10 used.
    pub fn full_name(&self, model: &str) -> String {
        let full = match model.trim() {
            remote if self.backend != Backend::Local => remote,
            "mini_lm_l6_v2" | "all-MiniLM-L6-v2" => DEFAULT_EMBEDDER,
            "multilingual" => "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
            // Make the path absolute, because the choice of model is saved in the database and read by
            // processes in other folders.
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

/// Returns an API key from the first source that is given: the key itself, a variable's name, or a file.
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

/// The `[reranker]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Reranker {
    /// Whether a cross-encoder reranks results. If it is unset, one does only in the `autonomous` tier.
    pub enabled: Option<bool>,
    /// The cross-encoder, as `owner/model` or a folder. The default is `cross-encoder/ms-marco-MiniLM-L6-v2`.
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
