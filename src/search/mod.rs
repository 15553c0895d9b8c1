//! One index per tenant, derived from the journal and the same on both databases.
//!
//! An index is a list of immutable segments: the saved ones are its snapshot, and the rest are the
//! tail of changes since. The scorer takes its statistics from the live rows of all segments, so a
//! ranking cannot depend on where one segment ends and the next begins.

mod analyser;
mod filter;
mod indexes;
mod passage;
mod query;
mod rank;
mod relevance;
mod segment;
mod snapshot;
mod stop_words;
mod view;

pub use filter::Filter;
pub use indexes::Indexes;
pub use passage::best_passage;
pub use query::Query;
pub use rank::{Hit, rank};
