//! Runs the migrations, once, however many processes start together.

use anyhow::{Context, Result, bail};
use sqlx::migrate::Migrator;

use super::{Pools, Sql, sqlite};

/// A transaction's lock cannot outlive a failure, and works behind a pooler. sqlx's own does neither.
const BEGIN_POSTGRES_MIGRATION: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '120s'; \
                                        SELECT pg_advisory_xact_lock(hashtext('ai_memory.migrations'))";

struct Found {
    site: String,
    version: i64,
    oldest_usable: i64,
}

/// Returns the site's id.
pub async fn prepare(pools: &Pools) -> Result<String> {
    let mut migrator = match pools {
        Pools::Sqlite { .. } => sqlx::migrate!("migrations/sqlite"),
        Pools::Postgres(_) => sqlx::migrate!("migrations/postgres"),
    };
    // A newer release may have added migrations that leave the schema usable by this one.
    migrator.set_locking(false).set_ignore_missing(true);
    let known = migrator.iter().map(|migration| migration.version).max().unwrap_or(0);
    let mut found = inspect(pools).await?;
    if found.as_ref().is_none_or(|found| found.version < known) {
        tracing::info!("migrating the database to schema {known}");
        migrate(pools, &migrator).await.context("migration failed, and the database is as it was")?;
        found = inspect(pools).await?;
    }
    let Found { site, version, oldest_usable } =
        found.context("the database has no schema after migration")?;
    if oldest_usable > known {
        bail!(
            "the database has schema {version}, from a newer ai-memory, and this build knows schema \
             {known}; upgrade ai-memory. Nothing was changed"
        );
    }
    Ok(site)
}

async fn inspect(pools: &Pools) -> Result<Option<Found>> {
    let mut conn = pools.global().await?;
    let site_table = match pools {
        Pools::Sqlite { .. } => "SELECT 1 FROM sqlite_schema WHERE name = 'site'",
        Pools::Postgres(_) => "SELECT 1 WHERE to_regclass('site') IS NOT NULL",
    };
    if conn.optional(Sql::new(site_table)).await?.is_none() {
        return Ok(None);
    }
    let query =
        "SELECT id, oldest_usable_schema, (SELECT MAX(version) FROM _sqlx_migrations) AS version FROM site";
    let row = conn.one(Sql::new(query)).await?;
    Ok(Some(Found {
        site: row.get("id")?,
        version: row.get("version")?,
        oldest_usable: row.get("oldest_usable_schema")?,
    }))
}

/// All migrations share one transaction, so a failure or a kill leaves the old schema whole.
async fn migrate(pools: &Pools, migrator: &Migrator) -> Result<()> {
    match pools {
        Pools::Sqlite { writer, .. } => {
            let mut transaction = writer.begin_with(sqlite::BEGIN_WRITE).await?;
            migrator.run_direct(None, &mut *transaction, false).await?;
            transaction.commit().await?;
        }
        Pools::Postgres(pool) => {
            let mut transaction = pool.begin_with(BEGIN_POSTGRES_MIGRATION).await?;
            migrator.run_direct(None, &mut *transaction, false).await?;
            transaction.commit().await?;
        }
    }
    Ok(())
}
