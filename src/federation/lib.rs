//! Federation between sites. `replication` says how records merge, and `mesh` moves them between peers.

pub mod mesh;
pub mod replication;
