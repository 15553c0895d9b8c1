//! The signing keys kept on this machine: `<id>.priv` and `<id>.pub`, 32 raw bytes each.

use std::fs;
use std::path::{Path, PathBuf};

use ai_memory_core::config::Config;
use ai_memory_core::files;
use ai_memory_core::model::rules;
use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::pkcs8::DecodePrivateKey;
use ed25519_dalek::{SigningKey, VerifyingKey};

use super::keys;

/// The id of the key with which a site signs its journal.
pub const SITE: &str = "daemon";
/// The id of the key that signs action rules. It is a reserved name, so no agent can obtain the key by taking
/// that name.
pub const OPERATOR: &str = "governance-internal";
/// How a colon is written in a file name. On Windows a literal colon would start the name of an alternate
/// data stream.
const COLON: &str = if cfg!(windows) { "%3A" } else { ":" };

pub struct KeyFiles {
    folder: PathBuf,
    site_key_file: Option<PathBuf>,
}

impl KeyFiles {
    pub fn new(config: &Config) -> Result<Self> {
        let site_key_file = config.identity.site_key_file.as_ref().map(files::expand_home);
        Ok(Self { folder: config.identity.key_dir()?, site_key_file })
    }

    pub fn at(folder: PathBuf) -> Self {
        Self { folder, site_key_file: None }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, id: &str, extension: &str) -> Result<PathBuf> {
        rules::identity("agent_id", id)?;
        Ok(self.folder.join(format!("{}.{extension}", id.replace(':', COLON))))
    }

    /// Returns the separately configured key file, if there is one and `id` is the site's.
    fn explicit_key_file(&self, id: &str) -> Option<&Path> {
        self.site_key_file.as_deref().filter(|_| id == SITE)
    }

    pub fn has_private(&self, id: &str) -> bool {
        self.explicit_key_file(id).is_some() || self.path(id, "priv").is_ok_and(|path| path.exists())
    }

    pub fn private(&self, id: &str) -> Result<SigningKey> {
        if let Some(file) = self.explicit_key_file(id) {
            let key = read_private(file).context("AI_MEMORY_SITE_KEY_FILE")?;
            return files::reject_mode_bits(file, files::FORBIDDEN_SECRET_MODE_BITS).map(|()| key);
        }
        let path = self.path(id, "priv")?;
        if !path.exists() {
            let folder = self.folder.display();
            ensure!(
                id != SITE,
                "{folder} has no site key; it is on the daemon's machine, and `audit head` shows its public half"
            );
            bail!(
                "`{id}` has no signing key in {folder}; make one with: ai-memory identity generate --agent-id {id} --bind"
            );
        }
        files::reject_mode_bits(&path, 0o077)?;
        read_private(&path)
    }

    pub fn public(&self, id: &str) -> Result<VerifyingKey> {
        let path = self.path(id, "pub")?;
        if path.exists() && self.explicit_key_file(id).is_none() {
            read_public(&path)
        } else {
            Ok(self.private(id)?.verifying_key())
        }
    }

    /// Writes a key's files. Returns false, and changes nothing, if `id` already has a key and `replace` is
    /// off.
    pub fn save(
        &self,
        id: &str,
        public: &VerifyingKey,
        private: Option<&SigningKey>,
        replace: bool,
    ) -> Result<bool> {
        let public_path = self.path(id, "pub")?;
        let private_path = self.path(id, "priv")?;
        let write = || -> std::io::Result<bool> {
            if replace && private_path.exists() {
                fs::remove_file(&private_path)?;
            }
            let is_free = match private {
                Some(private) => files::create_private(&private_path, private.as_bytes())?,
                None => replace || !(public_path.exists() || private_path.exists()),
            };
            if is_free {
                files::replace_private(&public_path, public.as_bytes())?;
                #[cfg(unix)]
                fs::set_permissions(&public_path, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
            }
            Ok(is_free)
        };
        write().with_context(|| format!("cannot write a key to {}", self.folder.display()))
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        for path in [self.path(id, "priv")?, self.path(id, "pub")?].iter().filter(|path| path.exists()) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    pub fn capability_file(&self, issuer: &str) -> Result<PathBuf> {
        self.path(issuer, "caproot")
    }

    /// Reads the root secret from which an issuer's capability tokens are derived.
    pub fn capability_secret(&self, issuer: &str) -> Result<[u8; 32]> {
        let file = self.capability_file(issuer)?;
        let advice = || {
            format!(
                "this machine has no usable secret of `{issuer}`, which only `capability keygen` at the issuer makes"
            )
        };
        hex::FromHex::from_hex(files::read_secret(&file).with_context(advice)?).with_context(advice)
    }

    /// The ids that have a public key, sorted.
    pub fn ids(&self) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        let mut folders = vec![(self.folder.clone(), String::new())];
        while let Some((folder, prefix)) = folders.pop().filter(|_| self.folder.exists()) {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
                if entry.file_type()?.is_dir() {
                    folders.push((entry.path(), format!("{name}/")));
                } else {
                    ids.extend(name.strip_suffix(".pub").map(|id| id.replace(COLON, ":")));
                }
            }
        }
        ids.sort();
        Ok(ids)
    }

    /// Returns the site's key, generating it on first use. Processes that race to generate it all end up with
    /// the same key.
    pub fn site_key(&self) -> Result<SigningKey> {
        if !self.has_private(SITE) {
            let key = generate();
            self.save(SITE, &key.verifying_key(), Some(&key), false)?;
        }
        self.private(SITE)
    }
}

pub fn generate() -> SigningKey {
    SigningKey::from_bytes(&rand::random())
}

/// Reads a private key: a raw seed, a seed in base64 or hex, or PKCS#8 PEM.
pub fn read_private(path: &Path) -> Result<SigningKey> {
    let from_text = |text: &str| {
        let seed = keys::decode_base64(text).or_else(|| hex::FromHex::from_hex(text).ok());
        seed.map(|seed| SigningKey::from_bytes(&seed)).or_else(|| SigningKey::from_pkcs8_pem(text).ok())
    };
    read_key(path, |seed| Some(SigningKey::from_bytes(seed)), from_text)
}

pub fn read_public(path: &Path) -> Result<VerifyingKey> {
    read_key(path, |raw| VerifyingKey::from_bytes(raw).ok(), keys::decode)
}

fn read_key<K>(
    path: &Path,
    from_raw: fn(&[u8; 32]) -> Option<K>,
    from_text: fn(&str) -> Option<K>,
) -> Result<K> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let key = match bytes.as_slice().try_into() {
        Ok(raw) => from_raw(raw),
        Err(_) => files::decode_text(&bytes).ok().and_then(|text| from_text(text.trim())),
    };
    key.with_context(|| {
        format!("{} is no Ed25519 key: expected 32 raw bytes, base64, hex or PEM", path.display())
    })
}
