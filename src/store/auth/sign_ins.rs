//! The console's sessions. Each holds the credential that it began with, and has exactly that one's rights.
//!
//! Opening one takes two secrets: a cookie that no script can read, and a token that only the console's
//! origin has. So a forged request has no session, nor has another port's server that is sent the cookie.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, digest};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Caller;
use super::locker::Locker;
use crate::db::{Db, Sql};

pub const LIFETIME_SECS: i64 = 12 * 3600;
/// One more ends the oldest.
const MAX_PER_PRINCIPAL: usize = 32;

pub struct SignIn {
    pub cookie: String,
    pub token: String,
}

impl SignIn {
    pub async fn begin(db: &Db, caller: &Caller, credential: &impl Serialize) -> Result<Self> {
        let [cookie, token] = [(); 2].map(|()| hex::encode(rand::random::<[u8; 32]>()));
        let (sign_in, now) = (Self { cookie, token }, Time::now());
        let holder =
            digest("ai-memory/sign-in-holder/v1", &[caller.tenant.0.as_bytes(), caller.principal.as_bytes()])
                .to_string();
        let (locker, mut conn) = (sign_in.locker()?, db.for_bookkeeping().await?);
        let make_room = Sql::new(
            "DELETE FROM sign_ins WHERE expires_at <= ? OR (holder = ? AND id NOT IN \
             (SELECT id FROM sign_ins WHERE holder = ? ORDER BY expires_at DESC LIMIT ?))",
        );
        conn.all(make_room.bind(now).bind(&holder).bind(&holder).bind(MAX_PER_PRINCIPAL - 1)).await?;
        let insert = Sql::new("INSERT INTO sign_ins (id, holder, expires_at, sealed) VALUES (?, ?, ?, ?)");
        conn.all(
            insert
                .bind(&locker.id)
                .bind(holder)
                .bind(now.plus_seconds(LIFETIME_SECS))
                .bind(locker.seal(credential)?),
        )
        .await?;
        Ok(sign_in)
    }

    fn locker(&self) -> Result<Locker> {
        Locker::of("ai-memory/sign-in/v1", &[self.cookie.as_bytes(), self.token.as_bytes()])
    }

    /// `None` once it has ended.
    pub async fn credential<T: DeserializeOwned>(&self, db: &Db) -> Result<Option<T>> {
        let locker = self.locker()?;
        let query = Sql::new("SELECT sealed FROM sign_ins WHERE id = ? AND expires_at > ?")
            .bind(&locker.id)
            .bind(Time::now());
        let sealed = db.global().await?.map(query, |row| row.get("sealed")).await?.pop();
        Ok(sealed.and_then(|sealed| locker.open(sealed)))
    }

    pub async fn replace(&self, db: &Db, credential: &impl Serialize) -> Result<()> {
        let locker = self.locker()?;
        let update = Sql::new("UPDATE sign_ins SET sealed = ? WHERE id = ?")
            .bind(locker.seal(credential)?)
            .bind(locker.id);
        db.for_bookkeeping().await?.all(update).await.map(drop)
    }

    pub async fn end(&self, db: &Db) -> Result<()> {
        db.for_bookkeeping()
            .await?
            .all(Sql::new("DELETE FROM sign_ins WHERE id = ?").bind(self.locker()?.id))
            .await
            .map(drop)
    }
}
