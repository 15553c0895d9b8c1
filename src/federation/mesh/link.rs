//! Syncs one tenant between this site and a peer: following a journal, retrying quarantined records,
//! comparing and repairing.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::peers::SharingTerms;
use super::protocol::{Changes, LocalEndpoint, MAX_ITEMS};
use super::syncer::{CompareMode, Difference, Endpoint, Syncer};
use crate::replication::progress::{self, SaveProgress, SetRepairTime};
use crate::replication::{ApplyOutcome, Direction, Key, Refusal, erasures, quarantine};

/// The inbound and outbound syncers for one peer and one tenant.
pub struct PeerLink {
    pub local: LocalEndpoint,
    inbound: Syncer,
    outbound: Syncer,
}

/// A comparison of this site's records with a peer's, after any repair.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub equal: bool,
    /// This site's digest of the records that it may receive from the peer or, if it may receive none, of
    /// those it may send.
    pub digest_here: String,
    pub digest_there: String,
    pub records_here: usize,
    pub records_there: usize,
    /// How many records this site lacks, or holds in a different state.
    pub lacking_here: usize,
    pub lacking_there: usize,
    /// How many records the repair changed at either site. `refused` counts those that it could not change.
    pub repaired: usize,
    pub refused: usize,
    #[serde(skip)]
    pub refusals: Vec<Refusal>,
}

impl PeerLink {
    /// Builds a link that transfers only what both sites allow. `theirs` is the other site's sharing terms.
    pub fn new(local: LocalEndpoint, other: Endpoint, theirs: &SharingTerms) -> Self {
        let here = Endpoint::Local(local.clone());
        let inbound = Syncer {
            from: other.clone(),
            to: here.clone(),
            bounds: local.terms.receive.intersect(&theirs.send),
        };
        let outbound = Syncer { from: here, to: other, bounds: local.terms.send.intersect(&theirs.receive) };
        Self { local, inbound, outbound }
    }

    pub fn shares_nothing(&self) -> bool {
        self.inbound.bounds.is_empty() && self.outbound.bounds.is_empty()
    }

    fn syncer(&self, direction: Direction) -> &Syncer {
        match direction {
            Direction::In => &self.inbound,
            Direction::Out => &self.outbound,
        }
    }

    pub async fn progress(&self, direction: Direction) -> Result<Option<progress::Progress>> {
        let LocalEndpoint { store, tenant, peer, .. } = &self.local;
        progress::load(&mut store.db.read(*tenant).await?, (peer, direction)).await
    }

    /// Sends the peer those erasures of users since `time` that it lacks.
    pub async fn send_erasures(&self, time: Time) -> Result<()> {
        let LocalEndpoint { store, tenant, .. } = &self.local;
        let keys = erasures::keys_since(&mut store.db.read(*tenant).await?, time).await?;
        self.outbound.send_lacking(self.outbound.describe(&keys).await?).await.map(drop)
    }

    /// Transfers the changes in the sender's journal, up to its head at the start of the call. After each
    /// page, `report` is called with the position reached and the journal's head.
    pub async fn follow(
        &self,
        direction: Direction,
        limit: usize,
        mut report: impl FnMut(i64, i64),
    ) -> Result<()> {
        let syncer = self.syncer(direction);
        let LocalEndpoint { store, tenant, peer, .. } = &self.local;
        let mut goal = None;
        loop {
            // Reload the bookmark for each page, since another replica may have advanced it.
            let after = self.progress(direction).await?.map(|progress| progress.bookmark);
            let page = syncer
                .from
                .request(Changes { bounds: syncer.bounds.clone(), after: after.clone(), limit })
                .await?;
            if page.restarted && after.is_some() {
                tracing::info!(
                    "starting over with the peer {peer}: a journal was replaced, or more is shared"
                );
                store.writer.commit(*tenant, SetRepairTime(peer.clone(), None)).await?;
            }
            let position = page.bookmark.cursor.position;
            let goal = *goal.get_or_insert(page.head);
            let has_moved = after.as_ref() != Some(&page.bookmark);
            if has_moved {
                let tried = page.summaries.iter().map(|summary| summary.key.clone()).collect();
                let refused = syncer.send_lacking(page.summaries).await?.refused;
                let advance = SaveProgress {
                    peer: peer.clone(),
                    direction,
                    bookmark: Some(page.bookmark),
                    tried,
                    refused,
                };
                store.writer.commit(*tenant, advance).await?;
            }
            report(position, page.head);
            if position >= goal.min(page.head) || !has_moved {
                return Ok(());
            }
        }
    }

    /// Retries the quarantined records. A record that the sender no longer has is released from the
    /// quarantine.
    pub async fn retry_quarantined(&self, direction: Direction) -> Result<()> {
        let syncer = self.syncer(direction);
        let LocalEndpoint { store, tenant, peer, .. } = &self.local;
        let due = quarantine::next_to_retry(&mut store.db.read(*tenant).await?, (peer, direction), MAX_ITEMS)
            .await?;
        let outcome = syncer.send_lacking(syncer.describe(&due).await?).await?;
        self.update_quarantine(direction, due, &outcome).await
    }

    async fn update_quarantine(
        &self,
        direction: Direction,
        tried: Vec<Key>,
        outcome: &ApplyOutcome,
    ) -> Result<()> {
        if tried.is_empty() && outcome.refused.is_empty() {
            return Ok(());
        }
        let LocalEndpoint { store, tenant, peer, .. } = &self.local;
        let advance = SaveProgress {
            peer: peer.clone(),
            direction,
            bookmark: None,
            tried,
            refused: outcome.refused.clone(),
        };
        store.writer.commit(*tenant, advance).await
    }

    pub async fn compare(&self, mode: CompareMode) -> Result<Comparison> {
        let found = self.compare_once(mode).await?;
        if found.repaired == 0 {
            return Ok(found);
        }
        let Comparison { repaired, refused, refusals, .. } = found;
        Ok(Comparison { repaired, refused, refusals, ..self.compare_once(CompareMode::ReportOnly).await? })
    }

    /// Compares the two sites once, and repairs them if `mode` says so. The returned digests are from before
    /// the repair.
    async fn compare_once(&self, mode: CompareMode) -> Result<Comparison> {
        let (there, here) = self.inbound.digests().await?;
        let inbound_buckets = there.differing_buckets(&here);
        let (own, theirs) = if self.inbound.bounds == self.outbound.bounds {
            (here.clone(), there.clone())
        } else {
            self.outbound.digests().await?
        };
        let outbound_buckets = own.differing_buckets(&theirs);
        let equal = inbound_buckets.is_empty() && outbound_buckets.is_empty();
        let Difference { lacking: lacking_here, mut outcome } =
            self.inbound.compare(inbound_buckets, mode).await?;
        let outbound = self.outbound.compare(outbound_buckets, mode).await?;
        if mode == CompareMode::Repair && self.local.quarantines {
            self.update_quarantine(Direction::Out, Vec::new(), &outbound.outcome).await?;
            let LocalEndpoint { store, tenant, peer, .. } = &self.local;
            store.writer.commit(*tenant, SetRepairTime(peer.clone(), Some(Time::now()))).await?;
        }
        outcome.add(outbound.outcome);
        let (here, there) = if self.inbound.bounds.is_empty() { (own, theirs) } else { (here, there) };
        Ok(Comparison {
            equal,
            digest_here: here.root(),
            digest_there: there.root(),
            records_here: here.records,
            records_there: there.records,
            lacking_here,
            lacking_there: outbound.lacking,
            repaired: outcome.changed,
            refused: outcome.refused.len(),
            refusals: outcome.refused,
        })
    }
}
