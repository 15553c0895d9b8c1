//! Memories and links that another store has exported, on their way to the write path.

pub mod hooks;
pub mod importer;
pub mod rows;
