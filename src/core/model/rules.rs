//! Validation of input fields. Every error names the field.

use serde_json::Value;

use super::{Citation, MAX_PRIORITY, Object, Scope, Span, Time, metadata};
use crate::error::{Error, Result};

pub const MAX_TITLE_CHARS: usize = 512;
pub const MAX_CONTENT_BYTES: usize = 65_536;
const MAX_OBJECT_BYTES: usize = 65_536;
pub const MAX_OBJECT_DEPTH: usize = 32;
const MAX_SIGNED_BYTES: usize = 1 << 20;
pub const MAX_TAGS: usize = 50;
pub const MAX_CITATIONS: usize = 64;
const MAX_NAME_BYTES: usize = 128;
const MAX_NAMESPACE_CHARS: usize = 512;
const MAX_NAMESPACE_DEPTH: usize = 8;
const MAX_USER_ID_BYTES: usize = 1024;
const MAX_URI_BYTES: usize = 4096;
const MAX_TTL_SECS: i64 = 31_536_000;

const RESERVED_NAMESPACE: &str = "_peer_head_entanglement";
const RESERVED_AGENTS: [&str; 9] = [
    "daemon",
    "system",
    "federation-catchup",
    "subscription-dispatch",
    "ai:http-internal",
    "ai:migrate",
    "export-internal",
    "governance-internal",
    "embedding-backfill",
];

pub fn require(holds: bool, field: &str, problem: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(field, problem)) }
}

pub fn at_most(field: &str, count: usize, most: usize) -> Result<()> {
    require(count <= most, field, format_args!("at most {most} are allowed"))
}

/// Checks that the text is not blank, fits in `max_bytes`, and has no control characters except line ends and
/// tabs.
pub fn text(field: &str, text: &str, max_bytes: usize) -> Result<()> {
    require(!text.trim().is_empty(), field, "must not be blank")?;
    let length = text.len();
    require(length <= max_bytes, field, format_args!("has {length} bytes; the limit is {max_bytes}"))?;
    match text.chars().find(|c| c.is_control() && !matches!(c, '\n' | '\r' | '\t')) {
        Some(c) => Err(Error::invalid(field, format_args!("holds the control character U+{:04X}", c as u32))),
        None => Ok(()),
    }
}

pub fn short_text(field: &str, value: &str) -> Result<()> {
    text(field, value, MAX_NAME_BYTES)
}

pub fn title(title: &str) -> Result<()> {
    let length = title.trim().chars().count();
    require(
        length <= MAX_TITLE_CHARS,
        "title",
        format_args!("has {length} characters; the limit is {MAX_TITLE_CHARS}"),
    )?;
    text("title", title, MAX_TITLE_CHARS * 8)
}

pub fn content(content: &str) -> Result<()> {
    text("content", content, MAX_CONTENT_BYTES)
}

pub fn tags(tags: &[String]) -> Result<()> {
    at_most("tags", tags.len(), MAX_TAGS)?;
    tags.iter().try_for_each(|tag| short_text("tags", tag))
}

pub fn namespace(field: &str, namespace: &str) -> Result<()> {
    let check = |holds, problem: &str| require(holds, field, problem);
    require(
        namespace.chars().count() <= MAX_NAMESPACE_CHARS,
        field,
        format_args!("is longer than {MAX_NAMESPACE_CHARS} characters"),
    )?;
    require(
        namespace.split('/').count() <= MAX_NAMESPACE_DEPTH,
        field,
        format_args!("has more than {MAX_NAMESPACE_DEPTH} segments"),
    )?;
    check(
        !namespace.chars().any(|c| c.is_whitespace() || c.is_control() || c == '\\'),
        "must not hold spaces, backslashes or control characters",
    )?;
    check(
        !namespace.split('/').any(|segment| matches!(segment, "" | "." | "..")),
        "no segment may be empty, `.` or `..`",
    )?;
    check(namespace != RESERVED_NAMESPACE, "is reserved")
}

fn identifier(field: &str, id: &str, punctuation: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    require(
        (1..=MAX_NAME_BYTES).contains(&id.len())
            && id.chars().all(is_allowed)
            && !id.contains("..")
            && !id.starts_with('/'),
        field,
        format_args!(
            "must be 1 to {MAX_NAME_BYTES} ASCII letters, digits or any of `{punctuation}`, \
             with no `..` and no leading `/`"
        ),
    )
}

/// Checks the syntax of an agent's id. Unlike [`agent_id`], it accepts the reserved names that the site
/// itself uses.
pub fn identity(field: &str, id: &str) -> Result<()> {
    identifier(field, id, "_-:@./")
}

pub fn agent_id(field: &str, id: &str) -> Result<()> {
    identity(field, id)?;
    require(!RESERVED_AGENTS.contains(&id), field, format_args!("`{id}` is reserved"))
}

/// Checks an id for which a credential may be issued. The operator's default names are rejected, since
/// others' actions would be attributed to that principal.
pub fn principal(field: &str, id: &str) -> Result<()> {
    agent_id(field, id)?;
    let is_taken = id == "anonymous" || ["anonymous:", "host:"].iter().any(|prefix| id.starts_with(prefix));
    require(!is_taken, field, "names such as `anonymous` and `host:…` are reserved for callers who give none")
}

pub fn tenant_name(field: &str, name: &str) -> Result<()> {
    identifier(field, name, "_-.")?;
    // A tenant is looked up by name or id, so a name must not look like an id. Names are also used as path
    // segments.
    require(name.parse::<uuid::Uuid>().is_err() && name != ".", field, "must not be a UUID or `.`")
}

