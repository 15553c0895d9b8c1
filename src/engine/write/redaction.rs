//! Removes a text from a memory and its revisions.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Attachment, Envelope, Object, Revision, SealedRevision, State, has_signature_for, metadata, title_for,
};
use regex::{Regex, RegexBuilder};
use serde_json::Value;

const PLACEHOLDER: &str = "[purged]";
/// Metadata keys that are never redacted, because they record who wrote a memory and who may read it.
const KEPT_METADATA: [&str; 4] =
    [metadata::AGENT_ID.name, "kind_provenance", metadata::SCOPE.name, metadata::TARGET_AGENT.name];
const NAME_FIELDS: [&str; 4] = ["agent_id", "id", "namespace", "tenant"];

const MAX_PATTERN_BYTES: usize = 64 << 20;

/// Builds a regex that matches `text` in any case, also when it is line-wrapped or percent-encoded. `escape`
/// turns a literal into a pattern for the form that it has in the searched text.
fn build_pattern(text: &str, escape: fn(&str) -> String) -> String {
    let [backslash, cr, lf, tab] = ["\\", "\r", "\n", "\t"].map(escape);
    // A wrapped line may end with `\` (shell) or `=` (mail), and the next line may be indented or quoted.
    let wrap = format!("(?:(?:{backslash}|=)?(?:{cr})?{lf}(?:[ >]|{tab})*)");
    let blank = format!("(?:[ +]|{tab}|%20|%0D|%0A|{wrap})");
    let encoded =
        |c: char| String::from_iter(c.to_string().bytes().map(|byte| format!("%(?:25)?{byte:02X}")));
    let word = |word: &str| {
        let letters = word.chars().map(|c| {
            if c.is_ascii_alphanumeric() {
                c.to_string()
            } else {
                // JSON and shells escape some punctuation with a backslash.
                format!("(?:(?:{backslash})?{}|{})", escape(&c.to_string()), encoded(c))
            }
        });
        Vec::from_iter(letters).join(&format!("{wrap}?"))
    };
    // The given text may itself be a wrapped copy, so its line breaks are optional.
    let line =
        |line: &str| Vec::from_iter(line.split_ascii_whitespace().map(word)).join(&format!("{blank}+"));
    format!(
        "(?i){}",
        Vec::from_iter(text.lines().map(line).filter(|it| !it.is_empty())).join(&format!("{blank}*"))
    )
}

/// The compiled patterns for a text to purge. The type does not implement `Debug`, so that the text cannot
/// end up in a log.
#[derive(Clone)]
pub struct Redaction {
    text: Regex,
    in_bytes: regex::bytes::Regex,
    in_json: Regex,
}

impl Redaction {
    /// Compiles patterns that match `text` in any case, also when it is line-wrapped or percent-encoded, as
    /// in a URL.
    pub fn new(text: &str) -> Result<Self> {
        let too_long = |_| Error::invalid("text", "is too long to search for; give a part of it");
        let plain = build_pattern(text, regex::escape);
        let in_json = build_pattern(text, |text| {
            let quoted = Value::from(text).to_string();
            regex::escape(&quoted[1..quoted.len() - 1])
        });
        let compiled = |pattern: &str| {
            RegexBuilder::new(pattern).size_limit(MAX_PATTERN_BYTES).build().map_err(too_long)
        };
        let in_bytes = regex::bytes::RegexBuilder::new(&plain)
            .size_limit(MAX_PATTERN_BYTES)
            .build()
            .map_err(too_long)?;
        Ok(Self { text: compiled(&plain)?, in_bytes, in_json: compiled(&in_json)? })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.text.is_match(text) || self.in_json.is_match(text)
    }

    /// Parses the revision, or returns `None` if a quick scan of its JSON shows that it cannot contain the
    /// text.
    pub fn parse_if_candidate(&self, sealed: &SealedRevision) -> Result<Option<Revision>> {
        let is_candidate = self.in_json.is_match(&sealed.body) || sealed.may_have_files();
        Ok(is_candidate.then(|| serde_json::from_str(&sealed.body)).transpose()?)
    }

    /// Whether the text is in any part of the revision that a caller wrote: its fields, its files or its
    /// signed request.
    pub fn matches_revision(&self, Revision { mut state, proof, mut files, .. }: Revision) -> bool {
        let is_signed = match proof.map(|proof| proof.envelope) {
            Some(Envelope::Request(request)) => {
                self.text.is_match(&request.nonce) || self.matches_input(request.input)
            }
            Some(Envelope::Write { title, .. }) => self.text.is_match(&title),
            None => false,
        };
        is_signed || self.redact_state(&mut state) || self.redact_files(&mut files)
    }

    /// Whether the text is in a signed request's input. The API's own field names, such as `content`, do not
    /// count.
    fn matches_input(&self, input: Object) -> bool {
        input.into_iter().filter(|(field, _)| !NAME_FIELDS.contains(&field.as_str())).any(
            |(field, mut value)| {
                let is_api_field = field.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
                (!is_api_field && self.text.is_match(&field)) || self.redact_value(&mut value)
            },
        )
    }

