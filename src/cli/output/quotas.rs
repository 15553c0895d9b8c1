//! Renders the answer of `quota-status` as a table.

use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};

use super::render;

pub fn describe(answer: &Value) -> String {
    let usages = [answer.get("tenant"), answer.get("quota")]
        .into_iter()
        .flatten()
        .chain(answer["quotas"].as_array().into_iter().flatten());
    render::table(&usages.map(row).collect::<Vec<_>>())
}

fn row(usage: &Value) -> Value {
    let count = |count| HumanCount(count).to_string();
    let bytes = |bytes| HumanBytes(bytes).to_string();
    let limit = |field: &str, show: fn(u64) -> String| {
        usage[field].as_u64().filter(|max| *max > 0).map_or("no limit".to_owned(), show)
    };
    let of = |used: &str, max: &str, show: fn(u64) -> String| {
        format!("{} of {}", show(usage[used].as_u64().unwrap_or(0)), limit(max, show))
    };
    json!({
        "principal": usage["agent_id"].as_str().filter(|id| !id.is_empty()).unwrap_or("(the tenant)"),
        "memories today": of("current_memories_today", "max_memories_per_day", count),
        "links today": of("current_links_today", "max_links_per_day", count),
        "storage": of("current_storage_bytes", "max_storage_bytes", bytes),
        "requests a second": limit("max_requests_per_second", count),
    })
}
