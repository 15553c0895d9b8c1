//! Benchmarks that measure the product through its own operations.

mod corpus;
pub(crate) mod embed;
#[cfg(feature = "benches")]
pub(crate) mod hot_paths;
pub(crate) mod latency;
pub(crate) mod recall;
mod scratch;

use std::time::Duration;

/// The given percentile of `times`, in milliseconds to three decimals.
fn percentile_ms(times: &mut [Duration], percent: usize) -> f64 {
    times.sort_unstable();
    let place = (times.len() * percent).div_ceil(100).saturating_sub(1);
    times.get(place).map_or(0.0, |time| time.as_micros() as f64 / 1000.0)
}
