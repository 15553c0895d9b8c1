//! Who is calling, what they may see, and proof of who wrote what.

pub mod attestation;
mod caller;
pub mod envelope;
pub mod key_files;
pub mod keys;
mod visibility;

pub use caller::{Access, Caller, Credential, Role, Surface, default_agent};
pub use visibility::{Audience, Viewer};
