//! Pushes a request's records to the peers, and waits until a quorum of sites has stored them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ai_memory_core::error::Result;
use ai_memory_core::model::TenantId;
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_core::telemetry::traces::{self, TraceOrigin};
use ai_memory_store::journal::Entry;
use futures::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;
use utoipa::ToSchema;

use super::remote::MissReason;
use super::syncer::{Endpoint, Syncer};
use super::{Mesh, Peer};
use crate::replication::{Bounds, Key, Placement, Summary, feed, read};

/// The most records queued for one peer and tenant. Beyond this, pushes are skipped and the peer catches up
/// by itself. The queue holds only summaries and no texts.
const MAX_QUEUED: usize = 20_000;
const RECORDS_PER_PUSH: usize = 1000;
const FLUSH_WAIT: Duration = Duration::from_secs(1);

/// Whether enough sites acknowledged a write in time.
pub enum QuorumOutcome {
    Met { acks: usize },
    Missed(QuorumMissed),
}

/// A write that missed its quorum. It is stored at this site, and reaches the other sites later.
#[derive(Serialize, serde::Deserialize, ToSchema)]
pub struct QuorumMissed {
    quorum_met: bool,
    /// How many sites have the write, including this site.
    pub acks: usize,
    pub needed: usize,
    #[schema(inline)]
    pub reason: MissReason,
    durability: String,
}

impl QuorumMissed {
    fn new(acks: usize, needed: usize, reason: MissReason) -> Self {
        Self { quorum_met: false, acks, needed, reason, durability: "local".to_owned() }
    }
}

/// A peer's response to a push: its site id, or the reason why it does not count towards the quorum.
type Ack = Result<String, MissReason>;

struct PushBatch {
    summaries: Arc<[Summary]>,
    deadline: Instant,
    ack_sender: mpsc::UnboundedSender<Ack>,
    origin: TraceOrigin,
}

#[derive(Clone)]
struct Outbox {
    batches: mpsc::UnboundedSender<PushBatch>,
    queued: Arc<AtomicUsize>,
}

/// The push queues, by peer and tenant. Each queue has at most one push in flight, and combines the writes
/// that arrive meanwhile into the next push.
#[derive(Default)]
pub struct Outboxes(Mutex<HashMap<(String, TenantId), Outbox>>);

impl Mesh {
    /// Pushes the records that these journal entries changed, and waits for the quorum. Returns `None` if no
    /// peer needs to acknowledge any of them.
    pub async fn replicate(self: &Arc<Self>, tenant: TenantId, entries: &[Entry]) -> Option<QuorumOutcome> {
        let peers = self.dialable_peers();
        let deadline = Instant::now() + self.settings.timeout();
        let peers: Vec<_> = peers.into_iter().filter(|peer| peer.terms(tenant).is_some()).collect();
        let keys: Vec<Key> = entries.iter().flat_map(feed::keys_of).collect();
        if peers.is_empty() || keys.is_empty() {
            return None;
        }
        let describing = async {
            let mut conn = self.store.db.read_consistently(tenant).await?;
            let mut summaries = read::describe(&mut conn, &keys, &Bounds::every_namespace(true)).await?;
            if peers.iter().any(|peer| peer.terms(tenant).is_some_and(|terms| !terms.send.covers(""))) {
                read::add_current_namespaces(&mut conn, &mut summaries).await?;
            }
            Result::<_>::Ok(summaries)
        };
        // The write is already committed, so an error here is reported as a missed quorum and does not fail
        // the request.
        let Ok(summaries) = describing.await else {
            METRICS.quorum_writes.with_label_values(&["missed"]).inc();
            return Some(QuorumOutcome::Missed(QuorumMissed::new(
                1,
                self.write_quorum(peers.len()),
                MissReason::Unreachable,
            )));
        };

        let quorums = group_by_peers(summaries, &peers, tenant).into_iter().map(|(recipients, summaries)| {
            let recipients: Vec<&Arc<Peer>> =
                recipients.into_iter().map(|placement| &peers[placement]).collect();
            // Do not wait for records that have no namespace. A spent signature that belongs to no memory
            // must not delay a write that is not replicated.
            let is_awaited =
                summaries.iter().any(|summary| summary.placement != Placement::Namespaces(Vec::new()));
            let ack_receiver = self.enqueue(tenant, &recipients, summaries.into(), deadline);
            is_awaited.then(|| {
                await_quorum(ack_receiver, recipients.len(), self.write_quorum(recipients.len()), deadline)
            })
        });
        let quorums: Vec<_> = quorums.flatten().collect();
        let quorum = join_all(quorums).await.into_iter().min_by_key(|quorum| match quorum {
            QuorumOutcome::Missed(missed) => (false, missed.acks),
            QuorumOutcome::Met { acks } => (true, *acks),
        });
        let outcome = if let QuorumOutcome::Met { .. } = quorum.as_ref()? { "met" } else { "missed" };
        METRICS.quorum_writes.with_label_values(&[outcome]).inc();
        quorum
    }

