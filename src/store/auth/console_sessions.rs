//! The console's sessions. Each stores the credential that started it, and has exactly that credential's
//! rights.
//!
//! Using a session takes two secrets: a cookie that scripts cannot read, and a token that only the console's
//! origin has. So neither a forged request nor a server on another port that receives the cookie can use it.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, digest};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Caller;
use super::secret_box::SecretBox;
use crate::db::{Db, Sql};

pub const LIFETIME_SECS: i64 = 12 * 3600;
/// The most sessions per principal. Starting another ends the oldest.
const MAX_PER_PRINCIPAL: usize = 32;

pub struct ConsoleSession {
    pub cookie: String,
    pub token: String,
}

impl ConsoleSession {
    pub async fn begin(db: &Db, caller: &Caller, credential: &impl Serialize) -> Result<Self> {
        let [cookie, token] = [(); 2].map(|()| hex::encode(rand::random::<[u8; 32]>()));
        let session = Self { cookie, token };
        let now = Time::now();
        let holder =
            digest("ai-memory/sign-in-holder/v1", &[caller.tenant.0.as_bytes(), caller.principal.as_bytes()])
                .to_string();
        let secret_box = session.secret_box()?;
        let mut conn = db.global_writer().await?;
        let make_room = Sql::new(
            "DELETE FROM sign_ins WHERE expires_at <= ? OR (holder = ? AND id NOT IN \
             (SELECT id FROM sign_ins WHERE holder = ? ORDER BY expires_at DESC LIMIT ?))",
        );
        conn.all(make_room.bind(now).bind(&holder).bind(&holder).bind(MAX_PER_PRINCIPAL - 1)).await?;
        let insert = Sql::new("INSERT INTO sign_ins (id, holder, expires_at, sealed) VALUES (?, ?, ?, ?)");
        conn.all(
            insert
                .bind(&secret_box.id)
                .bind(holder)
                .bind(now.plus_seconds(LIFETIME_SECS))
                .bind(secret_box.seal(credential)?),
        )
        .await?;
        Ok(session)
    }

    fn secret_box(&self) -> Result<SecretBox> {
        SecretBox::derive("ai-memory/sign-in/v1", &[self.cookie.as_bytes(), self.token.as_bytes()])
    }

    /// Returns the session's credential, or `None` if the session has ended.
    pub async fn credential<T: DeserializeOwned>(&self, db: &Db) -> Result<Option<T>> {
        let secret_box = self.secret_box()?;
        let query = Sql::new("SELECT sealed FROM sign_ins WHERE id = ? AND expires_at > ?")
            .bind(&secret_box.id)
            .bind(Time::now());
        let sealed = db.global().await?.map(query, |row| row.get("sealed")).await?.pop();
        Ok(sealed.and_then(|sealed| secret_box.open(sealed)))
    }

    pub async fn replace(&self, db: &Db, credential: &impl Serialize) -> Result<()> {
        let secret_box = self.secret_box()?;
        let update = Sql::new("UPDATE sign_ins SET sealed = ? WHERE id = ?")
            .bind(secret_box.seal(credential)?)
            .bind(secret_box.id);
        db.global_writer().await?.all(update).await?;
        Ok(())
    }

    pub async fn end(&self, db: &Db) -> Result<()> {
        db.global_writer()
            .await?
            .all(Sql::new("DELETE FROM sign_ins WHERE id = ?").bind(self.secret_box()?.id))
            .await?;
        Ok(())
    }
}
