//! Transfers one tenant's records from one site to another. Either endpoint, or both, may be in this process.

use std::collections::{BTreeSet, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{TenantId, Time};

use super::protocol::{Describe, Fetch, GetDigest, Lacking, List, LocalEndpoint, MAX_ITEMS, Message, Push};
use super::remote::PeerClient;
use crate::replication::digest::Digest;
use crate::replication::{ApplyOutcome, Bounds, Key, Summary};

const TEXT_BYTES_PER_PUSH: usize = 4 << 20;
/// The most rounds of sending missing dependencies. A link may need its memory, which in turn may need its
/// signer's key.
const MAX_ROUNDS: usize = 3;

/// One end of a sync: a store in this process, or a peer that is reached over HTTPS.
#[derive(Clone)]
pub enum Endpoint {
    Local(LocalEndpoint),
    Remote(PeerClient, TenantId),
}

impl Endpoint {
    pub async fn request<M: Message>(&self, message: M) -> Result<M::Reply> {
        match self {
            Self::Local(host) => message.handle(host).await,
            Self::Remote(remote, tenant) => {
                remote.call(&format!("tenants/{tenant}/{}", M::NAME), &message).await
            }
        }
    }
}

/// Transfers the records within `bounds` from one endpoint to another.
#[derive(Clone)]
pub struct Syncer {
    pub from: Endpoint,
    pub to: Endpoint,
    pub bounds: Bounds,
}

/// Whether a comparison only reports the differences, or also repairs them.
#[derive(Clone, Copy, PartialEq)]
pub enum CompareMode {
    ReportOnly,
    Repair,
}

#[derive(Default)]
pub struct Difference {
    /// The number of records that the receiver lacked or held in a different state.
    pub lacking: usize,
    pub outcome: ApplyOutcome,
}

impl Syncer {
    /// Asks the receiver which of these records it lacks, and sends those.
    pub async fn send_lacking(&self, summaries: Vec<Summary>) -> Result<ApplyOutcome> {
        self.send_with_dependencies(self.filter_lacking(summaries).await?).await
    }

    /// Sends these records without asking whether they are needed, and then any dependencies that the
    /// receiver reports as missing.
    pub async fn send_with_dependencies(&self, mut summaries: Vec<Summary>) -> Result<ApplyOutcome> {
        let mut changed = 0;
        let mut asked_for = BTreeSet::new();
        let mut outcome = self.push(&summaries).await?;
        for _ in 0..MAX_ROUNDS {
            let wants: Vec<Key> =
                outcome.wants.iter().filter(|want| asked_for.insert((*want).clone())).cloned().collect();
            let wanted = self.describe(&wants).await?;
            // Retry the refused records even if nothing is missing now, since the receiver may have fetched
            // their dependencies itself.
            let may_take_more = !wanted.is_empty() && !outcome.refused.is_empty();
            let missing = self.filter_lacking(wanted).await?;
            if missing.is_empty() && !may_take_more {
                break;
            }
            let mut refused: HashSet<&Key> = outcome.refused.iter().map(|refusal| &refusal.key).collect();
            missing.iter().for_each(|summary| _ = refused.remove(&summary.key));
            summaries.retain(|summary| refused.contains(&summary.key));
            summaries.splice(..0, missing);
            changed += outcome.changed;
            outcome = self.push(&summaries).await?;
        }
        Ok(ApplyOutcome { changed: changed + outcome.changed, ..outcome })
    }

    pub async fn describe(&self, keys: &[Key]) -> Result<Vec<Summary>> {
        let mut summaries = Vec::new();
        for keys in keys.chunks(MAX_ITEMS) {
            summaries.extend(
                self.from.request(Describe { bounds: self.bounds.clone(), keys: keys.to_vec() }).await?,
            );
        }
        Ok(summaries)
    }

    async fn filter_lacking(&self, offered: Vec<Summary>) -> Result<Vec<Summary>> {
        let mut lacking = Vec::new();
        for summaries in offered.chunks(MAX_ITEMS) {
            let indices = self.to.request(Lacking { summaries: summaries.to_vec() }).await?;
            lacking.extend(indices.into_iter().filter_map(|index| summaries.get(index)).cloned());
        }
        Ok(lacking)
    }

    async fn push(&self, summaries: &[Summary]) -> Result<ApplyOutcome> {
        let mut outcome = ApplyOutcome::default();
        for keys in split_into_batches(summaries) {
            let records = self.from.request(Fetch { bounds: self.bounds.clone(), keys }).await?;
            outcome.add(self.to.request(Push { records }).await?);
        }
        Ok(outcome)
    }

    /// Returns the sender's digest and the receiver's, in that order.
    pub async fn digests(&self) -> Result<(Digest, Digest)> {
        let now = Time::now();
        let ask = async |endpoint: &Endpoint| {
            endpoint.request(GetDigest { bounds: self.bounds.clone(), now }).await
        };
        tokio::try_join!(ask(&self.from), ask(&self.to))
    }

    /// Finds the sender's records in these digest buckets that the receiver lacks. In repair mode, it also
    /// sends them.
    pub async fn compare(&self, buckets: Vec<u8>, mode: CompareMode) -> Result<Difference> {
        let mut difference = Difference::default();
        let mut after = None;
        while !buckets.is_empty() {
            let listing = self
                .from
                .request(List { bounds: self.bounds.clone(), buckets: buckets.clone(), after })
                .await?;
            let lacking = self.filter_lacking(listing.summaries).await?;
            difference.lacking += lacking.len();
            if mode == CompareMode::Repair {
                difference.outcome.add(self.send_with_dependencies(lacking).await?);
            }
            after = listing.after;
            if after.is_none() {
                break;
            }
        }
        Ok(difference)
    }
}

/// Splits records into batches that each fit one push. A memory's revisions stay in one batch if they fit, so
/// that a purge is applied atomically.
fn split_into_batches(summaries: &[Summary]) -> Vec<Vec<Key>> {
    let mut batches = Vec::<Vec<Key>>::new();
    let mut bytes = 0;
    for related in summaries.chunk_by(|one, next| one.key.subject() == next.key.subject()) {
        let mut upcoming =
            (related.len(), related.iter().fold(0usize, |sum, it| sum.saturating_add(it.text_bytes)));
        for (index, summary) in related.iter().enumerate() {
            if index > 0 {
                upcoming = (1, summary.text_bytes);
            }
            let fits = |batch: &Vec<Key>| {
                batch.len() + upcoming.0 <= MAX_ITEMS
                    && upcoming.1.saturating_add(bytes) <= TEXT_BYTES_PER_PUSH
            };
            match batches.last_mut().filter(|batch| fits(batch)) {
                Some(batch) => batch.push(summary.key.clone()),
                None => {
                    batches.push(vec![summary.key.clone()]);
                    bytes = 0;
                }
            }
            bytes = summary.text_bytes.saturating_add(bytes);
        }
    }
    batches
}
