//! Memories and fields that are derived from other memories, with an LLM or without.

pub mod atoms;
pub mod calibration;
pub mod contradictions;
pub mod enricher;
pub mod facts;
pub mod ingest;
pub mod llm;
pub mod personas;
pub mod reflection;
pub mod reflection_files;
mod synthesis;
pub mod tagging;
