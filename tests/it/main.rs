//! Every test drives the real binary, as a user would.

/// Runs each of these functions on a fresh SQLite store, and again on a fresh Postgres one.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(crate::support::Site::on_sqlite()) })+
        }
        mod postgres {
            $(#[test] fn $test() { crate::support::Site::on_postgres().map_or((), super::$test) })+
        }
    };
}

mod architecture;
mod bad_input;
mod bench;
mod cli;
mod daemon;
mod databases;
mod durability;
mod embedding;
mod finding;
mod fusion;
mod index;
mod isolation;
mod lifecycle;
mod mcp;
mod mcp_transports;
mod memories;
mod openapi;
mod real_models;
mod resemblance;
mod settings;
mod signing;
mod support;
