//! The tables that make up a memory: how their rows are read, written and erased.

pub mod links;
pub mod memories;
pub mod recalls;
pub mod revisions;
pub mod usage;
pub mod vectors;

use crate::db::Sql;

/// The journal's actions after which a memory's words must be in no file.
pub const ERASING_ACTIONS: [&str; 3] = [DELETE, DROP_EXPIRED, PURGE];
pub const PURGE: &str = "purge";
pub const DELETE: &str = "delete";
pub const DROP_EXPIRED: &str = "drop_expired";

/// Removes every row that speaks of these memories, but for their revisions.
fn erase_derived(ids: &[String]) -> Vec<Sql> {
    let statements = [
        "DELETE FROM memories WHERE tenant_id = @tenant AND id",
        "DELETE FROM usage WHERE tenant_id = @tenant AND memory_id",
        vectors::DELETE,
        "DELETE FROM links WHERE tenant_id = @tenant AND source_id",
        "DELETE FROM links WHERE tenant_id = @tenant AND target_id",
    ];
    statements.map(|statement| Sql::new(statement).within(ids)).into()
}

/// Removes every trace of these memories. The caller leaves the tombstones.
pub fn erase(ids: &[String]) -> Vec<Sql> {
    let mut statements = erase_derived(ids);
    statements.push(Sql::new("DELETE FROM revisions WHERE tenant_id = @tenant AND memory_id").within(ids));
    statements
}

/// Removes the text of expired memories from this site alone. Their revisions' ids stay, and no
/// tombstone is left, because reads at another site may be keeping them alive.
pub fn drop_expired(ids: &[String]) -> Vec<Sql> {
    let mut statements = erase_derived(ids);
    let blank = "UPDATE revisions SET salt = NULL, body = NULL WHERE tenant_id = @tenant AND memory_id";
    statements.push(Sql::new(blank).within(ids));
    statements
}
