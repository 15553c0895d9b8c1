//! Data on its way into or out of a store.
//!
//! An export is a tenant's memories, and an import merges them into whatever is there. A backup, a
//! restore and a migration copy tables, journal and credentials included, and replace what is there.

pub mod backup;
pub mod document;
pub mod export;
pub mod import;
mod legacy;
pub mod migration;
pub mod restore;
pub mod spool;
pub(crate) mod tables;
