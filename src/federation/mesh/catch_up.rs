//! Each site reads its peers' journals, so whatever a push missed arrives later.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, Time};
use tokio_util::task::AbortOnDropHandle;

use super::greeting::Greeting;
use super::{Comparison, Link, Mesh, Peer, Remedy};
use crate::replication::Direction;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const ROSTER_INTERVAL: Duration = Duration::from_secs(1);
const REPORT_INTERVAL: Duration = Duration::from_secs(2);
/// How long a request waits for a daemon that has just started.
const START_WAIT: Duration = Duration::from_secs(10);
/// How often such a daemon tries again with a peer that greets it and then fails.
const START_TRIES: u32 = 5;

/// What a site does for its peers, besides reading their journals.
#[derive(Clone, Copy)]
pub struct Reach {
    /// Whether it also sends its own, because they cannot dial it.
    pub sends: bool,
    pub entries_per_page: usize,
}

impl Default for Reach {
    fn default() -> Self {
        Self { sends: false, entries_per_page: 1000 }
    }
}

impl Mesh {
    /// Keeps up with every peer that can be dialled, until the handle is dropped.
    pub fn keep_up(self: &Arc<Self>, reach: Reach) -> AbortOnDropHandle<()> {
        self.awaited.send_replace(self.dialled().iter().map(|peer| peer.name.clone()).collect());
        let mesh = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let is_empty = mesh.is_empty().await.unwrap_or(false);
            mesh.is_unfilled.store(is_empty && mesh.can_dial(), Ordering::Relaxed);
            let mut followers = HashMap::new();
            while mesh.is_enabled() {
                let names: Vec<String> = mesh.peers().dialled().map(|peer| peer.name.clone()).collect();
                followers.retain(|name, _| names.contains(name));
                mesh.awaited.send_modify(|awaited| awaited.retain(|name| names.contains(name)));
                for name in names {
                    let start = |name: &String| tokio::spawn(mesh.clone().keep_up_with(name.clone(), reach));
                    followers.entry(name).or_insert_with_key(|name| AbortOnDropHandle::new(start(name)));
                }
                tokio::time::sleep(ROSTER_INTERVAL).await;
            }
        }))
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(self.settings.catchup_interval_secs.max(1))
    }

    async fn keep_up_with(self: Arc<Self>, name: String, reach: Reach) {
        let interval = self.interval();
        let (mut failures, mut last_problem) = (0, Some(String::new()));
        loop {
            let Some(peer) = self.peers().dialled().find(|peer| peer.name == name).cloned() else {
                tokio::time::sleep(ROSTER_INTERVAL).await;
                continue;
            };
            let problem = self.round(&peer, reach, failures).await.err().map(|error| error.message);
            let is_itself = self.is_itself(&peer);
            match &problem {
                _ if problem == last_problem => {}
                Some(_) if is_itself => tracing::info!("{name} is this site itself, and so no peer"),
                Some(problem) => tracing::warn!("cannot catch up with {name}: {problem}"),
                None => tracing::info!("caught up with the peer {name}"),
            }
            let is_failing = problem.is_some() && !is_itself;
            tokio::time::sleep(if is_failing {
                interval.min(FIRST_RETRY * (1 << failures.min(16)))
            } else {
                interval
            })
            .await;
            (failures, last_problem) = (if is_failing { failures + 1 } else { 0 }, problem);
        }
    }

    async fn round(&self, peer: &Arc<Peer>, reach: Reach, failures: u32) -> Result<()> {
        let stop_waiting = || self.awaited.send_if_modified(|awaited| awaited.remove(&peer.name));
        let greeting = self.greet(peer).await.inspect_err(|_| _ = stop_waiting())?;
        // One replica catches up for all. But each does so once, since the lease may be a dead one's.
        let job = format!("{} {}", if reach.sends { "sync with" } else { "catch up with" }, peer.name);
        let is_ours = self.store.db.holds_job(&job, self.interval().saturating_mul(3)).await?;
        if !is_ours && self.contact(peer).lock().caught_up_at.is_some() {
            self.contact(peer).lock().lags.values_mut().for_each(|lag| *lag = 0);
            return Ok(());
        }
        let (links, mut outcome) = self.catch_up(peer, &greeting, reach).await;
        self.is_unfilled.fetch_and(links.is_empty(), Ordering::Relaxed);
        if failures >= START_TRIES || !outcome.as_ref().is_err_and(|error| error.code == Code::Unavailable) {
            stop_waiting();
        }
        for link in links {
            outcome = outcome.and(self.repair_if_due(&link).await);
        }
        outcome
    }

    /// The links that are now caught up. One tenant's failure does not hold up the others.
    async fn catch_up(&self, peer: &Arc<Peer>, greeting: &Greeting, reach: Reach) -> (Vec<Link>, Result<()>) {
        let (mut links, mut outcome) = (Vec::new(), self.found_offered(peer, greeting).await);
        let shared = self.shared_with(peer).await.inspect_err(|error| outcome = Err(error.clone()));
        for tenant in &shared.unwrap_or_default() {
            let catching_up = async {
                let (link, _) = self.link(peer, greeting, *tenant).await?;
                self.level(peer, &link, reach).await.map(|()| link)
            };
            outcome = outcome.and(catching_up.await.map(|link| links.push(link)));
        }
        if outcome.is_ok() {
            self.contact(peer).lock().caught_up_at = Some(Time::now());
        }
        (links, outcome)
    }

    pub(super) async fn level(&self, peer: &Peer, link: &Link, reach: Reach) -> Result<()> {
        // Sending comes first: the bookmark in the peer's journal then shows if it ever loses what was sent.
        for direction in [Direction::Out, Direction::In] {
            if direction == Direction::In || reach.sends {
                link.follow(
                    direction,
                    reach.entries_per_page,
                    self.reporter(peer, link.host.tenant, direction),
                )
                .await?;
            }
            link.retry(direction).await?;
        }
        Ok(())
    }

    /// Keeps the lag current, and logs the progress of a long catch-up.
    fn reporter(&self, peer: &Peer, tenant: TenantId, direction: Direction) -> impl FnMut(i64, i64) {
        let (contact, mut told, mut has_told) = (self.contact(peer), Instant::now(), false);
        let doing = match direction {
            Direction::In => format!("catching up with {}", peer.name),
            Direction::Out => format!("sending to {}", peer.name),
        };
        move |position, head| {
            if direction == Direction::In {
                contact.lock().lags.insert(tenant, head.saturating_sub(position));
            }
            if told.elapsed() > REPORT_INTERVAL || (has_told && position >= head) {
                let percent = position.saturating_mul(100) / head.max(1);
                tracing::info!(%tenant, "{doing}: {position} of {head} entries ({percent}%)");
                (told, has_told) = (Instant::now(), true);
            }
        }
    }

    async fn repair_if_due(&self, link: &Link) -> Result<()> {
        let last = link.progress(Direction::In).await?.and_then(|progress| progress.repaired_at);
        if last.is_none_or(|last| last.plus_seconds(self.settings.repair_interval_secs.into()) <= Time::now())
        {
            let Comparison { repaired, .. } = link.compare(Remedy::Repair).await?;
            if repaired > 0 {
                tracing::info!("records that a repair with {} has changed: {repaired}", link.host.peer);
            }
        }
        Ok(())
    }

    /// With each peer that can be dialled, for each tenant that is shared with it.
    pub async fn compare(&self, remedy: Remedy) -> Vec<(String, TenantId, Result<Comparison>)> {
        let with = async |peer: Arc<Peer>| {
            let (greeting, mut compared) = (self.greet(&peer).await, Vec::new());
            let shared = match self.shared_with(&peer).await {
                Ok(shared) if !self.is_itself(&peer) => shared,
                Ok(_) => return compared,
                Err(error) => return vec![(peer.name.clone(), TenantId::DEFAULT, Err(error))],
            };
            for tenant in &shared {
                let comparing = async {
                    let (link, _) =
                        self.link(&peer, greeting.as_ref().map_err(Clone::clone)?, *tenant).await?;
                    if remedy == Remedy::Repair {
                        self.level(&peer, &link, Reach::default()).await?;
                    }
                    link.compare(remedy).await
                };
                compared.push((peer.name.clone(), *tenant, comparing.await));
            }
            compared
        };
        futures::future::join_all(self.dialled().into_iter().map(with)).await.into_iter().flatten().collect()
    }

    async fn is_empty(&self) -> Result<bool> {
        Ok(ai_memory_store::journal::heads(&self.store.db).await?.iter().all(|(_, head)| head.position == 0))
    }

    /// Fails at a site that began empty and has reached no peer. It may be a rebuilt one, which knows none of its
    /// callers' keys or memories yet. A first write ends that, since only a new site's operator would make one.
    pub async fn require_filled(&self) -> Result<()> {
        if self.is_unfilled.load(Ordering::Relaxed) && self.can_dial() && self.is_empty().await? {
            return Err(Error::new(
                Code::Unavailable,
                "this site is empty, and has not reached a peer yet; try another site",
            ));
        }
        Ok(())
    }

    pub fn require_caught_up(&self) -> Result<()> {
        if self.awaited.borrow().is_empty() {
            return Ok(());
        }
        let lag: i64 =
            self.dialled().iter().filter_map(|peer| self.contact(peer).lock().lag()).max().unwrap_or(0);
        let message = format!(
            "this site is catching up with its peers, and has {lag} entries to go; try again shortly"
        );
        Err(Error::new(Code::Unavailable, message))
    }

    /// A store that was restored or long away may hold what was since deleted or revoked. So a daemon
    /// serves only once it has tried each peer. Says whether it had to wait.
    pub async fn until_caught_up(&self) -> Result<bool> {
        if self.awaited.borrow().is_empty() {
            return Ok(false);
        }
        let mut awaited = self.awaited.subscribe();
        tokio::time::timeout(START_WAIT, awaited.wait_for(|awaited| awaited.is_empty())).await.ok();
        self.require_caught_up().map(|()| true)
    }
}
