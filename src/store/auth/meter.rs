//! Counts what a commit adds and frees, and holds it to the quotas.

use std::collections::{BTreeMap, HashMap};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Quota, State, in_force};

use super::Caller;
use crate::acl::quotas::{self, ALL, Tally};
use crate::db::Conn;
use crate::journal::Commit;

#[derive(Default)]
pub struct Meter {
    /// By principal, what it had used before this commit.
    used: HashMap<String, Tally>,
    /// By principal and namespace.
    added: BTreeMap<(String, String), Tally>,
}

impl Meter {
    /// Admits and counts what the caller adds outside a memory.
    pub async fn charge(commit: &mut Commit, caller: &Caller, namespace: &str, more: Tally) -> Result<()> {
        let mut meter = Self::default();
        meter.admit(commit.conn(), caller, &caller.principal, more).await?;
        meter.add(&caller.principal, namespace, more);
        meter.stage(commit);
        Ok(())
    }

    /// Fails if `more` would take `owner` or the tenant past a limit.
    pub async fn admit(&mut self, conn: &mut Conn, caller: &Caller, owner: &str, more: Tally) -> Result<()> {
        for principal in [owner, ALL] {
            let quota = caller.quota_of(principal);
            if quota == Quota::default() {
                continue;
            }
            if !self.used.contains_key(principal) {
                self.used.extend([owner, ALL].map(|principal| (principal.to_owned(), Tally::default())));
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
                    in_force(limit).filter(|max| more > 0 && (current + more).max(0) as u64 > *max)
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

    pub fn add(&mut self, owner: &str, namespace: &str, more: Tally) {
        for (principal, namespace) in [(owner, namespace), (owner, ALL), (ALL, ALL)] {
            *self.added.entry((principal.to_owned(), namespace.to_owned())).or_default() += more;
        }
    }

    /// Gives back what a memory in this state takes up.
    pub fn release(&mut self, state: &State) {
        self.add(
            &state.owner,
            &state.fields.namespace,
            Tally { bytes: -state.stored_bytes, ..Tally::default() },
        );
    }

    pub fn stage(self, commit: &mut Commit) {
        commit.stage(quotas::add(self.added.into_iter().filter(|(_, more)| *more != Tally::default())));
    }
}
