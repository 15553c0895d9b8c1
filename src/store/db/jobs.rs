//! Leases by which the processes of a site leave each background job to one of them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ai_memory_core::error::Result;
use parking_lot::Mutex;

use super::conn::{Link, NOW_ON_POSTGRES, NOW_ON_SQLITE};
use super::{Conn, Db, Pools, Sql, db_error};

const LONGEST_TERM: Duration = Duration::from_secs(365 * 86_400);

pub(super) struct Jobs {
    holder: String,
    /// When each of this process's leases is to be renewed.
    held: Mutex<HashMap<String, Instant>>,
}

impl Default for Jobs {
    fn default() -> Self {
        Self { holder: uuid::Uuid::new_v4().to_string(), held: Mutex::default() }
    }
}

impl Db {
    /// Whether the job is this process's, for at least two thirds of `term`. A holder that stalls is
    /// replaced without being stopped, so a job must still be harmless to run twice.
    pub async fn holds_job(&self, job: &str, term: Duration) -> Result<bool> {
        let (Jobs { holder, held }, asked, term) =
            (&self.shared.jobs, Instant::now(), term.min(LONGEST_TERM));
        if held.lock().get(job).is_some_and(|renewal| asked < *renewal) {
            return Ok(true);
        }
        let now = if let Pools::Sqlite { .. } = self.pools { NOW_ON_SQLITE } else { NOW_ON_POSTGRES };
        let take = Sql::new("INSERT INTO job_leases (job, holder, until) VALUES (?, ?, ? + ").push(now).push(
            ") ON CONFLICT (job) DO UPDATE SET holder = excluded.holder, until = excluded.until \
             WHERE job_leases.holder = excluded.holder OR job_leases.until < ",
        );
        let take = take.push(now).push(" RETURNING job").bind(job).bind(holder).bind(term.as_micros() as i64);
        let is_ours = self.for_bookkeeping().await?.optional(take).await?.is_some();
        if is_ours {
            held.lock().insert(job.to_owned(), asked + term / 3);
        }
        Ok(is_ours)
    }

    /// So that another process need not wait for the leases to run out.
    pub async fn give_up_jobs(&self) -> Result<()> {
        let Jobs { holder, held } = &self.shared.jobs;
        if !std::mem::take(&mut *held.lock()).is_empty() {
            let release = Sql::new("DELETE FROM job_leases WHERE holder = ?").bind(holder);
            self.for_bookkeeping().await?.all(release).await?;
        }
        Ok(())
    }

    /// For writing rows that belong to no tenant, and to no journal.
    pub async fn for_bookkeeping(&self) -> Result<Conn> {
        match self.usable()? {
            Pools::Sqlite { writer, .. } => {
                Ok(Conn::new(Link::Sqlite(writer.acquire().await.map_err(db_error)?), None))
            }
            pools => pools.open(None).await,
        }
    }
}
