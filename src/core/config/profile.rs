//! MCP profiles, which select the tools that the server lists.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::model::Family;

/// The families of tools that `tools/list` shows. Every tool stays callable.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Profile {
    name: String,
    families: BTreeSet<Family>,
}

impl Profile {
    pub const AGENT: &str = "agent";

    pub fn full() -> Self {
        Self { name: "full".to_owned(), families: Family::VARIANTS.iter().copied().collect() }
    }

    /// Whether this is the profile that `install` chooses, which lists a few tools in a short form.
    pub fn is_for_agents(&self) -> bool {
        self.name == Self::AGENT
    }

    pub fn lists(&self, family: Family) -> bool {
        family == Family::Core || self.families.contains(&family)
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self { name: "core".to_owned(), families: BTreeSet::new() }
    }
}

impl FromStr for Profile {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut families = BTreeSet::new();
        for word in name.split(',').map(str::trim) {
            match word {
                Self::AGENT if name == Self::AGENT => {}
                "full" => families.extend(Family::VARIANTS),
                "admin" => families.extend([Family::Lifecycle, Family::Governance]),
                _ => families.extend([word.parse::<Family>().map_err(|_| {
                    format!(
                        "unknown profile `{word}`; use agent by itself, or core, graph, admin, power, sessions, project or full, or \
                         the families lifecycle, governance, meta, archive and other, in lower case"
                    )
                })?]),
            }
        }
        Ok(Self { name: name.to_owned(), families })
    }
}

impl TryFrom<String> for Profile {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl From<Profile> for String {
    fn from(profile: Profile) -> Self {
        profile.name
    }
}
