//! The peers in the current configuration: their URLs, their pins, and the records shared with each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ai_memory_core::config::{Config, Federation, Flow, PeerSettings, Share, Tls};
use ai_memory_core::model::{TenantId, rules};
use ai_memory_core::reloadable::Reloadable;
use ai_memory_core::tls::{self, Pin};
use ai_memory_store::acl::tenants;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::tls_client::Credentials;
use crate::replication::Bounds;

/// The records of one tenant that a site sends to a peer and accepts from it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SharingTerms {
    pub send: Bounds,
    pub receive: Bounds,
}

impl SharingTerms {
    pub fn both_ways(bounds: Bounds) -> Self {
        Self { send: bounds.clone(), receive: bounds }
    }
}

pub struct Peer {
    pub name: String,
    /// The peer's URL, and a client that trusts only the peer's pins. `None` if this site cannot connect to
    /// the peer.
    pub address: Option<(Url, reqwest::Client)>,
    pub pins: BTreeSet<Pin>,
    /// Whether the peer was given by a command-line flag and not in the config file. The mTLS allowlist then
    /// applies to it too.
    pub is_from_flags: bool,
    /// The sharing terms for each tenant. The entry under `None` applies to every tenant without its own.
    terms: BTreeMap<Option<TenantId>, SharingTerms>,
}

impl Peer {
    pub fn terms(&self, tenant: TenantId) -> Option<&SharingTerms> {
        self.terms.get(&Some(tenant)).or_else(|| self.terms.get(&None))
    }

    /// Returns the tenants that the peer's settings name. If the settings include `*`, the `present` tenants
    /// are added.
    pub fn tenants(&self, present: impl IntoIterator<Item = TenantId>) -> BTreeSet<TenantId> {
        let unnamed = present.into_iter().filter(|_| self.terms.contains_key(&None));
        self.terms.keys().flatten().copied().chain(unnamed).collect()
    }
}

#[derive(Default)]
pub struct Peers {
    pub all: Vec<Arc<Peer>>,
    pub allowlist: Option<BTreeSet<Pin>>,
    /// The pin of the client certificate with which this site connects to peers.
    pub own_pin: Option<Pin>,
    /// The configured write quorum (W), or `None` for a majority.
    pub write_quorum: Option<usize>,
}

impl Peers {
    pub fn watch(config: &Config) -> Result<Arc<Reloadable<Self>>> {
        let settings = config.federation.clone();
        let tls = config.tls.clone();
        Reloadable::start("the peers", move || PeerSources::read(&settings, &tls), PeerSources::build)
    }

    pub fn dialable(&self) -> impl Iterator<Item = &Arc<Peer>> {
        self.all.iter().filter(|peer| peer.address.is_some())
    }
}

/// The settings and file contents from which the peers are built. A reload compares them to detect a change.
#[derive(Clone, PartialEq)]
struct PeerSources {
    configured: Vec<PeerSettings>,
    urls: Vec<String>,
    writes: Option<usize>,
    fingerprints: Option<String>,
    allowlist: Option<String>,
    credentials: Option<Credentials>,
}

impl PeerSources {
    fn read(settings: &Federation, listener: &Tls) -> Result<Self> {
        let settings = &settings.reread()?;
        Ok(Self {
            configured: settings.peers.clone(),
            urls: settings.urls.clone(),
            writes: settings.writes(),
            fingerprints: settings.fingerprints.as_deref().map(tls::read).transpose()?,
            allowlist: listener.mtls_allowlist.as_deref().map(tls::read).transpose()?,
            credentials: Credentials::read(settings, listener)?,
        })
    }

    fn build(&self) -> Result<Peers> {
        let allowlist = self.allowlist.as_deref().map(tls::parse_allowlist).transpose()?;
        let own_pin = self.credentials.as_ref().map(Credentials::pin).transpose()?;
        let mut all: Vec<Arc<Peer>> = Vec::new();
        let configured = self.configured.iter().map(|settings| {
            self.configured_peer(settings).with_context(|| format!("the peer `{}`", settings.name))
        });
        for peer in configured.chain(self.urls.iter().map(|url| self.peer_from_flag(url))) {
            let peer = peer?;
            ensure!(
                all.iter().all(|other| other.name != peer.name),
                "the peer `{}` is listed twice",
                peer.name
            );
            all.push(peer.into());
        }
        all.retain(|_| self.writes != Some(0));
        Ok(Peers { all, allowlist, own_pin, write_quorum: self.writes })
    }

