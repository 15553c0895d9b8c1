//! Who is calling, what they may do, and proof of who wrote what.

pub mod attestation;
mod authority;
mod caller;
pub mod capability;
mod delegation;
mod enrolment;
pub mod envelope;
mod gate;
mod jwks;
pub mod key_files;
pub mod keys;
pub mod lineage;
pub mod locker;
pub mod mac;
mod meter;
mod names;
mod pass;
mod powers;
mod seal;
pub mod sign_ins;
pub mod tokens;
pub mod trust;
mod visibility;
mod vouched;

pub use authority::Authority;
pub use caller::{Access, Approval, Caller, Surface};
pub use delegation::Delegation;
pub use gate::Gate;
pub use meter::Meter;
pub use names::{default_agent, is_default_agent, is_the_operator};
pub use pass::{Credential, Pass};
pub use seal::Seal;
pub use visibility::{Viewer, framed};
pub use vouched::Vouched;
