//! Exponential backoff, for everything that retries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Delays that start at `first` and double after each failure, up to `max`.
#[derive(Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The delay after a failure that followed `earlier_failures` others in a row.
    pub fn delay(self, earlier_failures: u32) -> Duration {
        // No delay in use takes more doublings than this to reach its maximum.
        const MAX_DOUBLINGS: u32 = 32;
        let delays =
            ExponentialBuilder::new().with_min_delay(self.first).with_max_delay(self.max).without_max_times();
        delays.build().nth(earlier_failures.min(MAX_DOUBLINGS) as usize).unwrap_or(self.max).min(self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_and_then_stay_at_the_maximum() {
        let backoff = Backoff { first: Duration::from_secs(1), max: Duration::from_secs(5) };
        assert_eq!([0, 1, 2, 3, u32::MAX].map(|failures| backoff.delay(failures).as_secs()), [1, 2, 4, 5, 5]);
        assert_eq!(Backoff { first: Duration::from_secs(9), ..backoff }.delay(0), backoff.max);
    }
}