    /// Whether the text is part of a name in the revision, such as its namespace or owner. Names cannot be
    /// rewritten.
    pub fn matches_name(&self, Revision { principal, agent, state, .. }: &Revision) -> bool {
        let names = [principal, agent, &state.owner, &state.born_in, &state.fields.namespace]
            .into_iter()
            .chain(state.grants.keys());
        let in_metadata =
            [Some(state.fields.agent_id()), metadata::TARGET_AGENT.text(&state.fields.metadata)];
        names
            .map(String::as_str)
            .chain(in_metadata.into_iter().flatten())
            .any(|name| self.text.is_match(name))
    }

    /// Redacts the memory's current state, and returns the ids of the revisions that must be erased.
    pub fn apply(&self, state: &mut State, history: &[SealedRevision]) -> Result<Vec<String>> {
        let mut to_erase = Vec::new();
        for sealed in history {
            let holds_it =
                self.parse_if_candidate(sealed)?.is_some_and(|revision| self.matches_revision(revision));
            to_erase.extend(holds_it.then(|| sealed.id.clone()));
        }
        let was_altered = self.redact_state(state);
        // If the first revision has the text, erase all revisions. Each holds the first one's `cid`, a hash
        // against which guesses of the text could be tested.
        if to_erase.first() == history.first().map(|first| &first.id) {
            to_erase = history.iter().map(|sealed| sealed.id.clone()).collect();
            state.fields.cid = state.fields.content_id();
            state.stored_bytes = 0;
        }
        let kept = history.iter().filter(|sealed| !to_erase.contains(&sealed.id));
        let kept: Vec<Revision> =
            kept.map(|sealed| serde_json::from_str(&sealed.body)).collect::<Result<_, _>>()?;
        if was_altered || !has_signature_for(state, kept.iter()) {
            state.signed_by = None;
        }
        Ok(to_erase)
    }

    /// Redacts a memory's state. Like the other `redact_` methods, it returns whether anything changed.
    fn redact_state(&self, State { fields, archived, .. }: &mut State) -> bool {
        // A title derived from the start of the content may end partway through the text to purge, so derive
        // it again from the redacted content.
        if self.text.is_match(&fields.content) && fields.title == title_for(&fields.content) {
            let mut content = fields.content.clone();
            self.redact_string(&mut content);
            fields.title = title_for(&content);
        }
        let texts = [&mut fields.title, &mut fields.content]
            .into_iter()
            .chain(&mut fields.tags)
            .chain(&mut fields.source_uri)
            .chain(&mut fields.entity_id)
            .chain(
                fields
                    .citations
                    .iter_mut()
                    .flat_map(|cited| [Some(&mut cited.uri), cited.hash.as_mut()])
                    .flatten(),
            )
            .chain(archived.iter_mut().map(|archival| &mut archival.reason));
        let in_texts = texts.fold(false, |found, text| self.redact_string(text) | found);
        let in_signals =
            fields.confidence_signals.as_mut().is_some_and(|signals| self.redact_object(signals, &[]));
        self.redact_object(&mut fields.metadata, &KEPT_METADATA) | in_texts | in_signals
    }

    pub fn redact_files(&self, files: &mut [Attachment]) -> bool {
        files.iter_mut().fold(false, |found, file| {
            let bytes = file.unpack().unwrap_or_default();
            let mut path = file.path.clone();
            let holds_it = self.redact_string(&mut path) | self.in_bytes.is_match(&bytes);
            let cleaned = holds_it
                .then(|| Attachment::pack(&path, &self.in_bytes.replace_all(&bytes, PLACEHOLDER.as_bytes())));
            if let Some(Ok(cleaned)) = cleaned {
                *file = cleaned.executable_if(file.executable);
            }
            found | holds_it
        })
    }

    fn redact_string(&self, text: &mut String) -> bool {
        let is_found = self.text.is_match(text);
        if is_found {
            *text = self.text.replace_all(text, PLACEHOLDER).into_owned();
        }
        is_found
    }

    fn redact_object(&self, object: &mut Object, kept: &[&str]) -> bool {
        let mut is_found = false;
        for (mut key, mut value) in std::mem::take(object) {
            is_found |=
                !kept.contains(&key.as_str()) && self.redact_string(&mut key) | self.redact_value(&mut value);
            object.insert(key, value);
        }
        is_found
    }

    fn redact_value(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => self.redact_string(text),
            Value::Number(number) if self.text.is_match(&number.to_string()) => {
                *value = PLACEHOLDER.into();
                true
            }
            Value::Array(items) => {
                items.iter_mut().fold(false, |found, item| self.redact_value(item) | found)
            }
            Value::Object(members) => self.redact_object(members, &[]),
            _ => false,
        }
    }
}
