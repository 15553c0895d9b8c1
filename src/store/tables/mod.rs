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
pub mod signed_payload;
pub mod traversal;
pub mod usage;
pub mod user_tokens;
pub mod vectors;

use std::collections::BTreeSet;

use crate::db::{Sql, Table};

/// The journal actions after which a memory's text must not remain in any file.
pub const ERASING_ACTIONS: [&str; 3] = [DELETE, DROP_EXPIRED, PURGE];
pub const PURGE: &str = "purge";
pub const BLANK: &str = "blank";
pub const DELETE: &str = "delete";
pub const EXPIRE: &str = "expire";
pub const DROP_EXPIRED: &str = "drop_expired";
/// The journal action for a revision that came from a peer without its text.
pub const OUTLINE: &str = "outline";
/// The journal action for text that a peer supplied, and that this site had dropped or never had.
pub const REFILL: &str = "refill";

fn erase_text(ids: &[String], more: &[&'static str]) -> Vec<Sql> {
    let derived = ["DELETE FROM memories WHERE tenant_id = @tenant AND id", vectors::DELETE];
    let erasing = derived.iter().chain(more).map(|statement| Sql::new(statement).in_list(ids));
    [departures::record(ids), receipts::erase_responses(ids)].into_iter().chain(erasing).collect()
}

/// Returns statements that remove everything about these memories, except a record of who could read them.
/// The caller must write the tombstones.
pub fn erase(ids: &[String]) -> Vec<Sql> {
    erase_text(
        ids,
        &[
            "DELETE FROM usage WHERE tenant_id = @tenant AND memory_id",
            "DELETE FROM links WHERE tenant_id = @tenant AND source_id",
            "DELETE FROM links WHERE tenant_id = @tenant AND target_id",
            "DELETE FROM revisions WHERE tenant_id = @tenant AND memory_id",
        ],
    )
}

/// Returns statements that remove the rows, other than memories, which name this end user. They must run after the
/// user's memories have been erased. With `principals`, other applications keep their tokens and receipts.
pub fn erase_traces_of_user(user_id: &str, principals: Option<&BTreeSet<&str>>) -> [Sql; 3] {
    let of_user = |table: &Table| table.clear().push(" AND user_id = ?").bind(user_id);
    let of_principals = |table| match principals {
        Some(principals) => of_user(table).push(" AND principal").in_list(principals.iter().copied()),
        None => of_user(table),
    };
    [of_user(&departures::TABLE), of_principals(&receipts::TABLE), of_principals(&user_tokens::TABLE)]
}

/// Like [`erase_traces_of_user`], for every user. A backup's rows may name users who have since been erased.
pub fn erase_traces_of_users() -> [Sql; 3] {
    [&departures::TABLE, &receipts::TABLE, &user_tokens::TABLE]
        .map(|table| table.clear().push(" AND user_id IS NOT NULL"))
}

/// Returns statements that remove the text of expired memories from this site only. Rows that hold only ids
/// stay, and no tombstone is written, because reads at another site may be keeping the memories alive.
pub fn drop_expired(ids: &[String]) -> Vec<Sql> {
    erase_text(
        ids,
        &["UPDATE revisions SET salt = NULL, body = NULL WHERE tenant_id = @tenant AND memory_id"],
    )
}
