//! Checks the rows of the audited tables, such as keys, permissions and links, against their digests in the
//! journal.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_store::acl::{
    action_rules, api_keys, grants, precedents, principals, projects, quotas, standards,
};
use ai_memory_store::auth::signing::{keys, lineage};
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{AuditedTable, RecordKind, StoredEntry};
use ai_memory_store::tables::{coordination, homes, links, pending};

use super::Findings;
use super::memories::MemoryCheck;

const AUDITED_TABLES: [&AuditedTable; 15] = [
    &api_keys::AUDITED,
    &principals::AUDITED,
    &keys::AUDITED,
    &lineage::AUDITED,
    &grants::AUDITED,
    &projects::AUDITED,
    &projects::MEMBERS,
    &quotas::AUDITED,
    &links::AUDITED,
    &homes::AUDITED,
    &standards::AUDITED,
    &precedents::AUDITED,
    &action_rules::AUDITED,
    &pending::AUDITED,
    &coordination::AUDITED,
];

/// The position and digest of the last journal entry for each row, by kind and subject.
#[derive(Default)]
pub struct TableCheck(HashMap<RecordKind, HashMap<String, (i64, String)>>);

impl TableCheck {
    pub fn add(&mut self, entry: &StoredEntry) {
        if let Some(audited) = AUDITED_TABLES.iter().find(|audited| <&str>::from(audited.kind) == entry.kind)
        {
            let last = (entry.position, entry.digest.clone());
            let rows = self.0.entry(audited.kind).or_default();
            if audited.kind == lineage::AUDITED.kind && entry.action == lineage::CUT {
                rows.remove(&entry.subjects)
            } else {
                rows.insert(entry.subjects.clone(), last)
            };
        }
    }

    /// Compares the audited tables with what the journal expects, and returns the number of rows.
    pub async fn check(
        mut self,
        conn: &mut Conn,
        memories: &MemoryCheck,
        findings: &mut Findings,
    ) -> Result<usize> {
        let mut count = 0;
        for audited in AUDITED_TABLES {
            let mut expected = self.0.remove(&audited.kind).unwrap_or_default();
            let mut scan = audited.table.scan();
            let name = |subject: &str| format!("{} {subject}", audited.table.name);
            while let Some(rows) = scan.next(conn).await? {
                count += rows.len();
                for (subject, digest) in rows.iter().map(|row| audited.subject_and_digest(row)) {
                    match expected.remove(&subject) {
                        None => findings.add_row_problem(
                            &name(&subject),
                            None,
                            "row_added",
                            "no entry made this row",
                        ),
                        Some((_, known)) if known == digest => {}
                        Some((position, _)) => {
                            findings.add_row_problem(
                                &name(&subject),
                                Some(position),
                                "row_altered",
                                "it differs from its digest",
                            );
                        }
                    }
                }
            }
            let was_deleted_with_memory = |subject: &str| {
                audited.kind == RecordKind::Link
                    && links::memory_ids_in_subject(subject).any(|id| memories.is_deleted(id))
            };
            for (subject, (position, _)) in
                expected.iter().filter(|(subject, _)| !was_deleted_with_memory(subject))
            {
                findings.add_row_problem(
                    &name(subject),
                    Some(*position),
                    "row_missing",
                    "no entry removed this row",
                );
            }
        }
        Ok(count)
    }
}
