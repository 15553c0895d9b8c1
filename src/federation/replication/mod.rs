//! What sites exchange, and how it merges. Nothing here knows of a network.
//!
//! A record is one row of a table. To replicate another table, add its [`kinds::Kind`].

pub mod apply;
mod bounds;
mod columns;
pub mod derived;
pub(crate) mod digest;
pub(crate) mod feed;
mod grafting;
mod heads;
mod kinds;
pub mod progress;
pub mod quarantine;
pub mod read;
mod record;
mod stale_heads;
mod vetting;
pub mod walk;

use std::sync::Arc;

use ai_memory_core::{config, words};
use ai_memory_store::db::Db;
use ai_memory_store::journal::Writer;
use tokio::sync::Semaphore;

pub use apply::{Receipt, Sender, apply};
pub use bounds::{Bounds, Place};
pub use record::{Key, Record, Refusal, Summary};
pub use stale_heads::{has_stale_heads, rebuild_stale_heads};

/// Digests go through whole tables, and must leave connections for others.
const CONCURRENT_SCANS: usize = 2;

words! {
    /// Which way records travel, as this site sees it.
    Direction { In, Out }
}

/// One site's database.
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
