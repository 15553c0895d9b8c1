//! Builds SQL statements and their arguments for both databases.

use std::fmt::Write;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time};
use serde_json::Value;

/// The placeholder in query text for the connection's tenant.
const TENANT: &str = "@tenant";
/// The most rows in one `INSERT`. Larger statements are no faster, and each size is another prepared
/// statement for the database to keep.
const MAX_ROWS_PER_INSERT: usize = 64;
/// Callers split a longer list for [`Sql::in_list`] into chunks of this size.
pub const IDS_PER_QUERY: usize = 1024;

/// A bound argument. Nulls are typed, because Postgres requires that.
#[derive(Clone, Debug)]
pub enum Arg {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    List(Vec<Arg>),
}

impl Arg {
    /// Converts the argument to the JSON that [`super::Row::values`] would read back.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Integer(integer) => (*integer).into(),
            Self::Text(text) => text.clone().into(),
            Self::Bytes(bytes) => bytes.as_ref().map(hex::encode).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
        }
    }
}

macro_rules! into_arg {
    ($($type:ty => $variant:ident($convert:expr)),+ $(,)?) => {$(
        impl From<$type> for Arg {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for Arg {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

into_arg! {
    i64 => Integer(i64::from),
    u8 => Integer(i64::from),
    usize => Integer(|count| i64::try_from(count).unwrap_or(i64::MAX)),
    Time => Integer(Time::micros),
    String => Text(String::from),
    &String => Text(String::from),
    &str => Text(String::from),
    &[u8] => Bytes(Vec::from),
    Vec<u8> => Bytes(Vec::from),
}

#[macro_export]
macro_rules! args {
    ($($value:expr),* $(,)?) => { vec![$($crate::db::Arg::from($value)),*] };
}

/// A statement in the SQL that both databases share, with `?` for each argument and `@tenant` for the tenant.
/// Its text can only be built from `&'static str`, which rules out SQL injection.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sql {
    text: String,
    args: Vec<Arg>,
    /// The table that the statement writes, if it is known to touch no other.
    only_table: Option<&'static str>,
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self::from_string(text.to_owned())
    }

    fn from_string(text: String) -> Self {
        Self { text, args: Vec::new(), only_table: None }
    }

    /// Declares that this write touches only `table`, so that it can be combined with writes to other tables.
    pub fn writes_only(self, table: &'static str) -> Self {
        Self { only_table: Some(table), ..self }
    }

    /// Combines adjacent writes to different tables into one statement with `WITH`, which saves round trips
    /// on Postgres.
    pub(super) fn combine_writes(statements: Vec<Self>) -> Vec<Self> {
        let mut groups: Vec<Vec<Self>> = Vec::new();
        for statement in statements {
            let is_apart =
                |other: &Self| other.only_table.zip(statement.only_table).is_some_and(|(a, b)| a != b);
            match groups.last_mut().filter(|group| group.iter().all(is_apart)) {
                Some(group) => group.push(statement),
                None => groups.push(vec![statement]),
            }
        }
        let join = |mut group: Vec<Self>| {
            let last = group.pop()?;
            let earlier =
                group.iter().enumerate().map(|(place, write)| format!("write{place} AS ({})", write.text));
            let earlier = Vec::from_iter(earlier).join(", ");
            let text = if group.is_empty() { last.text } else { format!("WITH {earlier} {}", last.text) };
            Some(Self {
                args: group.into_iter().flat_map(|write| write.args).chain(last.args).collect(),
                ..Self::from_string(text)
            })
        };
        groups.into_iter().filter_map(join).collect()
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text.push_str(text);
        self
    }

    pub fn bind(mut self, value: impl Into<Arg>) -> Self {
        self.args.push(value.into());
        self
    }

    /// Adds ` AND <condition>`, with its one argument, if there is a value.
    pub fn and_if(self, condition: &'static str, value: Option<impl Into<Arg>>) -> Self {
        match value {
            Some(value) => self.push(" AND ").push(condition).bind(value),
            None => self,
        }
    }

    /// Adds ` IN (…)`, for integers or text.
    pub fn in_list<T: Into<Arg>>(self, values: impl IntoIterator<Item = T>) -> Self {
        let values: Vec<Arg> = values.into_iter().map(Into::into).collect();
        if values.is_empty() { self.push(" IN (NULL)") } else { self.push(" ?").bind(Arg::List(values)) }
    }

    /// Appends a second `IN` condition that cannot use an index. With the bare column, SQLite would probe its
    /// index for every combination of the two lists.
    pub fn and_in_unindexed<T: Into<Arg>>(
        self,
        column: &'static str,
        texts: impl IntoIterator<Item = T>,
    ) -> Self {
        self.push(" AND (").push(column).push(" || '')").in_list(texts)
    }

    /// Returns the statement's final text in this dialect, and its arguments in order.
    pub(super) fn render(self, tenant: Option<TenantId>, dialect: Dialect) -> Result<(String, Vec<Arg>)> {
        let broken = |why: &str| Error::internal(format_args!("{why}: {}", self.text));
        if tenant.is_some() != self.text.contains(TENANT) {
            return Err(broken("a query must name its tenant exactly when it has one"));
        }
        let tenant = Arg::from(tenant.map(|tenant| tenant.to_string()));
        let mut given = self.args.into_iter();
        let mut text = String::with_capacity(self.text.len() * 2);
        let mut args = Vec::new();
        let mut rest = self.text.as_str();
        while let Some(at) = rest.find(['?', '@']) {
            text.push_str(&rest[..at]);
            let arg;
            (arg, rest) = match rest[at..].strip_prefix(TENANT) {
                Some(after) => (tenant.clone(), after),
                // A missing argument must be an error here, because SQLite would bind it as NULL.
                None => (given.next().ok_or_else(|| broken("too few arguments"))?, &rest[at + 1..]),
            };
            dialect.write_placeholder(arg, &mut text, &mut args).map_err(Error::internal)?;
        }
        text.push_str(rest);
        if given.next().is_some() {
            return Err(broken("too many arguments"));
        }
        Ok((text, args))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    fn write_placeholder(self, arg: Arg, text: &mut String, args: &mut Vec<Arg>) -> std::fmt::Result {
        let number = args.len() + 1;
        match (self, &arg) {
            // Pad the list to a power of two by repeating values, so that few distinct statements are
            // prepared.
            (Self::Sqlite, Arg::List(values)) => {
                let padded = values.len().next_power_of_two();
                args.extend(values.iter().cycle().take(padded).cloned());
                return write!(text, "IN (?{})", ", ?".repeat(padded - 1));
            }
            (Self::Sqlite, _) => text.push('?'),
            // The subquery hides the list's length. Given a long list, the planner would scan the whole
            // tenant, which it assumes to be small.
            (Self::Postgres, Arg::List(_)) => write!(text, "= ANY (ARRAY(SELECT unnest(${number})))")?,
            (Self::Postgres, _) => write!(text, "${number}")?,
        }
        args.push(arg);
        Ok(())
    }
}

/// The definition of a per-tenant table, from which queries and multi-row writes are built. A row lists its
/// key columns and then the others.
pub struct Table {
    pub name: &'static str,
    pub key: &'static [&'static str],
    pub columns: &'static [&'static str],
}

impl Table {
    pub fn insert(&self, rows: Vec<Vec<Arg>>) -> Vec<Sql> {
        self.statements(rows, "")
    }

    pub fn column_names(&self) -> impl Iterator<Item = &'static str> {
        self.key.iter().chain(self.columns).copied()
    }

    /// Starts a query for whole rows, to be continued with ` AND …`.
    pub fn select(&self) -> Sql {
        let names: Vec<&str> = self.column_names().collect();
        Sql::from_string(format!("SELECT {} FROM {} WHERE tenant_id = {TENANT}", names.join(", "), self.name))
    }

    /// Selects up to `limit` rows in key order, starting after the key in `after` if that is not empty.
    pub(super) fn page(&self, after: &[Value], limit: usize) -> Sql {
        let mut query = self.select();
        let key = self.key.join(", ");
        if !after.is_empty() {
            query.text += &format!(" AND ({key}) > (?{})", ", ?".repeat(self.key.len() - 1));
            let as_arg = |value: &Value| value.as_i64().map_or_else(|| value.as_str().into(), Arg::from);
            query.args.extend(after.iter().take(self.key.len()).map(as_arg));
        }
        query.text += &format!(" ORDER BY {key} LIMIT ?");
        query.bind(limit)
    }

    pub fn clear(&self) -> Sql {
        Sql::from_string(format!("DELETE FROM {} WHERE tenant_id = {TENANT}", self.name))
    }

    /// Inserts the rows, or overwrites those with the same key. No key may repeat in `rows`.
    pub fn upsert(&self, rows: Vec<Vec<Arg>>) -> Vec<Sql> {
        let updates: Vec<String> =
            self.columns.iter().map(|name| format!("{name} = excluded.{name}")).collect();
        self.on_conflict(rows, &updates.join(", "))
    }

    /// Like [`Self::upsert`], but `updates` is the `SET` clause for rows that already exist.
    pub fn merge(&self, rows: Vec<Vec<Arg>>, updates: &'static str) -> Vec<Sql> {
        self.on_conflict(rows, updates)
    }

    fn on_conflict(&self, rows: Vec<Vec<Arg>>, updates: &str) -> Vec<Sql> {
        let key = self.key.join(", ");
        self.statements(rows, &format!(" ON CONFLICT (tenant_id, {key}) DO UPDATE SET {updates}"))
    }

    fn statements(&self, rows: Vec<Vec<Arg>>, ending: &str) -> Vec<Sql> {
        let names: Vec<&str> = self.column_names().collect();
        let placeholders = format!("({TENANT}{})", ", ?".repeat(names.len()));
        let mut rows = rows.into_iter();
        let mut statements = Vec::new();
        while rows.len() > 0 {
            let count =
                if rows.len() <= 16 { rows.len() } else { MAX_ROWS_PER_INSERT.min(1 << rows.len().ilog2()) };
            let values = vec![placeholders.as_str(); count].join(", ");
            statements.push(Sql {
                text: format!(
                    "INSERT INTO {} (tenant_id, {}) VALUES {values}{ending}",
                    self.name,
                    names.join(", ")
                ),
                args: rows.by_ref().take(count).flatten().collect(),
                only_table: Some(self.name),
            });
        }
        statements
    }
}
