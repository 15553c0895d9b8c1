//! The `departures` table, which remembers who could read each removed memory, and so who may be told of its
//! removal.

use ai_memory_core::model::Time;

use crate::db::{Sql, Table};

/// The columns have the same names as in `memories`, so that a viewer can restrict queries on either table.
pub const TABLE: Table = Table {
    name: "departures",
    key: &["id"],
    columns: &[
        "namespace",
        "owner",
        "target",
        "scope",
        "classification",
        "grantees",
        "departed_at",
        "user_id",
    ],
};

const KEPT_DAYS: u32 = 30;

/// Returns a statement that records who can read these memories. It must run before they are removed.
pub fn record(ids: &[String]) -> Sql {
    let copy = "INSERT INTO departures (tenant_id, id, namespace, owner, target, scope, classification, grantees, user_id, departed_at) \
        SELECT tenant_id, id, namespace, owner, target, scope, classification, grantees, user_id, CAST(? AS BIGINT) \
        FROM memories WHERE tenant_id = @tenant AND id";
    Sql::new(copy).bind(Time::now()).in_list(ids).push(
        " ON CONFLICT (tenant_id, id) DO UPDATE SET namespace = excluded.namespace, owner = excluded.owner, \
        target = excluded.target, scope = excluded.scope, classification = excluded.classification, \
        grantees = excluded.grantees, departed_at = excluded.departed_at",
    )
}

/// Returns a statement that forgets the removal of those of these memories that were an end user's. The `||` keeps
/// the index of users out of the plan.
pub fn forget_those_of_users(ids: &[String]) -> Sql {
    TABLE.clear().push(" AND (user_id || '') IS NOT NULL AND id").in_list(ids)
}

pub fn prune() -> Sql {
    Sql::new("DELETE FROM departures WHERE tenant_id = @tenant AND departed_at < ?")
        .bind(Time::now().minus_days(KEPT_DAYS))
}
