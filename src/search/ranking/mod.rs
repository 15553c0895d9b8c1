//! The path of a query: filter the index, score words and meaning, add boosts, and rank.

pub(crate) mod bm25;
mod boolean;
pub(crate) mod completion;
pub(crate) mod filter;
mod formula;
pub(crate) mod hit;
pub(crate) mod neighbours;
pub(crate) mod query;
pub(crate) mod rank;
mod references;
pub(crate) mod relevance;
pub(crate) mod repeats;
pub(crate) mod same_title;
mod scorer;
pub(crate) mod searcher;
mod seeds;
pub mod similar;
pub(crate) mod similarity;
pub(crate) mod terms;
#[cfg(test)]
mod tests;
