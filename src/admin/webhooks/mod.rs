//! Webhooks: sends each subscriber the events that it may see, signed, in order and at least once.

pub(crate) mod dead_letters;
mod dispatcher;
pub mod ops;
mod sender;
mod ssrf;
pub(crate) mod subscriptions;
mod worker;

pub use dispatcher::Dispatcher;
