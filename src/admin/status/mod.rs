//! The health of a store and of its federation.

pub mod doctor;
pub mod federation;
pub mod health;
