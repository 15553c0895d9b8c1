//! Database access, with the same query text for SQLite and Postgres. The pools are private: SQL runs on a
//! [`Conn`], which is tied to a tenant.

mod conn;
mod foreign;
mod health;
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

use conn::Handle;

pub use conn::{Conn, Row};
pub use foreign::ForeignDb;
pub use health::SITE_COLUMNS;
pub use scan::Scan;
pub use sql::{Arg, IDS_PER_QUERY, Sql, Table};
pub use sqlite::check_integrity;

#[derive(Clone)]
enum Pools {
    /// SQLite allows one writer at a time, so this process's writers queue for the single write connection
    /// and not for the file's lock.
    Sqlite {
        readers: sqlx::SqlitePool,
        writer: sqlx::SqlitePool,
        file: Arc<store_file::StoreFile>,
    },
    Postgres(postgres::Pool),
}

/// A handle to the database. Clones share the same pools.
#[derive(Clone)]
pub struct Db {
    pools: Pools,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    site: RwLock<String>,
    health: RwLock<health::Health>,
    /// Set when a commit has failed, and cleared once a probe write succeeds.
    needs_write_probe: std::sync::atomic::AtomicBool,
    jobs: jobs::JobLeases,
}

impl Db {
    /// Connects, and brings the schema up to date.
    pub async fn open(location: &StoreLocation, limits: &Limits) -> anyhow::Result<Self> {
        let db = Self::connect(location, limits).await?;
        let site = schema::prepare(&db.pools).await?;
        *db.shared.site.write() = site;
        Ok(db)
    }

    /// Connects without migrating, and fails unless the schema is exactly this build's. Copying a whole store
    /// requires knowing every table and column.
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

    /// Fails if the store exists and opening it would run a migration.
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

    /// Returns the site id, which identifies this database among its peers.
    pub fn site(&self) -> String {
        self.shared.site.read().clone()
    }

    pub fn engine(&self) -> &'static str {
        match self.pools {
            Pools::Sqlite { .. } => "sqlite",
            Pools::Postgres(_) => "postgres",
        }
    }

    /// Opens a connection for the tables that belong to no tenant.
    pub async fn global(&self) -> Result<Conn> {
        self.usable_pools()?.open(None).await
    }

    /// Opens a read connection for a tenant. Each statement sees what was committed before that statement
    /// began.
    pub async fn read(&self, tenant: TenantId) -> Result<Conn> {
        self.usable_pools()?.open(Some((tenant, TxnMode::Read))).await
    }

    /// Opens a read transaction for a tenant, in which all statements see the same snapshot.
    pub async fn read_consistently(&self, tenant: TenantId) -> Result<Conn> {
        self.usable_pools()?.open(Some((tenant, TxnMode::ConsistentRead))).await
    }

    /// Begins a write transaction for a tenant. Outside this module, only `journal` should call it.
    pub async fn begin_write(&self, tenant: TenantId) -> Result<Conn> {
        self.usable_pools()?.open(Some((tenant, TxnMode::Write))).await
    }

    /// Begins a write transaction with longer timeouts. It is for replacing a whole tenant, which does other
    /// work between statements.
    pub async fn begin_long_write(&self, tenant: TenantId) -> Result<Conn> {
        self.usable_pools()?.open(Some((tenant, TxnMode::LongWrite))).await
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.pools, Pools::Postgres(_))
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

    /// Lists the reasons why row-level security would not stop a query that omits its tenant. Returns `None`
    /// on SQLite.
    pub async fn row_security_gaps(&self) -> Result<Option<Vec<String>>> {
        match self.pools {
            Pools::Sqlite { .. } => Ok(None),
            Pools::Postgres(_) => {
                let query = Sql::new(postgres::ROW_SECURITY_GAPS);
                self.global().await?.map(query, |row| row.get("gap")).await.map(Some)
            }
        }
    }

    /// Checks for corruption, and describes any that it finds. On SQLite it checks the whole file. Postgres
    /// checks each page as it is read, so there it reads the tables that hold memories.
    pub async fn find_corruption(&self, tenants: &[TenantId]) -> Result<Option<String>> {
        if let Pools::Sqlite { file, .. } = &self.pools {
            return sqlite::check_integrity(&file.path).await.map_err(Error::internal);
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

    /// Empties SQLite's write-ahead log, which keeps copies of erased pages, and the writer's cache, from which the
    /// leftovers of moved rows would get back into the log.
    pub async fn truncate_wal(&self) -> Result<()> {
        if let Pools::Sqlite { writer, .. } = &self.pools {
            let checkpoint = format!(
                "PRAGMA busy_timeout = 1000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory; \
                 PRAGMA busy_timeout = {}",
                sqlite::BUSY_TIMEOUT.as_millis()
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
enum TxnMode {
    Read,
    ConsistentRead,
    Write,
    LongWrite,
}

impl Pools {
    /// Acquires a connection, and begins a transaction if the mode needs one. The future is boxed because
    /// connecting makes it large, and every future that awaits the database would contain it.
    fn open(&self, tenant: Option<(TenantId, TxnMode)>) -> BoxFuture<'_, Result<Conn>> {
        Box::pin(async move {
            let link = match (self, tenant) {
                (Self::Sqlite { readers, .. }, None | Some((_, TxnMode::Read))) => {
                    Handle::Sqlite(readers.acquire().await.map_err(db_error)?)
                }
                (Self::Sqlite { readers, .. }, Some((_, TxnMode::ConsistentRead))) => {
                    Handle::SqliteTransaction(readers.begin().await.map_err(db_error)?)
                }
                (Self::Sqlite { writer, file, .. }, Some((tenant, TxnMode::Write | TxnMode::LongWrite))) => {
                    file.require_in_place()?;
                    let mut conn = Conn::new(
                        Handle::SqliteTransaction(
                            writer.begin_with(sqlite::BEGIN_WRITE).await.map_err(db_error)?,
                        ),
                        Some(tenant),
                    );
                    conn.file = Some(file.clone());
                    return file.require_in_place_with_wal().map(|()| conn);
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
    health::unavailable()
}
