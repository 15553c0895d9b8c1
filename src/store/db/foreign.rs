//! Reads another program's SQLite file without modifying it.

use std::path::Path;

use ai_memory_core::files;
use ai_memory_core::model::Object;
use anyhow::Result;
use futures::TryStreamExt;
use serde_json::Value;
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteRow};
use sqlx::{Column, ConnectOptions, Row, TypeInfo, ValueRef};

/// How many bytes of a blob are read: enough for a signature, while skipping most of an embedding.
const MAX_BYTES: usize = 64;

pub struct ForeignDb(SqliteConnection);

impl ForeignDb {
    pub const MAGIC: &[u8] = b"SQLite format 3\0";

    /// Opens the file read-only, in one transaction, so that all queries see the same snapshot.
    pub async fn open(file: &Path) -> Result<Self> {
        // The newest rows may be in the write-ahead log. If there is no log, open the file as immutable, or
        // even a reader would create files next to it.
        let options =
            SqliteConnectOptions::new().filename(file).immutable(!files::with_suffix(file, "-wal").exists());
        let mut connection = options.read_only(true).disable_statement_logging().connect().await?;
        sqlx::raw_sql("BEGIN").execute(&mut connection).await?;
        Ok(Self(connection))
    }

    pub async fn has_table(&mut self, name: &str) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM sqlite_schema WHERE name = ?").bind(name);
        Ok(query.fetch_optional(&mut self.0).await?.is_some())
    }

    /// Runs the query and passes each row to `take` as a JSON object. Nulls are omitted, and a blob becomes
    /// an array of its first bytes.
    pub async fn each_row(
        &mut self,
        query: &'static str,
        mut take: impl FnMut(Object) -> Result<()>,
    ) -> Result<()> {
        let mut rows = sqlx::query(query).fetch(&mut self.0);
        while let Some(row) = rows.try_next().await? {
            take(row_to_object(&row)?)?;
        }
        Ok(())
    }
}

fn row_to_object(row: &SqliteRow) -> Result<Object> {
    let mut members = Object::new();
    for (index, column) in row.columns().iter().enumerate() {
        let raw = row.try_get_raw(index)?;
        let value: Value = match raw.type_info().name() {
            _ if raw.is_null() => continue,
            "INTEGER" => row.try_get::<i64, _>(index)?.into(),
            "REAL" => row.try_get::<f64, _>(index)?.into(),
            "BLOB" => row.try_get::<&[u8], _>(index)?.iter().copied().take(MAX_BYTES).collect(),
            _ => String::from_utf8_lossy(row.try_get_unchecked(index)?).into(),
        };
        members.insert(column.name().to_owned(), value);
    }
    Ok(members)
}
