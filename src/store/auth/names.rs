//! Principal ids for callers who gave no name, or a name that is not a valid id.

use ai_memory_core::config::Config;
use ai_memory_core::model::{digest, rules};

const UNNAMED_OPERATOR: &str = "anonymous:local";

/// Returns the name for an operator who gave none: `host:<machine>`, or `ai:<client>@<machine>` over MCP.
pub fn default_agent(config: &Config, client: Option<&str>) -> String {
    let host = Some(slug(&gethostname::gethostname().to_string_lossy()))
        .filter(|host| !host.is_empty() && !config.identity.anonymize_default);
    match (client.map(slug).filter(|client| !client.is_empty()), host) {
        (Some(client), Some(host)) => format!("ai:{client}@{host}"),
        (Some(client), None) => format!("ai:{client}"),
        (None, Some(host)) => format!("host:{host}"),
        (None, None) => UNNAMED_OPERATOR.to_owned(),
    }
}

/// Whether `id` is one of the names under which the operator writes, directly on the database or with the
/// operator's token. A name that has its own credential does not count.
pub fn is_the_operator(acl: &crate::acl::TenantAcl, id: &str) -> bool {
    (id == super::caller::OPERATOR || is_default_agent(id)) && !acl.rights_of(id).has_own_credential()
}

pub fn is_default_agent(id: &str) -> bool {
    id.starts_with("host:") || id == UNNAMED_OPERATOR || (id.starts_with("ai:") && id.contains('@'))
}

fn slug(name: &str) -> String {
    const MAX_CHARS: usize = 60;
    let is_kept = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let runs: Vec<&str> = name.split(|c| !is_kept(c)).filter(|run| !run.is_empty()).collect();
    runs.join("-").replace("..", "-").trim_matches('-').chars().take(MAX_CHARS).collect()
}

/// Converts a name from an issuer to a principal id. A name that is not a valid id becomes a slug followed by
/// the name's hash.
pub(super) fn as_principal(name: &str) -> String {
    match rules::principal("principal", name) {
        Ok(()) => name.to_owned(),
        Err(_) => format!(
            "{}-{:.32}",
            slug(name),
            digest("ai-memory/principal/v1", &[name.as_bytes()]).to_hex().as_str()
        ),
    }
}
