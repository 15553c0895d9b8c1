//! SQLite and Postgres behind one query text. The pools are private: SQL runs on a [`Conn`],
//! which is tied to a tenant.

mod condition;
mod conn;
mod foreign;
mod jobs;
mod postgres;
mod postgres_url;
mod scan;
mod schema;
mod sql;
mod sqlite;
mod store_file;

use std::sync::Arc;

use ai_memory_core::config::{Limits, StoreLocation};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantId;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use sqlx::AssertSqlSafe;

use conn::Link;

pub use condition::OF_THE_SITE;
pub use conn::{Conn, Row};
pub use foreign::Foreign;
pub use scan::Scan;
pub use sql::{Arg, IDS_PER_QUERY, Sql, Table};
pub use sqlite::damage_in;

#[derive(Clone)]
enum Pools {
    /// SQLite allows one writer, so ours queue for a connection rather than for the file's lock.
    Sqlite {
        readers: sqlx::SqlitePool,
        writer: sqlx::SqlitePool,
        file: Arc<store_file::StoreFile>,
    },
    Postgres(postgres::Pool),
}

#[derive(Clone)]
pub struct Db {
    pools: Pools,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    site: RwLock<String>,
    condition: RwLock<condition::Condition>,
    /// Set when a commit has failed, until a write works again.
    doubts_writes: std::sync::atomic::AtomicBool,
    jobs: jobs::Jobs,
}

impl Db {
    /// Connects, and brings the schema up to date.
    pub async fn open(location: &StoreLocation, limits: &Limits) -> anyhow::Result<Self> {
        let db = Self::connect(location, limits).await?;
        let site = schema::prepare(&db.pools).await?;
        *db.shared.site.write() = site;
        Ok(db)
    }

    /// For copying whole stores, which takes a schema whose every table and column this build knows.
    pub async fn open_unmigrated(location: &StoreLocation, limits: &Limits) -> anyhow::Result<Self> {
        if let StoreLocation::Sqlite(file) = location
            && !file.exists()
        {
            return Err(Error::not_found(format_args!("the store {}", file.display())).into());
        }
        let db = Self::connect(location, limits).await?;
        let site = db.schema().await?.require_current()?.site;
        *db.shared.site.write() = site;
        Ok(db)
    }

    /// Fails if opening the store would migrate one that exists.
    pub async fn require_no_migration(location: &StoreLocation, limits: &Limits) -> anyhow::Result<()> {
        let db = Self::connect(location, limits).await?;
        let outcome = schema::require_no_migration(&db.pools).await;
        db.close().await;
        outcome
    }

    async fn connect(location: &StoreLocation, limits: &Limits) -> anyhow::Result<Self> {
        let pools = match location {
            StoreLocation::Sqlite(file) => sqlite::connect(file).await?,
            StoreLocation::Postgres(url) => postgres::connect(url, limits).await?,
        };
        Ok(Self { pools, shared: Arc::default() })
    }

    /// Names this database among federated ones.
    pub fn site(&self) -> String {
        self.shared.site.read().clone()
    }

