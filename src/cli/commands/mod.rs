//! The commands that are more than one call of an operation, such as those that read this machine's files.

pub(crate) mod agents;
pub(crate) mod bench;
pub(crate) mod capability;
pub(crate) mod config;
pub(crate) mod curator;
pub(crate) mod dashboard;
pub(crate) mod exports;
pub(crate) mod federation;
pub(crate) mod governance;
pub(crate) mod identity;
pub(crate) mod import;
mod key_lineage;
pub(crate) mod login;
pub(crate) mod mcp;
pub(crate) mod models;
pub(crate) mod notes;
pub(crate) mod project;
pub(crate) mod recovery;
pub(crate) mod reference;
pub(crate) mod reflections;
pub(crate) mod rules;
pub(crate) mod shell;
pub(crate) mod stores;
pub(crate) mod sync;
