//! Glob patterns for paths, hosts, namespaces and agent ids.

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

/// A pattern in which `*` stops at `/`, and `**` does not. `a/**` covers `a` too.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Glob(GlobMatcher);

impl Glob {
    pub fn as_str(&self) -> &str {
        self.0.glob().glob()
    }

    /// Matches a namespace or an agent's id. Here a bare `*` matches every name, including those that contain
    /// `/`.
    pub fn matches_name(&self, name: &str) -> bool {
        self.as_str() == "*" || self.matches(name)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text) || (self.as_str().ends_with("/**") && self.0.is_match(format!("{text}/")))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        const MAX_BYTES: usize = 512;
        if pattern.len() > MAX_BYTES {
            return Err(format!("a pattern may have {MAX_BYTES} bytes"));
        }
        let glob = GlobBuilder::new(&pattern).literal_separator(true).backslash_escape(false).build();
        glob.map(|glob| Self(glob.compile_matcher())).map_err(|why| why.to_string())
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.as_str().to_owned()
    }
}
