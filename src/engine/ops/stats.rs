//! The `stats` and `namespaces` operations, which count memories.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Tier, Time};
use ai_memory_store::acl::quotas::{self, ALL};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{Method, NoInput, Op, OpId, RequestContext};

const EXPIRING_SOON_SECS: i64 = 3600;

pub const STATS: OpId<NoInput, StatsResponse> = OpId::new("stats");
pub const NAMESPACES: OpId<NoInput, NamespacesResponse> = OpId::new("namespaces");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(STATS, Access::Admin, "Count memories by tier and namespace", stats)
            .route(Method::Get, "/stats")
            .tool(Family::Meta)
            .command("stats", &[]),
        Op::new(NAMESPACES, Access::Admin, "List the namespaces, fullest first", namespaces)
            .route(Method::Get, "/namespaces")
            .alternate_op("namespace", crate::governance::standards::NAMESPACE_GET_STANDARD)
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
pub struct StatsResponse {
    total: i64,
    by_tier: Vec<TierCount>,
    by_namespace: Vec<NamespaceCount>,
    /// How many memories expire within an hour.
    expiring_soon: i64,
    links_count: i64,
    /// The database's size in bytes. Callers other than the operator get the size of their tenant's memories.
    db_size_bytes: i64,
}

async fn stats(ctx: RequestContext, _: NoInput) -> Result<StatsResponse> {
    let viewer = ctx.caller.with_admin_view().viewer();
    let now = Time::now();
    let of_visible =
        |start| viewer.restrict(memories::exclude_session_namespaces(memories::live(Sql::new(start), now)));
    let tiers = of_visible("SELECT tier, COUNT(*) AS count FROM memories WHERE tenant_id = @tenant");
    let soon = of_visible("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant")
        .push(" AND expires_at <= ?");
    let links = of_visible(
        "SELECT COUNT(*) AS count FROM links WHERE tenant_id = @tenant AND removed_at IS NULL AND 2 = \
         (SELECT COUNT(*) FROM memories WHERE tenant_id = @tenant AND id IN (source_id, target_id)",
    );

    let by_namespace = count_by_namespace(&ctx, memories::live).await?;
    let db_size_bytes = if ctx.caller.is_operator() {
        ctx.app.db.size_in_bytes().await?
    } else {
        quotas::usage_of(&mut ctx.read().await?, ALL, ALL).await?.bytes
    };
    let mut conn = ctx.read().await?;
    let tiers = tiers.push(" GROUP BY tier ORDER BY count DESC, tier");
    let by_tier =
        conn.map(tiers, |row| Ok(TierCount { tier: row.parse("tier")?, count: row.get("count")? })).await?;
    Ok(StatsResponse {
        total: by_tier.iter().map(|counted| counted.count).sum(),
        by_tier,
        by_namespace,
        expiring_soon: conn.one(soon.bind(now.plus_seconds(EXPIRING_SOON_SECS))).await?.get("count")?,
        links_count: conn.one(links.push(")")).await?.get("count")?,
        db_size_bytes,
    })
}

#[derive(Serialize, ToSchema)]
pub struct NamespacesResponse {
    namespaces: Vec<NamespaceCount>,
}

async fn namespaces(ctx: RequestContext, _: NoInput) -> Result<NamespacesResponse> {
    Ok(NamespacesResponse { namespaces: count_by_namespace(&ctx, memories::live).await? })
}

/// Counts memories by namespace, largest first. `which` selects either the live or the archived ones.
pub async fn count_by_namespace(
    ctx: &RequestContext,
    which: fn(Sql, Time) -> Sql,
) -> Result<Vec<NamespaceCount>> {
    let query = which(
        Sql::new("SELECT namespace, COUNT(*) AS count FROM memories WHERE tenant_id = @tenant"),
        Time::now(),
    );
    let query = ctx
        .caller
        .with_admin_view()
        .viewer()
        .restrict(memories::exclude_session_namespaces(query))
        .push(" GROUP BY namespace ORDER BY count DESC, namespace");
    ctx.read()
        .await?
        .map(query, |row| Ok(NamespaceCount { namespace: row.get("namespace")?, count: row.get("count")? }))
        .await
}
