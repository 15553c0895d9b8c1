//! The read path: filters, retrieval from the index, reranking, and loading the hits from the database.

mod as_of;
pub mod cursor;
pub mod filters;
pub mod hits;
pub mod llm_recall;
pub mod query_hooks;
mod rerank;
pub mod retrieval;
pub mod supersession;
