//! Reads the rows that mem0's `get_all` returns.

use ai_memory_core::model::{
    DEFAULT_CONVERSATION, Kind, Object, TURN_FAMILY_PREFIX, Time, Turn, metadata, secrets,
};
use serde_json::{Value, json};

/// The members of a row that mem0 keeps beside the caller's metadata. They are kept as more of it.
const KEPT_MEMBERS: [&str; 7] =
    ["agent_id", "run_id", "app_id", "actor_id", "role", "attributed_to", "categories"];

/// Converts a row to an exported memory. Returns `None` if it is not mem0's.
pub fn to_exported(row: &Value) -> Option<Value> {
    let text = row["memory"].as_str().filter(|_| row.get("content").is_none())?;
    let kept = KEPT_MEMBERS.iter().filter_map(|name| Some(((*name).to_owned(), row.get(name)?.clone())));
    let given = row["metadata"].as_object().cloned().unwrap_or_default();
    let mut metadata = Object::new();
    metadata::OWN
        .set(&mut metadata, Object::from_iter(kept.filter(|(_, value)| !value.is_null()).chain(given)));
    // What an assistant said is a turn of a conversation, and no fact about the user.
    let is_a_reply = row["role"] == "assistant";
    if is_a_reply {
        let conversation = row["run_id"].as_str().unwrap_or(DEFAULT_CONVERSATION).to_owned();
        metadata::FAMILY.set(&mut metadata, format!("{TURN_FAMILY_PREFIX}{conversation}"));
        metadata.extend(Turn { conversation, position: None }.as_metadata());
        metadata::ROLE.set(&mut metadata, "assistant");
    }
    // A memory lasts through its last day.
    let last_day = serde_json::from_value::<Time>(row["expiration_date"].clone()).ok();
    // mem0 shows a run's or an agent's memories to no user, so they must not become shared.
    let owners = [("user_id", ""), ("run_id", "run:"), ("agent_id", "agent:"), ("app_id", "app:")];
    let user_id = owners.iter().find_map(|(name, prefix)| match &row[name] {
        Value::String(id) => Some(format!("{prefix}{id}")),
        Value::Number(id) => Some(format!("{prefix}{id}")),
        _ => None,
    });
    Some(json!({
        "id": row["id"],
        "content": secrets::redact_certain(text),
        "user_id": user_id,
        "tier": "long",
        "memory_kind": if is_a_reply { Kind::Conversation } else { Kind::Observation },
        "metadata": metadata,
        "created_at": row["created_at"],
        "updated_at": if row["updated_at"].is_null() { &row["created_at"] } else { &row["updated_at"] },
        "expires_at": last_day.map(|day| day.plus_seconds(86_400)),
        "expiry_source": last_day.map(|_| "caller"),
    }))
}
