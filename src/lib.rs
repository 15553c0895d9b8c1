//! The memory that a team's AI agents share.
//!
//! The product's interfaces are its routes, tools and commands, so the library exposes only
//! [`run`]. `docs/architecture.md` maps the modules.

mod access;
mod admin;
mod app;
mod assistant;
mod audit;
mod bench;
mod browsing;
mod catalog;
mod cli;
mod client;
mod config;
mod coordination;
mod daemon;
mod db;
mod error;
mod events;
mod federation;
mod files;
mod followed;
mod governance;
mod graph;
mod hooks;
mod http;
mod inference;
mod journal;
mod knowledge;
mod llm;
mod mcp;
mod memory;
mod model;
mod notes;
mod outbound;
mod records;
mod replication;
mod roster;
mod search;
mod sessions;
mod telemetry;
mod tls;
mod transfer;
mod ui;
mod webhooks;
mod workstation;

#[cfg(feature = "benches")]
#[doc(hidden)]
pub use bench::hot_paths::hot_paths;
pub use cli::run;

const VERSION: &str = env!("CARGO_PKG_VERSION");
