//! Counts what a write transaction adds and frees, and enforces the quotas.

use std::collections::{BTreeMap, HashMap};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Quota, State, effective_limit};

use super::Caller;
use crate::acl::quotas::{self, ALL, UsageCounts};
use crate::db::Conn;
use crate::journal::WriteTxn;

#[derive(Default)]
pub struct QuotaMeter {
    /// Each principal's usage before this transaction.
    used: HashMap<String, UsageCounts>,
    /// What this transaction has added, by principal and namespace.
    added: BTreeMap<(String, String), UsageCounts>,
}

impl QuotaMeter {
    /// Checks the quotas and stages the usage for something other than a memory that the caller adds.
    pub async fn charge(
        txn: &mut WriteTxn,
        caller: &Caller,
        namespace: &str,
        more: UsageCounts,
    ) -> Result<()> {
        let mut meter = Self::default();
        meter.check(txn.conn(), caller, &caller.principal, more).await?;
        meter.add(&caller.principal, namespace, more);
        meter.stage(txn);
        Ok(())
    }

    /// Fails if `more` would take `owner` or the tenant past a limit.
    pub async fn check(
        &mut self,
        conn: &mut Conn,
        caller: &Caller,
        owner: &str,
        more: UsageCounts,
    ) -> Result<()> {
        for principal in [owner, ALL] {
            let quota = caller.quota_of(principal);
            if quota == Quota::default() {
                continue;
            }
            if !self.used.contains_key(principal) {
                self.used
                    .extend([owner, ALL].map(|principal| (principal.to_owned(), UsageCounts::default())));
                self.used.extend(quotas::usage(conn, ALL, Some(&[owner, ALL])).await?);
            }
            let mut used = self.used[principal];
            used += self.added.get(&(principal.to_owned(), ALL.to_owned())).copied().unwrap_or_default();
            for (name, limit, current, more) in [
                ("memories_per_day", quota.max_memories_per_day, used.memories, more.memories),
                ("links_per_day", quota.max_links_per_day, used.links, more.links),
                ("storage_bytes", quota.max_storage_bytes, used.bytes, more.bytes),
            ] {
                if let Some(max) =
                    effective_limit(limit).filter(|max| more > 0 && (current + more).max(0) as u64 > *max)
                {
                    let (whose, scope) = if principal == ALL {
                        ("the tenant".to_owned(), "tenant")
                    } else {
                        (format!("`{owner}`"), "agent")
                    };
                    let message =
                        format!("this would exceed the quota of {whose}: {name} is at {current} of {max}");
                    let error =
                        Error::new(Code::QuotaExceeded, message).with("limit", name).with("scope", scope);
                    return Err(error.with("current", current).with("max", max).with("agent_id", owner));
                }
            }
        }
        Ok(())
    }

    pub fn add(&mut self, owner: &str, namespace: &str, more: UsageCounts) {
        for (principal, namespace) in [(owner, namespace), (owner, ALL), (ALL, ALL)] {
            *self.added.entry((principal.to_owned(), namespace.to_owned())).or_default() += more;
        }
    }

    /// Credits back the storage that a memory in this state uses.
    pub fn release(&mut self, state: &State) {
        self.add(
            &state.owner,
            &state.fields.namespace,
            UsageCounts { bytes: -state.stored_bytes, ..UsageCounts::default() },
        );
    }

    pub fn stage(self, txn: &mut WriteTxn) {
        txn.stage(quotas::add(self.added.into_iter().filter(|(_, more)| *more != UsageCounts::default())));
    }
}
