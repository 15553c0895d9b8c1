//! Rate limits on requests per second. They can differ for each principal, and can change at run time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, effective_limit};
use ai_memory_store::acl::quotas::ALL;
use ai_memory_store::auth::Caller;
use parking_lot::Mutex;

/// The burst allowance: a caller may send this duration's worth of requests at once.
const BURST: Duration = Duration::from_secs(1);
const SWEEP_AT: usize = 10_000;

/// A rate limiter using the generic cell rate algorithm (GCRA). For each tenant and principal, it stores the
/// time by which the requests so far would have arrived at the allowed rate.
#[derive(Default)]
pub struct RateLimiter(Mutex<HashMap<(TenantId, String), Instant>>);

impl RateLimiter {
    /// Counts a request against the limits of its principal and its tenant, or rejects it. A rejected request
    /// counts against neither, so a principal cannot use more of its tenant's allowance than its own limit.
    pub fn check(&self, caller: &Caller) -> Result<()> {
        let limit_of =
            |whose| Some((whose, effective_limit(caller.quota_of(whose).max_requests_per_second)?));
        let now = Instant::now();
        let mut due = self.0.lock();
        let mut next = Vec::new();
        for (whose, max) in [caller.principal.as_str(), ALL].into_iter().filter_map(limit_of) {
            let key = (caller.tenant, whose.to_owned());
            let later = due.get(&key).map_or(now, |due| now.max(*due))
                + BURST / u32::try_from(max).unwrap_or(u32::MAX);
            if later > now + BURST {
                let who = if whose == ALL { "this tenant".to_owned() } else { format!("`{whose}`") };
                let error = Error::new(Code::RateLimited, format!("{who} may make {max} requests a second"));
                return Err(error.with("max", max));
            }
            next.push((key, later));
        }
        if due.len() >= SWEEP_AT && due.len() == due.capacity() {
            due.retain(|_, due| *due > now);
        }
        due.extend(next);
        Ok(())
    }
}
