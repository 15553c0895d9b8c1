//! The files on the machine where a client runs. No server opens any of these for a caller.

pub mod agent;
pub mod capture;
pub mod chats;
pub mod checkout;
pub mod cron;
pub mod markdown;
mod repository;
pub mod setup;
pub(crate) mod skill_folders;
pub mod spool;
