//! The handshake that starts each sync round, in which a peer lists the tenants that it shares.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_store::journal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Endpoint, Mesh, Peer, PeerLink, SYNC_TIMEOUT, SharingTerms};
use crate::replication::{Direction, progress};

const MIN_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub struct Handshake {
    pub version: String,
    pub tenants: Vec<TenantOffer>,
}

#[derive(Serialize, Deserialize)]
pub struct TenantOffer {
    pub id: TenantId,
    /// The tenant's name, with which a site that lacks the tenant can create it.
    pub name: Option<String>,
    #[serde(flatten)]
    pub terms: SharingTerms,
    /// The position of the newest entry in the responding site's journal.
    pub head: i64,
    /// The position up to which the responding site has read the requesting site's journal.
    pub read: i64,
}

impl Mesh {
    pub async fn handshake_for(&self, peer: &Peer) -> Result<Handshake> {
        let known = ai_memory_store::acl::tenants::all(&self.store.db).await?;
        let mut tenants = Vec::new();
        for (id, head) in journal::heads(&self.store.db).await? {
            let Some(terms) = peer.terms(id).cloned() else { continue };
            let progress =
                progress::load(&mut self.store.db.read(id).await?, (&peer.name, Direction::In)).await?;
            let read = progress.map_or(0, |progress| progress.bookmark.cursor.position);
            let name = known.iter().find(|tenant| tenant.id == id).map(|tenant| tenant.name.clone());
            tenants.push(TenantOffer { id, name, terms, head: head.position, read });
        }
        Ok(Handshake { version: ai_memory_core::VERSION.to_owned(), tenants })
    }

    /// Returns the timeout for requests that a healthy peer answers immediately.
    pub(super) fn short_timeout(&self) -> Duration {
        self.settings.timeout().max(MIN_TIMEOUT)
    }

    /// Sends a peer an empty request, to learn its site id and client certificate from the response headers.
    pub(super) async fn probe(&self, peer: &Arc<Peer>) {
        self.remote(peer, MIN_TIMEOUT / 2).call::<Value>("card", &json!({})).await.ok();
    }

    pub(super) async fn handshake(&self, peer: &Arc<Peer>) -> Result<Handshake> {
        let handshake: Handshake = self.remote(peer, self.short_timeout()).call("hello", &json!({})).await?;
        self.peer_state(peer).lock().accepts =
            handshake.tenants.iter().map(|offer| (offer.id, offer.terms.receive.clone())).collect();
        Ok(handshake)
    }

    /// Creates the tenants that the peer offers and is enrolled for, but that do not exist here, as at a new
    /// or rebuilt site.
    pub(super) async fn create_offered_tenants(&self, peer: &Peer, handshake: &Handshake) -> Result<()> {
        let db = &self.store.db;
        for TenantOffer { id, name, .. } in
            handshake.tenants.iter().filter(|offer| peer.terms(offer.id).is_some())
        {
            let Some(name) =
                name.as_ref().filter(|name| ai_memory_core::model::rules::tenant_name("name", name).is_ok())
            else {
                continue;
            };
            // If another local tenant already has the name, fall back to using the id as the name.
            for name in [name.clone(), id.to_string()] {
                if ai_memory_store::acl::tenants::status(db, *id).await?.is_none()
                    && journal::create_empty_tenant(db, *id, &name).await?.is_some()
                {
                    tracing::info!("made the tenant `{name}`, which the peer {} shares", peer.name);
                }
            }
        }
        Ok(())
    }

    /// Builds the link with a peer for one tenant. Fails unless both sites share the tenant, and their bounds
    /// overlap.
    pub(super) async fn open_link<'a>(
        &self,
        peer: &Arc<Peer>,
        handshake: &'a Handshake,
        tenant: TenantId,
    ) -> Result<(PeerLink, &'a TenantOffer)> {
        let host = self.local_endpoint(peer, tenant).await?;
        let offer = handshake.tenants.iter().find(|offer| offer.id == tenant).ok_or_else(|| {
            let name = &peer.name;
            Error::conflict(format!(
                "the peer {name} has no tenant {tenant}, or does not share it with this site; if it does, it makes a new tenant at its next catch-up"
            ))
        })?;
        let link =
            PeerLink::new(host, Endpoint::Remote(self.remote(peer, SYNC_TIMEOUT), tenant), &offer.terms);
        if link.shares_nothing() {
            let name = &peer.name;
            return Err(Error::conflict(format!(
                "nothing of the tenant {tenant} can pass to or from {name}; compare the two sites' `namespaces` and `direction`"
            )));
        }
        Ok((link, offer))
    }
}
