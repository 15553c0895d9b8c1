//! Authentication, authorization, and the signatures that prove who wrote what.

mod authenticator;
mod authority;
mod caller;
pub mod capability;
pub mod console_sessions;
mod delegation;
mod end_user;
mod enrolment;
mod forwarded_caller;
mod identity;
mod jwks;
mod meter;
mod names;
mod oauth;
pub mod oidc;
mod permissions;
pub mod secret_box;
pub mod signing;
mod site_signature;
mod tokens;
mod visibility;

pub use authenticator::Authenticator;
pub use authority::Authority;
pub use caller::{Access, Approval, Caller, Surface};
pub use delegation::Delegation;
pub use forwarded_caller::ForwardedCaller;
pub use identity::{Credential, Identity};
pub use meter::QuotaMeter;
pub use names::{default_agent, is_default_agent, is_the_operator};
pub use site_signature::SiteSignature;
pub use visibility::{Viewer, delimited};
