//! Runs the schema migrations exactly once, however many processes start together.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use include_dir::Dir;
use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

use super::{Db, Pools, Sql, sqlite};

/// Begins a migration under a transaction-level advisory lock. Unlike sqlx's own lock, it cannot outlive a
/// failure, and it works behind a pooler.
///
/// Locking `tenants` first rules out a deadlock with writers, and a write in the old schema afterwards.
const BEGIN_POSTGRES_MIGRATION: &str = "\
    BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '120s'; \
    SELECT pg_advisory_xact_lock(hashtext('ai_memory.migrations')); \
    DO $$ BEGIN LOCK tenants IN EXCLUSIVE MODE; EXCEPTION WHEN undefined_table THEN NULL; END $$";

// `sqlx::migrate!` is not used, because it would compile SQLite and both drivers a second time, for the host.

static FOR_SQLITE: LazyLock<Vec<Migration>> = LazyLock::new(|| migrations_in(&ai_memory_migrations::SQLITE));
static FOR_POSTGRES: LazyLock<Vec<Migration>> =
    LazyLock::new(|| migrations_in(&ai_memory_migrations::POSTGRES));

/// Loads the embedded migrations in a folder. Each file is named `VERSION_description.sql`.
fn migrations_in(folder: &'static Dir<'static>) -> Vec<Migration> {
    let read = |file: &'static include_dir::File<'static>| {
        let (version, description) = file.path().file_stem()?.to_str()?.split_once('_')?;
        let description = description.replace('_', " ").into();
        let sql = file.contents_utf8()?.into_sql_str();
        Some(Migration::new(version.parse().ok()?, description, MigrationType::Simple, sql, false))
    };
    folder.files().filter_map(read).collect()
}

#[derive(serde::Serialize)]
pub struct Schema {
    pub site: String,
    #[serde(rename = "schema")]
    pub version: i64,
    /// The oldest schema version whose builds can still use the database.
    #[serde(rename = "oldest_usable_schema")]
    pub oldest_usable: i64,
}

impl Schema {
    pub fn require_current(self) -> Result<Self> {
        let version = self.version;
        let known = latest_version();
        let advice = if version < known { "the build that it was last used with" } else { "the newer build" };
        ensure!(version == known, "the database has schema {version}, and this build {known}; use {advice}");
        Ok(self)
    }
}

impl Db {
    pub async fn schema(&self) -> Result<Schema> {
        inspect(&self.pools).await?.context("the database is empty")
    }
}

fn latest_version() -> i64 {
    FOR_SQLITE.iter().map(|migration| migration.version).max().unwrap_or(0)
}

pub fn require_usable(needed: i64) -> Result<()> {
    let known = latest_version();
    ensure!(
        needed <= known,
        "the database is from a newer ai-memory, and needs a build that knows schema {needed}, where this \
         one knows {known}; upgrade ai-memory. Nothing was changed"
    );
    Ok(())
}

pub async fn require_no_migration(pools: &Pools) -> Result<()> {
    let known = latest_version();
    let version = inspect(pools).await?.map_or(known, |found| found.version);
    ensure!(
        version >= known,
        "the database has schema {version}, and this build would migrate it to {known}. Back it up with the old \
         build, and then run `schema-init`. Nothing was changed"
    );
    Ok(())
}

/// Migrates the database if needed, checks that this build can use it, and returns the site's id.
pub async fn prepare(pools: &Pools) -> Result<String> {
    let mut found = inspect(pools).await?;
    let known = latest_version();
    if found.as_ref().is_none_or(|found| found.version < known) {
        tracing::info!("migrating the database to schema {known}");
        migrate(pools).await.context("migration failed, and the database is as it was")?;
        found = inspect(pools).await?;
    }
    let found = found.context("the database has no schema after migration")?;
    require_usable(found.oldest_usable)?;
    Ok(found.site)
}

async fn inspect(pools: &Pools) -> Result<Option<Schema>> {
    let mut conn = pools.open(None).await?;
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
    Ok(Some(Schema {
        site: row.get("id")?,
        version: row.get("version")?,
        oldest_usable: row.get("oldest_usable_schema")?,
    }))
}

/// Runs all pending migrations in one transaction, so that a failure or a kill leaves the old schema intact.
async fn migrate(pools: &Pools) -> Result<()> {
    let scripts = if let Pools::Sqlite { .. } = pools { &FOR_SQLITE } else { &FOR_POSTGRES };
    let mut migrator = Migrator::with_migrations(scripts.to_vec());
    // Ignore unknown migrations: a newer release may have added some that leave the schema usable by this
    // build.
    migrator.set_locking(false).set_ignore_missing(true);
    match pools {
        Pools::Sqlite { writer, .. } => {
            let mut transaction = writer.begin_with(sqlite::BEGIN_WRITE).await?;
            migrator.run_direct(None, &mut *transaction, false).await?;
            transaction.commit().await?;
        }
        Pools::Postgres(pool) => {
            let mut transaction = pool.connections().begin_with(BEGIN_POSTGRES_MIGRATION).await?;
            migrator.run_direct(None, &mut *transaction, false).await?;
            transaction.commit().await?;
        }
    }
    Ok(())
}
