//! Tracks the database's health. A long-running process checks it every second, so health probes cost no
//! query.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_core::telemetry::metrics::ScrapeGauges;
use sqlx::Connection;
use tokio::time::timeout;

use super::conn::run_on_postgres;
use super::{Db, Pools, Row, Sql, TxnMode, postgres, schema};

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// The select-list columns that [`Db::refresh_site`] reads. Any query can append them.
pub const SITE_COLUMNS: &str =
    "(SELECT id FROM site) AS site, (SELECT oldest_usable_schema FROM site) AS oldest_usable_schema";

#[derive(Clone, Default)]
pub(super) enum Health {
    #[default]
    Healthy,
    /// The database did not answer in time. It may only be busy, so requests still try it.
    Unresponsive,
    /// Writes fail but reads work, so requests still try the database.
    Unwritable(Error),
    /// Requests fail at once with this error, so that they do not pile up waiting.
    Unusable(Error),
}

pub(super) fn unavailable() -> Error {
    Error::new(Code::Unavailable, "the database is unavailable; try again shortly")
}

impl Db {
    pub(super) fn usable_pools(&self) -> Result<&Pools> {
        match &*self.shared.health.read() {
            Health::Unusable(refusal) => Err(refusal.clone()),
            _ => Ok(&self.pools),
        }
    }

    /// Fails unless the last [`Self::check_health`] found the database healthy.
    pub fn require_healthy(&self) -> Result<()> {
        match &*self.shared.health.read() {
            Health::Healthy => Ok(()),
            Health::Unresponsive => Err(unavailable()),
            Health::Unwritable(why) | Health::Unusable(why) => Err(why.clone()),
        }
    }

    /// Makes the next [`Self::check_health`] attempt a write.
    pub fn request_write_probe(&self) {
        self.shared.needs_write_probe.store(true, Ordering::Relaxed);
    }

    /// Tests writing by committing two updates that cancel out. Only taking the write lock would succeed even
    /// on a full disk.
    pub async fn probe_write(&self) -> Result<()> {
        self.require_disk_space()?;
        let mut conn = self.pools.open(Some((TenantId::DEFAULT, TxnMode::Write))).await?;
        for step in [
            "UPDATE tenants SET clock = clock + 1 WHERE id = @tenant",
            "UPDATE tenants SET clock = clock - 1 WHERE id = @tenant",
        ] {
            conn.all(Sql::new(step)).await?;
        }
        conn.commit().await
    }

    /// Fails if the last health check found that writes fail, or if the disk is nearly full. It does not
    /// attempt a write.
    pub fn require_writable(&self) -> Result<()> {
        match &*self.shared.health.read() {
            Health::Unwritable(why) => Err(why.clone()),
            _ => self.require_disk_space(),
        }
    }

    fn require_disk_space(&self) -> Result<()> {
        if let Pools::Sqlite { file, .. } = &self.pools { file.require_disk_space() } else { Ok(()) }
    }

    async fn check_writes(&self) -> Result<()> {
        self.require_disk_space()?;
        // A probe that times out may only be queued behind other writers, so it does not count as a failure.
        if self.shared.needs_write_probe.load(Ordering::Relaxed)
            && let Ok(outcome) = timeout(PROBE_TIMEOUT, self.probe_write()).await
        {
            outcome.map_err(|error| error.with_context_note("writes fail, as on a full disk"))?;
            self.shared.needs_write_probe.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Checks the database and records its health. A read-only database gives an error too, but stays in use.
    pub async fn check_health(&self) -> Result<()> {
        match &self.pools {
            Pools::Postgres(pool) => pool.adapt().await,
            Pools::Sqlite { file, .. } => file
                .require_in_place()
                .inspect_err(|gone| *self.shared.health.write() = Health::Unusable(gone.clone()))?,
        }
        let asking = async { self.pools.open(None).await?.one(self.health_query()).await };
        let answer = match (timeout(PROBE_TIMEOUT, asking).await, &self.pools) {
            (Ok(Ok(row)), _) => Some(row),
            (_, Pools::Postgres(pool)) => self.probe_outside_pool(pool).await?,
            _ => None,
        };
        let is_read_only = answer.as_ref().is_some_and(|row| {
            matches!(self.pools, Pools::Postgres(_))
                && row.get::<&str>("read_only").is_ok_and(|it| it == "on")
        });
        let health = match answer.as_ref().map(|row| self.refresh_site(row)) {
            Some(Ok(())) if is_read_only => Health::Healthy,
            Some(Ok(())) => self.check_writes().await.map_or_else(Health::Unwritable, |()| Health::Healthy),
            Some(Err(refusal)) => Health::Unusable(refusal),
            None => Health::Unresponsive,
        };
        *self.shared.health.write() = health;
        if let (true, Pools::Postgres(pool)) = (is_read_only, &self.pools) {
            // After a failover, a new connection may lead to the new primary.
            pool.recycle_connections();
            return Err(Error::new(Code::Unavailable, "Postgres is read-only, so every write fails"));
        }
        self.require_healthy()
    }

    fn health_query(&self) -> Sql {
        let query = Sql::new("SELECT ").push(SITE_COLUMNS);
        match self.pools {
            Pools::Sqlite { .. } => query,
            Pools::Postgres(_) => query.push(", current_setting('transaction_read_only') AS read_only"),
        }
    }

    /// Runs the health query on a new connection outside the pool, since an exhausted pool is not an outage.
    async fn probe_outside_pool(&self, pool: &postgres::Pool) -> Result<Option<Row>> {
        let mut asking = pin!(async {
            let mut connection = match postgres::connect_once(&pool.connections().connect_options()).await {
                // A server that is at its connection limit is still up, and the pool's existing connections
                // still work.
                Err(cause) if cause.is::<postgres::TooManyConnections>() && pool.connections().size() > 0 => {
                    return Ok(None);
                }
                connection => connection?,
            };
            let rows =
                run_on_postgres(&mut connection, postgres::CONNECT_TIMEOUT, self.health_query(), None).await;
            connection.close().await.ok();
            anyhow::Ok(rows.ok().and_then(|mut rows| rows.pop()))
        });
        let answer = match timeout(PROBE_TIMEOUT, &mut asking).await {
            Ok(answer) => answer,
            Err(_) => {
                if self.require_healthy().is_ok() {
                    *self.shared.health.write() = Health::Unresponsive;
                }
                asking.await
            }
        };
        answer.map_err(|cause| {
            *self.shared.health.write() = Health::Unusable(unavailable());
            Error::new(Code::Unavailable, format!("{cause:#}"))
        })
    }

    /// Updates the cached site id from a row with [`SITE_COLUMNS`], and checks that this build can still use
    /// the schema. A restore or an upgrade can change these while the process runs.
    pub fn refresh_site(&self, row: &Row) -> Result<()> {
        if self.site() != row.get::<&str>("site")? {
            *self.shared.site.write() = row.get("site")?;
        }
        schema::require_usable(row.get("oldest_usable_schema")?)
            .map_err(|why| Error::new(Code::Unavailable, why.to_string()))
    }

    pub fn read_gauges(&self, readings: &mut ScrapeGauges) -> Result<()> {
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
        readings.add(("db_up", "Whether the database can be used"), None, self.require_healthy().is_ok())
    }
}
