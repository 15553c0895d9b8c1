//! A decision that only one site may make is sent there, on the word of the site that took the request.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TenantId};
use ai_memory_store::auth::Vouched;
use ai_memory_store::tables::homes::Home;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Mesh, Peer, Reach};

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct Forward {
    pub operation: String,
    pub input: Object,
    pub caller: Vouched,
}

impl Mesh {
    /// The peer that is this site and answers now.
    pub async fn reach(&self, site: &str) -> Option<Arc<Peer>> {
        let mut peers = self.dialled();
        let is_it = |peer: &Arc<Peer>| self.contact(peer).lock().site.as_deref() == Some(site);
        if peers.iter().any(is_it) {
            peers.retain(is_it);
        }
        let greetings = join_all(peers.iter().map(|peer| self.greet(peer))).await;
        peers
            .into_iter()
            .zip(greetings)
            .find(|(peer, greeting)| greeting.is_ok() && is_it(peer))
            .map(|(peer, _)| peer)
    }

    pub async fn forward(&self, tenant: TenantId, home: &Home, request: Forward) -> Result<Value> {
        let peer = self.reach(&home.site).await.filter(|peer| peer.terms(tenant).is_some());
        let peer = peer.ok_or_else(|| home.unreachable())?;
        let path = format!("tenants/{tenant}/forward");
        let answer = self.remote(&peer, PATIENCE).call::<Result<Value, Error>>(&path, &request).await??;
        // So that the caller can read here what it has just decided there.
        let catching_up = async {
            let greeting = self.greet(&peer).await?;
            self.level(&peer, &self.link(&peer, &greeting, tenant).await?.0, Reach::default()).await
        };
        tokio::time::timeout(self.short_patience(), catching_up).await.ok();
        Ok(answer)
    }
}
