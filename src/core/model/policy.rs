//! Namespace policies, which say who may do what in a namespace, and who approves.

use serde::{Deserialize, Serialize};

use super::{Object, Scope, digest, rules};
use crate::error::Result;
use crate::string_enum;

const MAX_APPROVERS: usize = 100;

string_enum! {
    /// The kind of act that a policy, a permission rule or an approval applies to.
    Act { Store, Link, Promote, Archive, Delete, Consolidate, Replay }
}

string_enum! {
    /// Who may perform an act: anyone, registered agents, the owner, or anyone with approval.
    Level { Any, Registered, Owner, Approve }
}

string_enum! {
    /// How long a verdict also applies to similar requests from the same requester. `session` means 12 hours.
    #[derive(Default)]
    Remember { #[default] Once, Session, Forever }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub write: Level,
    #[serde(default = "any")]
    pub promote: Level,
    #[serde(default = "owner")]
    pub delete: Level,
    #[serde(default)]
    pub approver: Approver,
    /// Whether the policy also applies to descendant namespaces.
    #[serde(default = "yes")]
    pub inherit: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required_scope: Option<Scope>,
    /// All other keys, kept as they were given. [`Self::features`] reads them.
    #[serde(flatten)]
    pub other_keys: Object,
}

fn any() -> Level {
    Level::Any
}

fn owner() -> Level {
    Level::Owner
}

fn yes() -> bool {
    true
}

impl Policy {
    pub fn level_of(&self, act: Act) -> Level {
        match act {
            Act::Store | Act::Link => self.write,
            Act::Promote => self.promote,
            Act::Archive | Act::Delete => self.delete,
            Act::Consolidate | Act::Replay => Level::Any,
        }
    }

    /// Returns the name under which this policy, set in the namespace `place`, holds requests. The name
    /// changes whenever any of the policy's terms does.
    pub fn fingerprint(&self, place: &str) -> Result<String> {
        let terms = digest("ai-memory/policy/v1", &[&serde_json::to_vec(self)?, place.as_bytes()]).to_hex();
        Ok(format!("policy:{}", &terms[..16]))
    }

    pub fn validate(&self) -> Result<()> {
        const FIELD: &str = "governance.approver";
        let named = self.approver.named();
        let quorum = self.approver.quorum();
        named.iter().try_for_each(|name| rules::identity(FIELD, name))?;
        let fits = (1..=MAX_APPROVERS).contains(&quorum) && named.len() <= MAX_APPROVERS;
        rules::require(fits, FIELD, format_args!("takes from 1 to {MAX_APPROVERS} approvers"))?;
        rules::require(named.is_empty() || quorum <= named.len(), FIELD, "needs more approvers than it names")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"expected "human", {"agent": ID} or {"consensus": N, "of": [ID, …]}"#)]
pub enum Approver {
    Anyone(Human),
    Agent {
        agent: String,
    },
    Consensus {
        consensus: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        of: Vec<String>,
    },
}

string_enum! {
    Human { Human }
}

impl Default for Approver {
    fn default() -> Self {
        Self::Anyone(Human::Human)
    }
}

impl Approver {
    /// Returns the named approvers, without duplicates. If there are none, any registered principal may
    /// approve.
    pub fn named(&self) -> Vec<&str> {
        let mut named: Vec<&str> = match self {
            Self::Anyone(_) => Vec::new(),
            Self::Agent { agent } => vec![agent],
            Self::Consensus { of, .. } => of.iter().map(String::as_str).collect(),
        };
        named.sort_by_key(|name| name.to_ascii_lowercase());
        named.dedup_by(|one, other| one.eq_ignore_ascii_case(other));
        named
    }

    pub fn quorum(&self) -> usize {
        if let Self::Consensus { consensus, .. } = self { *consensus } else { 1 }
    }
}
