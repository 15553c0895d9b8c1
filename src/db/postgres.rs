//! What only Postgres needs. Every setting lasts one transaction, so a pooler may sit in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use sqlx::error::DatabaseError;
use sqlx::postgres::{PgConnectOptions, PgDatabaseError, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool};
use tokio::time::timeout;

use super::conn::Link;
use super::{Pools, Use};
use crate::config::Limits;
use crate::error::Result;
use crate::model::TenantId;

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

#[derive(Clone)]
pub struct Pool {
    pub connections: PgPool,
    /// How long an answer may take. After a failover, a connection can stay open and never answer.
    patience: Duration,
    renewed_at: Arc<Mutex<Instant>>,
}

pub async fn connect(url: &str, limits: &Limits) -> anyhow::Result<Pools> {
    let options: PgConnectOptions =
        url.parse().map_err(|_| anyhow!("the store URL is not a valid Postgres URL"))?;
    let options = options.extra_float_digits(None).statement_cache_capacity(256).disable_statement_logging();
    let (patience, renewed_at) = (limits.db_timeout(), Arc::new(Mutex::new(Instant::now())));
    knock(&options).await?.close().await?;
    let renewal = renewed_at.clone();
    let connections = PgPoolOptions::new()
        .max_connections(limits.db_connections)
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
    Ok(Pools::Postgres(Pool { connections, patience, renewed_at }))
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
    connecting.map_err(|cause| anyhow!("{place}: {cause}"))
}

impl Pool {
    pub async fn acquire(&self) -> Result<Link> {
        Ok(Link::Postgres(self.connections.acquire().await?, self.patience))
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
        let transaction =
            within(self.patience, self.connections.begin_with(AssertSqlSafe(statement))).await?;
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
