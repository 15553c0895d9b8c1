//! Applies namespace policies, the operator's rules and the operator's hooks to a request. The request is
//! allowed, refused or held for approval.

pub mod action_rules;
mod holding;
pub mod hooks;
pub mod pending;
mod policy;
pub mod standards;
pub mod vote;

pub use holding::{Held, hold_for_approval, require_unchanged_since_held};
pub use policy::{PolicyRequest, check_permission_rules, evaluate};
