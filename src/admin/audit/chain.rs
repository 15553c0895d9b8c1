//! Checks a run of journal entries against each other and the trusted keys.

use std::collections::HashSet;

use ai_memory_core::model::{Duty, TenantId, Time};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::journal::{Chained, commit_message};
use ed25519_dalek::VerifyingKey;

use super::{Findings, verifies};

pub struct ChainCheck<'a> {
    tenant: TenantId,
    trust: &'a Trust,
    /// The position and hash that the next entry must follow.
    pub end: (i64, String),
    /// Where the next entry's commit began.
    commit_start: i64,
    /// The last entry's stamp, if its commit has not shown a signature yet.
    open_commit: Option<Time>,
    /// The roles that have countersigned, and so must from then on.
    serving: HashSet<Duty>,
    /// Each is reported once, so that it cannot drown the other problems.
    strangers: HashSet<VerifyingKey>,
    pub entries: usize,
    pub signatures: usize,
}

impl<'a> ChainCheck<'a> {
    pub fn after(end: (i64, String), commit_start: i64, tenant: TenantId, trust: &'a Trust) -> Self {
        Self {
            tenant,
            trust,
            end,
            commit_start,
            open_commit: None,
            serving: HashSet::new(),
            strangers: HashSet::new(),
            entries: 0,
            signatures: 0,
        }
    }

    pub fn add(&mut self, entry: &Chained, findings: &mut Findings) {
        let (expected, position) = (self.end.0 + 1, entry.position);
        let is_after_unsigned = self.open_commit.is_some_and(|stamp| stamp != entry.stamp);
        if is_after_unsigned || (self.open_commit.is_none() && self.entries > 0) {
            self.commit_start = position;
        }
        if position != expected {
            findings.in_entry(
                expected,
                "entries_missing",
                format!("after entry {} comes {position}", expected - 1),
            );
        } else if !entry.follows(self.tenant, &self.end.1) {
            findings.in_entry(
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
        self.open_commit = entry.signature.is_none().then_some(entry.stamp);
        self.end = (position, entry.hash.clone());
        self.entries += 1;
    }

    pub fn close_commit(&mut self, findings: &mut Findings) {
        if self.open_commit.take().is_some() {
            findings.in_entry(self.end.0, "commit_unsigned", "its commit ends here, without a signature");
        }
    }

    fn check_signature(&mut self, entry: &Chained, findings: &mut Findings) {
        if entry.signature.is_none() {
            return;
        }
        let (hash, start) = (hex::decode(&entry.hash).unwrap_or_default(), self.commit_start);
        // Before schema 3, the bare hash was signed.
        let messages = [&commit_message(start, &hash)[..], &hash];
        let signer = entry.signer.as_deref().and_then(keys::decode);
        match signer
            .filter(|key| messages.iter().any(|message| verifies(key, message, entry.signature.as_ref())))
        {
            None => {
                let detail = format!("its signature is not over the entries from {start} to here");
                findings.in_entry(entry.position, "signature_invalid", detail);
            }
            Some(key) if self.trust.sites.contains(&key) => self.signatures += 1,
            Some(key) if !self.strangers.insert(key) => {}
            Some(key) => {
                let key = keys::encode(&key);
                let detail = format!(
                    "it is the first that {key} has signed; if that key is yours, add it to AI_MEMORY_AUDIT_TRUSTED_KEYS"
                );
                findings.in_entry(entry.position, "signer_untrusted", detail);
            }
        }
    }

    fn check_countersignature(&mut self, entry: &Chained, findings: &mut Findings) {
        let Some((duty, key)) = entry.duty().and_then(|duty| self.trust.duties.get_key_value(&duty)) else {
            return;
        };
        if entry.countersignature.is_some() {
            self.serving.insert(*duty);
        }
        let is_due = self.trust.demands_duties || self.serving.contains(duty);
        if is_due
            && !verifies(key, &hex::decode(&entry.hash).unwrap_or_default(), entry.countersignature.as_ref())
        {
            findings.in_entry(
                entry.position,
                "countersignature_invalid",
                format!("the {duty}'s key has not signed it"),
            );
        }
    }
}
