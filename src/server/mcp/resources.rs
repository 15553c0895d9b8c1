//! The server's only MCP resource: a digest of the project's notes, for a host to put in a prompt.

use ai_memory_agents::notes::digest::NoteDigestResponse;
use ai_memory_core::model::fence;
use rmcp::model::{ReadResourceResult, Resource, ResourceContents};

const NAME: &str = "project-context";
const URI: &str = "memory://project-context";
const MARKDOWN: &str = "text/markdown";

pub fn list() -> Vec<Resource> {
    let about = "The project's conventions, decisions, architecture, todos and issues";
    vec![Resource::new(URI, NAME).with_description(about).with_mime_type(MARKDOWN)]
}

/// Returns the digest operation's input for a resource URI, or `None` if the URI is unknown. A daemon has no
/// checkout to infer the project from, so its callers add `?project=NAME`.
pub fn input_for(uri: &str) -> Option<ai_memory_core::model::Object> {
    let (base, query) = uri.split_once('?').unwrap_or((uri, ""));
    let project = url::form_urlencoded::parse(query.as_bytes()).filter(|(key, _)| key == "project");
    (base == URI).then(|| project.map(|(key, name)| (key.into(), name.into())).collect())
}

pub fn contents(uri: &str, digest: &NoteDigestResponse) -> ReadResourceResult {
    let text = fence::wrap(&digest.text);
    ReadResourceResult::new(vec![ResourceContents::text(text, uri).with_mime_type(MARKDOWN)])
}
