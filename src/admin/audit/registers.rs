//! Checks keys, rights and links against the digests that the journal has of them.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_store::acl::{
    action_rules, api_keys, grants, precedents, principals, projects, quotas, standards,
};
use ai_memory_store::auth::signing::{keys, lineage};
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{Chained, RecordKind, Register};
use ai_memory_store::tables::{coordination, homes, links, pending};

use super::Findings;
use super::memories::MemoryCheck;

const REGISTERS: [&Register; 15] = [
    &api_keys::REGISTER,
    &principals::REGISTER,
    &keys::REGISTER,
    &lineage::REGISTER,
    &grants::REGISTER,
    &projects::REGISTER,
    &projects::MEMBERS,
    &quotas::REGISTER,
    &links::REGISTER,
    &homes::REGISTER,
    &standards::REGISTER,
    &precedents::REGISTER,
    &action_rules::REGISTER,
    &pending::REGISTER,
    &coordination::REGISTER,
];

/// By kind and subject, the position and digest of the last entry.
#[derive(Default)]
pub struct RegisterCheck(HashMap<RecordKind, HashMap<String, (i64, String)>>);

impl RegisterCheck {
    pub fn add(&mut self, entry: &Chained) {
        if let Some(register) = REGISTERS.iter().find(|register| <&str>::from(register.kind) == entry.kind) {
            let last = (entry.position, entry.digest.clone());
            let rows = self.0.entry(register.kind).or_default();
            match register.kind == lineage::REGISTER.kind && entry.action == lineage::CUT {
                true => rows.remove(&entry.subjects),
                false => rows.insert(entry.subjects.clone(), last),
            };
        }
    }

    /// Says how many rows there are.
    pub async fn check(
        mut self,
        conn: &mut Conn,
        memories: &MemoryCheck,
        findings: &mut Findings,
    ) -> Result<usize> {
        let mut count = 0;
        for register in REGISTERS {
            let (mut expected, mut scan) =
                (self.0.remove(&register.kind).unwrap_or_default(), register.table.scan());
            let name = |subject: &str| format!("{} {subject}", register.table.name);
            while let Some(rows) = scan.next(conn).await? {
                count += rows.len();
                for (subject, digest) in rows.iter().map(|row| register.describe(row)) {
                    match expected.remove(&subject) {
                        None => findings.in_row(&name(&subject), None, "row_added", "no entry made this row"),
                        // Entries from before schema 3 have no digest of such rows.
                        Some((_, known)) if known == digest || known.is_empty() => {}
                        Some((position, _)) => {
                            findings.in_row(
                                &name(&subject),
                                Some(position),
                                "row_altered",
                                "it differs from its digest",
                            );
                        }
                    }
                }
            }
            let went_with_its_memory = |subject: &str| {
                register.kind == RecordKind::Link
                    && links::memories_in(subject).any(|id| memories.is_gone(id))
            };
            for (subject, (position, _)) in
                expected.iter().filter(|(subject, _)| !went_with_its_memory(subject))
            {
                findings.in_row(&name(subject), Some(*position), "row_missing", "no entry removed this row");
            }
        }
        Ok(count)
    }
}
