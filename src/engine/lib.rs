//! Memories and the operations on them.
//! A request enters at `ops`. From there a change goes through `write`, and a question through `recall`.
//! `import` prepares another store's rows for `write`. `app` has the types that every operation is made of.

pub mod app;
pub mod assistant;
pub mod embedding;
pub mod governance;
pub mod hooks;
pub mod import;
pub mod lookup;
pub mod ops;
pub mod recall;
pub mod write;
