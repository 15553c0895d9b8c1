//! Access to the files on a client's machine. A server never opens any of these files on a caller's behalf.

pub mod agent;
pub mod capture;
pub mod chats;
pub mod checkout;
pub mod conversation;
pub mod cron;
pub mod markdown;
mod repository;
pub mod setup;
pub mod skill_folders;
pub mod spool;
pub mod told;
