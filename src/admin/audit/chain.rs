//! Verifies the hash chain and the signatures of consecutive journal entries.

use std::collections::HashSet;

use ai_memory_core::model::{Duty, TenantId, Time};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::journal::{StoredEntry, commit_message};
use ed25519_dalek::VerifyingKey;

use super::{Findings, is_valid_signature};

/// Verifies journal entries as they are added in order.
pub struct ChainCheck<'a> {
    tenant: TenantId,
    trust: &'a TrustedKeys,
    /// The position and hash of the last entry, which the next entry must follow.
    pub end: (i64, String),
    /// The position of the first entry of the current commit.
    commit_start: i64,
    /// The last entry's stamp, if no entry of its commit has carried a signature yet.
    unsigned_commit_stamp: Option<Time>,
    /// The roles that have countersigned an entry, and so must countersign all their later entries.
    countersigning_roles: HashSet<Duty>,
    /// The untrusted signers seen so far. Each is reported only once, so that it does not crowd out other
    /// problems.
    untrusted_keys: HashSet<VerifyingKey>,
    pub entries: usize,
    pub signatures: usize,
}

impl<'a> ChainCheck<'a> {
    pub fn new(end: (i64, String), commit_start: i64, tenant: TenantId, trust: &'a TrustedKeys) -> Self {
        Self {
            tenant,
            trust,
            end,
            commit_start,
            unsigned_commit_stamp: None,
            countersigning_roles: HashSet::new(),
            untrusted_keys: HashSet::new(),
            entries: 0,
            signatures: 0,
        }
    }

    pub fn add(&mut self, entry: &StoredEntry, findings: &mut Findings) {
        let expected = self.end.0 + 1;
        let position = entry.position;
        let is_after_unsigned = self.unsigned_commit_stamp.is_some_and(|stamp| stamp != entry.stamp);
        if is_after_unsigned || (self.unsigned_commit_stamp.is_none() && self.entries > 0) {
            self.commit_start = position;
        }
        if position != expected {
            findings.add_entry_problem(
                expected,
                "entries_missing",
                format!("after entry {} comes {position}", expected - 1),
            );
        } else if !entry.follows(self.tenant, &self.end.1) {
            findings.add_entry_problem(
                position,
                "entry_altered",
                "it was edited or moved, or the entry before it was replaced",
            );
        } else {
            if is_after_unsigned {
                self.close_commit(findings);
            }
            self.check_signature(entry, findings);
            self.check_countersignature(entry, findings);
        }
        self.unsigned_commit_stamp = entry.signature.is_none().then_some(entry.stamp);
        self.end = (position, entry.hash.clone());
        self.entries += 1;
    }

    /// Reports a problem if the current commit has ended without a signature.
    pub fn close_commit(&mut self, findings: &mut Findings) {
        if self.unsigned_commit_stamp.take().is_some() {
            findings.add_entry_problem(
                self.end.0,
                "commit_unsigned",
                "its commit ends here, without a signature",
            );
        }
    }

    fn check_signature(&mut self, entry: &StoredEntry, findings: &mut Findings) {
        if entry.signature.is_none() {
            return;
        }
        let hash = hex::decode(&entry.hash).unwrap_or_default();
        let start = self.commit_start;
        let message = commit_message(start, &hash);
        let signer = entry.signer.as_deref().and_then(keys::decode);
        match signer.filter(|key| is_valid_signature(key, &message, entry.signature.as_ref())) {
            None => {
                let detail = format!("its signature is not over the entries from {start} to here");
                findings.add_entry_problem(entry.position, "signature_invalid", detail);
            }
            Some(key) if self.trust.sites.contains(&key) => self.signatures += 1,
            Some(key) if !self.untrusted_keys.insert(key) => {}
            Some(key) => {
                let key = keys::encode(&key);
                let detail = format!(
                    "it is the first that {key} has signed; if that key is yours, add it to AI_MEMORY_AUDIT_TRUSTED_KEYS"
                );
                findings.add_entry_problem(entry.position, "signer_untrusted", detail);
            }
        }
    }

    fn check_countersignature(&mut self, entry: &StoredEntry, findings: &mut Findings) {
        let Some((duty, key)) = entry.duty().and_then(|duty| self.trust.duties.get_key_value(&duty)) else {
            return;
        };
        if entry.countersignature.is_some() {
            self.countersigning_roles.insert(*duty);
        }
        let is_due = self.trust.requires_role_separation || self.countersigning_roles.contains(duty);
        if is_due
            && !is_valid_signature(
                key,
                &hex::decode(&entry.hash).unwrap_or_default(),
                entry.countersignature.as_ref(),
            )
        {
            findings.add_entry_problem(
                entry.position,
                "countersignature_invalid",
                format!("the {duty}'s key has not signed it"),
            );
        }
    }
}
