//! This site among its peers: who they are, pushing to a quorum of them, and catching up with them.

mod catch_up;
mod courier;
mod dialling;
mod forwarding;
mod greeting;
mod link;
mod metrics;
mod peers;
pub mod protocol;
mod quorum;
mod remote;
mod status;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::config::{Config, Federation};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::followed::Followed;
use ai_memory_core::model::{TenantId, TenantStatus, Time};
use ai_memory_core::tls::Pin;
use ai_memory_store::acl::tenants;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::replication::Store;
use peers::Peers;
use protocol::Host;
use remote::{Contact, Remote};

pub use catch_up::Reach;
pub use courier::{Remedy, Side};
pub use forwarding::Forward;
pub use link::{Comparison, Link};
pub use peers::{Peer, Terms};
pub use quorum::{Shortfall, Tally};
pub use remote::PIN_HEADER;
pub use status::PeerStatus;

/// For a page or a digest. A push for a quorum has less.
const PATIENCE: Duration = Duration::from_secs(60);
/// However many strangers knock, the peers are asked for their certificates no more often than this.
const INQUIRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Mesh {
    store: Store,
    settings: Federation,
    /// `None` if this site is alone.
    peers: Option<Arc<Followed<Peers>>>,
    contacts: Mutex<HashMap<String, Arc<Mutex<Contact>>>>,
    outboxes: quorum::Outboxes,
    /// The peers that a daemon has yet to try before it serves.
    awaited: watch::Sender<BTreeSet<String>>,
    /// Whether this store began empty, and has caught up with no peer since.
    is_unfilled: std::sync::atomic::AtomicBool,
    last_inquiry: tokio::sync::Mutex<Option<Instant>>,
}

impl Mesh {
    pub fn new(config: &Config, store: Store) -> anyhow::Result<Arc<Self>> {
        let settings = &config.federation;
        let peers = settings.is_enabled().then(|| Peers::follow(config)).transpose()?;
        // Only here: a reload that removes a peer must take effect, whatever that does to the quorum.
        let (writes, sites) =
            (settings.writes().unwrap_or(1), 1 + peers.as_ref().map_or(0, |it| it.get().dialled().count()));
        anyhow::ensure!(
            writes <= sites,
            "a quorum of {writes} can never be met, as the number of sites is {sites}"
        );
        Ok(Arc::new(Self {
            store,
            settings: settings.clone(),
            peers,
            contacts: Mutex::default(),
            outboxes: quorum::Outboxes::default(),
            awaited: watch::Sender::default(),
            is_unfilled: false.into(),
            last_inquiry: tokio::sync::Mutex::default(),
        }))
    }

    pub fn is_enabled(&self) -> bool {
        self.peers.is_some()
    }

