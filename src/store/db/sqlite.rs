//! What only SQLite needs.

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

/// Takes the write lock at once. A reader that tried to upgrade would fail rather than wait.
pub const BEGIN_WRITE: &str = "BEGIN IMMEDIATE";
pub const LOCK_WAIT: Duration = Duration::from_secs(30);
const READERS: u32 = 8;

/// Marks a file as ours, in its header.
const APPLICATION_ID: [u8; 4] = *b"AIM1";
const APPLICATION_ID_OFFSET: usize = 68;
const WAL_FLAG_OFFSET: usize = 18;

pub async fn connect(file: &Path) -> Result<Pools> {
    let file = std::path::absolute(file).context("the database's path is empty")?;
    let options = SqliteConnectOptions::new()
        .filename(&file)
        .busy_timeout(LOCK_WAIT)
        .synchronous(SqliteSynchronous::Full)
        // On macOS, a plain `fsync` leaves the write in the drive's cache. Elsewhere this does nothing.
        .pragma("fullfsync", "ON")
        .pragma("secure_delete", "ON")
        .statement_cache_capacity(256)
        .disable_statement_logging();
    claim(&file, &options).await.with_context(|| format!("cannot use {} as the database", file.display()))?;
    let pool = |size| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .test_before_acquire(false)
            .acquire_timeout(LOCK_WAIT * 2)
    };
    // Random ids touch pages all over each index, so the writer keeps more of them and checkpoints less.
    // But a commit may go through its whole cache.
    let writing = options.clone().pragma("cache_size", "-12288").pragma("wal_autocheckpoint", "8000");
    // An insert of several rows first copies each page that it changes, and would put the copies in a file.
    let writing = writing.pragma("temp_store", "MEMORY");
    let file = Arc::new(StoreFile::at(&file));
    let writers_file = file.clone();
    let writer = pool(1).after_connect(move |connection, _| {
        let file = writers_file.clone();
        Box::pin(async move {
            // The first read opens the log.
            sqlx::raw_sql("SELECT 1 FROM sqlite_schema LIMIT 1").execute(connection).await?;
            file.note_log();
            Ok(())
        })
    });
    Ok(Pools::Sqlite {
        readers: pool(READERS).connect_lazy_with(options),
        writer: writer.connect_lazy_with(writing),
        file,
    })
}

/// Reads every page of one of our files, and says what is wrong with it, if anything. It changes nothing.
pub async fn damage_in(file: &Path) -> Result<Option<String>> {
    let checking = async {
        let options =
            SqliteConnectOptions::new().filename(file).immutable(!files::beside(file, "-wal").exists());
        let mut connection =
            options.read_only(true).busy_timeout(LOCK_WAIT).disable_statement_logging().connect().await?;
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

/// Makes sure that the file is ours and in WAL mode. Anyone else's file is left as it was found.
async fn claim(file: &Path, options: &SqliteConnectOptions) -> Result<()> {
    if !file.exists() {
        // SQLite would discard it, with the newest writes of a store that was only moved.
        let log = files::beside(file, "-wal");
        anyhow::ensure!(
            // Another process may have just made both.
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
    // Changing the journal mode does not wait for locks, and several processes may start together.
    let setup =
        format!("PRAGMA application_id = {}; PRAGMA journal_mode = WAL", i32::from_be_bytes(APPLICATION_ID));
    let deadline = Instant::now() + LOCK_WAIT;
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

/// Busy, locked, read-only, I/O error, disk full, or cannot open.
pub fn is_outage(error: &dyn DatabaseError) -> bool {
    matches!(primary_code(error), Some(BUSY | 6 | 8 | 10 | 13 | 14))
}
