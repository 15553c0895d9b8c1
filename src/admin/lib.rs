//! Administration of a store: its tenants, principals, credentials, permissions, quotas and health.

pub mod accounts;
pub mod audit;
pub mod events;
pub mod status;
pub mod transfer;
pub mod webhooks;
