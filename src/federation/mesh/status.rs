//! Reports the status of each peer: reachability, lag and quarantined records.

use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use ai_memory_store::journal;
use futures::future::join_all;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Mesh, Peer};
use crate::replication::{Direction, quarantine};

#[derive(Serialize, ToSchema)]
pub struct PeerStatus {
    pub name: String,
    url: Option<String>,
    site: Option<String>,
    /// Whether this site can reach the peer. Null for a peer that only makes outgoing connections.
    pub reachable: Option<bool>,
    /// How many of the peer's journal entries this site has not read. Their records may already have arrived
    /// by push.
    lag: Option<i64>,
    /// How many of this site's journal entries the peer has not read.
    lag_there: Option<i64>,
    /// How many records are quarantined: the peer's that this site refused, plus this site's that the peer
    /// refused.
    pub quarantined: usize,
    heard_at: Option<Time>,
    caught_up_at: Option<Time>,
    /// A description of the problem with the peer, if any.
    pub detail: Option<String>,
}

impl Mesh {
    /// Contacts every peer that has a URL, and returns the status of all peers.
    pub async fn status(&self) -> Result<Vec<PeerStatus>> {
        let peers = self.peers();
        let statuses = join_all(peers.all.iter().map(|peer| self.status_of(peer))).await;
        let mut listed: Vec<PeerStatus> = Vec::new();
        for (status, _) in statuses.into_iter().zip(&peers.all).filter(|(_, peer)| !self.is_own_entry(peer)) {
            let mut status = status?;
            if let Some(duplicate) =
                listed.iter().find(|other| other.site.is_some() && other.site == status.site)
            {
                status.detail =
                    Some(format!("{} is the same site as {}, and counts once", status.name, duplicate.name));
            }
            listed.push(status);
        }
        Ok(listed)
    }

    async fn status_of(&self, peer: &Arc<Peer>) -> Result<PeerStatus> {
        let mut reachable = None;
        let mut lags = None;
        let mut problem = None;
        if peer.address.is_some() {
            let handshake = self.handshake(peer).await;
            reachable = Some(handshake.is_ok());
            problem = handshake.as_ref().err().map(|error| error.message.clone());
            let shared = self.shared_tenants(peer).await?;
            for (handshake, tenant) in handshake
                .iter()
                .flat_map(|it| shared.iter().map(move |tenant| (it, *tenant)))
                .collect::<Vec<_>>()
            {
                match self.open_link(peer, handshake, tenant).await {
                    Ok((link, offer)) => {
                        if !offer.terms.receive.includes(&link.local.terms.send) {
                            problem = Some(format!(
                                "{} takes less than this site sends it, and counts towards no quorum for the rest",
                                peer.name
                            ));
                        }
                        let own_head = journal::head(&self.store.db, tenant).await?.position;
                        let position = async |direction| {
                            link.progress(direction)
                                .await
                                .map(|it| it.map_or(0, |it| it.bookmark.cursor.position))
                        };
                        let read = position(Direction::In).await?;
                        let sent = position(Direction::Out).await?;
                        let (here, there): &mut (i64, i64) = lags.get_or_insert_default();
                        *here = here.saturating_add(unread_entries(offer.head, read));
                        *there = there.saturating_add(unread_entries(own_head, offer.read.max(sent)));
                    }
                    Err(error) => problem = Some(error.message),
                }
            }
        }
        let state = self.peer_state(peer).lock().clone();
        Ok(PeerStatus {
            name: peer.name.clone(),
            url: peer.address.as_ref().map(|(url, _)| url.as_str().trim_end_matches('/').to_owned()),
            site: state.site,
            reachable,
            lag: lags.map(|(here, _)| here),
            lag_there: lags.map(|(_, there)| there),
            quarantined: self.count_quarantined(peer).await?,
            heard_at: state.heard_at,
            caught_up_at: state.caught_up_at,
            detail: problem,
        })
    }

    pub(super) async fn count_quarantined(&self, peer: &Peer) -> Result<usize> {
        let mut count = 0;
        for tenant in &self.shared_tenants(peer).await? {
            let mut conn = self.store.db.read(*tenant).await?;
            for direction in [Direction::In, Direction::Out] {
                count += quarantine::count(&mut conn, (&peer.name, direction)).await?;
            }
        }
        Ok(count)
    }
}

/// Returns the number of journal entries after `position`. A position beyond the head comes from a journal
/// that has since been replaced, so all entries are unread.
fn unread_entries(head: i64, position: i64) -> i64 {
    if (0..=head).contains(&position) { head - position } else { head }
}
