//! The index itself: immutable segments, the snapshot on disk, and following the journal.

pub(crate) mod backlog;
mod builder;
mod column;
mod following;
pub(crate) mod indexable;
pub(crate) mod indexes;
mod lists;
pub(crate) mod segment;
mod sketches;
mod snapshot;
pub(crate) mod view;