    pub fn engine(&self) -> &'static str {
        match self.pools {
            Pools::Sqlite { .. } => "sqlite",
            Pools::Postgres(_) => "postgres",
        }
    }

    /// For the tables that belong to no tenant.
    pub async fn global(&self) -> Result<Conn> {
        self.usable()?.open(None).await
    }

    /// Each statement sees what was committed before it.
    pub async fn read(&self, tenant: TenantId) -> Result<Conn> {
        self.usable()?.open(Some((tenant, Use::Read))).await
    }

    /// Every statement sees the same moment.
    pub async fn read_consistently(&self, tenant: TenantId) -> Result<Conn> {
        self.usable()?.open(Some((tenant, Use::ConsistentRead))).await
    }

    /// Only `journal` calls this.
    pub async fn begin_write(&self, tenant: TenantId) -> Result<Conn> {
        self.usable()?.open(Some((tenant, Use::Write))).await
    }

    /// For replacing a whole tenant, during which other work is done between statements.
    pub async fn begin_long_write(&self, tenant: TenantId) -> Result<Conn> {
        self.usable()?.open(Some((tenant, Use::LongWrite))).await
    }

    pub async fn size_in_bytes(&self) -> Result<i64> {
        let query = match self.pools {
            Pools::Sqlite { .. } => {
                "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size"
            }
            Pools::Postgres(_) => "SELECT pg_database_size(current_database()) AS bytes",
        };
        self.global().await?.one(Sql::new(query)).await?.get("bytes")
    }

    /// Why row-level security would not stop a query that forgot its tenant. `None` on SQLite.
    pub async fn gaps_in_the_fence(&self) -> Result<Option<Vec<String>>> {
        match self.pools {
            Pools::Sqlite { .. } => Ok(None),
            Pools::Postgres(_) => {
                let query = Sql::new(postgres::GAPS_IN_THE_FENCE);
                self.global().await?.map(query, |row| row.get("gap")).await.map(Some)
            }
        }
    }

    /// What a reading of the whole file finds wrong with it. Postgres checks each page as it reads it, so this
    /// reads the tables that hold memories.
    pub async fn damage(&self, tenants: &[TenantId]) -> Result<Option<String>> {
        if let Pools::Sqlite { file, .. } = &self.pools {
            return sqlite::damage_in(&file.path).await.map_err(Error::internal);
        }
        for tenant in tenants {
            let reading = "SELECT (SELECT MAX(updated_at) FROM memories WHERE tenant_id = @tenant AND state IS NOT NULL), \
            (SELECT COUNT(body) FROM revisions WHERE tenant_id = @tenant), (SELECT COUNT(actor) FROM journal WHERE tenant_id = @tenant)";
            match self.read(*tenant).await?.all(Sql::new(reading)).await {
                Err(error) if error.code == ai_memory_core::error::Code::Internal => {
                    return Ok(Some(format!("the tenant {tenant} cannot be read")));
                }
                outcome => drop(outcome?),
            }
        }
        Ok(None)
    }

    /// Empties SQLite's write-ahead log, which keeps copies of erased pages.
    pub async fn drop_erased_pages(&self) -> Result<()> {
        if let Pools::Sqlite { writer, .. } = &self.pools {
            let checkpoint = format!(
                "PRAGMA busy_timeout = 1000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {}",
                sqlite::LOCK_WAIT.as_millis()
            );
            sqlx::raw_sql(AssertSqlSafe(checkpoint)).execute(writer).await.map_err(db_error)?;
        }
        Ok(())
    }

    pub async fn close(&self) {
        match &self.pools {
            Pools::Sqlite { readers, writer, .. } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres(pool) => pool.connections().close().await,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    ConsistentRead,
    Write,
    LongWrite,
}

impl Pools {
    /// Boxed, because it can connect, and every future that waits on the database would be as large.
    fn open(&self, tenant: Option<(TenantId, Use)>) -> BoxFuture<'_, Result<Conn>> {
        Box::pin(async move {
            let link = match (self, tenant) {
                (Self::Sqlite { readers, .. }, None | Some((_, Use::Read))) => {
                    Link::Sqlite(readers.acquire().await.map_err(db_error)?)
                }
                (Self::Sqlite { readers, .. }, Some((_, Use::ConsistentRead))) => {
                    Link::SqliteTransaction(readers.begin().await.map_err(db_error)?)
                }
                (Self::Sqlite { writer, file, .. }, Some((tenant, Use::Write | Use::LongWrite))) => {
                    file.require_in_place()?;
                    let mut conn = Conn::new(
                        Link::SqliteTransaction(
                            writer.begin_with(sqlite::BEGIN_WRITE).await.map_err(db_error)?,
                        ),
                        Some(tenant),
                    );
                    conn.file = Some(file.clone());
                    return file.require_in_place_with_log().map(|()| conn);
                }
                (Self::Postgres(pool), None) => pool.acquire().await?,
                (Self::Postgres(pool), Some((tenant, purpose))) => pool.begin(tenant, purpose).await?,
            };
            Ok(Conn::new(link, tenant.map(|(tenant, _)| tenant)))
        })
    }
}

/// Reports an outage as `UNAVAILABLE`, which callers may retry, and any other failure as an internal error.
fn db_error(cause: sqlx::Error) -> Error {
    let is_outage = match &cause {
        sqlx::Error::Database(refusal) => sqlite::is_outage(&**refusal) || postgres::is_outage(&**refusal),
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => {
            true
        }
        _ => false,
    };
    if !is_outage {
        return Error::internal(cause);
    }
    tracing::warn!("the database is unavailable: {cause}");
    condition::unavailable()
}
