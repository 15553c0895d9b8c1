//! Leases that assign each background job to one of a site's processes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ai_memory_core::error::Result;
use parking_lot::Mutex;

use super::conn::{Handle, NOW_ON_POSTGRES, NOW_ON_SQLITE};
use super::{Conn, Db, Pools, Sql, db_error};

const MAX_LEASE_TERM: Duration = Duration::from_secs(365 * 86_400);

pub(super) struct JobLeases {
    holder: String,
    /// The time at which each lease that this process holds is due for renewal, by job.
    held: Mutex<HashMap<String, Instant>>,
}

impl Default for JobLeases {
    fn default() -> Self {
        Self { holder: uuid::Uuid::new_v4().to_string(), held: Mutex::default() }
    }
}

impl Db {
    /// Acquires or renews a job's lease, and returns whether this process holds it for at least two thirds of
    /// `term`. A stalled holder is replaced without being stopped, so a job must still be safe to run twice.
    pub async fn acquire_job_lease(&self, job: &str, term: Duration) -> Result<bool> {
        let JobLeases { holder, held } = &self.shared.jobs;
        let asked = Instant::now();
        let term = term.min(MAX_LEASE_TERM);
        if held.lock().get(job).is_some_and(|renewal| asked < *renewal) {
            return Ok(true);
        }
        let now = if let Pools::Sqlite { .. } = self.pools { NOW_ON_SQLITE } else { NOW_ON_POSTGRES };
        let take = Sql::new("INSERT INTO job_leases (job, holder, until) VALUES (?, ?, ? + ").push(now).push(
            ") ON CONFLICT (job) DO UPDATE SET holder = excluded.holder, until = excluded.until \
             WHERE job_leases.holder = excluded.holder OR job_leases.until < ",
        );
        let take = take.push(now).push(" RETURNING job").bind(job).bind(holder).bind(term.as_micros() as i64);
        let is_ours = self.global_writer().await?.optional(take).await?.is_some();
        if is_ours {
            held.lock().insert(job.to_owned(), asked + term / 3);
        }
        Ok(is_ours)
    }

    /// Releases this process's leases, so that another process need not wait for them to expire.
    pub async fn release_job_leases(&self) -> Result<()> {
        let JobLeases { holder, held } = &self.shared.jobs;
        if !std::mem::take(&mut *held.lock()).is_empty() {
            let release = Sql::new("DELETE FROM job_leases WHERE holder = ?").bind(holder);
            self.global_writer().await?.all(release).await?;
        }
        Ok(())
    }

    /// Opens a connection for writing rows that belong to no tenant and are not journalled.
    pub async fn global_writer(&self) -> Result<Conn> {
        match self.usable_pools()? {
            Pools::Sqlite { writer, .. } => {
                Ok(Conn::new(Handle::Sqlite(writer.acquire().await.map_err(db_error)?), None))
            }
            pools => pools.open(None).await,
        }
    }
}
