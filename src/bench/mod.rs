//! Measures the product through its own operations.

mod data_sets;
pub mod embed;
pub mod recall;

use std::time::Duration;

/// In milliseconds, to three decimals.
fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times.get(times.len() / 2).map_or(0.0, |time| time.as_micros() as f64 / 1000.0)
}
