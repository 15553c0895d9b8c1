//! What coding agents share: sessions and handoffs, pages, notes, and coordinated work.

pub mod coordination;
pub mod notes;
pub mod pages;
pub mod sessions;
