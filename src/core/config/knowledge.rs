//! The curator, confidence, transcripts and the folders that derived knowledge may touch.

use serde::Serialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use utoipa::ToSchema;

use serde::Deserialize;

use crate::model::{Glob, Time};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Curator {
    /// Whether a process that stays runs it by itself.
    pub enabled: bool,
    pub interval_secs: u64,
    pub max_ops: usize,
    pub include_namespaces: Vec<String>,
    pub exclude_namespaces: Vec<String>,
    pub merge: bool,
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

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Confidence {
    pub auto: bool,
    pub shadow: bool,
    pub shadow_sample_rate: f64,
    pub decay: bool,
}

impl Default for Confidence {
    fn default() -> Self {
        Self { auto: false, shadow: false, shadow_sample_rate: 1.0, decay: false }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Folders {
    #[schema(value_type = Option<String>)]
    pub skills_import_root: Option<PathBuf>,
    #[schema(value_type = Option<String>)]
    pub reflections_dir: Option<PathBuf>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Transcripts {
    default_ttl_secs: Option<u32>,
    archive_grace_secs: Option<u32>,
    /// The public keys whose signatures on captured turns are taken.
    pub host_keys: Vec<String>,
    /// By pattern.
    namespaces: BTreeMap<String, Keeping>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
struct Keeping {
    default_ttl_secs: Option<u32>,
    archive_grace_secs: Option<u32>,
    auto_extract: bool,
}

impl Transcripts {
    /// Under the longest pattern that fits.
    fn of(&self, namespace: &str) -> Keeping {
        let fits =
            |pattern: &str| Glob::try_from(pattern.to_owned()).is_ok_and(|glob| glob.matches_name(namespace));
        let fitting = self.namespaces.iter().filter(|(pattern, _)| fits(pattern));
        fitting.max_by_key(|(pattern, _)| pattern.len()).map(|(_, own)| own.clone()).unwrap_or_default()
    }

    /// When one that is stored now goes to the archive, if ever.
    pub fn expiry(&self, namespace: &str, now: Time) -> Option<Time> {
        let seconds = self.of(namespace).default_ttl_secs.or(self.default_ttl_secs).unwrap_or(0);
        (seconds > 0).then(|| now.plus_seconds(seconds.into()))
    }

    /// How long it stays there.
    pub fn grace_secs(&self, namespace: &str) -> i64 {
        self.of(namespace).archive_grace_secs.or(self.archive_grace_secs).unwrap_or(7 * 86_400).into()
    }

    pub fn extracts_in(&self, namespace: &str) -> bool {
        self.of(namespace).auto_extract
    }
}
