//! The Postgres connection pool and transactions. Every setting is local to a transaction, so a pooler such
//! as PgBouncer can sit in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::config::Limits;
use ai_memory_core::error::Result;
use ai_memory_core::model::TenantId;
use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use sqlx::error::DatabaseError;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgDatabaseError, PgPoolOptions};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool, Postgres, Row, SqlSafeStr, Transaction,
};
use tokio::time::timeout;

use super::conn::Handle;
use super::{Pools, TxnMode, db_error};

/// Planner settings for every transaction. A plan cached while a table was empty would keep scanning it as it
/// fills. The planner also assumes that every tenant is small, so with bitmap scans it would fetch and sort
/// all remaining rows for each page of a large one.
const PLANNER_SETTINGS: &str =
    "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_bitmapscan = off";
pub const ROW_SECURITY_GAPS: &str = "\
    SELECT 'the role ' || rolname || ' bypasses row-level security' AS gap FROM pg_roles \
    WHERE rolname = current_user AND (rolsuper OR rolbypassrls) \
    UNION ALL SELECT 'the table ' || relname || ' does not force row-level security' FROM pg_class \
    JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'tenant_id' \
    WHERE relkind = 'r' AND pg_table_is_visible(pg_class.oid) AND relname <> 'api_keys' \
    AND NOT (relrowsecurity AND relforcerowsecurity)";
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that has been idle this long is pinged before use, in case the server restarted.
const PING_AFTER_IDLE: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const LONG_WRITE_TIMEOUT: Duration = Duration::from_secs(600);

/// Queries the most connections that this role may open, less one for a CLI command that runs beside the
/// daemon.
const CONNECTION_LIMIT_QUERY: &str = "SELECT LEAST(\
    current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int, \
    (SELECT NULLIF(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user), \
    (SELECT NULLIF(datconnlimit, -1) FROM pg_database WHERE datname = current_database())) - 1";
/// A longer wait for a connection may mean that the server is refusing new ones, which sqlx's pool retries
/// silently.
const SLOW_ACQUIRE: Duration = Duration::from_millis(100);
/// How long a pool that had to shrink waits before it tries a larger size.
const REGROW_AFTER: Duration = Duration::from_secs(60);
const MIN_CONNECTIONS: u32 = 2;

/// The error for a server that has reached its connection limit.
#[derive(Debug)]
pub struct TooManyConnections;

impl std::fmt::Display for TooManyConnections {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("it has no connection to spare")
    }
}

#[derive(Clone)]
pub struct Pool {
    current: Arc<Mutex<ActivePool>>,
    /// The largest pool size that the settings and the server's limits allow.
    max_size: u32,
    /// The timeout for each statement. After a failover, a connection can stay open and never respond.
    time_limit: Duration,
    recycled_at: Arc<Mutex<Instant>>,
}

/// The sqlx pool in use. sqlx cannot resize a pool, so resizing replaces it.
struct ActivePool {
    connections: PgPool,
    since: Instant,
    has_been_slow: bool,
    /// The store URL as last read from its file, if the pool's URL came from that file.
    url_from_file: Option<String>,
}

