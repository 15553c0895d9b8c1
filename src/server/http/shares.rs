//! A capacity that tenants share, so that none can take it all.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::model::TenantId;
use parking_lot::Mutex;

/// A claimant gets more only while it holds less than this many times what is free. Alone, it can
/// fill three quarters; two that both flood hold three sevenths each; some room is always left.
const GREED: usize = 3;

/// A tenant, or with none, the operator.
pub type Claimant = Option<TenantId>;

pub struct Shares {
    pub capacity: usize,
    /// The total, and each claimant's part.
    held: Mutex<(usize, HashMap<Claimant, usize>)>,
}

/// Gives back what it holds when it is dropped.
pub struct Lease {
    shares: Arc<Shares>,
    claimant: Claimant,
    amount: usize,
}

impl Shares {
    /// A capacity of 0 is no limit.
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity: if capacity == 0 { usize::MAX } else { capacity }, held: Mutex::default() })
    }

    pub fn empty_lease(self: &Arc<Self>, claimant: Claimant) -> Lease {
        Lease { shares: self.clone(), claimant, amount: 0 }
    }

    pub fn lease_one(self: &Arc<Self>, claimant: Claimant) -> Option<Lease> {
        let mut lease = self.empty_lease(claimant);
        lease.grow(1).then_some(lease)
    }
}

impl Lease {
    /// Says whether there was room.
    pub fn grow(&mut self, more: usize) -> bool {
        self.take(more, false)
    }

    /// As [`Self::grow`], but what is within the limits of one request must be able to run, so no lease comes to more
    /// than three quarters.
    pub fn grow_up_to(&mut self, more: usize) -> bool {
        let more = more.min((self.shares.capacity / (GREED + 1) * GREED).saturating_sub(self.amount));
        more == 0 || self.grow(more)
    }

    /// For what cannot be refused any more. It leaves less room for what can.
    pub fn overdraw(&mut self, more: usize) {
        self.take(more, true);
    }

    fn take(&mut self, more: usize, must: bool) -> bool {
        let (total, parts) = &mut *self.shares.held.lock();
        let (free, own) =
            (self.shares.capacity.saturating_sub(*total), parts.entry(self.claimant).or_default());
        let is_taken = must || (more <= free && *own < free.saturating_mul(GREED));
        if is_taken {
            (*total, *own, self.amount) = (*total + more, *own + more, self.amount + more);
        }
        is_taken
    }

    pub fn release(&mut self) {
        let amount = std::mem::take(&mut self.amount);
        if amount > 0 {
            let (total, parts) = &mut *self.shares.held.lock();
            *total -= amount;
            parts.entry(self.claimant).and_modify(|own| *own -= amount);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}
