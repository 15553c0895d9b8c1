//! Reads another program's SQLite file, and leaves it as it is.

use std::path::Path;

use ai_memory_core::files;
use ai_memory_core::model::Object;
use anyhow::Result;
use futures::TryStreamExt;
use serde_json::Value;
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteRow};
use sqlx::{Column, ConnectOptions, Row, TypeInfo, ValueRef};

/// Enough for a signature, and too few for an embedding to matter.
const MAX_BYTES: usize = 64;

pub struct Foreign(SqliteConnection);

impl Foreign {
    pub const MAGIC: &[u8] = b"SQLite format 3\0";

    /// Every query sees the same moment.
    pub async fn open(file: &Path) -> Result<Self> {
        // Its newest rows may be in the log. Without one, even a reader would make files beside it.
        let options =
            SqliteConnectOptions::new().filename(file).immutable(!files::beside(file, "-wal").exists());
        let mut connection = options.read_only(true).disable_statement_logging().connect().await?;
        sqlx::raw_sql("BEGIN").execute(&mut connection).await?;
        Ok(Self(connection))
    }

    pub async fn has_table(&mut self, name: &str) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM sqlite_schema WHERE name = ?").bind(name);
        Ok(query.fetch_optional(&mut self.0).await?.is_some())
    }

    /// Nulls are left out, and bytes are an array of their first few.
    pub async fn each_row(
        &mut self,
        query: &'static str,
        mut take: impl FnMut(Object) -> Result<()>,
    ) -> Result<()> {
        let mut rows = sqlx::query(query).fetch(&mut self.0);
        while let Some(row) = rows.try_next().await? {
            take(members(&row)?)?;
        }
        Ok(())
    }
}

fn members(row: &SqliteRow) -> Result<Object> {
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
