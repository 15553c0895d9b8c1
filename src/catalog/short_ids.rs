//! Expands id prefixes to full ids in the input of any operation.

use ai_memory_core::error::Result;
use ai_memory_core::model::Object;
use ai_memory_engine::app::{App, Op};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::tables::ids;
use serde_json::Value;

/// The input fields in which prefixes are expanded: those that may refer to something other than a memory, or
/// that no operation resolves as a memory. Ids that callers choose, such as `session_id`, are left out.
const FIELDS: [&str; 16] = [
    "action_id",
    "cited_memory_ids",
    "from_action",
    "gated_by",
    "handoff_id",
    "id",
    "in_reply_to",
    "path",
    "recall_id",
    "reference_ids",
    "requires",
    "routine_id",
    "run_id",
    "subscription_id",
    "to_action",
    "workstream_id",
];
/// The lengths at which a value counts as a prefix. Access to the record is checked later by the operation,
/// so a prefix must be too long to guess.
const LENGTHS: std::ops::Range<usize> = 8..36;

/// The most prefixes that are expanded in one request. No operation accepts more ids, so the rest of a longer
/// list costs no queries before it is rejected.
const MAX_IDS: usize = 1000;

/// Replaces each id prefix in the input with the full id. A prefix that matches no id, or several, is left
/// for the operation to reject.
pub(crate) async fn expand(app: &App, caller: &Caller, op: &Op, input: &mut Object) -> Result<()> {
    let named = input.iter_mut().filter(|(field, _)| FIELDS.contains(&field.as_str()));
    let given = named.flat_map(|(_, value)| match value {
        Value::Array(ids) => ids.as_mut_slice(),
        id => std::slice::from_mut(id),
    });
    let short = Vec::from_iter(given.filter(|id| op.access < Access::Operator && is_short(id)).take(MAX_IDS));
    for id in short {
        let start = id.as_str().unwrap_or_default();
        let mut conn = app.db.read(caller.tenant).await?;
        if let Some(whole) = ids::expand_prefix(&mut conn, &caller.viewer(), start).await? {
            *id = whole.into();
        }
    }
    Ok(())
}

fn is_short(id: &Value) -> bool {
    let is_of_a_uuid = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-';
    id.as_str().is_some_and(|id| LENGTHS.contains(&id.len()) && id.bytes().all(is_of_a_uuid))
}
