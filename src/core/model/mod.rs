//! Plain types and rules. Nothing here does I/O.

mod action_rule;
mod ancestry;
mod attachment;
mod audience;
mod clock;
mod derived;
mod features;
pub mod fence;
pub mod front_matter;
mod glob;
mod history;
pub mod json_size;
pub mod lenient_json;
mod memory;
mod merge;
mod note;
mod page;
mod placed_secrets;
mod policy;
mod projects;
mod revision;
mod rights;
pub mod rules;
pub mod secrets;
mod time;
mod turn;
mod vectors;
mod vocabulary;
mod zone;

pub use action_rule::*;
pub use attachment::*;
pub use audience::Audience;
pub use derived::{PIECE_SOURCE_KEY, Readers, SourceChange};
pub use features::*;
pub use glob::Glob;
pub use history::{Outline, Texts, is_vouched_for, leaves, merge_bases, settle};
pub use memory::*;
pub use note::*;
pub use page::*;
pub use policy::*;
pub use projects::*;
pub use revision::*;
pub use rights::*;
pub use time::*;
pub use turn::Turn;
pub use vectors::{Space, Vectors};
pub use vocabulary::*;
pub use zone::{TIMEZONE, Zone};

/// An answer about any number of rows names this many of them.
pub const MAX_LISTED: usize = 100;

/// The actor of changes that no caller asked for.
pub const SYSTEM: &str = "system";

/// An inbox is the namespace of this name and then its principal's.
pub const INBOXES: &str = "_messages/";
/// Where the copies go that one principal makes for another.
pub const HANDED_OVER: &str = "_shared/";

pub const DEFAULT_NAMESPACE: &str = "global";

pub type Object = serde_json::Map<String, serde_json::Value>;

/// A tenant's id, which is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct TenantId(pub uuid::Uuid);

impl TenantId {
    /// The same at every site, so that sites can share it without being introduced.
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

/// The members of a JSON object. Anything else has none.
pub fn members(value: serde_json::Value) -> Object {
    match value {
        serde_json::Value::Object(members) => members,
        _ => Object::new(),
    }
}

/// Sets the members that are absent or null.
pub fn fill_in(object: &mut Object, defaults: impl IntoIterator<Item = (String, serde_json::Value)>) {
    for (field, value) in defaults {
        if object.get(&field).is_none_or(serde_json::Value::is_null) {
            object.insert(field, value);
        }
    }
}

/// Namespaces such as inboxes, which nothing tends by itself.
pub fn is_internal(namespace: &str) -> bool {
    namespace.starts_with('_') || is_backstage(namespace)
}

/// As much of its start as fits.
pub fn cut(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// On one line, and with `…` if it had to be cut.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    shortened(&Vec::from_iter(text.split_whitespace()).join(" "), max_bytes)
}

pub fn shortened(text: &str, max_bytes: usize) -> String {
    match text.len() <= max_bytes {
        true => text.to_owned(),
        false => format!("{}…", cut(text, max_bytes.saturating_sub('…'.len_utf8())).trim_end()),
    }
}

/// The title of a text that was given none: the start of its first line.
pub fn title_for(text: &str) -> String {
    // Secrets go first, because half of one has no shape by which it could be found later.
    let line = secrets::as_it_may_be_stored(text.trim().lines().next().unwrap_or_default());
    let start = cut(&line, 80);
    start.rsplit_once(' ').filter(|_| start != line).map_or(start, |(words, _)| words).trim().to_owned()
}

/// Its words in lower case, with `-` between them, for a file's name. Empty if it has none.
pub fn slug(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    cut(&Vec::from_iter(words).join("-").to_lowercase(), 80).trim_end_matches('-').to_owned()
}

pub fn unified_diff(name: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new);
    diff.unified_diff().context_radius(2).missing_newline_hint(false).header(name, name).to_string()
}

/// As the models of OpenAI count them, which is near enough for the others.
pub fn tokens_in(text: &str) -> usize {
    tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len()
}

/// The start of a text, with `…`, in at most so many tokens.
pub fn cut_to_tokens(text: &str, max_tokens: usize) -> String {
    let lengths = Vec::from_iter(text.char_indices().map(|(at, _)| at));
    let start = |length: usize| format!("{}…", text[..length].trim_end());
    let fitting = lengths.partition_point(|length| tokens_in(&start(*length)) <= max_tokens);
    fitting.checked_sub(1).map_or_else(String::new, |last| start(lengths[last]))
}

/// Hashes `parts` so that no other list of parts, and no other `purpose`, gives the same digest.
pub fn digest(purpose: &str, parts: &[&[u8]]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for part in std::iter::once(&purpose.as_bytes()).chain(parts) {
        hasher.update(&(part.len() as u64).to_be_bytes()).update(part);
    }
    hasher.finalize()
}
