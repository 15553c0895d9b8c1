//! The `overview` operation, which counts the memories that the caller can see, by tier, namespace, owner,
//! agent and day.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_store::acl::quotas::start_of_today;
use ai_memory_store::auth::Access;
use ai_memory_store::db::{Row, Sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::NamespaceFilter;

const MAX_DAYS: u32 = 366;
const MAX_NAMES: usize = 200;

pub const OVERVIEW: OpId<With<NamespaceFilter, OverviewRequest>, OverviewResponse> = OpId::new("overview");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            OVERVIEW,
            Access::Read,
            "Count what you can see, by namespace, author, agent and day",
            overview,
        )
        .route(Method::Get, "/overview"),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct OverviewRequest {
    /// The timeline's length in days. The default is 30, and the maximum 366.
    pub days: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Share {
    name: String,
    count: i64,
}

#[derive(Serialize, ToSchema)]
struct Day {
    /// The start of the day, at midnight UTC.
    start: Time,
    count: i64,
}

/// Counts of memories. Each breakdown counts live memories, and lists the 200 largest groups.
#[derive(Serialize, ToSchema)]
#[schema(as = Overview)]
pub struct OverviewResponse {
    live: i64,
    archived: i64,
    tiers: Vec<Share>,
    namespaces: Vec<Share>,
    owners: Vec<Share>,
    agents: Vec<Share>,
    /// The number of memories created on each day up to today, including archived ones.
    timeline: Vec<Day>,
}

async fn overview(
    ctx: RequestContext,
    With(subtree, OverviewRequest { days }): With<NamespaceFilter, OverviewRequest>,
) -> Result<OverviewResponse> {
    let days = days.unwrap_or(30);
    rules::require((1..=MAX_DAYS).contains(&days), "days", format_args!("must be from 1 to {MAX_DAYS}"))?;
    let (timeline, groups) = tokio::try_join!(timeline(&ctx, &subtree, days), count_groups(&ctx, &subtree))?;
    let sum = |is_live: bool| groups.iter().filter(|it| it.is_live == is_live).map(|it| it.count).sum();
    let [tiers, namespaces, owners, agents] = std::array::from_fn(|column| largest_shares(&groups, column));
    Ok(OverviewResponse {
        live: sum(true),
        archived: sum(false),
        tiers,
        namespaces,
        owners,
        agents,
        timeline,
    })
}

struct Group {
    names: [String; 4],
    is_live: bool,
    count: i64,
}

/// Counts memories grouped by tier, namespace, owner and agent together, so that one table scan serves all
/// four breakdowns.
async fn count_groups(ctx: &RequestContext, subtree: &NamespaceFilter) -> Result<Vec<Group>> {
    let query = Sql::new(
        "SELECT tier, namespace, owner, agent, \
         CAST(CASE WHEN archived_at IS NOT NULL OR expires_at <= ? THEN 0 ELSE 1 END AS BIGINT) AS is_live, \
         COUNT(*) AS count FROM memories WHERE tenant_id = @tenant",
    );
    let query = subtree.restrict_to_visible(ctx, query.bind(Time::now()))?.push(" GROUP BY 1, 2, 3, 4, 5");
    let decode = |row: &Row| {
        Ok(Group {
            names: [row.get("tier")?, row.get("namespace")?, row.get("owner")?, row.get("agent")?],
            is_live: row.get::<i64>("is_live")? == 1,
            count: row.get("count")?,
        })
    };
    ctx.read().await?.map(query, decode).await
}

fn largest_shares(groups: &[Group], column: usize) -> Vec<Share> {
    let mut counts = HashMap::<&str, i64>::new();
    for group in groups.iter().filter(|group| group.is_live) {
        *counts.entry(&group.names[column]).or_default() += group.count;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|(name, count)| (-count, *name));
    counts.into_iter().take(MAX_NAMES).map(|(name, count)| Share { name: name.to_owned(), count }).collect()
}

async fn timeline(ctx: &RequestContext, subtree: &NamespaceFilter, days: u32) -> Result<Vec<Day>> {
    let first = start_of_today().minus_days(days - 1);
    let query = Sql::new(
        "SELECT (created_at - ?) / 86400000000 AS day, COUNT(*) AS count FROM memories \
         WHERE tenant_id = @tenant AND created_at >= ?",
    );
    let query = subtree.restrict_to_visible(ctx, query.bind(first).bind(first))?.push(" GROUP BY 1");
    let counts = ctx.read().await?.map(query, |row| Ok((row.get("day")?, row.get("count")?))).await?;
    let counts = HashMap::<i64, i64>::from_iter(counts);
    let day =
        |day| Day { start: first.plus_seconds(day * 86_400), count: counts.get(&day).copied().unwrap_or(0) };
    Ok((0..i64::from(days)).map(day).collect())
}
