//! Every test drives the real binary, as a user would.

/// Runs each of these functions on a fresh SQLite store, and again on a fresh Postgres one.
/// Those after `; slow:` run only with `--ignored`, as in `.ci/full`.
macro_rules! on_both_databases {
    ($($test:ident),* $(,)? $(; slow: $($slow:ident),+ $(,)?)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(crate::support::Site::on_sqlite()) })*
            $($(#[test] #[ignore = "slow: .ci/full runs it"] fn $slow() { super::$slow(crate::support::Site::on_sqlite()) })+)?
        }
        mod postgres {
            $(#[test] fn $test() { crate::support::Site::on_postgres().map_or((), super::$test) })*
            $($(#[test] #[ignore = "slow: .ci/full runs it"] fn $slow() { crate::support::Site::on_postgres().map_or((), super::$slow) })+)?
        }
    };
}

mod action_rules;
mod admission;
mod all_tools;
mod approvals;
mod events;
mod governance;
mod graph;
mod hooks;
mod reworking;
mod webhooks;

mod architecture;
mod audit;
mod bad_input;
mod bench;
mod browsing;
mod capabilities;
mod cli;
mod coordination;
mod credentials;
mod daemon;
mod databases;
mod defaults;
mod durability;
mod embedding;
mod endurance;
mod federation;
mod finding;
mod fusion;
mod idempotency;
mod index;
mod isolation;
mod isolation_by_catalog;
mod key_succession;
mod knowledge;
mod last_release;
mod lifecycle;
mod login;
mod manual;
mod mcp;
mod mcp_transports;
mod memories;
mod monitoring;
mod notes;
mod openapi;
mod privacy;
mod purge;
mod quotas;
mod real_models;
mod recall;
mod replicas;
mod resemblance;
mod sessions;
mod settings;
mod sharing;
mod signing;
mod support;
mod tenants;
mod tls;
mod tokens;
mod traces;
mod transfer;
mod upgrades;
mod users;
