//! Connections and rows that work the same on SQLite and Postgres.

use std::time::Duration;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time};
use serde_json::Value;
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgConnection, PgRow};
use sqlx::query::Query;
use sqlx::sqlite::{SqliteConnection, SqliteRow};
use sqlx::{
    AssertSqlSafe, Column, Decode, Postgres, Row as _, Sqlite, Transaction, Type, TypeInfo, ValueRef,
};

use super::postgres::with_timeout;
use super::sql::Dialect;
use super::{Arg, Sql, db_error};

pub(super) const NOW_ON_SQLITE: &str = "CAST(unixepoch('subsec') * 1000000 AS INTEGER)";
pub(super) const NOW_ON_POSTGRES: &str = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)";

pub(super) enum Handle {
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
    /// A Postgres connection, with the timeout for each statement.
    Postgres(PoolConnection<Postgres>, Duration),
    PostgresTransaction(Transaction<'static, Postgres>, Duration),
}

/// A pooled connection. A task should hold only one at a time, because waiting for a second can deadlock the
/// pool.
pub struct Conn {
    handle: Handle,
    tenant: Option<TenantId>,
    /// Set for SQLite write transactions, so that the commit can check that the file is still in place.
    pub(super) file: Option<std::sync::Arc<super::store_file::StoreFile>>,
}

macro_rules! bound {
    ($statement:expr, $bind_list:expr) => {{
        let (text, args) = $statement;
        args.into_iter().fold(sqlx::query(AssertSqlSafe(text)), |query, arg| match arg {
            Arg::Integer(value) => query.bind(value),
            Arg::Text(value) => query.bind(value),
            Arg::Bytes(value) => query.bind(value),
            Arg::List(values) => $bind_list(query, values),
        })
    }};
}

async fn run_on_sqlite(
    connection: &mut SqliteConnection,
    sql: Sql,
    tenant: Option<TenantId>,
) -> Result<Vec<Row>> {
    // On SQLite, `render` has already expanded each list into single arguments.
    let query = bound!(sql.render(tenant, Dialect::Sqlite)?, |query, _| query);
    Ok(query.fetch_all(connection).await.map_err(db_error)?.into_iter().map(Row::Sqlite).collect())
}

pub(super) async fn run_on_postgres(
    connection: &mut PgConnection,
    time_limit: Duration,
    sql: Sql,
    tenant: Option<TenantId>,
) -> Result<Vec<Row>> {
    fn bind_array(query: Query<Postgres, PgArguments>, values: Vec<Arg>) -> Query<Postgres, PgArguments> {
        let mut integers = Vec::new();
        let mut texts = Vec::new();
        for value in values {
            match value {
                Arg::Integer(integer) => integers.push(integer),
                Arg::Text(text) => texts.push(text),
                Arg::Bytes(_) | Arg::List(_) => {}
            }
        }
        if integers.is_empty() { query.bind(texts) } else { query.bind(integers) }
    }
    let query = bound!(sql.render(tenant, Dialect::Postgres)?, bind_array);
    Ok(with_timeout(time_limit, query.fetch_all(connection))
        .await
        .map_err(db_error)?
        .into_iter()
        .map(Row::Postgres)
        .collect())
}

impl Conn {
    pub(super) fn new(handle: Handle, tenant: Option<TenantId>) -> Self {
        Self { handle, tenant, file: None }
    }

    pub async fn all(&mut self, sql: Sql) -> Result<Vec<Row>> {
        match &mut self.handle {
            Handle::Sqlite(connection) => run_on_sqlite(connection, sql, self.tenant).await,
            Handle::SqliteTransaction(connection) => run_on_sqlite(connection, sql, self.tenant).await,
            Handle::Postgres(connection, time_limit) => {
                run_on_postgres(connection, *time_limit, sql, self.tenant).await
            }
            Handle::PostgresTransaction(connection, time_limit) => {
                run_on_postgres(connection, *time_limit, sql, self.tenant).await
            }
        }
    }

    /// Runs the statements in order. On Postgres, it combines them where possible to save round trips.
    pub async fn write(&mut self, statements: Vec<Sql>) -> Result<()> {
        let statements = if self.is_sqlite() { statements } else { Sql::combine_writes(statements) };
        for statement in statements {
            self.all(statement).await?;
        }
        Ok(())
    }

    fn is_sqlite(&self) -> bool {
        matches!(self.handle, Handle::Sqlite(_) | Handle::SqliteTransaction(_))
    }

