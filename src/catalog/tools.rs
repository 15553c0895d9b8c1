//! Operations as MCP tools.

use serde::Serialize;
use utoipa::ToSchema;

use super::{FORMAT, Format};
use crate::app::Op;
use crate::config::Profile;
use crate::model::Object;

/// Listed under every profile, since it tells a client what else there is.
pub(super) const ALWAYS_LISTED: &str = "capabilities";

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
}

pub(super) fn all_tools() -> impl Iterator<Item = &'static Op> {
    super::ops().iter().filter(|op| op.family.is_some())
}

pub fn tool(name: &str) -> Option<&'static Op> {
    all_tools().find(|op| name.strip_prefix("memory_") == Some(op.name))
}

pub fn listed_tools(profile: &Profile) -> impl Iterator<Item = &'static Op> {
    all_tools().filter(|op| op.name == ALWAYS_LISTED || op.family.is_some_and(|family| profile.lists(family)))
}
