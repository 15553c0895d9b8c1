//! Federation between sites: identifying peers, pushing writes to a quorum of them, and catching up with
//! them.

mod catch_up;
mod forwarding;
mod handshake;
mod link;
mod metrics;
mod peers;
pub mod protocol;
mod quorum;
pub mod remote;
mod status;
mod syncer;
mod tls_client;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::config::{Config, Federation};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, TenantStatus, Time};
use ai_memory_core::reloadable::Reloadable;
use ai_memory_core::tls::Pin;
use ai_memory_store::acl::tenants;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::replication::Store;
use peers::Peers;
use protocol::LocalEndpoint;
use remote::{PeerClient, PeerState};

pub use catch_up::SyncOptions;
pub use forwarding::ForwardedRequest;
pub use link::{Comparison, PeerLink};
pub use peers::{Peer, SharingTerms};
pub use quorum::{QuorumMissed, QuorumOutcome};
pub use remote::PIN_HEADER;
pub use status::PeerStatus;
pub use syncer::{CompareMode, Endpoint};

/// The timeout of a request for a page or a digest. A push for a quorum has a shorter one.
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);
/// The shortest time between probes of the peers for their client certificates, however many unknown clients
/// connect.
const MIN_PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// This site's peers, and the state of its connections to them.
pub struct Mesh {
    store: Store,
    settings: Federation,
    /// The configured peers, or `None` if federation is disabled.
    peers: Option<Arc<Reloadable<Peers>>>,
    peer_states: Mutex<HashMap<String, Arc<Mutex<PeerState>>>>,
    outboxes: quorum::Outboxes,
    /// The names of the peers that a starting daemon must still try to catch up with before it serves
    /// requests.
    startup_peers: watch::Sender<BTreeSet<String>>,
    /// Whether this store was empty at startup, and has not caught up with any peer since.
    awaits_first_sync: std::sync::atomic::AtomicBool,
    last_probe: tokio::sync::Mutex<Option<Instant>>,
}

impl Mesh {
    pub fn new(config: &Config, store: Store) -> anyhow::Result<Arc<Self>> {
        let settings = &config.federation;
        let peers = settings.is_enabled().then(|| Peers::watch(config)).transpose()?;
        // The quorum is checked only at startup. A reload that removes a peer must take effect even if the
        // quorum can then not be met.
        let writes = settings.writes().unwrap_or(1);
        let sites = 1 + peers.as_ref().map_or(0, |it| it.get().dialable().count());
        anyhow::ensure!(
            writes <= sites,
            "a quorum of {writes} can never be met, as the number of sites is {sites}"
        );
        Ok(Arc::new(Self {
            store,
            settings: settings.clone(),
            peers,
            peer_states: Mutex::default(),
            outboxes: quorum::Outboxes::default(),
            startup_peers: watch::Sender::default(),
            awaits_first_sync: false.into(),
            last_probe: tokio::sync::Mutex::default(),
        }))
    }

    pub fn is_enabled(&self) -> bool {
        self.peers.is_some()
    }

    pub fn can_dial(&self) -> bool {
        !self.dialable_peers().is_empty()
    }

