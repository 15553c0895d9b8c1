//! Settings. A flag beats a variable, which beats `config.toml`.

mod environment;
mod models;
mod profile;
mod store;

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;

pub use environment::variable;
pub use models::{Backend, Embeddings, FeatureTier, Reranker};
pub use profile::Profile;
pub use store::StoreLocation;

use crate::files;
use crate::model::secrets::ScreenMode;
use crate::model::{Tier, Time, rules};

/// Keys and sections of ai-memory 0.10 that have no effect here. Any other unknown key is likely a slip.
const INERT: [&str; 15] = [
    "schema_version",
    "autonomous_hooks",
    "llm_model",
    "ollama_url",
    "llm",
    "embeddings.backfill_batch",
    "scoring",
    "permissions",
    "hooks",
    "subscriptions",
    "transcripts",
    "capabilities",
    "logging",
    "audit",
    "mcp.allowlist",
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub tier: FeatureTier,
    pub db: Option<PathBuf>,
    pub store_url: Option<String>,
    /// A daemon for the CLI and the stdio MCP server to use instead of a local store.
    pub url: Option<String>,
    pub api_key: Option<String>,
    pub storage: Storage,
    pub ttl: Ttl,
    pub limits: Limits,
    pub index: Index,
    pub embeddings: Embeddings,
    pub reranker: Reranker,
    pub http: Http,
    pub mcp: Mcp,
    pub identity: Identity,
    pub attestation: Attestation,
    pub admin: Admin,
    #[serde(skip)]
    ignores_store_variables: bool,
    // Older spellings of keys of `[storage]` and `[embeddings]`.
    embedding_model: Option<String>,
    default_namespace: Option<String>,
    archive_on_gc: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Storage {
    pub default_namespace: Option<String>,
    archive_on_gc: Option<bool>,
    pub archive_max_days: Option<u32>,
    pub secret_screen_mode: ScreenMode,
}

impl Storage {
    pub fn archives(&self) -> bool {
        self.archive_on_gc.unwrap_or(true)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Ttl {
    short_ttl_secs: u32,
    mid_ttl_secs: u32,
    long_ttl_secs: u32,
    short_extend_secs: u32,
    mid_extend_secs: u32,
    pub access_fold_interval_secs: u64,
    pub gc_interval_secs: u64,
}

impl Default for Ttl {
    fn default() -> Self {
        Self {
            short_ttl_secs: 6 * 3600,
            mid_ttl_secs: 7 * 86_400,
            long_ttl_secs: 0,
            short_extend_secs: 3600,
            mid_extend_secs: 86_400,
            access_fold_interval_secs: 60,
            gc_interval_secs: 1800,
        }
    }
}

impl Ttl {
    /// When a memory of this tier, written at `now`, expires.
    pub fn expiry(&self, tier: Tier, now: Time) -> Option<Time> {
        let seconds = match tier {
            Tier::Short => self.short_ttl_secs,
            Tier::Mid => self.mid_ttl_secs,
            Tier::Long => self.long_ttl_secs,
        };
        (seconds > 0).then(|| now.plus_seconds(seconds.into()))
    }

    /// Until when an access at `now` keeps a memory of this tier.
    pub fn extension(&self, tier: Tier, now: Time) -> Option<Time> {
        match tier {
            Tier::Short => Some(now.plus_seconds(self.short_extend_secs.into())),
            Tier::Mid => Some(now.plus_seconds(self.mid_extend_secs.into())),
            Tier::Long => None,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub max_page_size: usize,
    /// 0 lifts the limit.
    pub max_inflight_requests: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_page_size: 1000, max_inflight_requests: 1024 }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Index {
    pub dir: Option<PathBuf>,
    /// The number of changed rows at which the snapshot is advanced.
    pub max_tail: usize,
    pub memory_budget_mb: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self { dir: None, max_tail: 500, memory_budget_mb: 1024 }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Http {
    pub require_api_key: bool,
    pub cors_origins: Vec<String>,
    /// Names besides loopback under which a daemon with no key answers.
    pub allowed_hosts: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Mcp {
    pub profile: Profile,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub agent_id: Option<String>,
    key_dir: Option<PathBuf>,
    /// Keeps this machine's name out of default agent ids.
    pub anonymize_default: bool,
}

impl Identity {
    pub fn set_key_dir(&mut self, folder: PathBuf) {
        self.key_dir = Some(folder);
    }

    pub fn key_dir(&self) -> anyhow::Result<PathBuf> {
        let default = || Some(dirs::config_dir()?.join("ai-memory/keys"));
        let folder = self.key_dir.as_ref().map(files::expand_home).or_else(default);
        folder.context("no home folder to keep keys in; set AI_MEMORY_KEY_DIR")
    }
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Attestation {
    /// Unset, only REST create and bulk need a signature.
    pub require: Option<bool>,
    pub max_clock_skew_secs: u32,
}

impl Default for Attestation {
    fn default() -> Self {
        Self { require: None, max_clock_skew_secs: 300 }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Admin {
    pub agent_ids: Vec<String>,
}

impl Config {
    /// Reads the given file, or else the user's if there is one, and then the environment.
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let file = match file {
            Some(file) => Some(files::expand_home(file)),
            None if environment::switch("NO_CONFIG")? == Some(true) => None,
            None => default_file().filter(|file| file.exists()),
        };
        let mut config = file.as_deref().map(Self::read).transpose()?.unwrap_or_default();
        environment::apply(&mut config)?;
        config.check()?;
        Ok(config)
    }

    fn read(file: &Path) -> anyhow::Result<Self> {
        let text = files::read_text(file)?;
        let warn = |key: serde_ignored::Path| {
            if !INERT.contains(&key.to_string().as_str()) {
                tracing::warn!("{}: `{key}` is no setting, and has no effect", file.display());
            }
        };
        let parsed =
            toml::Deserializer::parse(&text).and_then(|document| serde_ignored::deserialize(document, warn));
        // The parser's own report quotes the line, which may hold the API key.
        let mut config: Self = parsed.map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            anyhow::anyhow!("{}, line {line}: {}", file.display(), error.message())
        })?;
        let storage = &mut config.storage;
        storage.default_namespace = storage.default_namespace.take().or(config.default_namespace.take());
        storage.archive_on_gc = storage.archive_on_gc.or(config.archive_on_gc);
        config.embeddings.model = config.embeddings.model.take().or(config.embedding_model.take());
        Ok(config)
    }

    fn check(&self) -> crate::error::Result<()> {
        if let Some(namespace) = &self.storage.default_namespace {
            rules::namespace("default_namespace", namespace)?;
        }
        let has_usable_key = self.api_key.as_ref().is_none_or(|key| !key.trim().is_empty());
        rules::require(has_usable_key, "api_key", "must not be blank; remove it to run without a key")?;
        rules::require(self.limits.max_page_size > 0, "max_page_size", "must be at least 1")
    }
}

fn default_file() -> Option<PathBuf> {
    let from_xdg = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(from_xdg.or_else(|| Some(dirs::home_dir()?.join(".config")))?.join("ai-memory/config.toml"))
}
