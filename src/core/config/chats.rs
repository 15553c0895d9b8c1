//! A repository's `[chats]`. Anyone can write one, so it can add to redaction, and cannot turn it off.

use serde::Deserialize;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Chats {
    /// Empty for every editor.
    pub sources: Vec<String>,
    /// Conversations, by the start of their id or by their whole title.
    pub ignore: Vec<String>,
    pub min_turns: Option<usize>,
    /// Of what an LLM writes.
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
    /// It is always on.
    Jwt,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub pattern: String,
    pub replacement: Option<String>,
}
