//! Describes operations as MCP tools.

use ai_memory_core::config::Profile;
use ai_memory_core::model::{Object, USER_ID};
use ai_memory_engine::app::Op;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::agent_tools::{AGENT_TOOLS, AgentTool};
use crate::{FORMAT, Format};

/// A profile with more tools than this omits the descriptions of arguments, since the tool list costs tokens
/// in every prompt. The fields in `UNDESCRIBED_FIELDS` are never described in a list.
const MAX_TOOLS_WITH_DESCRIPTIONS: usize = 40;
const UNDESCRIBED_FIELDS: [&str; 29] = [
    "confidence_tier",
    "explain",
    "filters",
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
    "min_relevance",
    "offset",
    "signature",
    "since",
    "verbose_provenance",
    "source",
    "source_span",
    "source_uri_prefix",
    "until",
    "as_agent",
    "recall_id",
];

/// Tools take these fields, but a list does not offer them to a model. It is the application that names a user.
const UNLISTED_FIELDS: [&str; 3] = [USER_ID, "user_only", "own_metadata"];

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

    /// Returns the tools that a profile lists, with their schemas shortened to save tokens.
    pub fn listed(profile: &Profile) -> impl Iterator<Item = (&'static Op, Self)> {
        let has_many = has_many_tools(profile);
        let is_for_agents = profile.is_for_agents();
        listed_tools(profile).map(move |op| {
            let mut tool = Self::of(op);
            if let Some(short_form) = agent_tool(op).filter(|_| is_for_agents) {
                return (op, tool.in_short_form(short_form));
            }
            if let Some(fields) = tool.input_schema["properties"].as_object_mut() {
                fields.retain(|name, _| !UNLISTED_FIELDS.contains(&name.as_str()));
                for (name, schema) in fields {
                    shorten_schema(schema, !has_many && !UNDESCRIBED_FIELDS.contains(&name.as_str()));
                }
            }
            (op, tool)
        })
    }

    fn in_short_form(mut self, AgentTool { description, arguments, .. }: &AgentTool) -> Self {
        let argument = |(name, description): &(&str, &str)| {
            let mut schema = self.input_schema["properties"][name].clone();
            shorten_schema(&mut schema, false);
            schema["description"] = (*description).into();
            ((*name).to_owned(), schema)
        };
        self.input_schema["properties"] = arguments.iter().map(argument).collect();
        Self { description, ..self }
    }
}

fn agent_tool(op: &Op) -> Option<&'static AgentTool> {
    AGENT_TOOLS.iter().find(|tool| tool.operation == op.name)
}

pub fn has_many_tools(profile: &Profile) -> bool {
    listed_tools(profile).count() > MAX_TOOLS_WITH_DESCRIPTIONS
}

fn shorten_schema(schema: &mut Value, keeps_descriptions: bool) {
    let Some(members) = schema.as_object_mut() else { return };
    members.retain(|key, _| key != "minimum" && (keeps_descriptions || key != "description"));
    if let Some(items) = members.get_mut("items") {
        shorten_schema(items, false);
    }
    let properties = members.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Object::values_mut) {
        shorten_schema(property, false);
    }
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
    all_tools().filter(move |op| {
        if profile.is_for_agents() {
            agent_tool(op).is_some()
        } else {
            op.is(crate::CAPABILITIES) || is_listed(op)
        }
    })
}
