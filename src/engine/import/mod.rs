//! Memories and links that another store has exported, on their way to the write path.

pub mod adoption;
pub mod foreign;
pub mod intake;
