//! Auditing: lists the journal, verifies it and the rows that it covers, and exports parts of it as evidence.

pub mod bundle;
mod chain;
pub mod forensic;
mod head;
mod memories;
pub mod ops;
pub mod report;
mod tables;

use ai_memory_core::model::MAX_LISTED;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An inconsistency in the journal, or between the journal and the stored data.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = AuditProblem)]
pub struct Problem {
    /// The kind of problem, such as `entry_altered`, `entries_missing` or `memory_altered`.
    pub problem: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// The journal position of the faulty entry, or of the last entry about the faulty row.
    pub position: Option<i64>,
    /// The row at fault: a memory's id, or a table and key.
    pub subject: Option<String>,
    pub detail: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Findings {
    /// The tenant that is being checked.
    #[serde(skip)]
    pub tenant: Option<String>,
    pub problem_count: usize,
    /// The first 100 problems. Those in the journal's hash chain come before those in rows.
    pub problems: Vec<Problem>,
}

impl Findings {
    fn add_entry_problem(&mut self, position: i64, problem: &'static str, detail: impl Into<String>) {
        self.add(problem, Some(position), None, detail.into());
    }

    fn add_row_problem(
        &mut self,
        subject: &str,
        position: Option<i64>,
        problem: &'static str,
        detail: impl Into<String>,
    ) {
        self.add(problem, position, Some(subject.to_owned()), detail.into());
    }

    fn add(&mut self, problem: &'static str, position: Option<i64>, subject: Option<String>, detail: String) {
        self.problem_count += 1;
        if self.problems.len() < MAX_LISTED {
            self.problems.push(Problem {
                problem: problem.to_owned(),
                tenant: self.tenant.clone(),
                position,
                subject,
                detail,
            });
        }
    }

    fn is_clean(&self) -> bool {
        self.problem_count == 0
    }
}

/// Whether `signature`, in hex, is a valid signature of `message` by `key`.
fn is_valid_signature(key: &ed25519_dalek::VerifyingKey, message: &[u8], signature: Option<&String>) -> bool {
    let signature = signature.and_then(|signature| hex::FromHex::from_hex(signature).ok());
    signature.is_some_and(|bytes| {
        key.verify_strict(message, &ed25519_dalek::Signature::from_bytes(&bytes)).is_ok()
    })
}
