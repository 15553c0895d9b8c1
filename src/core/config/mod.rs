//! The settings of the program. A flag overrides an environment variable, which overrides `config.toml`.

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

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
pub use providers::{AgentProgram, Api};
pub use sessions::{Capture, Sessions};
pub use store::{StoreLocation, store_url_in_its_file};
pub use upgrade::upgrade;
pub use webhooks::Subscriptions;

/// Keys and sections of ai-memory 0.10 that are ignored silently. Any other unknown key is probably a typo,
/// and causes a warning.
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

/// All settings. The doc comment of each key, here and in the nested tables, is its text in the manual.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Config {
    /// Which models are used. `keyword` uses none, `semantic` an embedder, `smart` also an LLM, and
    /// `autonomous` also a cross-encoder that reranks results.
    pub tier: FeatureTier,
    /// The SQLite file. The default is `ai-memory/memory.db` in the user's data folder. `AI_MEMORY_DB`
    /// overrides this key, `store_url` and `url`.
    #[schema(value_type = Option<String>)]
    pub db: Option<PathBuf>,
    /// The URL of a Postgres database (14 or later) to use instead of the SQLite file in `db`.
    /// `AI_MEMORY_STORE_URL_FILE`, then `AI_MEMORY_STORE_URL`, override both this key and `--store-url`.
    pub store_url: Option<String>,
    /// The URL of a daemon for the CLI and `ai-memory mcp` to use instead of a local store. A login saved by
    /// `ai-memory login` overrides this key.
    pub url: Option<String>,
    /// The fleet key, which a daemon accepts from all agents, and the key that a client sends with `--url`.
    /// `AI_MEMORY_API_KEY` overrides it, and `AI_MEMORY_API_KEY_FILE` reads it from a file.
    pub api_key: Option<String>,
    /// The tenant, by name or id, in which the operator acts. If it is unset, that is the tenant `default`.
    /// `restore` refuses to run while it is set.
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
    /// Whether the LLM tags each stored memory and reconciles it with similar ones (synthesis).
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
    /// The login that `ai-memory login` saved, or the error from reading it. It may be for another daemon
    /// than the one in use.
    #[serde(skip)]
    pub login: Option<Result<Login, String>>,
    #[serde(skip)]
    pub has_key_in_a_variable: bool,
    #[serde(skip)]
    pub ignores_store_variables: bool,
    /// The older spelling of `llm.model`, which overrides it.
    pub llm_model: Option<String>,
    /// The older spelling of `llm.base_url`, which overrides it. It applies only to Ollama, and does not turn
    /// the LLM on.
    pub ollama_url: Option<String>,
    /// The older spelling of `embeddings.model`, which overrides it.
    pub embedding_model: Option<String>,
    /// The older spelling of `storage.default_namespace`, which overrides it.
    pub default_namespace: Option<String>,
    /// The older spelling of `storage.archive_on_gc`, which overrides it.
    pub archive_on_gc: Option<bool>,
    /// The older spelling of `storage.archive_max_days`, which overrides it.
    pub archive_max_days: Option<u32>,
}

/// The `[storage]` table: the default namespace, the archive, and screening for secrets.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Storage {
    /// The namespace for memories that are stored without one. If it is unset, that is `global`, or the
    /// project of the repository in which an agent works. The variable overrides the project in a
    /// repository's `.ai-memory.toml`, but this key does not.
    pub default_namespace: Option<String>,
    /// Whether expired and forgotten memories are kept in the archive, as they are by default. If it is off,
    /// `forget` deletes, and garbage collection drops the text of expired memories.
    archive_on_gc: Option<bool>,
    /// Garbage collection drops memories that have been in the archive for this many days. If it is unset or
    /// 0, it never does.
    archive_max_days: Option<u32>,
    /// What happens when a memory contains a secret: the write is refused, the secret is redacted, or nothing
    /// is checked.
    pub secret_screen_mode: ScreenMode,
}

