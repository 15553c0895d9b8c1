//! Forwards an operation that only a record's home site may decide to that site. The home site trusts the
//! forwarding site to identify the caller.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId};
use ai_memory_store::auth::ForwardedCaller;
use ai_memory_store::tables::homes::Home;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Mesh, Peer, SyncOptions};

const FORWARD_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct ForwardedRequest {
    pub operation: String,
    pub input: Object,
    pub caller: ForwardedCaller,
}

impl Mesh {
    /// Returns the peer with this site id, if it responds to a handshake now.
    pub async fn find_reachable_peer(&self, site: &str) -> Option<Arc<Peer>> {
        let mut peers = self.dialable_peers();
        let is_it = |peer: &Arc<Peer>| self.peer_state(peer).lock().site.as_deref() == Some(site);
        if peers.iter().any(is_it) {
            peers.retain(is_it);
        }
        let handshakes = join_all(peers.iter().map(|peer| self.handshake(peer))).await;
        peers
            .into_iter()
            .zip(handshakes)
            .find(|(peer, handshake)| handshake.is_ok() && is_it(peer))
            .map(|(peer, _)| peer)
    }

    pub async fn forward(&self, tenant: TenantId, home: &Home, request: ForwardedRequest) -> Result<Value> {
        let peer = self.find_reachable_peer(&home.site).await.filter(|peer| peer.terms(tenant).is_some());
        let peer = peer.ok_or_else(|| home.unreachable())?;
        let path = format!("tenants/{tenant}/forward");
        let answer =
            self.remote(&peer, FORWARD_TIMEOUT).call::<Result<Value, Error>>(&path, &request).await??;
        // Catch up with the home site, so that the caller can read its own write at this site.
        let catching_up = async {
            let handshake = self.handshake(&peer).await?;
            self.sync_link(&peer, &self.open_link(&peer, &handshake, tenant).await?.0, SyncOptions::default())
                .await
        };
        tokio::time::timeout(self.short_timeout(), catching_up).await.ok();
        Ok(answer)
    }
}
