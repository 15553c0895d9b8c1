//! Sends each subscriber the events that it may hear of: signed, in order, and at least once.

mod courier;
pub(crate) mod dead_letters;
mod guard;
pub mod ops;
mod postmaster;
mod sender;
pub(crate) mod subscriptions;

pub use postmaster::Postmaster;
