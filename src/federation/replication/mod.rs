//! The records that sites exchange, and how they are merged. This module does no networking.
//!
//! A record is one row of a table. To replicate another table, add a [`kinds::Kind`] for it.

pub mod apply;
mod bounds;
mod columns;
pub mod derived;
pub(crate) mod digest;
pub mod erasures;
pub(crate) mod feed;
mod heads;
mod kinds;
pub mod progress;
pub mod quarantine;
pub mod read;
mod record;
mod revision_merge;
mod stale_heads;
mod validation;
pub mod walk;

use std::sync::Arc;

use ai_memory_core::{config, string_enum};
use ai_memory_store::db::Db;
use ai_memory_store::journal::Writer;
use tokio::sync::Semaphore;

pub use apply::{ApplyOutcome, Sender, apply};
pub use bounds::{Bounds, Placement};
pub use record::{Key, Record, Refusal, Summary};
pub use stale_heads::{has_stale_heads, rebuild_stale_heads};

/// How many digests may be computed at once. Each scans whole tables, and database connections must remain
/// free for other work.
const CONCURRENT_SCANS: usize = 2;

string_enum! {
    /// The direction in which records travel: `in` to this site, or `out` to a peer.
    Direction { In, Out }
}

/// A site's database and writer, as replication uses them.
#[derive(Clone)]
pub struct Store {
    pub db: Db,
    pub writer: Arc<Writer>,
    storage: config::Storage,
    scans: Arc<Semaphore>,
}

impl Store {
    pub fn new(db: &Db, writer: &Arc<Writer>, storage: &config::Storage) -> Self {
        let scans = Arc::new(Semaphore::new(CONCURRENT_SCANS));
        Self { db: db.clone(), writer: writer.clone(), storage: storage.clone(), scans }
    }
}
