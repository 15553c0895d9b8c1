//! Whose signatures the journal should carry.

use serde::Serialize;
use std::path::PathBuf;
use utoipa::ToSchema;

use serde::Deserialize;

use crate::model::Duty;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Audit {
    /// Public keys that may have signed the journal, besides this process's own.
    pub trusted_keys: Vec<String>,
    pub require_role_separation: bool,
    recorder: RoleKey,
    judge: RoleKey,
    stopper: RoleKey,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct RoleKey {
    /// The folder with `<role>.priv`.
    #[schema(value_type = Option<String>)]
    pub key_dir: Option<PathBuf>,
    /// The key to check against. By default, the one in `key_dir`.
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
