//! Carries one tenant's records from one site to another. Either may be this one, or both.

use std::collections::{BTreeSet, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{TenantId, Time};

use super::protocol::{Describe, Fetch, Host, Lacking, List, MAX_ITEMS, Message, Push, Summarise};
use super::remote::Remote;
use crate::replication::digest::Digest;
use crate::replication::{Bounds, Key, Receipt, Summary};

const TEXT_BYTES_PER_PUSH: usize = 4 << 20;
/// A link may wait for its memory, and that for its signer's key.
const MAX_ROUNDS: usize = 3;

#[derive(Clone)]
pub enum Side {
    Here(Host),
    There(Remote, TenantId),
}

impl Side {
    pub async fn ask<M: Message>(&self, message: M) -> Result<M::Reply> {
        match self {
            Self::Here(host) => message.answer(host).await,
            Self::There(remote, tenant) => {
                remote.call(&format!("tenants/{tenant}/{}", M::NAME), &message).await
            }
        }
    }
}

#[derive(Clone)]
pub struct Courier {
    pub from: Side,
    pub to: Side,
    pub bounds: Bounds,
}

/// What a comparison does with what it finds.
#[derive(Clone, Copy, PartialEq)]
pub enum Remedy {
    None,
    Repair,
}

#[derive(Default)]
pub struct Difference {
    /// How many records the receiver lacked, or had in another state.
    pub lacking: usize,
    pub receipt: Receipt,
}

impl Courier {
    /// Delivers those of these records that the receiver needs.
    pub async fn offer(&self, summaries: Vec<Summary>) -> Result<Receipt> {
        self.deliver(self.lacking(summaries).await?).await
    }

    /// Delivers them unasked, with whatever the receiver then says that they wait for.
    pub async fn deliver(&self, mut summaries: Vec<Summary>) -> Result<Receipt> {
        let (mut changed, mut asked_for) = (0, BTreeSet::new());
        let mut receipt = self.push(&summaries).await?;
        for _ in 0..MAX_ROUNDS {
            let wants: Vec<Key> =
                receipt.wants.iter().filter(|want| asked_for.insert((*want).clone())).cloned().collect();
            let wanted = self.describe(&wants).await?;
            // It may have fetched them itself meanwhile, and then what it refused is worth another try.
            let may_take_more = !wanted.is_empty() && !receipt.refused.is_empty();
            let missing = self.lacking(wanted).await?;
            if missing.is_empty() && !may_take_more {
                break;
            }
            let mut refused: HashSet<&Key> = receipt.refused.iter().map(|refusal| &refusal.key).collect();
            missing.iter().for_each(|summary| _ = refused.remove(&summary.key));
            summaries.retain(|summary| refused.contains(&summary.key));
            summaries.splice(..0, missing);
            changed += receipt.changed;
            receipt = self.push(&summaries).await?;
        }
        Ok(Receipt { changed: changed + receipt.changed, ..receipt })
    }

    pub async fn describe(&self, keys: &[Key]) -> Result<Vec<Summary>> {
        let mut summaries = Vec::new();
        for keys in keys.chunks(MAX_ITEMS) {
            summaries
                .extend(self.from.ask(Describe { bounds: self.bounds.clone(), keys: keys.to_vec() }).await?);
        }
        Ok(summaries)
    }

    async fn lacking(&self, offered: Vec<Summary>) -> Result<Vec<Summary>> {
        let mut lacking = Vec::new();
        for summaries in offered.chunks(MAX_ITEMS) {
            let places = self.to.ask(Lacking { summaries: summaries.to_vec() }).await?;
            lacking.extend(places.into_iter().filter_map(|place| summaries.get(place)).cloned());
        }
        Ok(lacking)
    }

    async fn push(&self, summaries: &[Summary]) -> Result<Receipt> {
        let mut receipt = Receipt::default();
        for keys in loads(summaries) {
            let records = self.from.ask(Fetch { bounds: self.bounds.clone(), keys }).await?;
            receipt.add(self.to.ask(Push { records }).await?);
        }
        Ok(receipt)
    }

    /// The sender's and the receiver's.
    pub async fn digests(&self) -> Result<(Digest, Digest)> {
        let now = Time::now();
        let ask = async |side: &Side| side.ask(Summarise { bounds: self.bounds.clone(), now }).await;
        tokio::try_join!(ask(&self.from), ask(&self.to))
    }

    /// Goes through the sender's records in these buckets.
    pub async fn compare(&self, buckets: Vec<u8>, remedy: Remedy) -> Result<Difference> {
        let (mut difference, mut after) = (Difference::default(), None);
        while !buckets.is_empty() {
            let listing =
                self.from.ask(List { bounds: self.bounds.clone(), buckets: buckets.clone(), after }).await?;
            let lacking = self.lacking(listing.summaries).await?;
            difference.lacking += lacking.len();
            if remedy == Remedy::Repair {
                difference.receipt.add(self.deliver(lacking).await?);
            }
            after = listing.after;
            if after.is_none() {
                break;
            }
        }
        Ok(difference)
    }
}

/// Cuts them into pushes. One memory's revisions stay together where they fit, so that a purge lands whole.
fn loads(summaries: &[Summary]) -> Vec<Vec<Key>> {
    let (mut loads, mut bytes) = (Vec::<Vec<Key>>::new(), 0);
    for related in summaries.chunk_by(|one, next| one.key.subject() == next.key.subject()) {
        let mut upcoming =
            (related.len(), related.iter().fold(0usize, |sum, it| sum.saturating_add(it.text_bytes)));
        for (place, summary) in related.iter().enumerate() {
            if place > 0 {
                upcoming = (1, summary.text_bytes);
            }
            let fits = |load: &Vec<Key>| {
                load.len() + upcoming.0 <= MAX_ITEMS
                    && upcoming.1.saturating_add(bytes) <= TEXT_BYTES_PER_PUSH
            };
            match loads.last_mut().filter(|load| fits(load)) {
                Some(load) => load.push(summary.key.clone()),
                None => {
                    loads.push(vec![summary.key.clone()]);
                    bytes = 0;
                }
            }
            bytes = summary.text_bytes.saturating_add(bytes);
        }
    }
    loads
}
