//! Running a store: its agents, their keys, and its health.

pub mod agents;
pub mod health;
pub mod signing_keys;
