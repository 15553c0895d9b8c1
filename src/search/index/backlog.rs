//! Which memories are still to be embedded. It follows the journal, so it knows of every process's
//! work, and it needs no index to be loaded.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Classification, Space, TenantId};
use ai_memory_store::db::{Db, IDS_PER_QUERY};
use ai_memory_store::journal::{self, Cursor, RecordKind};
use ai_memory_store::tables::vectors;
use parking_lot::Mutex;

const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Backlog {
    cursor: Option<Cursor>,
    ids: BTreeSet<String>,
}

type Shared = Arc<tokio::sync::Mutex<Backlog>>;

#[derive(Default)]
pub struct Backlogs {
    known: Mutex<HashMap<(TenantId, Space), Shared>>,
    claimed: Mutex<HashSet<(TenantId, String)>>,
    /// Memories on which the model has failed, with when to try again and the pause until then.
    resting: Mutex<HashMap<(TenantId, String), (Instant, Duration)>>,
}

/// While this lasts, the rest of the process leaves a memory for its holder to embed.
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

    /// Leaves a memory alone for a while, and for twice as long each time.
    pub fn rest(&self, tenant: TenantId, id: &str) {
        let (mut resting, now) = (self.resting.lock(), Instant::now());
        resting.retain(|_, (until, _)| now < *until + LONGEST_REST);
        let pause = resting
            .get(&(tenant, id.to_owned()))
            .map_or(FIRST_REST, |(_, last)| (*last * 2).min(LONGEST_REST));
        resting.insert((tenant, id.to_owned()), (now + pause, pause));
    }

    /// Whether it is neither claimed nor resting.
    pub fn is_free(&self, tenant: TenantId, id: &str) -> bool {
        let key = (tenant, id.to_owned());
        !self.claimed.lock().contains(&key)
            && self.resting.lock().get(&key).is_none_or(|(until, _)| *until <= Instant::now())
    }

    /// Up to `limit` of the ids, and how many there are. They start at a random place, so that
    /// replicas seldom take the same ones.
    pub async fn look(
        &self,
        db: &Db,
        tenant: TenantId,
        (space, ceiling): (Space, Classification),
        limit: usize,
    ) -> Result<(Vec<String>, usize)> {
        let shared = self.known.lock().entry((tenant, space)).or_default().clone();
        let mut backlog = shared.lock().await;
        if backlog.cursor != Some(journal::head(db, tenant).await?) {
            backlog.catch_up(db, tenant, (space, ceiling)).await?;
        }
        let count = backlog.ids.len();
        let ids = backlog.ids.iter().cycle().skip(rand::random_range(0..=count));
        Ok((ids.take(limit.min(count)).cloned().collect(), count))
    }

    /// The journal's position at the last look, and the backlog's length then.
    pub async fn last_seen(&self, tenant: TenantId, space: Space) -> Option<(i64, usize)> {
        let shared = self.known.lock().get(&(tenant, space)).cloned()?;
        let seen = shared.lock().await;
        Some((seen.cursor?.position, seen.ids.len()))
    }

    /// Whether a look would find nothing, if `head` is still the head.
    pub fn is_clear(&self, tenant: TenantId, space: Space, head: Cursor) -> bool {
        let shared = self.known.lock().get(&(tenant, space)).cloned();
        shared.is_some_and(|shared| {
            shared.try_lock().is_ok_and(|seen| seen.cursor == Some(head) && seen.ids.is_empty())
        })
    }
}

impl Backlog {
    async fn catch_up(&mut self, db: &Db, tenant: TenantId, space: (Space, Classification)) -> Result<()> {
        let mut conn = db.read_consistently(tenant).await?;
        let head = journal::head_seen_by(&mut conn).await?;
        match self.cursor {
            Some(cursor) if cursor.is_in(&mut conn).await? => {
                let kinds = [RecordKind::Memory, RecordKind::Vector];
                let changes = journal::changes_since(&mut conn, cursor, &kinds).await?;
                let subjects: Vec<String> = changes.into_iter().map(|(_, subject)| subject).collect();
                for changed in subjects.chunks(IDS_PER_QUERY) {
                    let lacking = vectors::lacking(&mut conn, space, Some(changed)).await?;
                    for id in changed {
                        self.ids.remove(id);
                    }
                    self.ids.extend(lacking);
                }
            }
            _ => self.ids = vectors::lacking(&mut conn, space, None).await?.into_iter().collect(),
        }
        self.cursor = Some(head);
        Ok(())
    }
}
