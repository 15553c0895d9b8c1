//! Settings. A flag beats a variable, which beats `config.toml`.

mod audit;
mod auth;
pub mod chats;
mod coordination;
mod environment;
mod federation;
mod hooks;
mod knowledge;
mod limits;
mod llm;
mod login;
mod models;
mod network;
mod permissions;
mod profile;
pub mod project;
mod providers;
pub mod reference;
mod sessions;
mod store;
pub mod upgrade;
mod webhooks;

use serde::Serialize;
use std::path::{Path, PathBuf};
use utoipa::ToSchema;

use anyhow::Context;
use serde::Deserialize;

use crate::files;
use crate::model::secrets::ScreenMode;
use crate::model::{DEFAULT_NAMESPACE, Tier, Time, rules};

pub use audit::Audit;
pub use auth::{Auth, Capabilities, Ceiling, Group, Issuer, is_safe_url};
pub use environment::{secret, variable};
pub use federation::{Federation, Flow, PeerSettings, Share};
pub use hooks::{FailMode, Hook, HookEvent, HookMode, Hooks};
pub use knowledge::{Confidence, Curator, Transcripts};
pub use limits::{Limits, Quotas};
pub use llm::{Endpoint, Llm};
pub use login::{Login, Secret, Session};
pub use models::{Backend, Embeddings, FeatureTier, Reranker};
pub use network::{Http, Metrics, Remote, Tls};
pub use permissions::{Enforcement, Permissions, RuleDecision};
pub use profile::Profile;
pub use providers::Api;
pub use sessions::{Capture, Sessions};
pub use store::{StoreLocation, store_url_in_its_file};
pub use upgrade::upgrade;
pub use webhooks::Subscriptions;