pub async fn connect(url: &str, limits: &Limits) -> anyhow::Result<Pools> {
    let options = super::postgres_url::options(url)?;
    let time_limit = limits.db_timeout();
    let recycled_at = Arc::new(Mutex::new(Instant::now()));
    let mut first = connect_once(&options).await?;
    let allowed: i32 = with_timeout(time_limit, sqlx::raw_sql(CONNECTION_LIMIT_QUERY).fetch_one(&mut first))
        .await?
        .try_get(0)?;
    first.close().await?;
    let max_size = limits.db_connections.min(u32::try_from(allowed).unwrap_or(0).max(1));
    let renewal = recycled_at.clone();
    let connections = PgPoolOptions::new()
        .max_connections(max_size)
        .acquire_timeout(CONNECT_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(move |connection, history| {
            let is_current = history.age < renewal.lock().elapsed();
            Box::pin(async move {
                Ok(is_current
                    && (history.idle_for < PING_AFTER_IDLE
                        || responds_to_ping(connection, PING_TIMEOUT).await))
            })
        })
        // Ping with a timeout on release. sqlx's own ping could wait for ever, and the pool would lose that
        // slot.
        .after_release(move |connection, _| {
            Box::pin(async move { Ok(responds_to_ping(connection, time_limit).await) })
        })
        .connect_lazy_with(options);
    let url_from_file = ai_memory_core::config::store_url_in_its_file().filter(|in_file| in_file == url);
    let current = ActivePool { connections, since: Instant::now(), has_been_slow: false, url_from_file };
    Ok(Pools::Postgres(Pool { current: Arc::new(Mutex::new(current)), max_size, time_limit, recycled_at }))
}

async fn responds_to_ping(connection: &mut PgConnection, time_limit: Duration) -> bool {
    with_timeout(time_limit, connection.ping()).await.is_ok()
}

pub async fn with_timeout<T>(
    time_limit: Duration,
    asking: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let silence = || format!("no answer in {time_limit:?}; AI_MEMORY_DB_TIMEOUT_SECS is the limit");
    timeout(time_limit, asking).await.map_err(|_| std::io::Error::other(silence()))?
}

/// Makes a single connection attempt. A pool would retry until its timeout, and then hide the cause.
pub async fn connect_once(options: &PgConnectOptions) -> anyhow::Result<PgConnection> {
    let place = format!("cannot connect to Postgres at {}:{}", options.get_host(), options.get_port());
    let connecting = timeout(CONNECT_TIMEOUT, options.connect()).await.context(place.clone())?;
    connecting.map_err(|cause| match cause.as_database_error().and_then(|it| it.code()) {
        Some(code) if code == "53300" => anyhow!("{cause}").context(TooManyConnections).context(place),
        _ => anyhow!("{place}: {cause}"),
    })
}

impl Pool {
    pub fn connections(&self) -> PgPool {
        self.current.lock().connections.clone()
    }

    async fn connection(&self) -> sqlx::Result<PoolConnection<Postgres>> {
        loop {
            let pool = self.connections();
            let mut acquiring = std::pin::pin!(pool.acquire());
            let outcome = match timeout(SLOW_ACQUIRE, &mut acquiring).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    self.current.lock().has_been_slow = true;
                    tokio::select! { outcome = acquiring => outcome, () = pool.close_event() => Err(sqlx::Error::PoolClosed) }
                }
            };
            // The pool may have been closed only because it was replaced, in which case the loop tries the
            // new one.
            if !matches!(outcome, Err(sqlx::Error::PoolClosed)) || self.connections().is_closed() {
                return outcome;
            }
        }
    }

    pub async fn acquire(&self) -> Result<Handle> {
        Ok(Handle::Postgres(self.connection().await.map_err(db_error)?, self.time_limit))
    }

    /// Picks up a new password from the URL's file, and resizes the pool to the number of connections that
    /// the server can spare.
    pub async fn adapt(&self) {
        self.reload_url();
        let (pool, since, has_been_slow) = {
            let mut current = self.current.lock();
            (current.connections.clone(), current.since, std::mem::take(&mut current.has_been_slow))
        };
        let size = pool.options().get_max_connections();
        if !has_been_slow || (size <= MIN_CONNECTIONS && since.elapsed() < REGROW_AFTER) {
            return;
        }
        let next = match timeout(PING_TIMEOUT, connect_once(&pool.connect_options())).await {
            Ok(Err(cause)) if cause.is::<TooManyConnections>() => (size / 2).max(MIN_CONNECTIONS.min(size)),
            Ok(Ok(spare)) => {
                spare.close().await.ok();
                if since.elapsed() > REGROW_AFTER { (size + 2).min(self.max_size) } else { size }
            }
            _ => size,
        };
        if next != size && !pool.is_closed() {
            tracing::warn!(
                "the pool now has {next} connections, for what Postgres can spare; see AI_MEMORY_DB_CONNECTIONS"
            );
            let mut current = self.current.lock();
            current.connections = pool
                .options()
                .clone()
                .max_connections(next)
                .connect_lazy_with((*pool.connect_options()).clone());
            current.since = Instant::now();
            tokio::spawn(async move { pool.close().await });
        }
    }

    fn reload_url(&self) {
        let mut current = self.current.lock();
        let in_file =
            current.url_from_file.as_ref().and_then(|_| ai_memory_core::config::store_url_in_its_file());
        let Some(url) = in_file.filter(|url| current.url_from_file.as_ref() != Some(url)) else { return };
        let place = |it: &PgConnectOptions| {
            (it.get_host().to_owned(), it.get_port(), it.get_database().map(String::from))
        };
        match super::postgres_url::options(&url) {
            Ok(options) if place(&options) == place(&current.connections.connect_options()) => {
                current.connections.set_connect_options(options);
                tracing::info!("reloaded the store URL");
            }
            Ok(_) => tracing::warn!("the store URL's file names another database, which takes a restart"),
            Err(cause) => tracing::warn!("keeping the store URL as it was: {cause}"),
        }
        current.url_from_file = Some(url);
    }

    /// Begins a transaction in which row-level security allows only this tenant's rows.
    pub(super) async fn begin(&self, tenant: TenantId, purpose: TxnMode) -> Result<Handle> {
        // The timeouts keep a stalled replica from holding a tenant's write lock.
        let opening = match purpose {
            TxnMode::Read => "BEGIN READ ONLY",
            TxnMode::ConsistentRead => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            TxnMode::Write => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '30s'; \
                 SET LOCAL idle_in_transaction_session_timeout = '20s'"
            }
            TxnMode::LongWrite => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '30s'; \
                 SET LOCAL idle_in_transaction_session_timeout = '10min'"
            }
        };
        // Interpolating the tenant is safe because a UUID cannot contain a quote, and it saves a round trip.
        let statement = format!("{opening}; SET LOCAL ai_memory.tenant = '{tenant}'; {PLANNER_SETTINGS}");
        let beginning = async {
            Transaction::begin(self.connection().await?, Some(AssertSqlSafe(statement).into_sql_str())).await
        };
        let transaction = with_timeout(self.time_limit, beginning).await.map_err(db_error)?;
        let at_least = if purpose == TxnMode::LongWrite { LONG_WRITE_TIMEOUT } else { Duration::ZERO };
        Ok(Handle::PostgresTransaction(transaction, self.time_limit.max(at_least)))
    }

    /// Retires all open connections, so that later requests get new ones.
    pub fn recycle_connections(&self) {
        *self.recycled_at.lock() = Instant::now();
    }
}

/// Whether the error is an outage: a lost connection, a forced rollback, exhausted resources, a shutdown, a
/// lock timeout or a read-only standby.
pub fn is_outage(error: &dyn DatabaseError) -> bool {
    error.try_downcast_ref::<PgDatabaseError>().is_some_and(|error| {
        ["08", "40", "53", "57", "55P03", "25006", "25P03"]
            .iter()
            .any(|class| error.code().starts_with(class))
    })
}