    /// Returns the write quorum (W) for a record that this many peers are enrolled for.
    pub fn write_quorum(&self, peers: usize) -> usize {
        let sites = peers + 1;
        match self.peers().write_quorum {
            None => sites / 2 + 1,
            Some(writes) if peers < self.dialable_peers().len() => writes.min(sites),
            // Keep the configured quorum. Neither a removed peer, nor a copy that was mistaken for this site,
            // may lower it.
            Some(writes) => writes,
        }
    }

    fn enqueue(
        self: &Arc<Self>,
        tenant: TenantId,
        recipients: &[&Arc<Peer>],
        summaries: Arc<[Summary]>,
        deadline: Instant,
    ) -> mpsc::UnboundedReceiver<Ack> {
        let (ack_sender, ack_receiver) = mpsc::unbounded_channel();
        for peer in recipients {
            let outbox = self
                .outboxes
                .0
                .lock()
                .entry((peer.name.clone(), tenant))
                .or_insert_with(|| self.open_outbox(peer, tenant))
                .clone();
            if outbox.queued.load(Ordering::Relaxed) >= MAX_QUEUED {
                ack_sender.send(Err(MissReason::Timeout)).ok();
                continue;
            }
            outbox.queued.fetch_add(summaries.len(), Ordering::Relaxed);
            let summaries = summaries.clone();
            let ack_sender = ack_sender.clone();
            outbox
                .batches
                .send(PushBatch { summaries, deadline, ack_sender, origin: TraceOrigin::current() })
                .ok();
        }
        ack_receiver
    }

    fn open_outbox(self: &Arc<Self>, peer: &Peer, tenant: TenantId) -> Outbox {
        let (batches, mut waiting) = mpsc::unbounded_channel::<PushBatch>();
        let outbox = Outbox { batches, queued: Arc::default() };
        let mesh = Arc::downgrade(self);
        let name = peer.name.clone();
        let queued = outbox.queued.clone();
        tokio::spawn(async move {
            while let Some(first) = waiting.recv().await {
                let mut size = first.summaries.len();
                let mut batch = vec![first];
                while size < RECORDS_PER_PUSH
                    && let Ok(next) = waiting.try_recv()
                {
                    size += next.summaries.len();
                    batch.push(next);
                }
                // Drop the batches that have missed their deadline, since sending them would make later
                // writes miss theirs too.
                batch.retain(|pending| pending.deadline > Instant::now());
                if let Some(mesh) = mesh.upgrade().filter(|_| !batch.is_empty()) {
                    let span = tracing::info_span!("push", peer = name);
                    traces::continue_from(&span, batch.iter().map(|pending| &pending.origin));
                    mesh.push(&name, tenant, batch).instrument(span).await;
                }
                queued.fetch_sub(size, Ordering::Relaxed);
            }
        });
        outbox
    }

