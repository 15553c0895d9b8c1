//! What only Postgres needs. Every setting lasts one transaction, so a pooler may sit in between.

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

use super::conn::Link;
use super::{Pools, Use, db_error};

/// A plan kept from when a table was empty would go on scanning it as it fills. And the planner takes
/// every tenant to be small, so for each page of a large one it would fetch and sort all that is left.
const PLANNING: &str = "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_bitmapscan = off";
pub const GAPS_IN_THE_FENCE: &str = "\
    SELECT 'the role ' || rolname || ' bypasses row-level security' AS gap FROM pg_roles \
    WHERE rolname = current_user AND (rolsuper OR rolbypassrls) \
    UNION ALL SELECT 'the table ' || relname || ' does not force row-level security' FROM pg_class \
    JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'tenant_id' \
    WHERE relkind = 'r' AND pg_table_is_visible(pg_class.oid) AND relname <> 'api_keys' \
    AND NOT (relrowsecurity AND relforcerowsecurity)";
pub const CONNECT_WAIT: Duration = Duration::from_secs(10);
/// A connection that has rested this long is tested before use, in case the server restarted.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
const PING_WAIT: Duration = Duration::from_secs(2);
const LONG_WRITE_PATIENCE: Duration = Duration::from_secs(600);

/// The most that this role may open, less one for a command beside the daemon.
const ALLOWANCE: &str = "SELECT LEAST(\
    current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int, \
    (SELECT NULLIF(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user), \
    (SELECT NULLIF(datconnlimit, -1) FROM pg_database WHERE datname = current_database())) - 1";
/// A wait for a connection that is longer than this may be the server's refusal, which the pool retries in silence.
const SUSPECT_WAIT: Duration = Duration::from_millis(100);
/// After so long, a pool that had to shrink tries a larger size.
const REGROW_AFTER: Duration = Duration::from_secs(60);
const LEAST_CONNECTIONS: u32 = 2;

/// The server has no connection to spare.
#[derive(Debug)]
pub struct Full;

impl std::fmt::Display for Full {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("it has no connection to spare")
    }
}

#[derive(Clone)]
pub struct Pool {
    current: Arc<Mutex<Current>>,
    /// What the settings and the server's limits allow.
    largest: u32,
    /// How long an answer may take. After a failover, a connection can stay open and never answer.
    patience: Duration,
    renewed_at: Arc<Mutex<Instant>>,
}

/// sqlx cannot resize a pool, so one is replaced by another.
struct Current {
    connections: PgPool,
    since: Instant,
    has_been_slow: bool,
    /// While the URL is the one in its file, that text.
    followed_url: Option<String>,
}

pub async fn connect(url: &str, limits: &Limits) -> anyhow::Result<Pools> {
    let options = super::postgres_url::options(url)?;
    let (patience, renewed_at) = (limits.db_timeout(), Arc::new(Mutex::new(Instant::now())));
    let mut first = knock(&options).await?;
    let allowed: i32 = within(patience, sqlx::raw_sql(ALLOWANCE).fetch_one(&mut first)).await?.try_get(0)?;
    first.close().await?;
    let largest = limits.db_connections.min(u32::try_from(allowed).unwrap_or(0).max(1));
    let renewal = renewed_at.clone();
    let connections = PgPoolOptions::new()
        .max_connections(largest)
        .acquire_timeout(CONNECT_WAIT)
        .test_before_acquire(false)
        .before_acquire(move |connection, history| {
            let is_current = history.age < renewal.lock().elapsed();
            Box::pin(async move {
                Ok(is_current && (history.idle_for < TRUSTED_IDLE || answers(connection, PING_WAIT).await))
            })
        })
        // The pool's own test would wait for ever, and cost it a place.
        .after_release(move |connection, _| Box::pin(async move { Ok(answers(connection, patience).await) }))
        .connect_lazy_with(options);
    let followed_url = ai_memory_core::config::store_url_in_its_file().filter(|in_file| in_file == url);
    let current = Current { connections, since: Instant::now(), has_been_slow: false, followed_url };
    Ok(Pools::Postgres(Pool { current: Arc::new(Mutex::new(current)), largest, patience, renewed_at }))
}

async fn answers(connection: &mut PgConnection, patience: Duration) -> bool {
    within(patience, connection.ping()).await.is_ok()
}

