//! The first exchange of each round, in which a peer says what it shares.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_store::journal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Link, Mesh, PATIENCE, Peer, Side, Terms};
use crate::replication::{Direction, progress};

const LEAST_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub version: String,
    pub tenants: Vec<Offer>,
}

#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub id: TenantId,
    /// So that a site which lacks the tenant can make it. Earlier builds send none.
    #[serde(default)]
    pub name: Option<String>,
    #[serde(flatten)]
    pub terms: Terms,
    /// The position of the newest entry in its journal.
    pub head: i64,
    /// How far it has read the asking site's journal.
    pub read: i64,
}

impl Mesh {
    pub async fn greeting_for(&self, peer: &Peer) -> Result<Greeting> {
        let (known, mut tenants) = (ai_memory_store::acl::tenants::all(&self.store.db).await?, Vec::new());
        for (id, head) in journal::heads(&self.store.db).await? {
            let Some(terms) = peer.terms(id).cloned() else { continue };
            let progress =
                progress::load(&mut self.store.db.read(id).await?, (&peer.name, Direction::In)).await?;
            let read = progress.map_or(0, |progress| progress.bookmark.cursor.position);
            let name = known.iter().find(|tenant| tenant.id == id).map(|tenant| tenant.name.clone());
            tenants.push(Offer { id, name, terms, head: head.position, read });
        }
        Ok(Greeting { version: ai_memory_core::VERSION.to_owned(), tenants })
    }

    /// For what a live peer answers at once.
    pub(super) fn short_patience(&self) -> Duration {
        self.settings.timeout().max(LEAST_PATIENCE)
    }

    /// Learns only what the headers of any answer say.
    pub(super) async fn inquire(&self, peer: &Arc<Peer>) {
        self.remote(peer, LEAST_PATIENCE / 2).call::<Value>("card", &json!({})).await.ok();
    }

    pub(super) async fn greet(&self, peer: &Arc<Peer>) -> Result<Greeting> {
        let greeting: Greeting = self.remote(peer, self.short_patience()).call("hello", &json!({})).await?;
        self.contact(peer).lock().accepts =
            greeting.tenants.iter().map(|offer| (offer.id, offer.terms.receive.clone())).collect();
        Ok(greeting)
    }

    /// Makes the tenants that the peer offers and is enrolled for, as at a site that is new or was rebuilt.
    pub(super) async fn found_offered(&self, peer: &Peer, greeting: &Greeting) -> Result<()> {
        let db = &self.store.db;
        for Offer { id, name, .. } in greeting.tenants.iter().filter(|offer| peer.terms(offer.id).is_some()) {
            let Some(name) =
                name.as_ref().filter(|name| ai_memory_core::model::rules::tenant_name("name", name).is_ok())
            else {
                continue;
            };
            // Another tenant may have that name here.
            for name in [name.clone(), id.to_string()] {
                if ai_memory_store::acl::tenants::status(db, *id).await?.is_none()
                    && journal::found_tenant(db, *id, &name).await?.is_some()
                {
                    tracing::info!("made the tenant `{name}`, which the peer {} shares", peer.name);
                }
            }
        }
        Ok(())
    }

    /// Fails if only one of the two sites shares the tenant.
    pub(super) async fn link<'a>(
        &self,
        peer: &Arc<Peer>,
        greeting: &'a Greeting,
        tenant: TenantId,
    ) -> Result<(Link, &'a Offer)> {
        let host = self.host(peer, tenant).await?;
        let offer = greeting.tenants.iter().find(|offer| offer.id == tenant).ok_or_else(|| {
            let name = &peer.name;
            Error::conflict(format!(
                "the peer {name} has no tenant {tenant}, or does not share it with this site; if it does, it makes a new tenant at its next catch-up"
            ))
        })?;
        let link = Link::new(host, Side::There(self.remote(peer, PATIENCE), tenant), &offer.terms);
        if link.carries_nothing() {
            let name = &peer.name;
            return Err(Error::conflict(format!(
                "nothing of the tenant {tenant} can pass to or from {name}; compare the two sites' `namespaces` and `direction`"
            )));
        }
        Ok((link, offer))
    }
}