    fn configured_peer(&self, PeerSettings { name, url, pins, share }: &PeerSettings) -> Result<Peer> {
        rules::identity("name", name)?;
        ensure!(!pins.is_empty(), "it has no pins; `ai-memory federation init` prints a site's");
        let pins = pins.iter().copied().collect();
        let mut terms = BTreeMap::<_, SharingTerms>::new();
        for share in share {
            let (tenant, bounds) = read_share(share)?;
            let SharingTerms { send, receive } = terms.entry(tenant).or_default();
            match share.direction {
                Flow::Both => [send, receive].into_iter().for_each(|allowed| allowed.widen(&bounds)),
                Flow::Send => send.widen(&bounds),
                Flow::Receive => receive.widen(&bounds),
            }
        }
        let address = url.as_deref().map(|url| self.address(parse_url(url)?, &pins)).transpose()?;
        Ok(Peer { name: name.clone(), address, pins, is_from_flags: false, terms })
    }

    fn peer_from_flag(&self, url: &str) -> Result<Peer> {
        let url = parse_url(url)?;
        let host = url.host_str().unwrap_or_default().to_owned();
        let name = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let pins = self.fingerprints.as_deref().map(|text| pins_for(text, [&host, &name])).transpose()?;
        let trusted = match (&pins, &self.allowlist) {
            (Some(pins), _) => pins.clone(),
            (None, Some(allowlist)) => tls::parse_allowlist(allowlist)?,
            (None, None) => BTreeSet::new(),
        };
        ensure!(
            !trusted.is_empty(),
            "the peer {name} has no pin; add the line `{name} <SHA-256 of its certificate>` to the file that \
             AI_MEMORY_FED_PEER_FINGERPRINTS names"
        );
        let terms =
            [(Some(TenantId::DEFAULT), SharingTerms::both_ways(Bounds::every_namespace(true)))].into();
        let address = Some(self.address(url, &trusted)?);
        Ok(Peer { name, address, pins: pins.unwrap_or_default(), is_from_flags: true, terms })
    }

    fn address(&self, url: Url, pins: &BTreeSet<Pin>) -> Result<(Url, reqwest::Client)> {
        let credentials = self.credentials.as_ref().context(
            "dialling a peer needs this site's certificate; set `cert` and `key` under [federation], or give \
             the client's certificate and key as flags. `ai-memory federation init` makes them",
        )?;
        Ok((url, credentials.client(pins)?))
    }
}

fn parse_url(text: &str) -> Result<Url> {
    let is_valid = |url: &Url| {
        url.scheme() == "https" && url.has_host() && url.username().is_empty() && url.query().is_none()
    };
    let url = Url::parse(text.trim()).ok().filter(is_valid);
    url.context("a peer's URL must look like https://host:9077, since peers talk only over TLS")
}

fn read_share(Share { tenant, namespaces, identity, .. }: &Share) -> Result<(Option<TenantId>, Bounds)> {
    let tenant = match tenant.parse() {
        Ok(id) => Some(TenantId(id)),
        Err(_) if tenant == tenants::DEFAULT => Some(TenantId::DEFAULT),
        Err(_) if tenant == "*" => None,
        Err(_) => {
            bail!("`{tenant}` must be `*`, `default` or a tenant's id, which `ai-memory tenants` shows")
        }
    };
    let mut bounds = Bounds::every_namespace(identity.unwrap_or(namespaces.is_none()));
    if let Some(namespaces) = namespaces {
        bounds.namespaces = namespaces.iter().map(|prefix| prefix.trim_end_matches('/').to_owned()).collect();
        bounds.namespaces.iter().try_for_each(|prefix| rules::namespace("namespaces", prefix))?;
        ensure!(
            !bounds.namespaces.iter().any(|prefix| prefix.contains('*')),
            "namespaces are prefixes, and take no `*`"
        );
    }
    Ok((tenant, bounds))
}

/// Parses `host fingerprint` lines, and returns the pins for either of `names`. A host may have several
/// lines, and may include its port.
fn pins_for(text: &str, names: [&str; 2]) -> Result<BTreeSet<Pin>> {
    let bare = |name: &str| {
        name.trim_start_matches("https://").trim_end_matches('/').replace(['[', ']'], "").to_lowercase()
    };
    let mut pins = BTreeSet::new();
    for (line, number) in tls::content_lines(text) {
        let parsed = line
            .split_once(char::is_whitespace)
            .and_then(|(host, pin)| Some((host, pin.parse::<Pin>().ok()?)));
        let (host, pin) = parsed.with_context(|| {
            format!("line {number} of AI_MEMORY_FED_PEER_FINGERPRINTS is not a host and a SHA-256 in hex")
        })?;
        pins.extend(names.map(bare).contains(&bare(host)).then_some(pin));
    }
    Ok(pins)
}
