//! Supplies the secret that a client sends to a daemon, and refreshes it when it is about to expire.

use std::fs::File;

use ai_memory_core::config::{Login, Remote, Secret, Session};
use ai_memory_core::files;
use ai_memory_store::auth::oidc::{self, needs_refresh};
use anyhow::Result;
use tokio::sync::Mutex;

pub struct CredentialSource {
    pub secret: Mutex<Secret>,
    tls: Remote,
}

impl CredentialSource {
    pub fn new(secret: Secret, tls: &Remote) -> Self {
        Self { secret: secret.into(), tls: tls.clone() }
    }

    pub async fn current(&self) -> Result<String> {
        match &mut *self.secret.lock().await {
            Secret::Key(key) => Ok(key.clone()),
            // The file's permissions are not checked, because Kubernetes mounts its tokens world-readable.
            Secret::TokenFile(file) => Ok(files::read_text(file)?.trim().to_owned()),
            Secret::Session(session) => {
                if needs_refresh(session) {
                    self.renew(session).await?;
                }
                Ok(session.token.clone())
            }
        }
    }

    /// Refreshes the session's token under a file lock. A refresh token may be single-use, so processes that
    /// share a login must not refresh at the same time.
    async fn renew(&self, session: &mut Session) -> Result<()> {
        let lock = Login::file()?.with_extension("lock");
        files::create_private(&lock, b"")?;
        let lock = File::open(lock)?;
        let _guard = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        let saved = Login::load()?.and_then(|login| match &login.secret {
            Secret::Session(saved) if saved.id == session.id => Some((saved.clone(), login)),
            _ => None,
        });
        if let Some((saved, _)) = &saved {
            session.clone_from(saved);
        }
        if needs_refresh(session) {
            *session = oidc::refresh(session, &self.tls).await?;
            saved
                .map(|(_, login)| Login { secret: Secret::Session(session.clone()), ..login }.save())
                .transpose()?;
        }
        Ok(())
    }
}
