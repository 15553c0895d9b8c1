//! Who is calling, what they may do, and proof of who wrote what.

mod authority;
mod caller;
pub mod capability;
mod delegation;
mod enrolment;
mod gate;
mod jwks;
pub mod locker;
mod meter;
mod names;
pub mod oidc;
mod pass;
mod powers;
mod seal;
pub mod sign_ins;
pub mod signing;
mod tokens;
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