    /// The names of the peers with which some of this tenant is shared.
    pub fn peers_of(&self, tenant: TenantId) -> Vec<String> {
        let peers = self.peers();
        let sharing =
            peers.all.iter().filter(|peer| peer.terms(tenant).is_some() && !self.is_own_entry(peer));
        sharing.map(|peer| peer.name.clone()).collect()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    fn site(&self) -> String {
        self.store.db.site()
    }

    fn peers(&self) -> Arc<Peers> {
        self.peers.as_ref().map(|peers| peers.get()).unwrap_or_default()
    }

    /// Returns the pin of the client certificate with which this site connects to peers.
    pub fn own_pin(&self) -> Option<Pin> {
        self.peers().own_pin
    }

    /// Returns the pins of the peers that are defined in the config file and not by flags.
    pub fn configured_pins(&self) -> BTreeSet<Pin> {
        self.peers()
            .all
            .iter()
            .filter(|peer| !peer.is_from_flags)
            .flat_map(|peer| peer.pins.clone())
            .collect()
    }

    fn peer_state(&self, peer: &Peer) -> Arc<Mutex<PeerState>> {
        self.peer_states.lock().entry(peer.name.clone()).or_default().clone()
    }

    fn remote(&self, peer: &Arc<Peer>, timeout: Duration) -> PeerClient {
        PeerClient { peer: peer.clone(), state: self.peer_state(peer), own_site: self.site(), timeout }
    }

    fn dialable_peers(&self) -> Vec<Arc<Peer>> {
        self.peers().dialable().filter(|peer| !self.is_own_entry(peer)).cloned().collect()
    }

    fn is_own_entry(&self, peer: &Peer) -> bool {
        self.own_entry().is_some_and(|itself| itself.name == peer.name)
    }

    /// Returns the entry of `--quorum-peers` that is this site itself, since all sites may be given the same
    /// list. Any other peer with this site's id is a copy of its database, and must be reported and not
    /// ignored.
    fn own_entry(&self) -> Option<Arc<Peer>> {
        let peers = self.peers();
        let looks_the_same = |peer: &&Arc<Peer>| {
            let state = self.peer_state(peer);
            let state = state.lock();
            state.site == Some(self.site()) && state.client_pin == peers.own_pin
        };
        let listed: Vec<_> = peers.all.iter().filter(|peer| peer.is_from_flags).collect();
        match listed.iter().copied().filter(looks_the_same).collect::<Vec<_>>()[..] {
            [itself] if listed.len() > 1 => Some(itself.clone()),
            _ => None,
        }
    }

    /// Returns the peer that is known to use the certificate with this pin.
    pub fn peer_by_pin(&self, pin: Pin) -> Option<Arc<Peer>> {
        let peers = self.peers();
        let is_listed = peers.allowlist.as_ref().map(|allowlist| allowlist.contains(&pin));
        // A peer whose server certificate is pinned may report its client certificate, which is then trusted
        // if the allowlist has it too.
        let dials_with =
            |peer: &&Arc<Peer>| peer.is_from_flags && self.peer_state(peer).lock().client_pin == Some(pin);
        let is_pinned =
            |peer: &&Arc<Peer>| peer.pins.contains(&pin) && !(peer.is_from_flags && is_listed == Some(false));
        let vouching = || peers.all.iter().filter(|_| is_listed == Some(true)).find(dials_with);
        let configured = || peers.all.iter().filter(|peer| !peer.is_from_flags).find(is_pinned);
        configured().or_else(vouching).or_else(|| peers.all.iter().find(is_pinned)).cloned()
    }

    /// Like [`Self::peer_by_pin`], but before rejecting an unknown certificate that is on the allowlist, it
    /// asks the peers for their client certificates.
    pub async fn authenticate(&self, pin: Pin) -> Option<Arc<Peer>> {
        let peers = self.peers();
        if self.peer_by_pin(pin).is_none()
            && peers.allowlist.as_ref().is_some_and(|listed| listed.contains(&pin))
        {
            let mut last = self.last_probe.lock().await;
            if last.is_none_or(|last| last.elapsed() > MIN_PROBE_INTERVAL) {
                let flagged = peers.all.iter().filter(|peer| peer.is_from_flags);
                join_all(flagged.map(|peer| self.probe(peer))).await;
                *last = Some(Instant::now());
            }
        }
        self.peer_by_pin(pin)
    }

    /// Whether the pin is that of a peer's certificate, and not of this site's own.
    pub fn is_peer_pin(&self, pin: Pin) -> bool {
        self.own_pin() != Some(pin) && self.peer_by_pin(pin).is_some()
    }

    /// Records a request from a peer that gives `site` as its id. Fails if that is this site's own id.
    pub fn record_request_from(&self, peer: &Peer, site: &str) -> Result<()> {
        if site == self.site() {
            return Err(Error::conflict(
                "the two sites have the same id; if one is a copy of the other's database, run \
                 `ai-memory federation init --new-site-id` on the copy",
            ));
        }
        let state = self.peer_state(peer);
        let mut state = state.lock();
        state.heard_at = Some(Time::now());
        if peer.address.is_none() {
            state.site = Some(site.to_owned());
        }
        Ok(())
    }

    /// Returns the local endpoint that serves a peer for one tenant. Fails if the peer is not enrolled for
    /// the tenant, or the tenant does not exist.
    pub async fn local_endpoint(&self, peer: &Peer, tenant: TenantId) -> Result<LocalEndpoint> {
        let not_enrolled = || Error::forbidden(format!("this peer is not enrolled for the tenant {tenant}"));
        let terms = peer.terms(tenant).ok_or_else(not_enrolled)?;
        if tenant != TenantId::DEFAULT
            && tenants::status(&self.store.db, tenant)
                .await?
                .is_none_or(|status| status == TenantStatus::Erased)
        {
            let advice = format!(
                "there is no tenant {tenant}; `ai-memory tenants create NAME --id {tenant}` makes it"
            );
            return Err(Error::new(Code::NotFound, advice));
        }
        Ok(self.local_endpoint_with(terms, peer, tenant))
    }

    /// Returns the tenants that a peer is enrolled for.
    async fn shared_tenants(&self, peer: &Peer) -> Result<BTreeSet<TenantId>> {
        Ok(peer.tenants(tenants::all(&self.store.db).await?.iter().map(|tenant| tenant.id)))
    }

    /// Returns a warning for each of these tenants that is replicated to no peer and is not listed in
    /// `local_tenants`.
    pub fn unshared_tenant_warnings(&self, tenants: &[tenants::Tenant]) -> Vec<String> {
        let peers = self.peers();
        let is_unshared = |tenant: &&tenants::Tenant| {
            // The `default` tenant is created automatically and may be unused, so it gets no warning.
            tenant.id != TenantId::DEFAULT
                && !peers.all.is_empty()
                && peers.all.iter().all(|peer| peer.terms(tenant.id).is_none())
                && !self.settings.local_tenants.iter().any(|name| tenant.matches_name_or_id(name))
        };
        let warning = |tenants::Tenant { name, id, .. }: &tenants::Tenant| {
            format!(
                "the tenant `{name}` is replicated to no peer; add `{{ tenant = \"{id}\" }}` or `{{ tenant = \"*\" }}` to \
             `share` at both sites, or list it in federation.local_tenants"
            )
        };
        tenants.iter().filter(is_unshared).map(warning).collect()
    }

    fn local_endpoint_with(&self, terms: &SharingTerms, peer: &Peer, tenant: TenantId) -> LocalEndpoint {
        LocalEndpoint {
            store: self.store.clone(),
            tenant,
            peer: peer.name.clone(),
            terms: terms.clone(),
            quarantines: true,
        }
    }

    /// Fails if `born_in` and `namespace` are shared with different peers. A memory is always replicated
    /// according to its original namespace, so it cannot be moved between two such namespaces.
    pub fn require_same_peers(&self, tenant: TenantId, born_in: &str, namespace: &str) -> Result<()> {
        let separates_them = |terms: &SharingTerms| {
            [&terms.send, &terms.receive]
                .iter()
                .any(|bounds| bounds.covers(born_in) != bounds.covers(namespace))
        };
        if self.peers().all.iter().any(|peer| peer.terms(tenant).is_some_and(separates_them)) {
            Err(Error::in_field(
                Code::Conflict,
                "namespace",
                format_args!(
                    "`{born_in}` and `{namespace}` are shared with different sites; store a copy there instead"
                ),
            ))
        } else {
            Ok(())
        }
    }
}
