//! The `[chats]` table of a repository's `.ai-memory.toml`. A repository is untrusted, so the table can add
//! to redaction but cannot turn it off.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Chats {
    /// The editors whose chats are read. If the list is empty, all are.
    pub sources: Vec<String>,
    /// The conversations to skip, each named by the start of its id or by its whole title.
    pub ignore: Vec<String>,
    pub min_turns: Option<usize>,
    /// The language in which the LLM writes.
    pub language: Option<String>,
    pub redact: Redact,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Redact {
    pub enable_optional: Vec<OptionalRule>,
    pub rules: Vec<Rule>,
}

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OptionalRule {
    #[serde(alias = "aws_secret_key")]
    AwsSecretKey,
    /// JWTs are always redacted, so naming this rule changes nothing.
    Jwt,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub pattern: String,
    pub replacement: Option<String>,
}
