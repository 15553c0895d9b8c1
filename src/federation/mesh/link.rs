//! One tenant between this site and another: following a journal, retrying, comparing and repairing.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use serde::Serialize;
use utoipa::ToSchema;

use super::courier::{Courier, Difference, Remedy, Side};
use super::peers::Terms;
use super::protocol::{Changes, Host, MAX_ITEMS};
use crate::replication::progress::{self, Advance, Repaired};
use crate::replication::{Direction, Key, Receipt, Refusal, quarantine};

pub struct Link {
    pub host: Host,
    inward: Courier,
    outward: Courier,
}

/// How two sites stand, after any repair.
#[derive(Serialize, ToSchema)]
pub struct Comparison {
    pub equal: bool,
    /// Of what may come here. Where nothing may, of what may go there.
    digest_here: String,
    digest_there: String,
    records_here: usize,
    records_there: usize,
    /// Records that this site lacks, or has in another state.
    pub lacking_here: usize,
    pub lacking_there: usize,
    /// How many records a repair has changed, at either site, and how many it could not.
    pub repaired: usize,
    pub refused: usize,
    #[serde(skip)]
    pub refusals: Vec<Refusal>,
}

impl Link {
    /// `theirs` are the other side's terms. Only what both sides allow is carried.
    pub fn new(host: Host, other: Side, theirs: &Terms) -> Self {
        let here = Side::Here(host.clone());
        let inward = Courier {
            from: other.clone(),
            to: here.clone(),
            bounds: host.terms.receive.within(&theirs.send),
        };
        let outward = Courier { from: here, to: other, bounds: host.terms.send.within(&theirs.receive) };
        Self { host, inward, outward }
    }

    pub fn carries_nothing(&self) -> bool {
        self.inward.bounds.is_empty() && self.outward.bounds.is_empty()
    }

    fn courier(&self, direction: Direction) -> &Courier {
        match direction {
            Direction::In => &self.inward,
            Direction::Out => &self.outward,
        }
    }

    pub async fn progress(&self, direction: Direction) -> Result<Option<progress::Progress>> {
        let Host { store, tenant, peer, .. } = &self.host;
        progress::load(&mut store.db.read(*tenant).await?, (peer, direction)).await
    }

    /// Reads the sender's journal up to where it now ends. `report` hears each position, and that end.
    pub async fn follow(
        &self,
        direction: Direction,
        limit: usize,
        mut report: impl FnMut(i64, i64),
    ) -> Result<()> {
        let (courier, Host { store, tenant, peer, .. }) = (self.courier(direction), &self.host);
        let mut goal = None;
        loop {
            // Another replica may have gone ahead.
            let after = self.progress(direction).await?.map(|progress| progress.bookmark);
            let page = courier
                .from
                .ask(Changes { bounds: courier.bounds.clone(), after: after.clone(), limit })
                .await?;
            if page.restarted && after.is_some() {
                tracing::info!(
                    "starting over with the peer {peer}: a journal was replaced, or more is shared"
                );
                store.writer.commit(*tenant, Repaired(peer.clone(), None)).await?;
            }
            let (position, goal) = (page.bookmark.cursor.position, *goal.get_or_insert(page.head));
            let has_moved = after.as_ref() != Some(&page.bookmark);
            if has_moved {
                let tried = page.summaries.iter().map(|summary| summary.key.clone()).collect();
                let refused = courier.offer(page.summaries).await?.refused;
                let advance =
                    Advance { peer: peer.clone(), direction, bookmark: Some(page.bookmark), tried, refused };
                store.writer.commit(*tenant, advance).await?;
            }
            report(position, page.head);
            if position >= goal.min(page.head) || !has_moved {
                return Ok(());
            }
        }
    }

    /// Asks again for what is in quarantine. What the sender no longer has is released.
    pub async fn retry(&self, direction: Direction) -> Result<()> {
        let (courier, Host { store, tenant, peer, .. }) = (self.courier(direction), &self.host);
        let due = quarantine::due(&mut store.db.read(*tenant).await?, (peer, direction), MAX_ITEMS).await?;
        let receipt = courier.offer(courier.describe(&due).await?).await?;
        self.note(direction, due, &receipt).await
    }

    async fn note(&self, direction: Direction, tried: Vec<Key>, receipt: &Receipt) -> Result<()> {
        if tried.is_empty() && receipt.refused.is_empty() {
            return Ok(());
        }
        let Host { store, tenant, peer, .. } = &self.host;
        let advance = Advance {
            peer: peer.clone(),
            direction,
            bookmark: None,
            tried,
            refused: receipt.refused.clone(),
        };
        store.writer.commit(*tenant, advance).await
    }

    pub async fn compare(&self, remedy: Remedy) -> Result<Comparison> {
        let found = self.go_through(remedy).await?;
        if found.repaired == 0 {
            return Ok(found);
        }
        let Comparison { repaired, refused, refusals, .. } = found;
        Ok(Comparison { repaired, refused, refusals, ..self.go_through(Remedy::None).await? })
    }

    /// The digests are those from before the remedy.
    async fn go_through(&self, remedy: Remedy) -> Result<Comparison> {
        let (there, here) = self.inward.digests().await?;
        let inward_buckets = there.buckets_unlike(&here);
        let (own, theirs) = match self.inward.bounds == self.outward.bounds {
            true => (here.clone(), there.clone()),
            false => self.outward.digests().await?,
        };
        let outward_buckets = own.buckets_unlike(&theirs);
        let equal = inward_buckets.is_empty() && outward_buckets.is_empty();
        let Difference { lacking: lacking_here, mut receipt } =
            self.inward.compare(inward_buckets, remedy).await?;
        let outward = self.outward.compare(outward_buckets, remedy).await?;
        if remedy == Remedy::Repair && self.host.quarantines {
            self.note(Direction::Out, Vec::new(), &outward.receipt).await?;
            let Host { store, tenant, peer, .. } = &self.host;
            store.writer.commit(*tenant, Repaired(peer.clone(), Some(Time::now()))).await?;
        }
        receipt.add(outward.receipt);
        let (here, there) = if self.inward.bounds.is_empty() { (own, theirs) } else { (here, there) };
        Ok(Comparison {
            equal,
            digest_here: here.root(),
            digest_there: there.root(),
            records_here: here.records,
            records_there: there.records,
            lacking_here,
            lacking_there: outward.lacking,
            repaired: receipt.changed,
            refused: receipt.refused.len(),
            refusals: receipt.refused,
        })
    }
}
