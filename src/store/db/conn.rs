//! Runs a statement on whichever database is behind it.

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

use super::postgres::within;
use super::sql::Dialect;
use super::{Arg, Sql, db_error};

pub(super) const NOW_ON_SQLITE: &str = "CAST(unixepoch('subsec') * 1000000 AS INTEGER)";
pub(super) const NOW_ON_POSTGRES: &str = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)";

pub(super) enum Link {
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
    /// With the time that an answer may take.
    Postgres(PoolConnection<Postgres>, Duration),
    PostgresTransaction(Transaction<'static, Postgres>, Duration),
}

/// A pooled connection. Hold one at a time: a task that waits for a second can starve the pool.
pub struct Conn {
    link: Link,
    tenant: Option<TenantId>,
    /// For SQLite's writer.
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

async fn on_sqlite(
    connection: &mut SqliteConnection,
    sql: Sql,
    tenant: Option<TenantId>,
) -> Result<Vec<Row>> {
    // Rendering has spread the lists out.
    let query = bound!(sql.render(tenant, Dialect::Sqlite)?, |query, _| query);
    Ok(query.fetch_all(connection).await.map_err(db_error)?.into_iter().map(Row::Sqlite).collect())
}

pub(super) async fn on_postgres(
    connection: &mut PgConnection,
    patience: Duration,
    sql: Sql,
    tenant: Option<TenantId>,
) -> Result<Vec<Row>> {
    fn bind_array(query: Query<Postgres, PgArguments>, values: Vec<Arg>) -> Query<Postgres, PgArguments> {
        let (mut integers, mut texts) = (Vec::new(), Vec::new());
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
    Ok(within(patience, query.fetch_all(connection))
        .await
        .map_err(db_error)?
        .into_iter()
        .map(Row::Postgres)
        .collect())
}

impl Conn {
    pub(super) fn new(link: Link, tenant: Option<TenantId>) -> Self {
        Self { link, tenant, file: None }
    }

    pub async fn all(&mut self, sql: Sql) -> Result<Vec<Row>> {
        match &mut self.link {
            Link::Sqlite(connection) => on_sqlite(connection, sql, self.tenant).await,
            Link::SqliteTransaction(connection) => on_sqlite(connection, sql, self.tenant).await,
            Link::Postgres(connection, patience) => {
                on_postgres(connection, *patience, sql, self.tenant).await
            }
            Link::PostgresTransaction(connection, patience) => {
                on_postgres(connection, *patience, sql, self.tenant).await
            }
        }
    }

    /// Runs the statements in order, in as few round trips as can be.
    pub async fn write(&mut self, statements: Vec<Sql>) -> Result<()> {
        let statements = if self.is_sqlite() { statements } else { Sql::joined(statements) };
        for statement in statements {
            self.all(statement).await?;
        }
        Ok(())
    }

    fn is_sqlite(&self) -> bool {
        matches!(self.link, Link::Sqlite(_) | Link::SqliteTransaction(_))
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

    /// By the database's clock, which all replicas share.
    pub async fn now(&mut self) -> Result<Time> {
        let now = if self.is_sqlite() { NOW_ON_SQLITE } else { NOW_ON_POSTGRES };
        self.one(Sql::new("SELECT ").push(now).push(" AS now FROM tenants WHERE id = @tenant"))
            .await?
            .time("now")
    }

    /// Dropping a connection instead rolls its transaction back.
    pub async fn commit(self) -> Result<()> {
        match self.link {
            Link::SqliteTransaction(transaction) => transaction.commit().await.map_err(db_error)?,
            Link::PostgresTransaction(transaction, patience) => {
                within(patience, transaction.commit()).await.map_err(db_error)?
            }
            Link::Sqlite(_) | Link::Postgres(..) => {}
        }
        self.file.map_or(Ok(()), |file| file.require_in_place_with_log())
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

    pub fn word<T: std::str::FromStr<Err: std::fmt::Display>>(&self, column: &str) -> Result<T> {
        self.get::<&str>(column)?.parse().map_err(Error::internal)
    }

    pub fn optional_json<T: serde::de::DeserializeOwned>(&self, column: &str) -> Result<Option<T>> {
        Ok(self.get::<Option<&str>>(column)?.map(serde_json::from_str).transpose()?)
    }

    /// Every column in order, whatever its type. Bytes are in hex.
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

    /// Every column in order, fit to be written to either database.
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