    pub async fn map<T>(&mut self, sql: Sql, decode: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.all(sql).await?.iter().map(decode).collect()
    }

    pub async fn optional(&mut self, sql: Sql) -> Result<Option<Row>> {
        Ok(self.all(sql).await?.pop())
    }

    pub async fn one(&mut self, sql: Sql) -> Result<Row> {
        self.optional(sql).await?.ok_or_else(|| Error::internal("a query that always has a row had none"))
    }

    /// Returns the current time by the database's clock, which all replicas share.
    pub async fn now(&mut self) -> Result<Time> {
        let now = if self.is_sqlite() { NOW_ON_SQLITE } else { NOW_ON_POSTGRES };
        self.one(Sql::new("SELECT ").push(now).push(" AS now FROM tenants WHERE id = @tenant"))
            .await?
            .time("now")
    }

    /// Commits the transaction, if there is one. Dropping the connection without calling this rolls it back.
    pub async fn commit(self) -> Result<()> {
        match self.handle {
            Handle::SqliteTransaction(transaction) => transaction.commit().await.map_err(db_error)?,
            Handle::PostgresTransaction(transaction, time_limit) => {
                with_timeout(time_limit, transaction.commit()).await.map_err(db_error)?
            }
            Handle::Sqlite(_) | Handle::Postgres(..) => {}
        }
        self.file.map_or(Ok(()), |file| file.require_in_place_with_wal())
    }
}

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<'row, T>(&'row self, column: &str) -> Result<T>
    where
        T: Decode<'row, Sqlite> + Type<Sqlite> + Decode<'row, Postgres> + Type<Postgres>,
    {
        Ok(match self {
            Self::Sqlite(row) => row.try_get(column).map_err(db_error)?,
            Self::Postgres(row) => row.try_get(column).map_err(db_error)?,
        })
    }

    pub fn time(&self, column: &str) -> Result<Time> {
        self.get(column).map(Time::from_micros)
    }

    pub fn optional_time(&self, column: &str) -> Result<Option<Time>> {
        Ok(self.get::<Option<i64>>(column)?.map(Time::from_micros))
    }

    pub fn bytes<const N: usize>(&self, column: &str) -> Result<[u8; N]> {
        self.get::<&[u8]>(column)?.try_into().map_err(Error::internal)
    }

    pub fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(&self, column: &str) -> Result<T> {
        self.get::<&str>(column)?.parse().map_err(Error::internal)
    }

    pub fn optional_json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<Option<T>> {
        Ok(self.get::<Option<&str>>(column)?.map(serde_json::from_str).transpose()?)
    }

    /// Returns every column in order as JSON, with binary values in hex.
    pub fn values(&self) -> Result<Vec<Value>> {
        macro_rules! read {
            ($row:expr) => {
                (0..$row.len())
                    .map(|index| {
                        let raw = $row.try_get_raw(index).map_err(db_error)?;
                        Ok(match raw.type_info().name() {
                            _ if raw.is_null() => Value::Null,
                            "INTEGER" | "INT8" => $row.try_get::<i64, _>(index).map_err(db_error)?.into(),
                            "BLOB" | "BYTEA" => {
                                hex::encode($row.try_get::<&[u8], _>(index).map_err(db_error)?).into()
                            }
                            _ => $row.try_get::<&str, _>(index).map_err(db_error)?.into(),
                        })
                    })
                    .collect()
            };
        }
        match self {
            Self::Sqlite(row) => read!(row),
            Self::Postgres(row) => read!(row),
        }
    }

    /// Returns every column in order as an argument that can be written to either database.
    pub fn args(&self) -> Result<Vec<Arg>> {
        macro_rules! read {
            ($row:expr) => {
                ($row.columns().iter().enumerate())
                    .map(|(index, column)| {
                        Ok(match column.type_info().name() {
                            "INTEGER" | "INT8" => Arg::Integer($row.try_get(index).map_err(db_error)?),
                            "BLOB" | "BYTEA" => Arg::Bytes($row.try_get(index).map_err(db_error)?),
                            _ => Arg::Text($row.try_get(index).map_err(db_error)?),
                        })
                    })
                    .collect()
            };
        }
        match self {
            Self::Sqlite(row) => read!(row),
            Self::Postgres(row) => read!(row),
        }
    }

    pub fn json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<T> {
        Ok(serde_json::from_str(self.get(column)?)?)
    }
}
