//! The tables that make up a memory: how their rows are read, written and erased.

pub mod coordination;
pub mod departures;
pub mod histories;
pub mod homes;
pub mod ids;
pub mod links;
pub mod memories;
pub mod pending;
pub mod recalls;
pub mod receipts;
pub mod revisions;
pub mod sworn;
pub mod usage;
pub mod vectors;
pub mod way;

use crate::db::Sql;

/// The journal's actions after which a memory's words must be in no file.
pub const ERASING_ACTIONS: [&str; 3] = [DELETE, DROP_EXPIRED, PURGE];
pub const PURGE: &str = "purge";
pub const BLANK: &str = "blank";
pub const DELETE: &str = "delete";
pub const EXPIRE: &str = "expire";
pub const DROP_EXPIRED: &str = "drop_expired";
/// For a revision that came from a peer without its text.
pub const OUTLINE: &str = "outline";
/// For text that this site had dropped or never had, and that a peer has supplied.
pub const REFILL: &str = "refill";

fn with_text_erased(ids: &[String], more: &[&'static str]) -> Vec<Sql> {
    let derived = ["DELETE FROM memories WHERE tenant_id = @tenant AND id", vectors::DELETE];
    let erasing = derived.iter().chain(more).map(|statement| Sql::new(statement).within(ids));
    [departures::note(ids), receipts::blank(ids)].into_iter().chain(erasing).collect()
}

/// Removes all of these memories but who could read them. The caller leaves the tombstones.
pub fn erase(ids: &[String]) -> Vec<Sql> {
    with_text_erased(
        ids,
        &[
            "DELETE FROM usage WHERE tenant_id = @tenant AND memory_id",
            "DELETE FROM links WHERE tenant_id = @tenant AND source_id",
            "DELETE FROM links WHERE tenant_id = @tenant AND target_id",
            "DELETE FROM revisions WHERE tenant_id = @tenant AND memory_id",
        ],
    )
}

/// Removes the text of expired memories from this site alone. What holds only ids stays, and no
/// tombstone is left, because reads at another site may be keeping them alive.
pub fn drop_expired(ids: &[String]) -> Vec<Sql> {
    with_text_erased(
        ids,
        &["UPDATE revisions SET salt = NULL, body = NULL WHERE tenant_id = @tenant AND memory_id"],
    )
}
