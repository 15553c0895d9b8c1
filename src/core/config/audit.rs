//! The `[audit]` settings: the keys that sign and countersign the journal.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::Duty;

/// The `[audit]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Audit {
    /// The public keys that may have signed the journal, besides this site's own.
    pub trusted_keys: Vec<String>,
    /// If true, a process opens the store only with distinct recorder, judge and stopper keys, and checks
    /// require their signatures from the journal's start.
    pub require_role_separation: bool,
    recorder: RoleKey,
    judge: RoleKey,
    stopper: RoleKey,
}

/// The key of one audit role: the recorder, the judge or the stopper.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct RoleKey {
    /// The folder that holds this role's key, `ROLE.priv`, which countersigns journal entries. If it is
    /// unset, this process does not sign in the role. `AI_MEMORY_ROLE_KEY_DIR` overrides it, with the role's
    /// name for `ROLE`.
    #[schema(value_type = Option<String>)]
    pub key_dir: Option<PathBuf>,
    /// The public key against which this role's signatures are checked. The default is the key in `key_dir`.
    /// `AI_MEMORY_ROLE_PUBKEY` overrides it, with the role's name for `ROLE`.
    pub pubkey: Option<String>,
}

impl Audit {
    pub fn roles(&self) -> [(Duty, &RoleKey); 3] {
        [(Duty::Recorder, &self.recorder), (Duty::Judge, &self.judge), (Duty::Stopper, &self.stopper)]
    }

    pub(super) fn roles_mut(&mut self) -> [(Duty, &mut RoleKey); 3] {
        [
            (Duty::Recorder, &mut self.recorder),
            (Duty::Judge, &mut self.judge),
            (Duty::Stopper, &mut self.stopper),
        ]
    }
}
