//! The index itself: immutable segments, the snapshot on disk, and following the journal.

pub(crate) mod backlog;
mod builder;
pub(crate) mod indexable;
pub(crate) mod indexes;
mod lists;
pub(crate) mod segment;
mod sketches;
mod snapshot;
mod update;
mod user_views;
mod vector_column;
pub(crate) mod view;