    async fn push(&self, name: &str, tenant: TenantId, batch: Vec<PushBatch>) {
        let Some(peer) = self.dialable_peers().into_iter().find(|peer| peer.name == name) else { return };
        let Some(terms) = peer.terms(tenant) else { return };
        let is_accepted = |pending: &PushBatch| {
            let accepted = self
                .peer_state(&peer)
                .lock()
                .accepts
                .get(&tenant)
                .map(|bounds| bounds.intersect(&terms.send));
            accepted.is_some_and(|bounds| {
                pending.summaries.iter().all(|summary| bounds.allows(&summary.placement))
            })
        };
        // Send only records that the peer has said it accepts. Repeat the handshake if its last answer does
        // not cover them all.
        let handshake =
            if batch.iter().all(is_accepted) { Ok(()) } else { self.handshake(&peer).await.map(drop) };
        let (sendable, unsendable): (Vec<_>, Vec<_>) = batch.into_iter().partition(is_accepted);
        let miss = handshake.err().map_or(MissReason::Refused, |error| MissReason::from_error(&error));
        unsendable.iter().for_each(|pending| _ = pending.ack_sender.send(Err(miss)));

        let remote = self.remote(&peer, self.short_timeout());
        let accepted = remote.state.lock().accepts.get(&tenant).cloned().unwrap_or_default();
        let syncer = Syncer {
            from: Endpoint::Local(self.local_endpoint_with(terms, &peer, tenant)),
            to: Endpoint::Remote(remote.clone(), tenant),
            bounds: terms.send.intersect(&accepted),
        };
        let delivered = syncer
            .send_with_dependencies(sendable.iter().flat_map(|pending| pending.summaries.to_vec()).collect())
            .await;
        // Match refusals by subject and not by key, since a tombstone may have been sent in place of a
        // revision.
        let refused: HashSet<&str> =
            delivered.iter().flat_map(|receipt| &receipt.refused).map(|it| it.key.subject()).collect();
        let is_taken = |Summary { key, placement, .. }: &Summary| {
            syncer.bounds.allows(placement) && !refused.contains(key.subject())
        };
        for PushBatch { summaries, ack_sender, .. } in &sendable {
            let ack = match &delivered {
                Ok(_) if summaries.iter().all(is_taken) => remote.site().ok_or(MissReason::Refused),
                Ok(_) => Err(MissReason::Refused),
                Err(error) => Err(MissReason::from_error(error)),
            };
            ack_sender.send(ack).ok();
        }
    }

    /// Waits briefly for queued pushes before the process exits. This is needed only with W=1, where requests
    /// do not wait for their pushes.
    pub async fn flush(&self) {
        let is_busy =
            || self.outboxes.0.lock().values().any(|outbox| outbox.queued.load(Ordering::Relaxed) > 0);
        let deadline = Instant::now() + FLUSH_WAIT;
        while self.peers().write_quorum == Some(1) && is_busy() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

/// Groups records by the set of peers that are enrolled for them, given as indices into `peers`.
fn group_by_peers(
    summaries: Vec<Summary>,
    peers: &[Arc<Peer>],
    tenant: TenantId,
) -> BTreeMap<Vec<usize>, Vec<Summary>> {
    let mut groups: BTreeMap<_, Vec<Summary>> = BTreeMap::new();
    for summary in summaries {
        let recipients = (0..peers.len()).filter(|placement| {
            peers[*placement].terms(tenant).is_some_and(|terms| terms.send.allows(&summary.placement))
        });
        groups.entry(recipients.collect::<Vec<_>>()).or_default().push(summary);
    }
    groups.remove(&Vec::new());
    groups
}

async fn await_quorum(
    mut ack_receiver: mpsc::UnboundedReceiver<Ack>,
    recipients: usize,
    needed: usize,
    deadline: Instant,
) -> QuorumOutcome {
    let mut sites = HashSet::new();
    let mut reason = MissReason::IdDrift;
    for _ in 0..recipients {
        if 1 + sites.len() >= needed {
            break;
        }
        match timeout_at(deadline, ack_receiver.recv()).await {
            Ok(Some(Ok(site))) => drop(sites.insert(site)),
            Ok(Some(Err(miss))) => reason = reason.max(miss),
            Ok(None) | Err(_) => reason = MissReason::Timeout,
        }
    }
    match 1 + sites.len() {
        acks if acks >= needed => QuorumOutcome::Met { acks },
        acks => QuorumOutcome::Missed(QuorumMissed::new(acks, needed, reason)),
    }
}