impl Storage {
    /// Returns the namespace for a write that names none.
    pub fn namespace(&self) -> &str {
        self.default_namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    pub fn archives(&self) -> bool {
        self.archive_on_gc.unwrap_or(true)
    }

    /// Returns the days after which garbage collection drops an archived memory, or `None` if it never does.
    pub fn archive_days(&self) -> Option<u32> {
        self.archive_max_days.filter(|days| *days > 0)
    }
}

/// The `[ttl]` table: the lifetime of each tier of memory, and the intervals of the jobs that apply them.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Ttl {
    /// The lifetime of a `short` memory, in seconds. 0 means that it never expires.
    short_ttl_secs: u32,
    /// The lifetime of a `mid` memory, in seconds. 0 means that it never expires.
    mid_ttl_secs: u32,
    /// The lifetime, in seconds, of a `long` memory, which is the tier of a memory stored without one. 0
    /// means that it never expires.
    long_ttl_secs: u32,
    /// For how many seconds a recall keeps alive a `short` memory that has no deadline.
    short_extend_secs: u32,
    /// For how many seconds a recall keeps alive a `mid` memory that has no deadline.
    mid_extend_secs: u32,
    /// How often, in seconds, a process writes its buffered access counts to the store.
    pub access_fold_interval_secs: u64,
    /// How often garbage collection runs, in seconds.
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
    /// Returns when a memory of this tier, written at `now`, expires, or `None` if it never does.
    pub fn expiry(&self, tier: Tier, now: Time) -> Option<Time> {
        let seconds = match tier {
            Tier::Short => self.short_ttl_secs,
            Tier::Mid => self.mid_ttl_secs,
            Tier::Long => self.long_ttl_secs,
        };
        (seconds > 0).then(|| now.plus_seconds(seconds.into()))
    }

    /// Returns the time until which an access at `now` keeps a memory of this tier alive.
    pub fn extension(&self, tier: Tier, now: Time) -> Option<Time> {
        match tier {
            Tier::Short => Some(now.plus_seconds(self.short_extend_secs.into())),
            Tier::Mid => Some(now.plus_seconds(self.mid_extend_secs.into())),
            Tier::Long => None,
        }
    }
}

/// The `[index]` table: the location and size of the search index.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Index {
    /// The folder for the search index, which is a cache and safe to delete. The default is `memory.db.index`
    /// beside a SQLite file, or `ai-memory/index` in the user's cache folder for Postgres.
    #[schema(value_type = Option<String>)]
    pub dir: Option<PathBuf>,
    /// The number of changed rows after which the index's snapshot is advanced.
    pub max_tail: usize,
    /// When the loaded indexes take more than this many MiB of memory, idle tenants' indexes are unloaded.
    pub memory_budget_mb: usize,
    /// When a query can reach more memories than this, meaning is matched approximately instead of by
    /// comparing every vector.
    pub max_exact_scan: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self { dir: None, max_tail: 500, memory_budget_mb: 1024, max_exact_scan: 150_000 }
    }
}

/// The `[mcp]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Mcp {
    /// Which MCP tools are listed: `core`, `graph`, `admin`, `power`, `sessions`, `project` or `full`, or
    /// several profiles and tool families separated by commas. A tool that is not listed can still be called.
    #[schema(value_type = String)]
    pub profile: Profile,
}

/// The `[identity]` table: this process's agent name and signing keys.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Identity {
    /// The agent name under which the CLI and the stdio server act. The default is `host:HOSTNAME`, or
    /// `ai:CLIENT@HOSTNAME` for an MCP client that gives its name.
    pub agent_id: Option<String>,
    /// The end user to whom the CLI and the stdio server are pinned, as by the header `x-user-id`.
    pub user_id: Option<String>,
    /// The folder that holds signing keys. The default is `ai-memory/keys` in the user's config folder.
    #[schema(value_type = Option<String>)]
    key_dir: Option<PathBuf>,
    /// The file with the key that signs the journal, which replicas must share. It holds a PEM key, or 32
    /// random bytes in hex, base64 or raw. The default is `daemon.priv` in the key folder.
    #[schema(value_type = Option<String>)]
    pub site_key_file: Option<PathBuf>,
    /// Whether to keep the machine's name out of default agent ids.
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

/// The `[attestation]` table: the requirements for signed writes.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Attestation {
    /// Whether writes must be signed. If it is unset, only REST create and bulk need a signature.
    pub require: Option<bool>,
    /// By how many seconds a signature's time may differ from the daemon's clock.
    pub max_clock_skew_secs: u32,
}

impl Default for Attestation {
    fn default() -> Self {
        Self { require: None, max_clock_skew_secs: 300 }
    }
}

/// The `[admin]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Admin {
    /// Which callers are admins, among those who only give a name (with the fleet key or no credential).
    pub agent_ids: Vec<String>,
}

impl Config {
    /// Loads the settings from `file`, or else from the user's config file if it exists. The saved login and
    /// then the environment override them.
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

/// Describes a parse error by its line number. The parser's own report quotes the line, which may hold a
/// secret.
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
