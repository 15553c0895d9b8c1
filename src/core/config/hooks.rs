//! The operator's hooks: `hooks.toml`, and `[hooks]` in the config file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Enforcement, read_toml};
use crate::model::Glob;
use crate::{files, string_enum};

const MAX_TIMEOUT_MS: u64 = 30_000;
const WRITABLE_BY_ALL: u32 = 0o002;

string_enum! {
    HookEvent {
        PreStore, PostStore, PreRecall, PostRecall, PreSearch, PostSearch, PreDelete, PostDelete,
        PrePromote, PostPromote, PreLink, PostLink, PreConsolidate, PostConsolidate,
        PreGovernanceDecision, PostGovernanceDecision, PreTranscriptStore, PostTranscriptStore,
        PreReflect, PostReflect, PreArchive, PreRecallExpand, PreCompaction, OnCompactionRollback,
        OnIndexEviction, PreSignalSend, PostSignalAck,
    }
}

impl HookEvent {
    /// Whether this event's hooks can change or refuse the operation, rather than only being notified of it.
    pub fn decides(self) -> bool {
        <&str>::from(self).starts_with("pre_")
    }

    /// Returns the time allowed for all of this event's hooks together.
    pub fn deadline(self) -> Duration {
        Duration::from_millis(match self {
            Self::PreRecallExpand => 50,
            Self::OnIndexEviction => 1000,
            Self::PreRecall | Self::PostRecall | Self::PreSearch | Self::PostSearch => 2000,
            _ => 5000,
        })
    }
}

string_enum! {
    /// How a hook runs: `exec` starts a process for each event, and `daemon` keeps one process running.
    HookMode { Exec, Daemon }
}

string_enum! {
    /// What happens when a hook fails: `open` lets the operation continue, and `closed` stops it.
    #[derive(Default)]
    FailMode { #[default] Open, Closed }
}

/// The `[hooks]` table, and the hooks that `hooks.toml` defines.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Hooks {
    /// Whether the hooks in `required_events` are mandatory. With `enforce`, an operation fails with 503
    /// unless an enabled hook covers its namespace, and those hooks fail closed. `advisory` only warns.
    pub enforce_mode: Enforcement,
    /// The `pre_` events that must have a hook, under `enforce_mode`.
    pub required_events: Vec<HookEvent>,
    pub subscription: SharedSecret,
    #[serde(skip)]
    pub defined: Vec<Hook>,
}

impl Default for Hooks {
    fn default() -> Self {
        let (subscription, defined) = Default::default();
        Self { enforce_mode: Enforcement::Off, required_events: Vec::new(), subscription, defined }
    }
}

/// The `[hooks.subscription]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct SharedSecret {
    /// The secret that signs approvals, and webhooks that have no secret of their own.
    /// `AI_MEMORY_HMAC_SECRET_FILE` reads it from a file.
    pub hmac_secret: Option<String>,
}

/// An operator's hook. Unknown keys are refused, so that a misspelt `fail_mode` cannot make the hook fail
/// open.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub event: HookEvent,
    #[schema(value_type = String)]
    pub command: PathBuf,
    #[serde(default, skip_serializing)]
    pub args: Vec<String>,
    #[serde(default)]
    pub priority: i64,
    pub timeout_ms: Option<u64>,
    pub enabled: Option<bool>,
    #[schema(value_type = Option<String>)]
    pub namespace: Option<Glob>,
    pub mode: Option<HookMode>,
    #[serde(default)]
    pub fail_mode: FailMode,
}

impl Hook {
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    pub fn mode(&self) -> HookMode {
        use HookEvent::{PostRecall, PostSearch, PreRecallExpand};
        let is_hot = matches!(self.event, PostRecall | PostSearch | PreRecallExpand);
        self.mode.unwrap_or(if is_hot { HookMode::Daemon } else { HookMode::Exec })
    }

    /// Whether the hook applies to `namespace`. A bare `*` matches every namespace, and also an event that
    /// has none.
    pub fn covers(&self, namespace: Option<&str>) -> bool {
        let covers =
            |glob: &Glob| matches!(glob.as_str(), "*" | "**") || namespace.is_some_and(|it| glob.matches(it));
        self.namespace.as_ref().is_none_or(covers)
    }
}

impl Hooks {
    pub(super) fn read(&mut self, file: &Path) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            #[serde(default)]
            hook: Vec<Hook>,
        }
        self.defined = read_toml::<File>(file, |_| {})?.hook;
        files::reject_mode_bits(file, WRITABLE_BY_ALL)?;
        for hook in &mut self.defined {
            let fits = hook.timeout_ms.is_none_or(|timeout| (1..=MAX_TIMEOUT_MS).contains(&timeout));
            ensure!(fits, "{}: timeout_ms must be from 1 to {MAX_TIMEOUT_MS}", file.display());
            // Resolve the command against the hooks file's folder, so that neither PATH nor the working
            // folder, which an agent may control, decides what runs.
            hook.command =
                std::path::absolute(file)?.with_file_name("").join(files::expand_home(&hook.command));
        }
        Ok(())
    }
}
