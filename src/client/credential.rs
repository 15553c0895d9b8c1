//! The secret that a client sends, kept fresh.

use std::fs::File;

use ai_memory_core::config::{Login, Remote, Secret, Session};
use ai_memory_core::files;
use ai_memory_store::auth::oidc::{self, is_due};
use anyhow::Result;
use tokio::sync::Mutex;

pub struct Source {
    pub secret: Mutex<Secret>,
    tls: Remote,
}

impl Source {
    pub fn new(secret: Secret, tls: &Remote) -> Self {
        Self { secret: secret.into(), tls: tls.clone() }
    }

    pub async fn current(&self) -> Result<String> {
        match &mut *self.secret.lock().await {
            Secret::Key(key) => Ok(key.clone()),
            // Kubernetes mounts its tokens readable by all.
            Secret::TokenFile(file) => Ok(files::read_text(file)?.trim().to_owned()),
            Secret::Session(session) => {
                if is_due(session) {
                    self.renew(session).await?;
                }
                Ok(session.token.clone())
            }
        }
    }

    /// A refresh token may work only once, so the processes that share a login take turns.
    async fn renew(&self, session: &mut Session) -> Result<()> {
        let lock = Login::file()?.with_extension("lock");
        files::create_private(&lock, b"")?;
        let lock = File::open(lock)?;
        let _turn = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        let saved = Login::load()?.and_then(|login| match &login.secret {
            Secret::Session(saved) if saved.id == session.id => Some((saved.clone(), login)),
            _ => None,
        });
        if let Some((saved, _)) = &saved {
            session.clone_from(saved);
        }
        if is_due(session) {
            *session = oidc::refresh(session, &self.tls).await?;
            saved
                .map(|(_, login)| Login { secret: Secret::Session(session.clone()), ..login }.save())
                .transpose()?;
        }
        Ok(())
    }
}
