//! The login that `ai-memory login` saves: a daemon's URL, and the credential for that daemon.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Config, Remote, folder, read_toml, variable};
use crate::files;
use crate::model::{TenantId, Time};

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub url: String,
    pub tenant: TenantId,
    pub principal: String,
    /// The name, in the key folder, of the signing key that is bound for this machine.
    pub signing_key: Option<String>,
    pub secret: Secret,
    pub remote: Remote,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Secret {
    Key(String),
    /// A file with a token. It is read for each call, because the platform replaces the token.
    TokenFile(PathBuf),
    Session(Session),
}

/// The tokens from an OIDC sign-in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    /// An id that distinguishes this session from that of a later login.
    pub id: String,
    pub token: String,
    pub expires_at: Time,
    pub refresh_token: Option<String>,
    pub token_endpoint: String,
    pub client_id: String,
    pub audience: String,
}

impl Login {
    pub fn file() -> Result<PathBuf> {
        Ok(folder().context("no home folder to keep a login in")?.join("login.toml"))
    }

    pub fn load() -> Result<Option<Self>> {
        let Some(file) = Self::file().ok().filter(|file| file.exists()) else { return Ok(None) };
        files::reject_mode_bits(&file, 0o077)?;
        read_toml(&file, |_| ()).map(Some)
    }

    pub fn save(&self) -> Result<()> {
        let file = Self::file()?;
        files::replace_private(&file, toml::to_string(self)?.as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

impl Config {
    /// Applies the saved login, which overrides the config file's store and key. Variables and flags override
    /// the login.
    pub(super) fn adopt_login(&mut self) {
        self.login = Login::load().transpose().map(|login| login.map_err(|error| format!("{error:#}")));
        match &self.login {
            Some(Ok(login)) => self.url = Some(login.url.clone()),
            // Falling back to the local store would put the team's memories in the wrong place.
            Some(Err(_)) => self.url = Some(String::new()),
            None => {}
        }
    }

    /// Returns the credential that a client without a login sends: an API key from a variable, or else the
    /// operator's token, or else the config file's key.
    pub fn key_to_present(&self) -> Option<&str> {
        self.auth
            .operator_token
            .as_deref()
            .filter(|_| variable("API_KEY").or(variable("API_KEY_FILE")).is_none())
            .or(self.api_key.as_deref())
    }

    /// Returns the TLS files for `url`. Files saved by a login to that daemon fill the gaps in `[remote]`,
    /// whichever credential is sent.
    pub fn tls_for(&self, url: &str) -> Remote {
        let saved = self.login.iter().flatten().find(|login| login.url == url.trim_end_matches('/'));
        self.remote.clone().or(saved.map(|login| login.remote.clone()).unwrap_or_default())
    }

    fn names_other_key_than(&self, login: &Login) -> bool {
        self.has_key_in_a_variable
            && !matches!(&login.secret, Secret::Key(key) if Some(key.as_str()) == self.key_to_present())
    }

    /// Returns the saved login, if it is for the daemon in use and no variable names another credential. The
    /// login's secret is never sent to another URL.
    pub fn login(&self) -> Result<Option<&Login>> {
        let (Some(url), Some(login)) = (&self.url, &self.login) else { return Ok(None) };
        match login {
            Err(problem) if url.is_empty() => anyhow::bail!("{problem}; or log in again"),
            Ok(login) if login.url == url.trim_end_matches('/') && !self.names_other_key_than(login) => {
                Ok(Some(login))
            }
            _ => Ok(None),
        }
    }
}
