//! Divides a fixed capacity among tenants, so that no tenant can take all of it.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::model::TenantId;
use parking_lot::Mutex;

/// A holder can reserve more only while it holds less than this multiple of the free capacity. One holder
/// alone can fill three quarters, two busy ones get three sevenths each, and some capacity always stays free.
const MAX_HELD_TO_FREE_RATIO: usize = 3;

/// The holder of a share: a tenant, or `None` for the operator.
pub type ShareHolder = Option<TenantId>;

/// A pool of capacity, such as request slots or bytes, from which tenants make reservations.
pub struct FairShare {
    pub capacity: usize,
    /// The total amount that is reserved, and each holder's part of it.
    held: Mutex<(usize, HashMap<ShareHolder, usize>)>,
}

/// An amount reserved from a [`FairShare`]. It is released on drop.
pub struct Reservation {
    pool: Arc<FairShare>,
    holder: ShareHolder,
    amount: usize,
}

impl FairShare {
    /// Creates a pool with the given capacity. A capacity of 0 means unlimited.
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity: if capacity == 0 { usize::MAX } else { capacity }, held: Mutex::default() })
    }

    pub fn empty_reservation(self: &Arc<Self>, holder: ShareHolder) -> Reservation {
        Reservation { pool: self.clone(), holder, amount: 0 }
    }

    pub fn reserve_one(self: &Arc<Self>, holder: ShareHolder) -> Option<Reservation> {
        let mut reservation = self.empty_reservation(holder);
        reservation.try_grow(1).then_some(reservation)
    }
}

impl Reservation {
    /// Reserves `more` if the holder's fair share allows it, and returns whether it did.
    pub fn try_grow(&mut self, more: usize) -> bool {
        self.take(more, false)
    }

    /// Like [`Self::try_grow`], but caps the reservation at three quarters of the capacity. A request that is
    /// within the per-request limits can then always run on an idle server.
    pub fn try_grow_capped(&mut self, more: usize) -> bool {
        let more = more.min(
            (self.pool.capacity / (MAX_HELD_TO_FREE_RATIO + 1) * MAX_HELD_TO_FREE_RATIO)
                .saturating_sub(self.amount),
        );
        more == 0 || self.try_grow(more)
    }

    /// Reserves `more` even beyond the capacity, for work that can no longer be rejected. That leaves less
    /// for other requests.
    pub fn force_grow(&mut self, more: usize) {
        self.take(more, true);
    }

    fn take(&mut self, more: usize, force: bool) -> bool {
        let (total, parts) = &mut *self.pool.held.lock();
        let free = self.pool.capacity.saturating_sub(*total);
        let own = parts.entry(self.holder).or_default();
        let is_taken = force || (more <= free && *own < free.saturating_mul(MAX_HELD_TO_FREE_RATIO));
        if is_taken {
            *total += more;
            *own += more;
            self.amount += more;
        }
        is_taken
    }

    pub fn release(&mut self) {
        let amount = std::mem::take(&mut self.amount);
        if amount > 0 {
            let (total, parts) = &mut *self.pool.held.lock();
            *total -= amount;
            parts.entry(self.holder).and_modify(|own| *own -= amount);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}
