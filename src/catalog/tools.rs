//! Operations as MCP tools.

use ai_memory_core::config::Profile;
use ai_memory_core::model::Object;
use ai_memory_engine::app::Op;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{FORMAT, Format};

/// Listed under every profile, since it tells a client what else there is.
pub(crate) const ALWAYS_LISTED: &str = "capabilities";
/// A list is paid for in every prompt, so a longer one describes no arguments, and none describes these.
const MAX_WITH_PROSE: usize = 40;
const SELF_EVIDENT: [&str; 23] = [
    "timezone",
    "agent_id",
    "cited_memory_ids",
    "citations",
    "confidence_signals",
    "entity_id",
    "family",
    FORMAT,
    "has_citations",
    "include_archived",
    "kind",
    "kinds",
    "lifecycle_state",
    "metadata",
    "min_priority",
    "offset",
    "since",
    "source",
    "source_span",
    "source_uri_prefix",
    "until",
    "as_agent",
    "recall_id",
];

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolDefinition {
    pub name: String,
    pub description: &'static str,
    #[schema(value_type = Object)]
    pub input_schema: Object,
}

impl ToolDefinition {
    pub fn of(op: &Op) -> Self {
        let mut input_schema = op.input_schema().clone();
        if op.table.is_some() {
            input_schema["properties"][FORMAT] = Format::schema();
        }
        Self { name: op.tool_name(), description: op.summary, input_schema }
    }

    /// As a profile lists its tools.
    pub fn listed(profile: &Profile) -> impl Iterator<Item = (&'static Op, Self)> {
        let is_crowded = is_crowded(profile);
        listed_tools(profile).map(move |op| {
            let mut tool = Self::of(op);
            for (name, schema) in tool.input_schema["properties"].as_object_mut().into_iter().flatten() {
                abridge(schema, !is_crowded && !SELF_EVIDENT.contains(&name.as_str()));
            }
            (op, tool)
        })
    }
}

pub fn is_crowded(profile: &Profile) -> bool {
    listed_tools(profile).count() > MAX_WITH_PROSE
}

fn abridge(schema: &mut Value, keeps_prose: bool) {
    let Some(members) = schema.as_object_mut() else { return };
    members.retain(|key, _| key != "minimum" && (keeps_prose || key != "description"));
    members.get_mut("items").into_iter().for_each(|items| abridge(items, false));
    let properties = members.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().flat_map(Object::values_mut).for_each(|property| abridge(property, false));
}

pub(crate) fn all_tools() -> impl Iterator<Item = &'static Op> {
    crate::ops().iter().filter(|op| op.family.is_some())
}

pub fn tool(name: &str) -> Option<&'static Op> {
    all_tools().find(|op| op.has_tool_name(name))
}

pub fn listed_tools(profile: &Profile) -> impl Iterator<Item = &'static Op> {
    let is_listed =
        |op: &Op| op.family.into_iter().chain(op.second_family).any(|family| profile.lists(family));
    all_tools().filter(move |op| op.name == ALWAYS_LISTED || is_listed(op))
}
