//! Settings for the curator, confidence, transcripts, and the folders for skills and reflections.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Glob, Time};

/// The `[curator]` table.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Curator {
    /// Whether a long-running process runs a curator pass in every active tenant at each interval, like
    /// `serve --curator`.
    pub enabled: bool,
    /// The time between scheduled passes, in seconds (`--interval-secs`).
    pub interval_secs: u64,
    /// The most steps that one pass tries (`--max-ops`).
    pub max_ops: usize,
    /// The curator works only in these namespaces and those below them (`--include-namespace`). By default it
    /// works in all.
    pub include_namespaces: Vec<String>,
    /// The curator skips these namespaces and those below them (`--exclude-namespace`).
    pub exclude_namespaces: Vec<String>,
    /// Whether the curator merges near-duplicates.
    pub merge: bool,
    /// Whether the curator writes reflections, which needs an LLM (`--reflect`).
    pub reflect: bool,
}

impl Default for Curator {
    fn default() -> Self {
        Self {
            enabled: false,
            interval_secs: 3600,
            max_ops: 100,
            include_namespaces: Vec::new(),
            exclude_namespaces: Vec::new(),
            merge: true,
            reflect: false,
        }
    }
}

impl Curator {
    pub fn interval(&self) -> Duration {
        Duration::from_secs(self.interval_secs.clamp(1, 365 * 86_400))
    }
}

/// The `[confidence]` table.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Confidence {
    /// Whether a new memory that has no confidence gets a derived one instead of 1. The inputs are recorded
    /// in `confidence_signals`.
    pub auto: bool,
    /// Whether the derived confidence is recorded beside the given one, in `confidence_signals.shadow`.
    pub shadow: bool,
    /// The share of new memories, from 0 to 1, that `confidence.shadow` samples.
    pub shadow_sample_rate: f64,
    /// Whether recalling a memory halves its confidence for each 30 days since it was created or last
    /// decayed.
    pub decay: bool,
}

impl Default for Confidence {
    fn default() -> Self {
        Self { auto: false, shadow: false, shadow_sample_rate: 1.0, decay: false }
    }
}

/// The `[folders]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Folders {
    /// The folder below which the CLI may read skills, and `ai-memory mcp` may read and write them. If it is
    /// unset, the CLI is unrestricted and `ai-memory mcp` stays below its working folder.
    #[schema(value_type = Option<String>)]
    pub skills_import_root: Option<PathBuf>,
    /// The folder to which reflections are exported under the policy key
    /// `auto_export_reflections_to_filesystem`. Tenants other than `default` get a subfolder named by their
    /// id. If it is unset, a daemon with credentials writes no files, and other processes use
    /// `~/.ai-memory/reflections`.
    #[schema(value_type = Option<String>)]
    pub reflections_dir: Option<PathBuf>,
}

/// The `[transcripts]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Transcripts {
    /// How long a transcript lives before it is archived, in seconds. If it is unset or 0, transcripts are
    /// kept forever.
    default_ttl_secs: Option<u32>,
    /// For how many seconds an archived transcript is kept before garbage collection drops it. The default is
    /// 604800 (7 days).
    archive_grace_secs: Option<u32>,
    /// The Ed25519 public keys whose signatures on captured turns are accepted.
    pub host_keys: Vec<String>,
    /// The settings for particular namespaces, by namespace pattern.
    namespaces: BTreeMap<String, Keeping>,
}

/// The transcript settings for the namespaces that match one pattern.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
struct Keeping {
    /// How long a transcript lives, in seconds, in the namespaces that match the table's name, which is a
    /// pattern such as `"team/*"`. Only the longest matching pattern applies. The default is
    /// `transcripts.default_ttl_secs`, and 0 keeps transcripts forever.
    default_ttl_secs: Option<u32>,
    /// For how many seconds an archived transcript is kept in the matching namespaces. The default is
    /// `transcripts.archive_grace_secs`.
    archive_grace_secs: Option<u32>,
    /// Whether the LLM extracts memories from each transcript in the matching namespaces.
    auto_extract: bool,
}

impl Transcripts {
    /// Returns the settings of the longest pattern that matches the namespace.
    fn of(&self, namespace: &str) -> Keeping {
        let fits =
            |pattern: &str| Glob::try_from(pattern.to_owned()).is_ok_and(|glob| glob.matches_name(namespace));
        let fitting = self.namespaces.iter().filter(|(pattern, _)| fits(pattern));
        fitting.max_by_key(|(pattern, _)| pattern.len()).map(|(_, own)| own.clone()).unwrap_or_default()
    }

    /// Returns when a transcript stored at `now` is archived, or `None` if it never is.
    pub fn expiry(&self, namespace: &str, now: Time) -> Option<Time> {
        let seconds = self.of(namespace).default_ttl_secs.or(self.default_ttl_secs).unwrap_or(0);
        (seconds > 0).then(|| now.plus_seconds(seconds.into()))
    }

    /// Returns how long an archived transcript is kept.
    pub fn grace_secs(&self, namespace: &str) -> i64 {
        self.of(namespace).archive_grace_secs.or(self.archive_grace_secs).unwrap_or(7 * 86_400).into()
    }

    pub fn extracts_in(&self, namespace: &str) -> bool {
        self.of(namespace).auto_extract
    }
}
