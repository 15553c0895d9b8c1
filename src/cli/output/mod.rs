//! Responses as text for people.

mod layouts;
mod quotas;
pub(crate) mod render;
