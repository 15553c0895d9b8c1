//! The read path: filters, retrieval from the index, reranking, and loading the hits from the database.

mod as_of;
pub mod asking;
pub mod cursor;
pub mod filters;
pub mod hits;
mod rerank;
pub mod retrieval;
pub mod rewording;
pub mod succession;
