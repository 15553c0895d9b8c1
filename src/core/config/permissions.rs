//! The `[permissions]` settings: the operator's permission rules, which apply in every tenant.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::model::{Act, Glob};
use crate::string_enum;

string_enum! {
    /// `advisory` only logs what `enforce` would refuse.
    Enforcement { Enforce, Advisory, Off }
}

string_enum! {
    /// The decision of a permission rule. If several rules match, the variant that is declared first wins.
    RuleDecision { Deny, Allow, Ask }
}

/// The `[permissions]` table.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Permissions {
    /// How permission rules and namespace policies are applied. `advisory` only logs what `enforce` would
    /// refuse, and `off` skips both.
    pub mode: Enforcement,
    pub rules: Vec<PermissionRule>,
    /// How long a held request waits for approval, in seconds.
    pub approval_ttl_secs: u32,
    /// The public key that signs agent-action rules. The default is the key that `rules keygen` made on this
    /// machine.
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

/// One permission rule. Unknown keys are rejected, because a misspelt one could widen the rule.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PermissionRule {
    /// A glob for the namespaces to which the rule applies, in every tenant. `*` stops at `/` and `**` does
    /// not, and `hr/**` covers `hr` too. This key is required.
    #[schema(value_type = String)]
    pub namespace_pattern: Glob,
    /// The operation to which the rule applies, with or without the prefix `memory_`, or `*` for all of them.
    /// This key is required.
    #[serde(deserialize_with = "act")]
    pub op: Option<Act>,
    /// A glob for the principals to which the rule applies, which is everyone by default. A rule that refuses
    /// also matches the agent name that a caller gives.
    #[schema(value_type = Option<String>)]
    pub agent_pattern: Option<Glob>,
    /// What the rule decides, which is required. Of the rules that match, `deny` overrides `allow`, which
    /// overrides `ask`. `ask` refuses without asking anyone, so `ask` for all and `allow` for some makes an
    /// allow list.
    pub decision: RuleDecision,
    /// Text to add to the error when this rule refuses an operation.
    pub reason: Option<String>,
}

/// Parses a rule's `op`. Returns `None` for `*`, which matches every operation.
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
