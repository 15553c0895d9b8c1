//! The keys with which this process signs the journal, and the keys whose signatures it trusts there.

use std::collections::{HashMap, HashSet};

use ai_memory_core::config::Config;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::Duty;
use anyhow::{Context, Result, ensure};
use ed25519_dalek::{SigningKey, VerifyingKey};

use super::key_files::{KeyFiles, OPERATOR, SITE};
use super::keys;
use crate::journal::Signers;

/// Returns a function that provides the journal's signing keys. Configured keys are read now, so that a
/// mistake in them stops start-up. A missing site key is generated only when the function is called.
pub fn signers(config: &Config) -> Result<impl FnOnce() -> Signers + use<>> {
    operator_key(config)?;
    let duties = duty_keys(config)?;
    let pinned = TrustedKeys::load(config)?;
    for (duty, key) in &duties {
        ensure!(pinned.duties[duty] == key.verifying_key(), "the {duty}'s key is not the one that is pinned");
    }
    if config.audit.require_role_separation {
        let distinct: HashSet<_> = pinned.duties.values().chain(&pinned.sites).collect();
        ensure!(
            duties.len() == 3 && distinct.len() == 3 + pinned.sites.len(),
            "AI_MEMORY_REQUIRE_ROLE_SEPARATION needs a recorder, a judge and a stopper key, unlike each other \
             and the site's; set AI_MEMORY_RECORDER_KEY_DIR, AI_MEMORY_JUDGE_KEY_DIR and AI_MEMORY_STOPPER_KEY_DIR"
        );
    }
    if config.identity.site_key_file.is_some() {
        KeyFiles::new(config)?.site_key()?;
    }
    let key_files = KeyFiles::new(config);
    Ok(move || {
        let site = key_files.and_then(|files| files.site_key());
        Signers {
            site: site.inspect_err(|error| tracing::warn!("the journal continues unsigned: {error:#}")).ok(),
            duties,
        }
    })
}

fn duty_keys(config: &Config) -> Result<HashMap<Duty, SigningKey>> {
    let folders =
        config.audit.roles().into_iter().filter_map(|(duty, role)| Some((duty, role.key_dir.as_ref()?)));
    folders
        .map(|(duty, folder)| Ok((duty, KeyFiles::at(files::expand_home(folder)).private(duty.into())?)))
        .collect()
}

/// Returns the public key that signs action rules, if this machine knows of one.
pub fn operator_key(config: &Config) -> Result<Option<VerifyingKey>> {
    match &config.permissions.operator_pubkey {
        Some(text) => {
            keys::decode(text).map(Some).context("AI_MEMORY_OPERATOR_PUBKEY is no Ed25519 public key")
        }
        None => Ok(KeyFiles::new(config).and_then(|files| files.public(OPERATOR)).ok()),
    }
}

/// The public keys that an audit trusts. They come from settings and key files, never from the database that
/// is being checked.
pub struct TrustedKeys {
    /// This site's own key, which is also in `sites`.
    pub own: Option<VerifyingKey>,
    pub sites: HashSet<VerifyingKey>,
    pub duties: HashMap<Duty, VerifyingKey>,
    pub requires_role_separation: bool,
}

impl TrustedKeys {
    /// Like [`Self::load`], for use within a request. A failure is an internal error, since the settings were
    /// valid at start-up.
    pub fn load_for_request(config: &Config) -> ai_memory_core::error::Result<Self> {
        Self::load(config).map_err(|cause| Error::internal(format_args!("{cause:#}")))
    }

    pub fn load(config: &Config) -> Result<Self> {
        let decode =
            |text: &String| keys::decode(text).context("a key under [audit] is no Ed25519 public key");
        let mut sites: HashSet<_> = config.audit.trusted_keys.iter().map(decode).collect::<Result<_>>()?;
        let own = KeyFiles::new(config).and_then(|files| files.public(SITE)).ok();
        sites.extend(own);
        let mut duties = HashMap::new();
        for (duty, role) in config.audit.roles() {
            let from_folder =
                || Some(KeyFiles::at(files::expand_home(role.key_dir.as_ref()?)).public(duty.into()));
            duties.extend(
                role.pubkey.as_ref().map(decode).or_else(from_folder).transpose()?.map(|key| (duty, key)),
            );
        }
        Ok(Self { own, sites, duties, requires_role_separation: config.audit.require_role_separation })
    }
}
