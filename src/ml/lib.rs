//! Models: the embedders and the reranker that run in this process, and the client for LLM back ends.

pub mod inference;
pub mod llm;
