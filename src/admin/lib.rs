//! Running a store: its tenants, their principals, credentials, rights and limits, and its health.

pub mod accounts;
pub mod audit;
pub mod events;
pub mod status;
pub mod transfer;
pub mod webhooks;
