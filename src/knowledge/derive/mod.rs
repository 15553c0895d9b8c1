//! Memories and fields that are derived from other memories, with an LLM or without.

pub mod atoms;
pub mod calibration;
pub mod contradictions;
pub mod ingest;
pub mod llm;
pub mod personas;
pub(crate) mod pieces;
pub mod reflection;
pub mod reflection_files;
pub mod storing;
mod synthesis;
pub mod tagging;
