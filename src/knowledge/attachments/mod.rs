//! Memories that carry files: offloaded texts and transcripts, and the turns of a chat.

pub(crate) mod common;
pub mod offload;
pub mod replay;
pub mod transcripts;
pub mod turns;
