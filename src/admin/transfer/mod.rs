//! Moves data into and out of a store.
//!
//! An export holds a tenant's memories, and an import merges them into the existing data. Backups, restores
//! and migrations copy whole tables, including the journal and credentials, and replace the existing data.

pub mod backup;
pub mod document;
pub mod export;
pub mod import;
mod legacy;
mod mem0;
pub mod migration;
pub mod restore;
pub mod spool;
pub(crate) mod tables;
