//! The table that `quota-status` prints.

use ai_memory_admin::accounts::quotas::{QuotaStatusResponse, QuotaUsage};
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};

use super::render;

pub fn table(status: QuotaStatusResponse) -> String {
    let usages = match status {
        QuotaStatusResponse::One { quota, .. } => vec![quota],
        QuotaStatusResponse::All { tenant, quotas, .. } => [tenant].into_iter().chain(quotas).collect(),
    };
    render::table(&usages.iter().map(row).collect::<Vec<_>>())
}

fn row(usage: &QuotaUsage) -> Value {
    let count = |count| HumanCount(count).to_string();
    let bytes = |bytes| HumanBytes(bytes).to_string();
    let limit = |max: Option<u64>, show: fn(u64) -> String| {
        max.filter(|max| *max > 0).map_or("no limit".to_owned(), show)
    };
    let share = |used: i64, max: Option<u64>, show: fn(u64) -> String| {
        format!("{} of {}", show(used.try_into().unwrap_or(0)), limit(max, show))
    };
    let limits = &usage.limits;
    json!({
        "principal": if usage.agent_id.is_empty() { "(the tenant)" } else { &usage.agent_id },
        "memories today": share(usage.current_memories_today, limits.max_memories_per_day, count),
        "links today": share(usage.current_links_today, limits.max_links_per_day, count),
        "storage": share(usage.current_storage_bytes, limits.max_storage_bytes, bytes),
        "requests a second": limit(limits.max_requests_per_second, count),
    })
}
