//! The kinds of record. Each has one merge, which is commutative, associative and idempotent.

mod coordination;
mod governance;
mod identity;
mod memories;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, Time, digest, rules};
use ai_memory_store::db::{Arg, Table};
use ai_memory_store::journal::{Commit, Register};
use futures::future::BoxFuture;
use serde_json::Value;

use super::Key;
use super::columns::Column;
use super::record::{as_part, number_in, text_in};

pub use coordination::sworn;
pub use governance::PENDING;
pub use identity::{API_KEY, HOME, LINEAGE, SIGNING_KEY};
pub use memories::{LINK, REVISION, SIGNATURE, TEXT_BYTES, TOMBSTONE, USAGE};

/// The journal's action for what came from a peer.
pub const REPLICATE: &str = "replicate";

/// Each comes after those that it needs, and what forbids comes before what it forbids.
pub static KINDS: [&Kind; 18] = [
    &identity::PRINCIPAL,
    &SIGNING_KEY,
    &HOME,
    &LINEAGE,
    &identity::PROJECT,
    &identity::MEMBER,
    &identity::GRANT,
    &API_KEY,
    &governance::STANDARD,
    &governance::PRECEDENT,
    &governance::RULE,
    &PENDING,
    &TOMBSTONE,
    &SIGNATURE,
    &REVISION,
    &USAGE,
    &LINK,
    &coordination::RECORD,
];

pub struct Kind {
    pub name: &'static str,
    /// Where its rows are read from.
    pub table: &'static Table,
    /// For the table's key, and then its other columns.
    pub columns: &'static [Column],
    pub belongs: Belongs,
    /// An error refuses the second row, as one that contradicts the first.
    pub merge: fn(&Object, &Object) -> Result<Object>,
    /// Checks a row that is new here, against itself or against other rows.
    pub vet: Option<Vet>,
    pub write: Write,
}

type Vet = for<'a> fn(&'a mut Commit, &'a Object) -> BoxFuture<'a, Result<()>>;

/// What decides the peers that may hold a record.
pub enum Belongs {
    ToIdentity,
    /// Its own column `born_in`.
    ToNamespace,
    /// Both of those.
    ToIdentityAndNamespace,
    /// The first namespaces of the memories that these columns name.
    ToMemories(&'static [&'static str]),
    /// As `ToNamespace`, and it is a part of the memory that its first column names.
    InMemory,
}

/// How rows are stored and journalled.
pub enum Write {
    /// With the journal's action for a row, by which followers learn what it was that a peer did.
    Register(&'static Register, fn(&Object) -> &'static str),
    With(fn(&mut Commit, &str, Vec<Vec<Arg>>)),
    /// By [`super::grafting`].
    Revisions,
}

pub fn find(name: &str) -> Option<&'static Kind> {
    KINDS.into_iter().find(|kind| kind.name == name)
}

impl Kind {
    pub fn rank(&self) -> usize {
        KINDS.iter().position(|kind| self.is(kind)).unwrap_or(KINDS.len())
    }

    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub fn key<T: ToString>(&self, parts: impl IntoIterator<Item = T>) -> Key {
        Key { kind: self.name.to_owned(), parts: parts.into_iter().map(|part| part.to_string()).collect() }
    }

    pub fn key_of(&self, row: &Object) -> Key {
        self.key(self.table.key.iter().map(|name| row.get(*name).map(as_part).unwrap_or_default()))
    }

    /// Within a kind, a record comes after those that it continues.
    pub fn order_of(&self, row: &Object) -> (usize, String, Option<i64>, Key) {
        let turn = number_in(row, "position").or(number_in(row, "stamp"));
        (self.rank(), text_in(row, self.table.key[0]).to_owned(), turn, self.key_of(row))
    }

    /// The ids of the memories without which the row makes no sense.
    pub fn memories_of<'a>(&self, row: &'a Object) -> impl Iterator<Item = &'a str> {
        let columns = match self.belongs {
            Belongs::ToIdentity | Belongs::ToNamespace | Belongs::ToIdentityAndNamespace => &[],
            Belongs::ToMemories(columns) => columns,
            Belongs::InMemory => &self.table.key[..1],
        };
        columns.iter().map(|column| text_in(row, column))
    }

    fn cells<'a>(&self, row: &'a Object) -> impl Iterator<Item = (&'static str, &'static Column, &'a Value)> {
        let cell = |(name, column)| (name, column, row.get(name).unwrap_or(&Value::Null));
        self.table.names().zip(self.columns).map(cell)
    }

    /// Fills in the columns that an earlier build did not have.
    pub fn complete(&self, row: &mut Object) {
        for (name, _) in
            self.table.names().zip(self.columns).filter(|(_, column)| matches!(column, Column::Added(_)))
        {
            row.entry(name).or_insert(Value::Null);
        }
    }

    pub fn check(&self, row: &Object) -> Result<()> {
        let has_our_columns =
            row.len() == self.columns.len() && self.cells(row).all(|(name, ..)| row.contains_key(name));
        rules::require(
            has_our_columns,
            "row",
            "has other columns than this site knows; upgrade the older site",
        )?;
        self.cells(row).try_for_each(|(name, column, value)| column.check(name, value))
    }

    pub fn latest_stamp_in(&self, row: &Object) -> Time {
        self.cells(row).filter_map(|(_, column, value)| column.stamp_in(value)).max().unwrap_or_default()
    }

    pub fn encode(&self, row: &Object) -> Vec<Arg> {
        self.cells(row).map(|(_, column, value)| column.to_arg(value)).collect()
    }

    pub fn row_from(&self, values: impl IntoIterator<Item = Value>) -> Object {
        self.table.names().take(self.columns.len()).map(String::from).zip(values).collect()
    }

    pub fn fingerprint(&self, row: &Object) -> [u8; 16] {
        fingerprint(self.name, &self.cells(row).map(|(.., value)| value.clone()).collect())
    }
}

pub fn fingerprint(kind: &str, values: &Value) -> [u8; 16] {
    let hash = digest("ai-memory/record/v1", &[kind.as_bytes(), values.to_string().as_bytes()]);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// A table's columns, and then the size of its text.
const fn weighed<const N: usize>(columns: &[&'static str]) -> [&'static str; N] {
    let mut all = [TEXT_BYTES; N];
    all.split_at_mut(N - 1).0.copy_from_slice(columns);
    all
}

/// Takes the least of some columns and the greatest of others, where any number beats a null. The
/// rest can never change.
fn by_column(own: &Object, other: &Object, least: &[&str], greatest: &[&str]) -> Result<Object> {
    let merge = |(name, value): (&String, &Value)| {
        let numbers = [own, other].into_iter().filter_map(|row| number_in(row, name));
        let merged = match name.as_str() {
            name if least.contains(&name) => numbers.min().into(),
            name if greatest.contains(&name) => numbers.max().into(),
            name if other.get(name) == Some(value) => value.clone(),
            name => return Err(Error::invalid(name, "differs from this site's, and can never be replaced")),
        };
        Ok((name.clone(), merged))
    };
    own.iter().map(merge).collect()
}

/// The whole row that ranks higher. Their text breaks a tie.
fn by_rank<R: Ord>(own: &Object, other: &Object, rank: impl Fn(&Object) -> R) -> Result<Object> {
    let standing = |row: &Object| {
        let cells: std::collections::BTreeMap<_, _> =
            row.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        (rank(row), cells)
    };
    Ok(if standing(other) > standing(own) { other } else { own }.clone())
}
