//! Tables whose every row the journal vouches for, so that an edit by SQL shows.

use ai_memory_core::model::{Object, digest};
use serde_json::Value;

use super::{Commit, Entry, RecordKind};
use crate::db::{Arg, Table};

pub struct Register {
    pub table: Table,
    pub kind: RecordKind,
    /// Names a row in the journal, given its key.
    pub subject: fn(&[String]) -> String,
}

impl Register {
    /// A row is named by the parts of its key, with `#` between them.
    pub const fn new(kind: RecordKind, table: Table) -> Self {
        Self { table, kind, subject: |key| key.join("#") }
    }

    /// Writes a whole row, and an entry with its digest.
    pub fn put(&self, commit: &mut Commit, actor: &str, action: &'static str, row: Vec<Arg>) {
        self.put_all(commit, actor, action, vec![row]);
    }

    pub fn put_all(&self, commit: &mut Commit, actor: &str, action: &'static str, rows: Vec<Vec<Arg>>) {
        for row in &rows {
            let (subject, digest) = self.describe(&row.iter().map(Arg::to_json).collect::<Vec<_>>());
            commit.record(Entry::new(actor, self.kind, action, vec![subject]).with_digest(digest));
        }
        commit.stage(self.table.upsert(rows));
    }

    /// A row's subject and digest. Nulls are left out, so that adding a column changes no digest.
    pub fn describe(&self, row: &[Value]) -> (String, String) {
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let key: Vec<String> = row.iter().take(self.table.key.len()).map(as_text).collect();
        let filled = self.table.names().zip(row).filter(|(_, value)| !value.is_null());
        let mut filled: Object = filled.map(|(name, value)| (name.to_owned(), value.clone())).collect();
        filled.sort_keys();
        let text = Value::from(filled).to_string();
        ((self.subject)(&key), digest("ai-memory/row/v1", &[text.as_bytes()]).to_string())
    }
}
