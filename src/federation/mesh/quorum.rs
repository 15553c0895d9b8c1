//! Pushes a request's records to its peers, and waits until enough sites have them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ai_memory_core::error::Result;
use ai_memory_core::model::TenantId;
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_core::telemetry::traces::{self, Origin};
use ai_memory_store::journal::Entry;
use futures::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;
use utoipa::ToSchema;

use super::courier::{Courier, Side};
use super::remote::Miss;
use super::{Mesh, Peer};
use crate::replication::{Bounds, Key, Place, Summary, feed, read};

/// Past this many waiting records, a peer is left to catch up by itself. The queue holds no texts.
const MAX_QUEUED: usize = 20_000;
const RECORDS_PER_PUSH: usize = 1000;
const FLUSH_WAIT: Duration = Duration::from_secs(1);

pub enum Tally {
    Met { acks: usize },
    Missed(Shortfall),
}

/// The write is stored at this site, and reaches the others later.
#[derive(Serialize, ToSchema)]
#[schema(as = QuorumMissed)]
pub struct Shortfall {
    quorum_met: bool,
    /// The sites that have it, this one included.
    acks: usize,
    needed: usize,
    #[schema(inline)]
    reason: Miss,
    durability: &'static str,
}

impl Shortfall {
    fn new(acks: usize, needed: usize, reason: Miss) -> Self {
        Self { quorum_met: false, acks, needed, reason, durability: "local" }
    }
}

/// A site's id, or why its vote does not count.
type Vote = Result<String, Miss>;

struct Parcel {
    summaries: Arc<[Summary]>,
    deadline: Instant,
    ballot: mpsc::UnboundedSender<Vote>,
    origin: Origin,
}

#[derive(Clone)]
struct Outbox {
    parcels: mpsc::UnboundedSender<Parcel>,
    queued: Arc<AtomicUsize>,
}

/// By peer and tenant. Each has one push under way, and gathers what comes meanwhile into the next.
#[derive(Default)]
pub struct Outboxes(Mutex<HashMap<(String, TenantId), Outbox>>);

impl Mesh {
    /// `None` if nothing that these entries changed is for any peer.
    pub async fn replicate(self: &Arc<Self>, tenant: TenantId, entries: &[Entry]) -> Option<Tally> {
        let (peers, deadline) = (self.dialled(), Instant::now() + self.settings.timeout());
        let peers: Vec<_> = peers.into_iter().filter(|peer| peer.terms(tenant).is_some()).collect();
        let keys: Vec<Key> = entries.iter().flat_map(feed::keys_of).collect();
        if peers.is_empty() || keys.is_empty() {
            return None;
        }
        let describing = async {
            let mut conn = self.store.db.read_consistently(tenant).await?;
            let mut summaries = read::describe(&mut conn, &keys, &Bounds::every_namespace(true)).await?;
            if peers.iter().any(|peer| peer.terms(tenant).is_some_and(|terms| !terms.send.covers(""))) {
                read::add_present_namespaces(&mut conn, &mut summaries).await?;
            }
            Result::<_>::Ok(summaries)
        };
        // The write has landed, so nothing here may fail its request.
        let Ok(summaries) = describing.await else {
            METRICS.quorum_writes.with_label_values(&["missed"]).inc();
            return Some(Tally::Missed(Shortfall::new(1, self.needed(peers.len()), Miss::Unreachable)));
        };

        let ballots = by_peers(summaries, &peers, tenant).into_iter().map(|(voters, summaries)| {
            let voters: Vec<&Arc<Peer>> = voters.into_iter().map(|place| &peers[place]).collect();
            // A spent signature that belongs to no memory must not hold up a write that stays at home.
            let is_awaited = summaries.iter().any(|summary| summary.place != Place::Namespaces(Vec::new()));
            let votes = self.send(tenant, &voters, summaries.into(), deadline);
            is_awaited.then(|| count(votes, voters.len(), self.needed(voters.len()), deadline))
        });
        let ballots: Vec<_> = ballots.flatten().collect();
        let tally = join_all(ballots).await.into_iter().min_by_key(|tally| match tally {
            Tally::Missed(shortfall) => (false, shortfall.acks),
            Tally::Met { acks } => (true, *acks),
        });
        let outcome = if let Tally::Met { .. } = tally.as_ref()? { "met" } else { "missed" };
        METRICS.quorum_writes.with_label_values(&[outcome]).inc();
        tally
    }

    /// W, for a record that this many peers are enrolled for.
    pub fn needed(&self, peers: usize) -> usize {
        let sites = peers + 1;
        match self.peers().writes {
            None => sites / 2 + 1,
            Some(writes) if peers < self.dialled().len() => writes.min(sites),
            // Neither a removed peer, nor a copy that was taken for this site, may lower it.
            Some(writes) => writes,
        }
    }

    fn send(
        self: &Arc<Self>,
        tenant: TenantId,
        voters: &[&Arc<Peer>],
        summaries: Arc<[Summary]>,
        deadline: Instant,
    ) -> mpsc::UnboundedReceiver<Vote> {
        let (ballot, votes) = mpsc::unbounded_channel();
        for peer in voters {
            let outbox = self
                .outboxes
                .0
                .lock()
                .entry((peer.name.clone(), tenant))
                .or_insert_with(|| self.open_outbox(peer, tenant))
                .clone();
            if outbox.queued.load(Ordering::Relaxed) >= MAX_QUEUED {
                ballot.send(Err(Miss::Timeout)).ok();
                continue;
            }
            outbox.queued.fetch_add(summaries.len(), Ordering::Relaxed);
            let (summaries, ballot) = (summaries.clone(), ballot.clone());
            outbox.parcels.send(Parcel { summaries, deadline, ballot, origin: Origin::current() }).ok();
        }
        votes
    }

