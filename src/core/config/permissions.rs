//! The operator's rules about who may do what, in every tenant.

use serde::Serialize;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use crate::model::{Act, Glob};
use crate::string_enum;

string_enum! {
    /// `advisory` only logs what `enforce` would refuse.
    Enforcement { Enforce, Advisory, Off }
}

string_enum! {
    /// Of the rules that match, the first of these wins.
    RuleDecision { Deny, Allow, Ask }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Permissions {
    pub mode: Enforcement,
    pub rules: Vec<PermissionRule>,
    pub approval_ttl_secs: u32,
    /// The key that signs agent-action rules. By default, the one that `rules keygen` made here.
    pub operator_pubkey: Option<String>,
}

impl Default for Permissions {
    fn default() -> Self {
        Self {
            mode: Enforcement::Enforce,
            rules: Vec::new(),
            approval_ttl_secs: 86_400,
            operator_pubkey: None,
        }
    }
}

/// A misspelt key would widen a rule.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PermissionRule {
    #[schema(value_type = String)]
    pub namespace_pattern: Glob,
    /// `None` for `*`.
    #[serde(deserialize_with = "act")]
    pub op: Option<Act>,
    #[schema(value_type = Option<String>)]
    pub agent_pattern: Option<Glob>,
    pub decision: RuleDecision,
    pub reason: Option<String>,
}

fn act<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Act>, D::Error> {
    let name = String::deserialize(deserializer)?;
    let known = "memory_ and store, link, promote, archive, delete, consolidate or replay; or *";
    let unknown = |_| serde::de::Error::custom(format_args!("unknown op `{name}`; expected {known}"));
    (name != "*").then(|| name.trim_start_matches("memory_").parse().map_err(unknown)).transpose()
}

impl PermissionRule {
    pub fn is_about(&self, agent: &str) -> bool {
        self.agent_pattern.as_ref().is_none_or(|pattern| pattern.matches_name(agent))
    }
}
