//! Pages: memories that are keyed by a path, and the jobs that write, check and retire them.

pub mod consolidation;
pub mod feedback;
pub mod improvement;
pub mod lint;
pub mod ops;
pub mod proposals;
pub mod query;
pub mod retention;
pub(crate) mod store;