/// Checks an end user's id, which may be any text. An empty one is most likely an unset variable, and must not
/// be taken for a user, nor for none.
pub fn user_id(field: &str, id: &str) -> Result<()> {
    require(!id.trim().is_empty(), field, "must not be blank; leave it out for the shared memories")?;
    require(!id.contains('\0'), field, "holds the control character U+0000 (NUL)")?;
    require(id.len() <= MAX_USER_ID_BYTES, field, format_args!("is longer than {MAX_USER_ID_BYTES} bytes"))
}

pub fn memory_id(field: &str, id: &str) -> Result<()> {
    identifier(field, id, "_-:@.")
}

pub fn priority(field: &str, priority: i64) -> Result<u8> {
    let fits = (1..=MAX_PRIORITY.into()).contains(&priority);
    require(fits, field, format_args!("must be from 1 to {MAX_PRIORITY}"))?;
    Ok(priority as u8)
}

pub fn confidence(confidence: f64) -> Result<()> {
    require((0.0..=1.0).contains(&confidence), "confidence", "must be from 0 to 1")
}

pub fn expires_at(expiry: Option<Time>, now: Time) -> Result<()> {
    require(expiry.is_none_or(|expiry| expiry > now), "expires_at", "must be in the future")
}

/// Checks a time that will be replicated to other sites, which must not be before 1970.
pub fn timestamp(field: &str, time: Option<Time>) -> Result<()> {
    require(time.is_none_or(|time| time >= Time::default()), field, "must not be before 1970")
}

pub fn ttl_secs(seconds: i64) -> Result<()> {
    let fits = (1..=MAX_TTL_SECS).contains(&seconds);
    require(fits, "ttl_secs", format_args!("must be from 1 to {MAX_TTL_SECS}"))
}

pub fn uri(field: &str, uri: &str) -> Result<()> {
    text(field, uri, MAX_URI_BYTES)?;
    let has_scheme = uri
        .split_once(':')
        .is_some_and(|(scheme, rest)| matches!(scheme, "uri" | "doc" | "file") && !rest.trim().is_empty());
    require(has_scheme, field, "must start with `uri:`, `doc:` or `file:`, as in uri:https://example.com")
}

pub fn span(field: &str, span: Span) -> Result<()> {
    require(span.start < span.end, field, "`start` must be less than `end`")
}

pub fn citations(citations: &[Citation]) -> Result<()> {
    at_most("citations", citations.len(), MAX_CITATIONS)?;
    citations.iter().try_for_each(|citation| {
        uri("citations.uri", &citation.uri)?;
        let is_sha256 = |hash: &str| hash.len() == 64 && hash.bytes().all(|b| b.is_ascii_hexdigit());
        require(citation.hash.as_deref().is_none_or(is_sha256), "citations.hash", "must be 64 hex digits")?;
        citation.span.map_or(Ok(()), |cited| span("citations.span", cited))
    })
}

pub fn object(field: &str, object: &Object) -> Result<()> {
    bounded(field, object, MAX_OBJECT_DEPTH, MAX_OBJECT_BYTES)
}

/// Checks the size and depth of a signed input. It is stored whole, including any fields that the operation
/// ignores.
pub fn signed_input(input: &Object) -> Result<()> {
    bounded("attestation", input, 2 * MAX_OBJECT_DEPTH, MAX_SIGNED_BYTES)
}

pub fn bounded(field: &str, object: &Object, max_depth: usize, max_bytes: usize) -> Result<()> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    let is_shallow = object.values().all(|value| depth(value) < max_depth);
    require(is_shallow, field, format_args!("is nested deeper than {max_depth} levels"))?;
    let length = serde_json::to_vec(object)?.len();
    require(length <= max_bytes, field, format_args!("has {length} bytes as JSON; the limit is {max_bytes}"))
}

/// Checks the size and depth of metadata, and the two keys that decide who may read the memory. All other
/// keys are free-form.
pub fn metadata(metadata: &Object) -> Result<()> {
    object("metadata", metadata)?;
    reader_keys(metadata)
}

pub fn reader_keys(metadata: &Object) -> Result<()> {
    if let Some(scope) = metadata.get(metadata::SCOPE.name) {
        let is_known = scope.as_str().is_some_and(|scope| scope.parse::<Scope>().is_ok());
        require(is_known, "metadata.scope", "must be private, team, unit, org, project or collective")?;
    }
    match metadata.get(metadata::TARGET_AGENT.name) {
        None | Some(Value::Null) => Ok(()),
        Some(target) => agent_id("metadata.target_agent_id", target.as_str().unwrap_or_default()),
    }
}

/// Rejects input that contains NUL, which Postgres cannot store or compare. SQLite gets the same rule.
pub fn no_nul(input: &Object) -> Result<()> {
    fn holds_nul(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains('\0'),
            Value::Array(items) => items.iter().any(holds_nul),
            Value::Object(members) => {
                members.iter().any(|(key, value)| key.contains('\0') || holds_nul(value))
            }
            _ => false,
        }
    }
    input.iter().try_for_each(|(field, value)| {
        require(!holds_nul(value), field, "holds the control character U+0000 (NUL)")
    })
}

/// Checks that a search query is neither blank nor too long. Any character is allowed, since queries have no
/// syntax.
pub fn query<'a>(field: &str, query: &'a str) -> Result<&'a str> {
    require(!query.trim().is_empty(), field, "must not be blank")?;
    require(
        query.len() <= MAX_CONTENT_BYTES,
        field,
        format_args!("is longer than {MAX_CONTENT_BYTES} bytes"),
    )?;
    Ok(query)
}

/// Rejects a memory that has files, for operations that copy only its text into a new memory.
pub fn no_attachments(field: &str, memory: &super::Memory) -> Result<()> {
    let problem =
        format_args!("`{}` has files, which would not come along; `grant` shares it whole", memory.id);
    require(memory.fields().attachment_kind().is_none(), field, problem)
}