pub async fn within<T>(patience: Duration, asking: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let silence = || format!("no answer in {patience:?}; AI_MEMORY_DB_TIMEOUT_SECS is the limit");
    timeout(patience, asking).await.map_err(|_| std::io::Error::other(silence()))?
}

/// Connects once. A pool would retry until its time-out, and then hide the cause.
pub async fn knock(options: &PgConnectOptions) -> anyhow::Result<PgConnection> {
    let place = format!("cannot connect to Postgres at {}:{}", options.get_host(), options.get_port());
    let connecting = timeout(CONNECT_WAIT, options.connect()).await.context(place.clone())?;
    connecting.map_err(|cause| match cause.as_database_error().and_then(|it| it.code()) {
        Some(code) if code == "53300" => anyhow!("{cause}").context(Full).context(place),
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
            let outcome = match timeout(SUSPECT_WAIT, &mut acquiring).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    self.current.lock().has_been_slow = true;
                    tokio::select! { outcome = acquiring => outcome, () = pool.close_event() => Err(sqlx::Error::PoolClosed) }
                }
            };
            // A closed pool may only have been replaced.
            if !matches!(outcome, Err(sqlx::Error::PoolClosed)) || self.connections().is_closed() {
                return outcome;
            }
        }
    }

    pub async fn acquire(&self) -> Result<Link> {
        Ok(Link::Postgres(self.connection().await.map_err(db_error)?, self.patience))
    }

    /// Follows a new password in the URL's file, and the number of connections that the server can spare.
    pub async fn adapt(&self) {
        self.follow_url();
        let (pool, since, has_been_slow) = {
            let mut current = self.current.lock();
            (current.connections.clone(), current.since, std::mem::take(&mut current.has_been_slow))
        };
        let size = pool.options().get_max_connections();
        if !has_been_slow || (size <= LEAST_CONNECTIONS && since.elapsed() < REGROW_AFTER) {
            return;
        }
        let next = match timeout(PING_WAIT, knock(&pool.connect_options())).await {
            Ok(Err(cause)) if cause.is::<Full>() => (size / 2).max(LEAST_CONNECTIONS.min(size)),
            Ok(Ok(spare)) => {
                spare.close().await.ok();
                if since.elapsed() > REGROW_AFTER { (size + 2).min(self.largest) } else { size }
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

    fn follow_url(&self) {
        let mut current = self.current.lock();
        let in_file =
            current.followed_url.as_ref().and_then(|_| ai_memory_core::config::store_url_in_its_file());
        let Some(url) = in_file.filter(|url| current.followed_url.as_ref() != Some(url)) else { return };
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
        current.followed_url = Some(url);
    }

    /// Opens a transaction in which row-level security admits this tenant alone.
    pub(super) async fn begin(&self, tenant: TenantId, purpose: Use) -> Result<Link> {
        // The time-outs keep a stalled replica from holding a tenant's journal.
        let opening = match purpose {
            Use::Read => "BEGIN READ ONLY",
            Use::ConsistentRead => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Use::Write => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '30s'; \
                 SET LOCAL idle_in_transaction_session_timeout = '20s'"
            }
            Use::LongWrite => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '30s'; \
                 SET LOCAL idle_in_transaction_session_timeout = '10min'"
            }
        };
        // A UUID cannot hold a quote, and writing it into the text saves a round trip.
        let statement = format!("{opening}; SET LOCAL ai_memory.tenant = '{tenant}'; {PLANNING}");
        let beginning = async {
            Transaction::begin(self.connection().await?, Some(AssertSqlSafe(statement).into_sql_str())).await
        };
        let transaction = within(self.patience, beginning).await.map_err(db_error)?;
        let at_least = if purpose == Use::LongWrite { LONG_WRITE_PATIENCE } else { Duration::ZERO };
        Ok(Link::PostgresTransaction(transaction, self.patience.max(at_least)))
    }

    /// No connection that is open now will be handed out again.
    pub fn renew(&self) {
        *self.renewed_at.lock() = Instant::now();
    }
}

/// Lost connections, exhausted resources, shutdowns, lock time-outs and read-only standbys.
pub fn is_outage(error: &dyn DatabaseError) -> bool {
    error.try_downcast_ref::<PgDatabaseError>().is_some_and(|error| {
        ["08", "40", "53", "57", "55P03", "25006", "25P03"]
            .iter()
            .any(|class| error.code().starts_with(class))
    })
}
