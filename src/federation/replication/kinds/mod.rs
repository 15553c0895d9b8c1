//! The kinds of replicated record. Each kind has one merge function, which is commutative, associative and
//! idempotent.

mod coordination;
mod governance;
mod identity;
mod memories;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, Time, digest, rules};
use ai_memory_store::db::{Arg, Table};
use ai_memory_store::journal::{AuditedTable, WriteTxn};
use futures::future::BoxFuture;
use serde_json::Value;

use super::Key;
use super::columns::Column;
use super::record::{number_in, text_in, to_key_part};

pub use coordination::signed_payload;
pub use governance::PENDING;
pub use identity::{API_KEY, HOME, LINEAGE, SIGNING_KEY};
pub use memories::{ERASURE, LINK, REVISION, SIGNATURE, TEXT_BYTES, TOMBSTONE, USAGE};

/// The journal action for a record that came from a peer.
pub const REPLICATE: &str = "replicate";

/// All kinds, in the order in which they are applied. A kind comes after the kinds that it depends on, and a
/// kind that blocks others, such as tombstones, comes before them.
pub static KINDS: [&Kind; 19] = [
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
    &ERASURE,
    &SIGNATURE,
    &REVISION,
    &USAGE,
    &LINK,
    &coordination::RECORD,
];

/// Describes how one kind of record is read, validated, merged and written.
pub struct Kind {
    pub name: &'static str,
    /// The table or subquery from which the rows are read.
    pub table: &'static Table,
    /// The types of the table's key columns, followed by those of its other columns.
    pub columns: &'static [Column],
    pub placement_rule: PlacementRule,
    /// Merges the local row with an incoming one. An error rejects the incoming row as contradicting the
    /// local one.
    pub merge: fn(&Object, &Object) -> Result<Object>,
    /// An extra check of a row that is new to this site. It may read other rows.
    pub validator: Option<Validator>,
    pub write: WriteStrategy,
}

type Validator = for<'a> fn(&'a mut WriteTxn, &'a Object) -> BoxFuture<'a, Result<()>>;

/// How a record's [`Placement`](super::Placement) is determined, which decides the peers that may hold the
/// record.
pub enum PlacementRule {
    Identity,
    /// The record belongs to the namespace in its `born_in` column.
    Namespace,
    /// The record is identity data, and also belongs to the namespace in its `born_in` column.
    IdentityAndNamespace,
    /// The record belongs to the original namespaces of the memories whose ids are in these columns.
    ReferencedMemories(&'static [&'static str]),
    /// Like `Namespace`, but the record is also a part of the memory whose id is in its first column.
    PartOfMemory,
    Users,
}

/// How the merged rows of a kind are stored and journalled.
pub enum WriteStrategy {
    /// Written through an audited table. The function chooses a row's journal action, which tells the
    /// journal's followers what the peer did.
    Audited(&'static AuditedTable, fn(&Object) -> &'static str),
    Custom(fn(&mut WriteTxn, &str, Vec<Vec<Arg>>)),
    /// Written by [`super::revision_merge`].
    Revisions,
    /// Carried out by [`super::erasures`].
    Erasures,
}

pub fn find(name: &str) -> Option<&'static Kind> {
    KINDS.into_iter().find(|kind| kind.name == name)
}

impl Kind {
    pub fn apply_order(&self) -> usize {
        KINDS.iter().position(|kind| self.is(kind)).unwrap_or(KINDS.len())
    }

    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub fn key<T: ToString>(&self, parts: impl IntoIterator<Item = T>) -> Key {
        Key { kind: self.name.to_owned(), parts: parts.into_iter().map(|part| part.to_string()).collect() }
    }

    pub fn key_of(&self, row: &Object) -> Key {
        self.key(self.table.key.iter().map(|name| row.get(*name).map(to_key_part).unwrap_or_default()))
    }

    /// Returns the key that sorts records into the order in which they are applied. Within a kind, a record
    /// sorts after its predecessors.
    pub fn sort_key(&self, row: &Object) -> (usize, String, Option<i64>, Key) {
        let sequence = number_in(row, "position").or(number_in(row, "stamp"));
        (self.apply_order(), text_in(row, self.table.key[0]).to_owned(), sequence, self.key_of(row))
    }

    /// Returns the ids of the memories that the row depends on.
    pub fn memories_of<'a>(&self, row: &'a Object) -> impl Iterator<Item = &'a str> {
        let columns = match self.placement_rule {
            PlacementRule::Identity
            | PlacementRule::Namespace
            | PlacementRule::IdentityAndNamespace
            | PlacementRule::Users => &[],
            PlacementRule::ReferencedMemories(columns) => columns,
            PlacementRule::PartOfMemory => &self.table.key[..1],
        };
        columns.iter().map(|column| text_in(row, column))
    }

    fn cells<'a>(&self, row: &'a Object) -> impl Iterator<Item = (&'static str, &'static Column, &'a Value)> {
        let cell = |(name, column)| (name, column, row.get(name).unwrap_or(&Value::Null));
        self.table.column_names().zip(self.columns).map(cell)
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
        self.table.column_names().take(self.columns.len()).map(String::from).zip(values).collect()
    }

    pub fn fingerprint(&self, row: &Object) -> [u8; 16] {
        fingerprint(self.name, &self.cells(row).map(|(.., value)| value.clone()).collect())
    }
}

pub fn fingerprint(kind: &str, values: &Value) -> [u8; 16] {
    let hash = digest("ai-memory/record/v1", &[kind.as_bytes(), values.to_string().as_bytes()]);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// Appends the `text_bytes` column to a table's columns.
const fn with_text_bytes<const N: usize>(columns: &[&'static str]) -> [&'static str; N] {
    let mut all = [TEXT_BYTES; N];
    all.split_at_mut(N - 1).0.copy_from_slice(columns);
    all
}

/// Merges two rows by taking the minimum of the `least` columns and the maximum of the `greatest` ones. Any
/// number wins over a null. All other columns are immutable, and a difference in one is an error.
fn merge_by_column(own: &Object, other: &Object, least: &[&str], greatest: &[&str]) -> Result<Object> {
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

/// Merges two rows by choosing the whole row with the higher `rank`. A tie is broken by comparing the rows'
/// values as text.
fn merge_by_rank<R: Ord>(own: &Object, other: &Object, rank: impl Fn(&Object) -> R) -> Result<Object> {
    let sort_key = |row: &Object| {
        let cells: std::collections::BTreeMap<_, _> =
            row.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        (rank(row), cells)
    };
    Ok(if sort_key(other) > sort_key(own) { other } else { own }.clone())
}
