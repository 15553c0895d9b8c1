use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Tier, Time};
use ai_memory_store::acl::quotas::{self, ALL};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{Call, Method, Nothing, Op};

const SOON_SECS: i64 = 3600;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("stats", Access::Admin, "Count memories by tier and namespace", stats)
            .route(Method::Get, "/stats")
            .tool(Family::Meta)
            .command("stats", &[]),
        Op::new("namespaces", Access::Admin, "List the namespaces, fullest first", namespaces)
            .route(Method::Get, "/namespaces")
            .stand_in("namespace", "namespace_get_standard")
            .tool(Family::Other)
            .command("namespaces", &[]),
    ]
}

#[derive(Serialize, ToSchema)]
pub struct NamespaceCount {
    pub namespace: String,
    pub count: i64,
}

#[derive(Serialize, ToSchema)]
struct TierCount {
    tier: Tier,
    count: i64,
}

#[derive(Serialize, ToSchema)]
struct Stats {
    total: i64,
    by_tier: Vec<TierCount>,
    by_namespace: Vec<NamespaceCount>,
    /// Within an hour.
    expiring_soon: i64,
    links_count: i64,
    /// For anyone but the operator, what the tenant's memories weigh.
    db_size_bytes: i64,
}

async fn stats(call: Call, _: Nothing) -> Result<Stats> {
    let (viewer, now) = (call.caller.overseeing().viewer(), Time::now());
    let of_visible = |start| viewer.restrict(memories::on_stage(memories::live(Sql::new(start), now)));
    let tiers = of_visible("SELECT tier, COUNT(*) AS count FROM memories WHERE tenant_id = @tenant");
    let soon = of_visible("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant")
        .push(" AND expires_at <= ?");
    let links = of_visible(
        "SELECT COUNT(*) AS count FROM links WHERE tenant_id = @tenant AND removed_at IS NULL AND 2 = \
         (SELECT COUNT(*) FROM memories WHERE tenant_id = @tenant AND id IN (source_id, target_id)",
    );

    let by_namespace = by_namespace(&call, memories::live).await?;
    let db_size_bytes = match call.caller.is_operator() {
        true => call.app.db.size_in_bytes().await?,
        false => quotas::usage_of(&mut call.read().await?, ALL, ALL).await?.bytes,
    };
    let mut conn = call.read().await?;
    let tiers = tiers.push(" GROUP BY tier ORDER BY count DESC, tier");
    let by_tier =
        conn.map(tiers, |row| Ok(TierCount { tier: row.word("tier")?, count: row.get("count")? })).await?;
    Ok(Stats {
        total: by_tier.iter().map(|counted| counted.count).sum(),
        by_tier,
        by_namespace,
        expiring_soon: conn.one(soon.bind(now.plus_seconds(SOON_SECS))).await?.get("count")?,
        links_count: conn.one(links.push(")")).await?.get("count")?,
        db_size_bytes,
    })
}

#[derive(Serialize, ToSchema)]
struct Namespaces {
    namespaces: Vec<NamespaceCount>,
}

async fn namespaces(call: Call, _: Nothing) -> Result<Namespaces> {
    Ok(Namespaces { namespaces: by_namespace(&call, memories::live).await? })
}

/// Counts the memories that `which` admits: the live ones, or the archived.
pub async fn by_namespace(call: &Call, which: fn(Sql, Time) -> Sql) -> Result<Vec<NamespaceCount>> {
    let query = which(
        Sql::new("SELECT namespace, COUNT(*) AS count FROM memories WHERE tenant_id = @tenant"),
        Time::now(),
    );
    let query = call
        .caller
        .overseeing()
        .viewer()
        .restrict(memories::on_stage(query))
        .push(" GROUP BY namespace ORDER BY count DESC, namespace");
    call.read()
        .await?
        .map(query, |row| Ok(NamespaceCount { namespace: row.get("namespace")?, count: row.get("count")? }))
        .await
}
