//! The path of a query: filter the index, score words and meaning, add boosts, and rank.

mod bm25;
pub(crate) mod completion;
mod evidence;
pub(crate) mod filter;
pub(crate) mod hit;
pub(crate) mod namesakes;
mod neighbours;
pub(crate) mod query;
pub(crate) mod rank;
mod reach;
pub mod similar;
pub(crate) mod similarity;
