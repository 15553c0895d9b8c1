//! Whether the database can be used. A process that stays looks every second, so probes cost no query.

use std::pin::pin;
use std::time::Duration;

use sqlx::Connection;
use tokio::time::timeout;

use super::conn::on_postgres;
use super::{Db, Pools, Row, Sql, postgres, schema};
use crate::error::{Code, Error, Result};
use crate::telemetry::metrics::Readings;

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
        self.usable()?;
        matches!(*self.shared.condition.read(), Condition::Sound).then_some(()).ok_or_else(unavailable)
    }

    /// A database that can only be read is an error too, but stays in use.
    pub async fn examine(&self) -> Result<()> {
        let asking = async { self.pools.open(None).await?.one(self.examination()).await };
        let answer = match (timeout(PATIENCE, asking).await, &self.pools) {
            (Ok(Ok(row)), _) => Some(row),
            (_, Pools::Postgres(pool)) => self.ask_past(pool).await?,
            _ => None,
        };
        *self.shared.condition.write() = match &answer {
            Some(row) => self.note_site(row).map_or_else(Condition::Unusable, |()| Condition::Sound),
            None => Condition::Silent,
        };
        if let (Some(row), Pools::Postgres(pool)) = (&answer, &self.pools)
            && row.get::<&str>("read_only")? == "on"
        {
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
            let mut connection = postgres::knock(&pool.connections.connect_options()).await?;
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
            Pools::Sqlite { readers, writer } => {
                [0, 1, 2].map(|place| of(readers)[place] + of(writer)[place])
            }
            Pools::Postgres(pool) => of(&pool.connections),
        };
        let connections = ("db_connections", "Open connections to the database");
        readings.add(connections, Some(("state", "idle")), idle)?;
        readings.add(connections, Some(("state", "in_use")), open.saturating_sub(idle))?;
        readings.add(("db_max_connections", "The size of the pool"), None, max)?;
        readings.add(("db_up", "Whether the database can be used"), None, self.require_sound().is_ok())
    }
}
