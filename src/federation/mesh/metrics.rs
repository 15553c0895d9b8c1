//! Prometheus gauges for the peers, from this process's last contact with each. A scrape makes no request to
//! a peer.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;
use ai_memory_core::telemetry::metrics::ScrapeGauges;

use super::Mesh;

const GAUGES: [(&str, &str); 4] = [
    ("peer_up", "Whether the last call to the peer succeeded"),
    ("peer_lag_entries", "Entries of the peer's journals that were still to be read, when last it said"),
    ("peer_heard_timestamp_seconds", "When the peer last answered or called"),
    ("peer_caught_up_timestamp_seconds", "When the peer's journals were last read to their ends"),
];
const QUARANTINED: (&str, &str) =
    ("peer_quarantined_records", "Records that were refused, here or by the peer");

impl Mesh {
    pub async fn read_gauges(&self, readings: &mut ScrapeGauges) -> Result<()> {
        let peers = self.peers();
        let others: Vec<_> = peers.all.iter().filter(|peer| !self.is_own_entry(peer)).collect();
        for peer in &others {
            let state = self.peer_state(peer).lock().clone();
            let is_dialable = peer.address.is_some();
            let in_seconds = |time: Option<Time>| Some(time.unwrap_or_default().micros() / 1_000_000);
            let values = [
                is_dialable.then_some((state.heard_at.is_some() && state.last_error.is_none()).into()),
                state.lag(),
                in_seconds(state.heard_at),
                in_seconds(state.caught_up_at).filter(|_| is_dialable),
            ];
            for (gauge, value) in GAUGES.into_iter().zip(values) {
                value.map(|value| readings.add(gauge, Some(("peer", &peer.name)), value)).transpose()?;
            }
        }
        for peer in others {
            readings.add(QUARANTINED, Some(("peer", &peer.name)), self.count_quarantined(peer).await?)?;
        }
        Ok(())
    }
}
