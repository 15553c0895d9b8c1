//! The bottom layer: the data model and its rules, errors, settings, telemetry, TLS and file helpers.

pub mod backoff;
pub mod config;
pub mod error;
pub mod files;
pub mod model;
pub mod outbound;
pub mod reloadable;
pub mod telemetry;
pub mod tls;

/// The version of the product, which all of its crates share.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
