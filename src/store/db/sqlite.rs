//! Opens, initializes and checks SQLite databases.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::files;
use anyhow::{Context, Result, bail};
use sqlx::error::DatabaseError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteError, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use super::Pools;
use super::store_file::StoreFile;

/// Takes the write lock at the start of the transaction. Upgrading from a read lock would fail instead of
/// waiting.
pub const BEGIN_WRITE: &str = "BEGIN IMMEDIATE";
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const READERS: u32 = 8;

/// The application id in the file's header that marks it as an ai-memory store.
const APPLICATION_ID: [u8; 4] = *b"AIM1";
const APPLICATION_ID_OFFSET: usize = 68;
const WAL_FLAG_OFFSET: usize = 18;

pub async fn connect(file: &Path) -> Result<Pools> {
    let file = std::path::absolute(file).context("the database's path is empty")?;
    let options = SqliteConnectOptions::new()
        .filename(&file)
        .busy_timeout(BUSY_TIMEOUT)
        .synchronous(SqliteSynchronous::Full)
        // On macOS, a plain `fsync` leaves the write in the drive's cache. Elsewhere `fullfsync` does
        // nothing.
        .pragma("fullfsync", "ON")
        .pragma("secure_delete", "ON")
        .vfs(ai_memory_vfs::register())
        .statement_cache_capacity(256)
        .disable_statement_logging();
    initialize_file(&file, &options)
        .await
        .with_context(|| format!("cannot use {} as the database", file.display()))?;
    let pool = |size| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .test_before_acquire(false)
            .acquire_timeout(BUSY_TIMEOUT * 2)
    };
    // Random ids touch pages all over each index, so the writer has a larger cache and checkpoints less
    // often. The cache stays modest because a commit may walk all of it.
    let writing = options.clone().pragma("cache_size", "-12288").pragma("wal_autocheckpoint", "8000");
    // A multi-row insert first copies each page that it changes. Keep those copies in memory, not in a
    // temporary file.
    let writing = writing.pragma("temp_store", "MEMORY");
    let file = Arc::new(StoreFile::new(&file));
    let writers_file = file.clone();
    let writer = pool(1).after_connect(move |connection, _| {
        let file = writers_file.clone();
        Box::pin(async move {
            // The first read opens the write-ahead log.
            sqlx::raw_sql("SELECT 1 FROM sqlite_schema LIMIT 1").execute(connection).await?;
            file.record_wal_id();
            Ok(())
        })
    });
    Ok(Pools::Sqlite {
        readers: pool(READERS).connect_lazy_with(options),
        writer: writer.connect_lazy_with(writing),
        file,
    })
}

/// Runs SQLite's `quick_check` on a store's file, read-only, and describes any corruption.
pub async fn check_integrity(file: &Path) -> Result<Option<String>> {
    let checking = async {
        let options =
            SqliteConnectOptions::new().filename(file).immutable(!files::with_suffix(file, "-wal").exists());
        let mut connection =
            options.read_only(true).busy_timeout(BUSY_TIMEOUT).disable_statement_logging().connect().await?;
        let verdict =
            sqlx::query_scalar::<_, String>("PRAGMA quick_check(1)").fetch_one(&mut connection).await;
        connection.close().await.and(verdict)
    };
    match checking.await {
        Ok(verdict) => Ok(Some(verdict.replace('\n', " ")).filter(|verdict| verdict != "ok")),
        Err(sqlx::Error::Database(error))
            if matches!(primary_code(&*error), Some(CORRUPT | NOT_A_DATABASE)) =>
        {
            Ok(Some(error.message().to_owned()))
        }
        Err(error) => Err(error).with_context(|| format!("cannot check {}", file.display())),
    }
}

/// Creates the file if needed, and ensures that it is an ai-memory store in WAL mode. Another program's file
/// is rejected and left unchanged.
async fn initialize_file(file: &Path, options: &SqliteConnectOptions) -> Result<()> {
    if !file.exists() {
        // If only the database file was moved, SQLite would discard the remaining write-ahead log, and with
        // it the newest writes.
        let log = files::with_suffix(file, "-wal");
        anyhow::ensure!(
            // Check for the file again, since another process may have just created both it and the log.
            !log.metadata().is_ok_and(|it| it.len() > 0) || file.exists(),
            "it is gone, but {} is there and may hold its newest writes; put the file back, run `ai-memory restore`, \
         or remove that log to start empty",
            log.display()
        );
        files::create_private(file, b"")?;
    }
    let mut header = Vec::new();
    std::fs::File::open(file)?.take(100).read_to_end(&mut header)?;
    let is_ours = header.get(APPLICATION_ID_OFFSET..APPLICATION_ID_OFFSET + 4) == Some(&APPLICATION_ID);
    if is_ours && header[WAL_FLAG_OFFSET] == 2 {
        return Ok(());
    }
    if !is_ours && !header.is_empty() {
        refuse_foreign(options).await?;
    }
    // Retry while busy: changing the journal mode does not wait for locks, and several processes may start
    // together.
    let setup =
        format!("PRAGMA application_id = {}; PRAGMA journal_mode = WAL", i32::from_be_bytes(APPLICATION_ID));
    let deadline = Instant::now() + BUSY_TIMEOUT;
    let mut connection = options.connect().await?;
    while let Err(error) = sqlx::raw_sql(AssertSqlSafe(setup.clone())).execute(&mut connection).await {
        if error.as_database_error().and_then(primary_code) != Some(BUSY) || Instant::now() > deadline {
            return Err(error.into());
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(5..30))).await;
    }
    Ok(connection.close().await?)
}

async fn refuse_foreign(options: &SqliteConnectOptions) -> Result<()> {
    let mut connection = options.clone().read_only(true).immutable(true).connect().await?;
    let tables: Vec<String> =
        sqlx::query_scalar("SELECT name FROM sqlite_schema").fetch_all(&mut connection).await?;
    connection.close().await?;
    if tables.iter().any(|table| table == "memory_links") {
        bail!(
            "it was written by ai-memory 0.10 or earlier, and was left unchanged; choose another file with --db, \
             and `ai-memory import` this one"
        );
    }
    bail!("it is another program's database, and was left unchanged; choose another file with --db")
}

const BUSY: i32 = 5;
const CORRUPT: i32 = 11;
const NOT_A_DATABASE: i32 = 26;

fn primary_code(error: &dyn DatabaseError) -> Option<i32> {
    Some(error.try_downcast_ref::<SqliteError>()?.code()?.parse::<i32>().ok()? & 0xFF)
}

/// Whether the error is an outage: busy, locked, read-only, an I/O error, a full disk, or a file that cannot
/// be opened.
pub fn is_outage(error: &dyn DatabaseError) -> bool {
    matches!(primary_code(error), Some(BUSY | 6 | 8 | 10 | 13 | 14))
}
