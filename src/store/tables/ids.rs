//! Expands an id prefix to the full id, in whichever table that is.

use ai_memory_core::error::Result;

use crate::auth::Viewer;
use crate::db::{Conn, Sql};

const OTHER_TABLES: [&str; 6] = [
    " UNION SELECT id FROM coordination WHERE tenant_id = @tenant AND id >= ? AND id < ?",
    " UNION SELECT id FROM pending WHERE tenant_id = @tenant AND id >= ? AND id < ?",
    " UNION SELECT id FROM subscriptions WHERE tenant_id = @tenant AND id >= ? AND id < ?",
    " UNION SELECT id FROM recalls WHERE tenant_id = @tenant AND id >= ? AND id < ?",
    " UNION SELECT id FROM curator_steps WHERE tenant_id = @tenant AND id >= ? AND id < ?",
    " UNION SELECT pass FROM curator_steps WHERE tenant_id = @tenant AND pass >= ? AND pass < ?",
];

/// Returns the only id that starts with `start`, or `None` if there are none or several. Memories count only
/// if the viewer can see them.
pub async fn expand_prefix(conn: &mut Conn, viewer: &Viewer, start: &str) -> Result<Option<String>> {
    // `~` sorts after every character that an id can contain, so it ends the prefix's range.
    let range = |query: Sql, table: &'static str| query.push(table).bind(start).bind(format!("{start}~"));
    let memories =
        range(Sql::new(""), "SELECT id FROM memories WHERE tenant_id = @tenant AND id >= ? AND id < ?");
    let query = OTHER_TABLES.into_iter().fold(viewer.restrict(memories), range).push(" LIMIT 2");
    let mut found: Vec<String> = conn.map(query, |row| row.get("id")).await?;
    Ok(found.pop().filter(|_| found.is_empty()))
}