/// Keys and sections of ai-memory 0.10 that have no effect here. Any other unknown key is likely a slip.
const INERT: [&str; 8] = [
    "schema_version",
    "embeddings.backfill_batch",
    "scoring",
    "logging",
    "audit.enabled",
    "audit.path",
    "audit.retention_days",
    "mcp.allowlist",
];

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Config {
    pub tier: FeatureTier,
    #[schema(value_type = Option<String>)]
    pub db: Option<PathBuf>,
    pub store_url: Option<String>,
    /// A daemon for the CLI and the stdio MCP server to use instead of a local store.
    pub url: Option<String>,
    pub api_key: Option<String>,
    /// The tenant in which an operator acts, by name or id.
    pub tenant: Option<String>,
    pub remote: Remote,
    pub auth: Auth,
    pub tls: Tls,
    pub federation: Federation,
    pub capabilities: Capabilities,
    pub audit: Audit,
    pub permissions: Permissions,
    pub hooks: Hooks,
    pub coordination: coordination::Coordination,
    pub subscriptions: Subscriptions,
    pub storage: Storage,
    pub ttl: Ttl,
    pub limits: Limits,
    pub index: Index,
    pub embeddings: Embeddings,
    pub reranker: Reranker,
    pub llm: Llm,
    /// Whether the LLM tags each store, and judges it against its neighbours.
    pub autonomous_hooks: bool,
    pub curator: Curator,
    pub confidence: Confidence,
    pub transcripts: Transcripts,
    pub folders: knowledge::Folders,
    pub sessions: Sessions,
    pub capture: Capture,
    pub http: Http,
    pub metrics: Metrics,
    pub mcp: Mcp,
    pub identity: Identity,
    pub attestation: Attestation,
    pub admin: Admin,
    /// What `ai-memory login` saved, for whichever daemon.
    #[serde(skip)]
    login: Option<Result<Login, String>>,
    #[serde(skip)]
    has_key_in_a_variable: bool,
    #[serde(skip)]
    ignores_store_variables: bool,
    // Older spellings of keys of `[storage]`, `[llm]` and `[embeddings]`.
    llm_model: Option<String>,
    ollama_url: Option<String>,
    embedding_model: Option<String>,
    default_namespace: Option<String>,
    archive_on_gc: Option<bool>,
    archive_max_days: Option<u32>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Storage {
    pub default_namespace: Option<String>,
    archive_on_gc: Option<bool>,
    archive_max_days: Option<u32>,
    pub secret_screen_mode: ScreenMode,
}

impl Storage {
    /// For a write that names none.
    pub fn namespace(&self) -> &str {
        self.default_namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    pub fn archives(&self) -> bool {
        self.archive_on_gc.unwrap_or(true)
    }

    /// After how long GC drops an archived memory, if ever.
    pub fn archive_days(&self) -> Option<u32> {
        self.archive_max_days.filter(|days| *days > 0)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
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

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Index {
    #[schema(value_type = Option<String>)]
    pub dir: Option<PathBuf>,
    /// The number of changed rows at which the snapshot is advanced.
    pub max_tail: usize,
    pub memory_budget_mb: usize,
    /// The most memories whose vectors a query reads one by one.
    pub max_exact_scan: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self { dir: None, max_tail: 500, memory_budget_mb: 1024, max_exact_scan: 150_000 }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Mcp {
    #[schema(value_type = String)]
    pub profile: Profile,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Identity {
    pub agent_id: Option<String>,
    #[schema(value_type = Option<String>)]
    key_dir: Option<PathBuf>,
    /// Instead of the site's key in the folder. Replicas share it.
    #[schema(value_type = Option<String>)]
    pub site_key_file: Option<PathBuf>,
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

#[derive(Clone, Serialize, Deserialize, ToSchema)]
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

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Admin {
    pub agent_ids: Vec<String>,
}

impl Config {
    /// Reads the given file, or else the user's if there is one, then the login, then the environment.
    pub fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let is_named = file.is_some();
        let file = match file {
            Some(file) => Some(files::expand_home(file)),
            None if environment::switch("NO_CONFIG")? == Some(true) => None,
            None => users_file(),
        };
        let beside = file.as_ref().map(|file| file.with_file_name("hooks.toml")).filter(|file| file.exists());
        let file = file.filter(|file| is_named || file.exists());
        let mut config = file.as_deref().map(Self::read).transpose()?.unwrap_or_default();
        if let Some(file) = variable("HOOKS_FILE").map(files::expand_home).or(beside) {
            config.hooks.read(&file)?;
        }
        config.adopt_login();
        environment::apply(&mut config)?;
        config.check()?;
        Ok(config)
    }

    fn read(file: &Path) -> anyhow::Result<Self> {
        let mut config: Self = read_toml(file, |key| {
            if !INERT.contains(&key) {
                tracing::warn!("{}: `{key}` is no setting, and has no effect", file.display());
            }
        })?;
        config.federation.file = Some(std::path::absolute(file)?);
        let storage = &mut config.storage;
        storage.default_namespace = storage.default_namespace.take().or(config.default_namespace.take());
        storage.archive_on_gc = storage.archive_on_gc.or(config.archive_on_gc);
        storage.archive_max_days = storage.archive_max_days.or(config.archive_max_days);
        config.embeddings.model = config.embeddings.model.take().or(config.embedding_model.take());
        config.llm.model = config.llm.model.take().or(config.llm_model.take());
        config.llm.ollama_url = config.ollama_url.take();
        Ok(config)
    }

    pub fn has_llm(&self) -> bool {
        !self.llm.is_off() && (self.tier >= FeatureTier::Smart || self.llm.is_named())
    }

    fn check(&self) -> crate::error::Result<()> {
        if let Some(namespace) = &self.storage.default_namespace {
            rules::namespace("default_namespace", namespace)?;
        }
        let has_usable_key = self.api_key.as_ref().is_none_or(|key| !key.trim().is_empty());
        rules::require(has_usable_key, "api_key", "must not be blank; remove it to run without a key")?;
        self.auth.check()?;
        let is_hosted = self.embeddings.backend == Backend::Openai && self.tier != FeatureTier::Keyword;
        let advice =
            "the openai back end has no default; set AI_MEMORY_EMBED_MODEL, as to text-embedding-3-small";
        rules::require(!is_hosted || self.embeddings.model.is_some(), "embeddings.model", advice)?;
        let is_a_share = (0.0..=1.0).contains(&self.confidence.shadow_sample_rate);
        rules::require(is_a_share, "shadow_sample_rate", "must be from 0 to 1")?;
        rules::require(self.coordination.max_lease_secs > 0, "max_lease_secs", "must be at least 1")?;
        let can_be_required = self.hooks.required_events.iter().all(|event| event.decides());
        rules::require(can_be_required, "required_events", "only a `pre_` event can be required")?;
        let has_usable_secret =
            self.hooks.subscription.hmac_secret.as_ref().is_none_or(|it| !it.trim().is_empty());
        rules::require(has_usable_secret, "hmac_secret", "must not be blank")?;
        rules::require(self.limits.db_connections >= 2, "db_connections", "must be at least 2")?;
        rules::require(self.limits.max_page_size > 0, "max_page_size", "must be at least 1")
    }
}

fn read_toml<T: serde::de::DeserializeOwned>(file: &Path, unknown: impl Fn(&str)) -> anyhow::Result<T> {
    let text = files::read_text(file)?;
    let parsed = toml::Deserializer::parse(&text)
        .and_then(|document| serde_ignored::deserialize(document, |key| unknown(&key.to_string())));
    parsed.map_err(|error| {
        anyhow::anyhow!("{}, {}", file.display(), blame(&text, error.span(), error.message()))
    })
}

/// The parser's own report quotes the line, which may hold a key.
fn blame(text: &str, span: Option<std::ops::Range<usize>>, problem: &str) -> String {
    let before = span.and_then(|span| text.get(..span.start)).unwrap_or_default();
    format!("line {}: {problem}", before.matches('\n').count() + 1)
}

pub fn users_file() -> Option<PathBuf> {
    Some(folder()?.join("config.toml"))
}

fn folder() -> Option<PathBuf> {
    let from_xdg = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(from_xdg.or_else(|| Some(dirs::home_dir()?.join(".config")))?.join("ai-memory"))
}
