//! What `ai-memory login` keeps: a daemon, and how to prove oneself to it.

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
    /// The name in the key folder of the key that is bound for this machine.
    pub signing_key: Option<String>,
    pub secret: Secret,
    pub remote: Remote,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Secret {
    Key(String),
    /// Read for each call, since the platform replaces it.
    TokenFile(PathBuf),
    Session(Session),
}

/// The tokens from an OIDC sign-in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    /// Tells this session from a later login's.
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
    /// A login beats the store and the key in the file. Variables and flags beat the login.
    pub(super) fn adopt_login(&mut self) {
        self.login = Login::load().transpose().map(|login| login.map_err(|error| format!("{error:#}")));
        match &self.login {
            Some(Ok(login)) => self.url = Some(login.url.clone()),
            // Falling back to the local store would put the team's memories in the wrong place.
            Some(Err(_)) => self.url = Some(String::new()),
            None => {}
        }
    }

    /// What a client without a login sends. A key in a variable beats the operator's token, and that the file's key.
    pub fn key_to_present(&self) -> Option<&str> {
        self.auth
            .operator_token
            .as_deref()
            .filter(|_| variable("API_KEY").or(variable("API_KEY_FILE")).is_none())
            .or(self.api_key.as_deref())
    }

    /// The files that a login saved serve for its daemon, whichever credential is shown.
    pub fn tls_for(&self, url: &str) -> Remote {
        let saved = self.login.iter().flatten().find(|login| login.url == url.trim_end_matches('/'));
        self.remote.clone().or(saved.map(|login| login.remote.clone()).unwrap_or_default())
    }

    fn names_other_key_than(&self, login: &Login) -> bool {
        self.has_key_in_a_variable
            && !matches!(&login.secret, Secret::Key(key) if Some(key.as_str()) == self.key_to_present())
    }

    /// The login, if it is for the daemon in use and no variable names another credential. Its
    /// secret goes to no other URL.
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
