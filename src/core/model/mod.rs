//! Plain types and rules. Nothing here does I/O.

mod action_rule;
mod ancestry;
mod attachment;
mod audience;
mod clock;
mod contextual_secrets;
mod derived;
mod features;
pub mod fence;
pub mod front_matter;
mod glob;
mod history;
#[cfg(test)]
mod history_tests;
pub mod json_size;
pub mod lenient_json;
mod memory;
mod merge;
pub mod metadata;
mod metadata_filter;
mod note;
mod page;
mod policy;
mod projects;
mod revision;
mod rights;
pub mod rules;
pub mod secrets;
mod splitting;
mod time;
mod tokens;
mod turn;
mod typed_secrets;
mod user;
mod vectors;
mod vocabulary;
mod zone;

pub use action_rule::*;
pub use attachment::*;
pub use audience::Audience;
pub use derived::{PIECE_SOURCE_KEY, ReadAccess, SourceChange};
pub use features::*;
pub use glob::Glob;
pub use history::{RevisionNode, RevisionsById, has_signature_for, leaves, merge_bases, resolve_memory};
pub use memory::*;
pub use metadata_filter::MetadataFilter;
pub use note::*;
pub use page::*;
pub use policy::*;
pub use projects::*;
pub use revision::*;
pub use rights::*;
pub use splitting::split_at_gaps;
pub use time::*;
pub use tokens::*;
pub use turn::Turn;
pub use user::{DEFAULT_CONVERSATION, TURN_FAMILY_PREFIX, USER_ID, UserScope, split_birthplace};
pub use vectors::{Space, Vectors};
pub use vocabulary::*;
pub use zone::{TIMEZONE, Zone};

/// The most rows that a response names when the operation may concern any number of them.
pub const MAX_LISTED: usize = 100;

/// The actor recorded for changes that no caller requested.
pub const SYSTEM: &str = "system";

/// An inbox's namespace is this prefix followed by the principal's id.
pub const INBOX_PREFIX: &str = "_messages/";
/// The prefix of the namespaces that hold the copies which one principal makes for another.
pub const SHARED_COPY_PREFIX: &str = "_shared/";

/// The family of a document's parts is this prefix followed by the document's id.
pub const DOCUMENT_FAMILY_PREFIX: &str = "document:";

pub const DEFAULT_NAMESPACE: &str = "global";

pub type Object = serde_json::Map<String, serde_json::Value>;

/// A tenant's id, which is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct TenantId(pub uuid::Uuid);

impl TenantId {
    /// The default tenant's id. It is the same at every site, so sites can replicate that tenant without
    /// first agreeing on an id.
    pub const DEFAULT: Self = Self(uuid::Uuid::from_u128(1));
}

impl std::fmt::Display for TenantId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// How many levels `path` lies below `ancestor`, if it does: `a/b/c` is 2 below `a`, 0 below itself.
pub fn levels_below(path: &str, ancestor: &str) -> Option<usize> {
    let rest = path.strip_prefix(ancestor)?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.matches('/').count())
}

/// Whether `namespace` is `prefix` or lies below it. The empty prefix covers all.
pub fn covers(prefix: &str, namespace: &str) -> bool {
    prefix.is_empty() || levels_below(namespace, prefix).is_some()
}

/// Converts a JSON value to an object. Any other type of value gives an empty object.
pub fn into_object(value: serde_json::Value) -> Object {
    match value {
        serde_json::Value::Object(members) => members,
        _ => Object::new(),
    }
}

/// Sets each member of `object` that is absent or null to its value in `defaults`.
pub fn apply_defaults(object: &mut Object, defaults: impl IntoIterator<Item = (String, serde_json::Value)>) {
    for (field, value) in defaults {
        if object.get(&field).is_none_or(serde_json::Value::is_null) {
            object.insert(field, value);
        }
    }
}

/// Whether the namespace is internal, such as an inbox or a session namespace. Automatic maintenance skips
/// these.
pub fn is_internal(namespace: &str) -> bool {
    namespace.starts_with('_') || is_session_namespace(namespace)
}

/// Returns the longest prefix of `text` that fits in `max_bytes` and ends on a character boundary.
pub fn truncate_bytes(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// Collapses all white space to single spaces, and truncates the result with `…` if it exceeds `max_bytes`.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    truncate_with_ellipsis(&Vec::from_iter(text.split_whitespace()).join(" "), max_bytes)
}

pub fn truncate_with_ellipsis(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", truncate_bytes(text, max_bytes.saturating_sub('…'.len_utf8())).trim_end())
    }
}

/// Makes a title for an untitled text from the start of its first line.
pub fn title_for(text: &str) -> String {
    // Redact before truncating, because a truncated secret would no longer match any pattern.
    let line = secrets::redact_certain(text.trim().lines().next().unwrap_or_default());
    let start = truncate_bytes(&line, 80);
    start.rsplit_once(' ').filter(|_| start != line).map_or(start, |(words, _)| words).trim().to_owned()
}

/// Converts a title to lower-case words joined by `-`, for use as a file name. The result is empty if the
/// title has no words.
pub fn slug(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    truncate_bytes(&Vec::from_iter(words).join("-").to_lowercase(), 80).trim_end_matches('-').to_owned()
}

pub fn unified_diff(name: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new);
    diff.unified_diff().context_radius(2).missing_newline_hint(false).header(name, name).to_string()
}

/// Hashes `parts` with BLAKE3. Each part is length-prefixed and `purpose` separates domains, so different
/// inputs never hash the same bytes.
pub fn digest(purpose: &str, parts: &[&[u8]]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for part in std::iter::once(&purpose.as_bytes()).chain(parts) {
        hasher.update(&(part.len() as u64).to_be_bytes()).update(part);
    }
    hasher.finalize()
}
