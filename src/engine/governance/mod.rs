//! What a namespace's policy, the operator's rules and the operator's hooks make of a request:
//! allow it, refuse it, or hold it for approval.

pub mod action_rules;
pub mod ballot;
mod holding;
pub mod hooks;
pub mod judge;
pub mod pending;
pub mod standards;

pub use holding::{Held, hold, is_held, require_as_reviewed};
pub use judge::{Deed, judge, permit};