    fn open_outbox(self: &Arc<Self>, peer: &Peer, tenant: TenantId) -> Outbox {
        let (parcels, mut waiting) = mpsc::unbounded_channel::<Parcel>();
        let outbox = Outbox { parcels, queued: Arc::default() };
        let (mesh, name, queued) = (Arc::downgrade(self), peer.name.clone(), outbox.queued.clone());
        tokio::spawn(async move {
            while let Some(first) = waiting.recv().await {
                let (mut size, mut batch) = (first.summaries.len(), vec![first]);
                while size < RECORDS_PER_PUSH
                    && let Ok(next) = waiting.try_recv()
                {
                    size += next.summaries.len();
                    batch.push(next);
                }
                // What is late would only make the next writes late too.
                batch.retain(|parcel| parcel.deadline > Instant::now());
                if let Some(mesh) = mesh.upgrade().filter(|_| !batch.is_empty()) {
                    let span = tracing::info_span!("push", peer = name);
                    traces::continue_from(&span, batch.iter().map(|parcel| &parcel.origin));
                    mesh.push(&name, tenant, batch).instrument(span).await;
                }
                queued.fetch_sub(size, Ordering::Relaxed);
            }
        });
        outbox
    }

    async fn push(&self, name: &str, tenant: TenantId, batch: Vec<Parcel>) {
        let Some(peer) = self.dialled().into_iter().find(|peer| peer.name == name) else { return };
        let Some(terms) = peer.terms(tenant) else { return };
        let is_welcome = |parcel: &Parcel| {
            let accepted =
                self.contact(&peer).lock().accepts.get(&tenant).map(|bounds| bounds.within(&terms.send));
            accepted
                .is_some_and(|bounds| parcel.summaries.iter().all(|summary| bounds.admits(&summary.place)))
        };
        // Nothing is sent that the peer has not said that it takes.
        let greeted = if batch.iter().all(is_welcome) { Ok(()) } else { self.greet(&peer).await.map(drop) };
        let (welcome, unwelcome): (Vec<_>, Vec<_>) = batch.into_iter().partition(is_welcome);
        let miss = greeted.err().map_or(Miss::Refused, |error| Miss::behind(&error));
        unwelcome.iter().for_each(|parcel| _ = parcel.ballot.send(Err(miss)));

        let remote = self.remote(&peer, self.short_patience());
        let accepted = remote.contact.lock().accepts.get(&tenant).cloned().unwrap_or_default();
        let courier = Courier {
            from: Side::Here(self.host_on(terms, &peer, tenant)),
            to: Side::There(remote.clone(), tenant),
            bounds: terms.send.within(&accepted),
        };
        let delivered =
            courier.deliver(welcome.iter().flat_map(|parcel| parcel.summaries.to_vec()).collect()).await;
        // By subject, since a tombstone may have gone in a revision's place.
        let refused: HashSet<&str> =
            delivered.iter().flat_map(|receipt| &receipt.refused).map(|it| it.key.subject()).collect();
        let is_taken = |Summary { key, place, .. }: &Summary| {
            courier.bounds.admits(place) && !refused.contains(key.subject())
        };
        for Parcel { summaries, ballot, .. } in &welcome {
            let vote = match &delivered {
                Ok(_) if summaries.iter().all(is_taken) => remote.site().ok_or(Miss::Refused),
                Ok(_) => Err(Miss::Refused),
                Err(error) => Err(Miss::behind(error)),
            };
            ballot.send(vote).ok();
        }
    }

    /// With W=1 nothing has waited for the pushes, so a process that ends gives them a moment.
    pub async fn flush(&self) {
        let is_busy =
            || self.outboxes.0.lock().values().any(|outbox| outbox.queued.load(Ordering::Relaxed) > 0);
        let deadline = Instant::now() + FLUSH_WAIT;
        while self.peers().writes == Some(1) && is_busy() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

/// Groups records by the places in `peers` of those that are enrolled for them.
fn by_peers(
    summaries: Vec<Summary>,
    peers: &[Arc<Peer>],
    tenant: TenantId,
) -> BTreeMap<Vec<usize>, Vec<Summary>> {
    let mut groups: BTreeMap<_, Vec<Summary>> = BTreeMap::new();
    for summary in summaries {
        let voters = (0..peers.len()).filter(|place| {
            peers[*place].terms(tenant).is_some_and(|terms| terms.send.admits(&summary.place))
        });
        groups.entry(voters.collect::<Vec<_>>()).or_default().push(summary);
    }
    groups.remove(&Vec::new());
    groups
}

async fn count(
    mut votes: mpsc::UnboundedReceiver<Vote>,
    voters: usize,
    needed: usize,
    deadline: Instant,
) -> Tally {
    let (mut sites, mut reason) = (HashSet::new(), Miss::IdDrift);
    for _ in 0..voters {
        if 1 + sites.len() >= needed {
            break;
        }
        match timeout_at(deadline, votes.recv()).await {
            Ok(Some(Ok(site))) => drop(sites.insert(site)),
            Ok(Some(Err(miss))) => reason = reason.max(miss),
            Ok(None) | Err(_) => reason = Miss::Timeout,
        }
    }
    match 1 + sites.len() {
        acks if acks >= needed => Tally::Met { acks },
        acks => Tally::Missed(Shortfall::new(acks, needed, reason)),
    }
}
