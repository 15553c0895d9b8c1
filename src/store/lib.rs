//! Storage: SQLite and Postgres behind one query text, the journal, the tables, and who may access them.

pub mod acl;
pub mod auth;
pub mod db;
pub mod journal;
pub mod tables;
