//! Audited tables. The journal records a digest of every row that is written to one, so an audit detects
//! edits made directly in SQL.

use ai_memory_core::model::{Object, digest};
use serde_json::Value;

use super::{Entry, RecordKind, WriteTxn};
use crate::db::{Arg, Table};

/// A table whose every write is journalled with a digest of the row.
pub struct AuditedTable {
    pub table: Table,
    pub kind: RecordKind,
    /// Computes a row's subject in the journal from its key.
    pub subject: fn(&[String]) -> String,
}

impl AuditedTable {
    /// Defines an audited table whose rows' subjects are their key columns joined by `#`.
    pub const fn new(kind: RecordKind, table: Table) -> Self {
        Self { table, kind, subject: |key| key.join("#") }
    }

    /// Stages an upsert of a whole row, and a journal entry with the row's digest.
    pub fn put(&self, txn: &mut WriteTxn, actor: &str, action: &'static str, row: Vec<Arg>) {
        self.put_all(txn, actor, action, vec![row]);
    }

    pub fn put_all(&self, txn: &mut WriteTxn, actor: &str, action: &'static str, rows: Vec<Vec<Arg>>) {
        for row in &rows {
            let (subject, digest) =
                self.subject_and_digest(&row.iter().map(Arg::to_json).collect::<Vec<_>>());
            txn.record(Entry::new(actor, self.kind, action, vec![subject]).with_digest(digest));
        }
        txn.stage(self.table.upsert(rows));
    }

    /// Returns a row's journal subject and digest. Nulls are left out, so that adding a column changes no
    /// digest.
    pub fn subject_and_digest(&self, row: &[Value]) -> (String, String) {
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let key: Vec<String> = row.iter().take(self.table.key.len()).map(as_text).collect();
        let filled = self.table.column_names().zip(row).filter(|(_, value)| !value.is_null());
        let mut filled: Object = filled.map(|(name, value)| (name.to_owned(), value.clone())).collect();
        filled.sort_keys();
        let text = Value::from(filled).to_string();
        ((self.subject)(&key), digest("ai-memory/row/v1", &[text.as_bytes()]).to_string())
    }
}
