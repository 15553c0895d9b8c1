//! Whether the database can be used. A process that stays looks every second, so probes cost no query.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_core::telemetry::metrics::Readings;
use sqlx::Connection;
use tokio::time::timeout;

use super::conn::on_postgres;
use super::{Db, Pools, Row, Sql, Use, postgres, schema};

const PATIENCE: Duration = Duration::from_secs(2);
/// The columns that [`Db::note_site`] reads, for any query to end with.
pub const OF_THE_SITE: &str =
    "(SELECT id FROM site) AS site, (SELECT oldest_usable_schema FROM site) AS oldest_usable_schema";

#[derive(Clone, Default)]
pub(super) enum Condition {
    #[default]
    Sound,
    /// It may only be busy, so requests still try.
    Silent,
    /// It can be read, so requests still try.
    Unwritable(Error),
    /// Requests get this at once, rather than pile up waiting.
    Unusable(Error),
}

pub(super) fn unavailable() -> Error {
    Error::new(Code::Unavailable, "the database is unavailable; try again shortly")
}

impl Db {
    pub(super) fn usable(&self) -> Result<&Pools> {
        match &*self.shared.condition.read() {
            Condition::Unusable(refusal) => Err(refusal.clone()),
            _ => Ok(&self.pools),
        }
    }

    /// As of the last [`Self::examine`].
    pub fn require_sound(&self) -> Result<()> {
        match &*self.shared.condition.read() {
            Condition::Sound => Ok(()),
            Condition::Silent => Err(unavailable()),
            Condition::Unwritable(why) | Condition::Unusable(why) => Err(why.clone()),
        }
    }

    /// Has the next [`Self::examine`] try a write.
    pub fn doubt_writes(&self) {
        self.shared.doubts_writes.store(true, Ordering::Relaxed);
    }

    /// Commits a write that changes nothing. Taking the lock alone would work on a full disk.
    pub async fn try_writing(&self) -> Result<()> {
        self.require_room()?;
        let mut conn = self.pools.open(Some((TenantId::DEFAULT, Use::Write))).await?;
        for step in [
            "UPDATE tenants SET clock = clock + 1 WHERE id = @tenant",
            "UPDATE tenants SET clock = clock - 1 WHERE id = @tenant",
        ] {
            conn.all(Sql::new(step)).await?;
        }
        conn.commit().await
    }

    /// As far as is known without a write.
    pub fn require_writable(&self) -> Result<()> {
        match &*self.shared.condition.read() {
            Condition::Unwritable(why) => Err(why.clone()),
            _ => self.require_room(),
        }
    }

    fn require_room(&self) -> Result<()> {
        if let Pools::Sqlite { file, .. } = &self.pools { file.require_room() } else { Ok(()) }
    }

    async fn examine_writes(&self) -> Result<()> {
        self.require_room()?;
        // One that only waits for its turn says nothing.
        if self.shared.doubts_writes.load(Ordering::Relaxed)
            && let Ok(outcome) = timeout(PATIENCE, self.try_writing()).await
        {
            outcome.map_err(|error| error.amid("writes fail, as on a full disk"))?;
            self.shared.doubts_writes.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// A database that can only be read is an error too, but stays in use.
    pub async fn examine(&self) -> Result<()> {
        match &self.pools {
            Pools::Postgres(pool) => pool.adapt().await,
            Pools::Sqlite { file, .. } => file
                .require_in_place()
                .inspect_err(|gone| *self.shared.condition.write() = Condition::Unusable(gone.clone()))?,
        }
        let asking = async { self.pools.open(None).await?.one(self.examination()).await };
        let answer = match (timeout(PATIENCE, asking).await, &self.pools) {
            (Ok(Ok(row)), _) => Some(row),
            (_, Pools::Postgres(pool)) => self.ask_past(pool).await?,
            _ => None,
        };
        let is_read_only = answer.as_ref().is_some_and(|row| {
            matches!(self.pools, Pools::Postgres(_))
                && row.get::<&str>("read_only").is_ok_and(|it| it == "on")
        });
        let condition = match answer.as_ref().map(|row| self.note_site(row)) {
            Some(Ok(())) if is_read_only => Condition::Sound,
            Some(Ok(())) => {
                self.examine_writes().await.map_or_else(Condition::Unwritable, |()| Condition::Sound)
            }
            Some(Err(refusal)) => Condition::Unusable(refusal),
            None => Condition::Silent,
        };
        *self.shared.condition.write() = condition;
        if let (true, Pools::Postgres(pool)) = (is_read_only, &self.pools) {
            // After a failover, a new connection may lead to the new primary.
            pool.renew();
            return Err(Error::new(Code::Unavailable, "Postgres is read-only, so every write fails"));
        }
        self.require_sound()
    }

    fn examination(&self) -> Sql {
        let query = Sql::new("SELECT ").push(OF_THE_SITE);
        match self.pools {
            Pools::Sqlite { .. } => query,
            Pools::Postgres(_) => query.push(", current_setting('transaction_read_only') AS read_only"),
        }
    }

    /// Asks on a connection of its own, since a pool that is merely full is no outage.
    async fn ask_past(&self, pool: &postgres::Pool) -> Result<Option<Row>> {
        let mut asking = pin!(async {
            let mut connection = match postgres::knock(&pool.connections().connect_options()).await {
                // A server that has no connection to spare is up, and ours still work.
                Err(cause) if cause.is::<postgres::Full>() && pool.connections().size() > 0 => {
                    return Ok(None);
                }
                connection => connection?,
            };
            let rows = on_postgres(&mut connection, postgres::CONNECT_WAIT, self.examination(), None).await;
            connection.close().await.ok();
            anyhow::Ok(rows.ok().and_then(|mut rows| rows.pop()))
        });
        let answer = match timeout(PATIENCE, &mut asking).await {
            Ok(answer) => answer,
            Err(_) => {
                if self.require_sound().is_ok() {
                    *self.shared.condition.write() = Condition::Silent;
                }
                asking.await
            }
        };
        answer.map_err(|cause| {
            *self.shared.condition.write() = Condition::Unusable(unavailable());
            Error::new(Code::Unavailable, format!("{cause:#}"))
        })
    }

    /// A restore can change the site's id under a running process, and an upgrade its schema.
    pub fn note_site(&self, row: &Row) -> Result<()> {
        if self.site() != row.get::<&str>("site")? {
            *self.shared.site.write() = row.get("site")?;
        }
        schema::require_usable(row.get("oldest_usable_schema")?)
            .map_err(|why| Error::new(Code::Unavailable, why.to_string()))
    }

    pub fn read_gauges(&self, readings: &mut Readings) -> Result<()> {
        fn of<D: sqlx::Database>(pool: &sqlx::Pool<D>) -> [usize; 3] {
            [pool.size() as usize, pool.num_idle(), pool.options().get_max_connections() as usize]
        }
        let [open, idle, max] = match &self.pools {
            Pools::Sqlite { readers, writer, .. } => {
                [0, 1, 2].map(|place| of(readers)[place] + of(writer)[place])
            }
            Pools::Postgres(pool) => of(&pool.connections()),
        };
        let connections = ("db_connections", "Open connections to the database");
        readings.add(connections, Some(("state", "idle")), idle)?;
        readings.add(connections, Some(("state", "in_use")), open.saturating_sub(idle))?;
        readings.add(("db_max_connections", "The size of the pool"), None, max)?;
        readings.add(("db_up", "Whether the database can be used"), None, self.require_sound().is_ok())
    }
}