    pub fn can_dial(&self) -> bool {
        !self.dialled().is_empty()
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

    /// Of the certificate with which this site dials.
    pub fn own_pin(&self) -> Option<Pin> {
        self.peers().own_pin
    }

    /// Those that the config file gives.
    pub fn configured_pins(&self) -> BTreeSet<Pin> {
        self.peers()
            .all
            .iter()
            .filter(|peer| !peer.is_from_flags)
            .flat_map(|peer| peer.pins.clone())
            .collect()
    }

    fn contact(&self, peer: &Peer) -> Arc<Mutex<Contact>> {
        self.contacts.lock().entry(peer.name.clone()).or_default().clone()
    }

    fn remote(&self, peer: &Arc<Peer>, patience: Duration) -> Remote {
        Remote { peer: peer.clone(), contact: self.contact(peer), own_site: self.site(), patience }
    }

    fn dialled(&self) -> Vec<Arc<Peer>> {
        self.peers().dialled().filter(|peer| !self.is_itself(peer)).cloned().collect()
    }

    fn is_itself(&self, peer: &Peer) -> bool {
        self.itself().is_some_and(|itself| itself.name == peer.name)
    }

    /// Every site may be given the same `--quorum-peers`, with itself among others. Any other peer with
    /// this site's id is a copy, and must not be passed over in silence.
    fn itself(&self) -> Option<Arc<Peer>> {
        let peers = self.peers();
        let looks_the_same = |peer: &&Arc<Peer>| {
            let contact = self.contact(peer);
            let contact = contact.lock();
            contact.site == Some(self.site()) && contact.client_pin == peers.own_pin
        };
        let listed: Vec<_> = peers.all.iter().filter(|peer| peer.is_from_flags).collect();
        match listed.iter().copied().filter(looks_the_same).collect::<Vec<_>>()[..] {
            [itself] if listed.len() > 1 => Some(itself.clone()),
            _ => None,
        }
    }

    /// The peer whose certificate this is, as far as is known.
    pub fn peer_with(&self, pin: Pin) -> Option<Arc<Peer>> {
        let peers = self.peers();
        let is_listed = peers.allowlist.as_ref().map(|allowlist| allowlist.contains(&pin));
        // A pinned server vouches for the certificate with which it dials, if the allowlist has that too.
        let dials_with =
            |peer: &&Arc<Peer>| peer.is_from_flags && self.contact(peer).lock().client_pin == Some(pin);
        let is_pinned =
            |peer: &&Arc<Peer>| peer.pins.contains(&pin) && !(peer.is_from_flags && is_listed == Some(false));
        let vouching = || peers.all.iter().filter(|_| is_listed == Some(true)).find(dials_with);
        let configured = || peers.all.iter().filter(|peer| !peer.is_from_flags).find(is_pinned);
        configured().or_else(vouching).or_else(|| peers.all.iter().find(is_pinned)).cloned()
    }

    /// As [`Self::peer_with`], but the peers are asked before a listed certificate is turned away.
    pub async fn recognise(&self, pin: Pin) -> Option<Arc<Peer>> {
        let peers = self.peers();
        if self.peer_with(pin).is_none()
            && peers.allowlist.as_ref().is_some_and(|listed| listed.contains(&pin))
        {
            let mut last = self.last_inquiry.lock().await;
            if last.is_none_or(|last| last.elapsed() > INQUIRY_INTERVAL) {
                let flagged = peers.all.iter().filter(|peer| peer.is_from_flags);
                join_all(flagged.map(|peer| self.inquire(peer))).await;
                *last = Some(Instant::now());
            }
        }
        self.peer_with(pin)
    }

    /// Whether it is a peer's certificate, and not this site's own.
    pub fn is_anothers(&self, pin: Pin) -> bool {
        self.own_pin() != Some(pin) && self.peer_with(pin).is_some()
    }

    /// Notes a request from a peer that says that it is `site`.
    pub fn hear_from(&self, peer: &Peer, site: &str) -> Result<()> {
        if site == self.site() {
            return Err(Error::conflict(
                "the two sites have the same id; if one is a copy of the other's database, run \
                 `ai-memory federation init --new-site-id` on the copy",
            ));
        }
        let contact = self.contact(peer);
        let mut contact = contact.lock();
        contact.heard_at = Some(Time::now());
        if peer.address.is_none() {
            contact.site = Some(site.to_owned());
        }
        Ok(())
    }

    /// This site's end for a peer and a tenant.
    pub async fn host(&self, peer: &Peer, tenant: TenantId) -> Result<Host> {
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
        Ok(self.host_on(terms, peer, tenant))
    }

    /// The tenants that a peer is enrolled for.
    async fn shared_with(&self, peer: &Peer) -> Result<BTreeSet<TenantId>> {
        Ok(peer.tenants(tenants::all(&self.store.db).await?.iter().map(|tenant| tenant.id)))
    }

    /// A word on each of these tenants that no peer has a copy of, unless it is meant to stay here.
    pub fn unshared_among(&self, tenants: &[tenants::Tenant]) -> Vec<String> {
        let peers = self.peers();
        let is_unshared = |tenant: &&tenants::Tenant| {
            // `default` exists unasked, and may be unused.
            tenant.id != TenantId::DEFAULT
                && !peers.all.is_empty()
                && peers.all.iter().all(|peer| peer.terms(tenant.id).is_none())
                && !self.settings.local_tenants.iter().any(|name| tenant.is_called(name))
        };
        let word = |tenants::Tenant { name, id, .. }: &tenants::Tenant| {
            format!(
                "the tenant `{name}` is replicated to no peer; add `{{ tenant = \"{id}\" }}` or `{{ tenant = \"*\" }}` to \
             `share` at both sites, or list it in federation.local_tenants"
            )
        };
        tenants.iter().filter(is_unshared).map(word).collect()
    }

    fn host_on(&self, terms: &Terms, peer: &Peer, tenant: TenantId) -> Host {
        Host {
            store: self.store.clone(),
            tenant,
            peer: peer.name.clone(),
            terms: terms.clone(),
            quarantines: true,
        }
    }

    /// Fails if a memory from `born_in` would have other peers in `namespace`. It could not follow them.
    pub fn require_same_peers(&self, tenant: TenantId, born_in: &str, namespace: &str) -> Result<()> {
        let parts_them = |terms: &Terms| {
            [&terms.send, &terms.receive].iter().any(|way| way.covers(born_in) != way.covers(namespace))
        };
        match self.peers().all.iter().any(|peer| peer.terms(tenant).is_some_and(parts_them)) {
            true => Err(Error::in_field(
                Code::Conflict,
                "namespace",
                format_args!(
                    "`{born_in}` and `{namespace}` are shared with different sites; store a copy there instead"
                ),
            )),
            false => Ok(()),
        }
    }
}
