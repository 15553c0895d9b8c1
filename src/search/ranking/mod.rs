//! The path of a query: filter the index, score words and meaning, add boosts, and rank.

mod bm25;
pub(crate) mod completion;
pub(crate) mod filter;
pub(crate) mod hit;
mod neighbours;
pub(crate) mod query;
pub(crate) mod rank;
pub(crate) mod same_title;
mod scorer;
mod searcher;
pub mod similar;
pub(crate) mod similarity;
#[cfg(test)]
mod tests;
