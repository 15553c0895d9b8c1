//! Background sync. Each site reads its peers' journals, so any record that a push missed arrives later.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ai_memory_core::backoff::Backoff;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, Time};
use tokio_util::task::AbortOnDropHandle;

use super::handshake::Handshake;
use super::{CompareMode, Comparison, Mesh, Peer, PeerLink};
use crate::replication::Direction;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const PEER_LIST_POLL_INTERVAL: Duration = Duration::from_secs(1);
const REPORT_INTERVAL: Duration = Duration::from_secs(2);
/// How long a request waits for a newly started daemon to catch up with its peers.
const START_WAIT: Duration = Duration::from_secs(10);
/// How many times a starting daemon retries a peer that completes the handshake but then fails, before it
/// serves without that peer.
const START_TRIES: u32 = 5;

/// A generous bound on the time from the start of a round to its end.
const ROUND_SECS: i64 = 600;

/// Options for the background sync with peers.
#[derive(Clone, Copy)]
pub struct SyncOptions {
    /// Whether this site also sends its own changes, because its peers cannot connect to it.
    pub sends: bool,
    pub entries_per_page: usize,
}

impl Default for SyncOptions {
    fn default() -> Self {
        Self { sends: false, entries_per_page: 1000 }
    }
}

impl Mesh {
    /// Starts a background task that syncs with every peer that has a URL. The task stops when the handle is
    /// dropped.
    pub fn spawn_sync(self: &Arc<Self>, options: SyncOptions) -> AbortOnDropHandle<()> {
        self.startup_peers.send_replace(self.dialable_peers().iter().map(|peer| peer.name.clone()).collect());
        let mesh = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let is_empty = mesh.is_empty().await.unwrap_or(false);
            mesh.awaits_first_sync.store(is_empty && mesh.can_dial(), Ordering::Relaxed);
            let mut followers = HashMap::new();
            while mesh.is_enabled() {
                let names: Vec<String> = mesh.peers().dialable().map(|peer| peer.name.clone()).collect();
                followers.retain(|name, _| names.contains(name));
                mesh.startup_peers.send_modify(|awaited| awaited.retain(|name| names.contains(name)));
                for name in names {
                    let start = |name: &String| tokio::spawn(mesh.clone().sync_loop(name.clone(), options));
                    followers.entry(name).or_insert_with_key(|name| AbortOnDropHandle::new(start(name)));
                }
                tokio::time::sleep(PEER_LIST_POLL_INTERVAL).await;
            }
        }))
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(self.settings.catchup_interval_secs.max(1))
    }

    async fn sync_loop(self: Arc<Self>, name: String, options: SyncOptions) {
        let interval = self.interval();
        let mut failures = 0;
        let mut last_problem = Some(String::new());
        loop {
            let Some(peer) = self.peers().dialable().find(|peer| peer.name == name).cloned() else {
                tokio::time::sleep(PEER_LIST_POLL_INTERVAL).await;
                continue;
            };
            let problem = self.sync_round(&peer, options, failures).await.err().map(|error| error.message);
            let is_itself = self.is_own_entry(&peer);
            match &problem {
                _ if problem == last_problem => {}
                Some(_) if is_itself => tracing::info!("{name} is this site itself, and so no peer"),
                Some(problem) => tracing::warn!("cannot catch up with {name}: {problem}"),
                None => tracing::info!("caught up with the peer {name}"),
            }
            let is_failing = problem.is_some() && !is_itself;
            tokio::time::sleep(if is_failing {
                Backoff { first: FIRST_RETRY, max: interval }.delay(failures)
            } else {
                interval
            })
            .await;
            failures = if is_failing { failures + 1 } else { 0 };
            last_problem = problem;
        }
    }

    async fn sync_round(&self, peer: &Arc<Peer>, options: SyncOptions, failures: u32) -> Result<()> {
        let stop_waiting = || self.startup_peers.send_if_modified(|awaited| awaited.remove(&peer.name));
        let handshake = self.handshake(peer).await.inspect_err(|_| _ = stop_waiting())?;
        // Only the replica that holds the lease catches up. But every replica does so once at startup, since
        // the lease may belong to a dead process.
        let job = format!("{} {}", if options.sends { "sync with" } else { "catch up with" }, peer.name);
        let holds_lease = self.store.db.acquire_job_lease(&job, self.interval().saturating_mul(3)).await?;
        if !holds_lease && self.peer_state(peer).lock().caught_up_at.is_some() {
            for lag in self.peer_state(peer).lock().lags.values_mut() {
                *lag = 0;
            }
            return Ok(());
        }
        let (links, mut outcome) = self.catch_up(peer, &handshake, options).await;
        self.awaits_first_sync.fetch_and(links.is_empty(), Ordering::Relaxed);
        if failures >= START_TRIES || !outcome.as_ref().is_err_and(|error| error.code == Code::Unavailable) {
            stop_waiting();
        }
        for link in links {
            outcome = outcome.and(self.repair_if_due(&link).await);
        }
        outcome
    }

    /// Catches up with a peer for every shared tenant. Returns the links that succeeded, and the first error.
    /// One tenant's failure does not stop the others.
    async fn catch_up(
        &self,
        peer: &Arc<Peer>,
        handshake: &Handshake,
        options: SyncOptions,
    ) -> (Vec<PeerLink>, Result<()>) {
        let mut links = Vec::new();
        let mut outcome = self.create_offered_tenants(peer, handshake).await;
        let shared = self.shared_tenants(peer).await.inspect_err(|error| outcome = Err(error.clone()));
        for tenant in &shared.unwrap_or_default() {
            let catching_up = async {
                let (link, _) = self.open_link(peer, handshake, *tenant).await?;
                self.sync_link(peer, &link, options).await.map(|()| link)
            };
            outcome = outcome.and(catching_up.await.map(|link| links.push(link)));
        }
        if outcome.is_ok() {
            self.peer_state(peer).lock().caught_up_at = Some(Time::now());
        }
        (links, outcome)
    }

    pub(super) async fn sync_link(&self, peer: &Peer, link: &PeerLink, options: SyncOptions) -> Result<()> {
        // A peer that was cut off must erase a user before this site reads what it took for them meanwhile.
        let last_round = self.peer_state(peer).lock().caught_up_at;
        link.send_erasures(last_round.map_or(Time::default(), |time| time.plus_seconds(-ROUND_SECS))).await?;
        // Send before receiving. The bookmark in the peer's journal then covers the sent records, and becomes
        // invalid if the peer ever loses them.
        for direction in [Direction::Out, Direction::In] {
            if direction == Direction::In || options.sends {
                link.follow(
                    direction,
                    options.entries_per_page,
                    self.progress_reporter(peer, link.local.tenant, direction),
                )
                .await?;
            }
            link.retry_quarantined(direction).await?;
        }
        Ok(())
    }

    /// Returns a progress callback that updates the peer's lag, and logs the progress of a long catch-up.
    fn progress_reporter(&self, peer: &Peer, tenant: TenantId, direction: Direction) -> impl FnMut(i64, i64) {
        let state = self.peer_state(peer);
        let mut logged_at = Instant::now();
        let mut has_logged = false;
        let doing = match direction {
            Direction::In => format!("catching up with {}", peer.name),
            Direction::Out => format!("sending to {}", peer.name),
        };
        move |position, head| {
            if direction == Direction::In {
                state.lock().lags.insert(tenant, head.saturating_sub(position));
            }
            if logged_at.elapsed() > REPORT_INTERVAL || (has_logged && position >= head) {
                let percent = position.saturating_mul(100) / head.max(1);
                tracing::info!(%tenant, "{doing}: {position} of {head} entries ({percent}%)");
                logged_at = Instant::now();
                has_logged = true;
            }
        }
    }

    async fn repair_if_due(&self, link: &PeerLink) -> Result<()> {
        let last = link.progress(Direction::In).await?.and_then(|progress| progress.repaired_at);
        if last.is_none_or(|last| last.plus_seconds(self.settings.repair_interval_secs.into()) <= Time::now())
        {
            let Comparison { repaired, .. } = link.compare(CompareMode::Repair).await?;
            if repaired > 0 {
                tracing::info!("records that a repair with {} has changed: {repaired}", link.local.peer);
            }
        }
        Ok(())
    }

    /// Compares digests with each peer that has a URL, for each shared tenant, and repairs the differences if
    /// `mode` says so.
    pub async fn compare(&self, mode: CompareMode) -> Vec<(String, TenantId, Result<Comparison>)> {
        let with = async |peer: Arc<Peer>| {
            let handshake = self.handshake(&peer).await;
            let mut compared = Vec::new();
            let shared = match self.shared_tenants(&peer).await {
                Ok(shared) if !self.is_own_entry(&peer) => shared,
                Ok(_) => return compared,
                Err(error) => return vec![(peer.name.clone(), TenantId::DEFAULT, Err(error))],
            };
            for tenant in &shared {
                let comparing = async {
                    let (link, _) =
                        self.open_link(&peer, handshake.as_ref().map_err(Clone::clone)?, *tenant).await?;
                    if mode == CompareMode::Repair {
                        self.sync_link(&peer, &link, SyncOptions::default()).await?;
                    }
                    link.compare(mode).await
                };
                compared.push((peer.name.clone(), *tenant, comparing.await));
            }
            compared
        };
        futures::future::join_all(self.dialable_peers().into_iter().map(with))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    async fn is_empty(&self) -> Result<bool> {
        Ok(ai_memory_store::journal::heads(&self.store.db).await?.iter().all(|(_, head)| head.position == 0))
    }

    /// Fails if this site started empty and has not reached a peer yet. It may be a rebuilt site, which does
    /// not have its callers' keys or memories yet. The first local write lifts the restriction, since only
    /// the operator of a new site would make one.
    pub async fn require_first_sync(&self) -> Result<()> {
        if self.awaits_first_sync.load(Ordering::Relaxed) && self.can_dial() && self.is_empty().await? {
            return Err(Error::new(
                Code::Unavailable,
                "this site is empty, and has not reached a peer yet; try another site",
            ));
        }
        Ok(())
    }

    pub fn require_caught_up(&self) -> Result<()> {
        if self.startup_peers.borrow().is_empty() {
            return Ok(());
        }
        let lag: i64 = self
            .dialable_peers()
            .iter()
            .filter_map(|peer| self.peer_state(peer).lock().lag())
            .max()
            .unwrap_or(0);
        let message = format!(
            "this site is catching up with its peers, and has {lag} entries to go; try again shortly"
        );
        Err(Error::new(Code::Unavailable, message))
    }

    /// Waits until a starting daemon has tried to catch up with each peer, and returns whether it had to
    /// wait. A store that was restored or long offline may hold data that has since been deleted or revoked,
    /// so it must not serve before then.
    pub async fn wait_until_caught_up(&self) -> Result<bool> {
        if self.startup_peers.borrow().is_empty() {
            return Ok(false);
        }
        let mut awaited = self.startup_peers.subscribe();
        tokio::time::timeout(START_WAIT, awaited.wait_for(|awaited| awaited.is_empty())).await.ok();
        self.require_caught_up()?;
        Ok(true)
    }
}
