//! Tracks which memories still need embeddings. The backlog is updated from the journal, so it reflects the
//! work of every process and does not need the search index to be loaded.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::backoff::Backoff;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Classification, Space, TenantId};
use ai_memory_store::db::{Db, IDS_PER_QUERY};
use ai_memory_store::journal::{self, Cursor, RecordKind};
use ai_memory_store::tables::vectors;
use parking_lot::Mutex;

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), max: Duration::from_secs(3600) };

#[derive(Default)]
struct Backlog {
    cursor: Option<Cursor>,
    ids: BTreeSet<String>,
}

type SharedBacklog = Arc<tokio::sync::Mutex<Backlog>>;

/// The ids of the memories that lack embeddings, for each tenant and embedding space.
#[derive(Default)]
pub struct Backlogs {
    by_space: Mutex<HashMap<(TenantId, Space), SharedBacklog>>,
    claimed: Mutex<HashSet<(TenantId, String)>>,
    /// The memories that the model failed to embed, each with the time of its next attempt and its current
    /// backoff.
    backoffs: Mutex<HashMap<(TenantId, String), (Instant, u32)>>,
}

/// A guard that reserves a memory for its holder to embed. Other tasks in this process skip the memory until
/// the guard is dropped.
pub struct Claim<'a>(&'a Backlogs, (TenantId, String));

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.claimed.lock().remove(&self.1);
    }
}

impl Backlogs {
    pub fn claim(&self, tenant: TenantId, id: &str) -> Claim<'_> {
        self.claimed.lock().insert((tenant, id.to_owned()));
        Claim(self, (tenant, id.to_owned()))
    }

    /// Delays the next attempt to embed a memory, with exponential backoff.
    pub fn back_off(&self, tenant: TenantId, id: &str) {
        let mut backoffs = self.backoffs.lock();
        let now = Instant::now();
        backoffs.retain(|_, (until, _)| now < *until + BACKOFF.max);
        let key = (tenant, id.to_owned());
        let earlier = backoffs.get(&key).map_or(0, |(_, failures)| *failures);
        backoffs.insert(key, (now + BACKOFF.delay(earlier), earlier.saturating_add(1)));
    }

    /// Whether a memory may be embedded now: it is neither claimed nor in backoff.
    pub fn is_available(&self, tenant: TenantId, id: &str) -> bool {
        let key = (tenant, id.to_owned());
        !self.claimed.lock().contains(&key)
            && self.backoffs.lock().get(&key).is_none_or(|(until, _)| *until <= Instant::now())
    }

    /// Returns up to `limit` ids from the backlog, and the backlog's total length. The ids start at a random
    /// offset, so that replicas seldom take the same ones.
    pub async fn next_batch(
        &self,
        db: &Db,
        tenant: TenantId,
        space: Space,
        max_classification: Classification,
        limit: usize,
    ) -> Result<(Vec<String>, usize)> {
        let shared = self.by_space.lock().entry((tenant, space)).or_default().clone();
        let mut backlog = shared.lock().await;
        if backlog.cursor != Some(journal::head(db, tenant).await?) {
            backlog.catch_up(db, tenant, (space, max_classification)).await?;
        }
        let count = backlog.ids.len();
        let ids = backlog.ids.iter().cycle().skip(rand::random_range(0..=count));
        Ok((ids.take(limit.min(count)).cloned().collect(), count))
    }

    /// Returns the journal position and the backlog's length as of the last call to [`Self::next_batch`].
    pub async fn last_seen(&self, tenant: TenantId, space: Space) -> Option<(i64, usize)> {
        let shared = self.by_space.lock().get(&(tenant, space)).cloned()?;
        let seen = shared.lock().await;
        Some((seen.cursor?.position, seen.ids.len()))
    }

    /// Whether the cached backlog is empty and up to date as of the journal head `head`. It does not query
    /// the database.
    pub fn is_known_empty(&self, tenant: TenantId, space: Space, head: Cursor) -> bool {
        let shared = self.by_space.lock().get(&(tenant, space)).cloned();
        shared.is_some_and(|shared| {
            shared.try_lock().is_ok_and(|seen| seen.cursor == Some(head) && seen.ids.is_empty())
        })
    }
}

impl Backlog {
    async fn catch_up(&mut self, db: &Db, tenant: TenantId, space: (Space, Classification)) -> Result<()> {
        let mut conn = db.read_consistently(tenant).await?;
        let head = journal::read_head(&mut conn).await?;
        match self.cursor {
            Some(cursor) if cursor.is_valid(&mut conn).await? => {
                let kinds = [RecordKind::Memory, RecordKind::Vector];
                let changes = journal::changes_since(&mut conn, cursor, &kinds).await?;
                let subjects: Vec<String> = changes.into_iter().map(|(_, subject)| subject).collect();
                for changed in subjects.chunks(IDS_PER_QUERY) {
                    let lacking = vectors::unembedded_ids(&mut conn, space, Some(changed)).await?;
                    for id in changed {
                        self.ids.remove(id);
                    }
                    self.ids.extend(lacking);
                }
            }
            _ => self.ids = vectors::unembedded_ids(&mut conn, space, None).await?.into_iter().collect(),
        }
        self.cursor = Some(head);
        Ok(())
    }
}
