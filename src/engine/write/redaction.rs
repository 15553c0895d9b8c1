//! Takes a text out of a memory and its history.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Attachment, Envelope, Object, Revision, SealedRevision, State, is_vouched_for, title_for,
};
use regex::{Regex, RegexBuilder};
use serde_json::Value;

const MARK: &str = "[purged]";
/// These say who may read a memory, and who wrote it.
const KEPT_METADATA: [&str; 4] = ["agent_id", "kind_provenance", "scope", "target_agent_id"];
const NAMING_FIELDS: [&str; 4] = ["agent_id", "id", "namespace", "tenant"];

const MAX_PATTERN_BYTES: usize = 64 << 20;

/// `spelt` gives the pattern for a literal as the haystack writes it.
fn pattern(text: &str, spelt: fn(&str) -> String) -> String {
    let [backslash, cr, lf, tab] = ["\\", "\r", "\n", "\t"].map(spelt);
    // A shell ends a wrapped line with `\`, mail with `=`, and the next may be indented or quoted.
    let wrap = format!("(?:(?:{backslash}|=)?(?:{cr})?{lf}(?:[ >]|{tab})*)");
    let blank = format!("(?:[ +]|{tab}|%20|%0D|%0A|{wrap})");
    let encoded =
        |c: char| String::from_iter(c.to_string().bytes().map(|byte| format!("%(?:25)?{byte:02X}")));
    let word = |word: &str| {
        let letters = word.chars().map(|c| match c.is_ascii_alphanumeric() {
            true => c.to_string(),
            // JSON and shells put a backslash before some.
            false => format!("(?:(?:{backslash})?{}|{})", spelt(&c.to_string()), encoded(c)),
        });
        Vec::from_iter(letters).join(&format!("{wrap}?"))
    };
    // The text that was given may be the wrapped copy.
    let line =
        |line: &str| Vec::from_iter(line.split_ascii_whitespace().map(word)).join(&format!("{blank}+"));
    format!(
        "(?i){}",
        Vec::from_iter(text.lines().map(line).filter(|it| !it.is_empty())).join(&format!("{blank}*"))
    )
}

/// It has no `Debug`, so that no log can show the text.
#[derive(Clone)]
pub struct Redaction {
    text: Regex,
    in_bytes: regex::bytes::Regex,
    in_json: Regex,
}

impl Redaction {
    /// Matches the text in any case, also where it is wrapped over lines or percent-encoded, as in a URL.
    pub fn of(text: &str) -> Result<Self> {
        let too_long = |_| Error::invalid("text", "is too long to search for; give a part of it");
        let plain = pattern(text, regex::escape);
        let in_json = pattern(text, |text| {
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

    pub fn is_in(&self, text: &str) -> bool {
        self.text.is_match(text) || self.in_json.is_match(text)
    }

    /// The revision, unless a quick look shows that the text is nowhere in it.
    pub fn suspect(&self, sealed: &SealedRevision) -> Result<Option<Revision>> {
        let is_suspect = self.in_json.is_match(&sealed.body) || sealed.may_have_files();
        Ok(is_suspect.then(|| serde_json::from_str(&sealed.body)).transpose()?)
    }

    /// Whether it is in anything that a caller wrote there.
    pub fn is_in_revision(&self, Revision { mut state, proof, mut files, .. }: Revision) -> bool {
        let is_signed = match proof.map(|proof| proof.envelope) {
            Some(Envelope::Request(request)) => {
                self.text.is_match(&request.nonce) || self.is_in_input(request.input)
            }
            Some(Envelope::Write { title, .. }) => self.text.is_match(&title),
            None => false,
        };
        is_signed || self.state(&mut state) || self.files(&mut files)
    }

    /// The words of the API itself, such as `content`, are no caller's text.
    fn is_in_input(&self, input: Object) -> bool {
        input.into_iter().filter(|(field, _)| !NAMING_FIELDS.contains(&field.as_str())).any(
            |(field, mut value)| {
                let is_ours = field.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
                (!is_ours && self.text.is_match(&field)) || self.value(&mut value)
            },
        )
    }

    /// Whether it is part of a name there, which cannot be rewritten.
    pub fn is_in_a_name(&self, Revision { principal, agent, state, .. }: &Revision) -> bool {
        let names = [principal, agent, &state.owner, &state.born_in, &state.fields.namespace]
            .into_iter()
            .chain(state.grants.keys());
        let in_metadata = [Some(state.fields.agent_id()), state.fields.metadata_text("target_agent_id")];
        names
            .map(String::as_str)
            .chain(in_metadata.into_iter().flatten())
            .any(|name| self.text.is_match(name))
    }

    /// Redacts the present state, and says which revisions must be erased.
    pub fn apply(&self, state: &mut State, history: &[SealedRevision]) -> Result<Vec<String>> {
        let mut doomed = Vec::new();
        for sealed in history {
            let holds_it = self.suspect(sealed)?.is_some_and(|revision| self.is_in_revision(revision));
            doomed.extend(holds_it.then(|| sealed.id.clone()));
        }
        let was_altered = self.state(state);
        // Every revision has the `cid` of the first, against which guesses could be tested.
        if doomed.first() == history.first().map(|first| &first.id) {
            doomed = history.iter().map(|sealed| sealed.id.clone()).collect();
            (state.fields.cid, state.stored_bytes) = (state.fields.content_id(), 0);
        }
        let kept = history.iter().filter(|sealed| !doomed.contains(&sealed.id));
        let kept: Vec<Revision> =
            kept.map(|sealed| serde_json::from_str(&sealed.body)).collect::<Result<_, _>>()?;
        if was_altered || !is_vouched_for(state, kept.iter()) {
            state.signed_by = None;
        }
        Ok(doomed)
    }

    /// This and those below say whether they changed anything.
    fn state(&self, State { fields, archived, .. }: &mut State) -> bool {
        // A title that is the start of the text may end within a copy.
        if self.text.is_match(&fields.content) && fields.title == title_for(&fields.content) {
            let mut content = fields.content.clone();
            self.string(&mut content);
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
        let in_texts = texts.fold(false, |found, text| self.string(text) | found);
        let in_signals = fields.confidence_signals.as_mut().is_some_and(|signals| self.object(signals, &[]));
        self.object(&mut fields.metadata, &KEPT_METADATA) | in_texts | in_signals
    }

    pub fn files(&self, files: &mut [Attachment]) -> bool {
        files.iter_mut().fold(false, |found, file| {
            let (bytes, mut path) = (file.unpack().unwrap_or_default(), file.path.clone());
            let holds_it = self.string(&mut path) | self.in_bytes.is_match(&bytes);
            let cleaned = holds_it
                .then(|| Attachment::pack(&path, &self.in_bytes.replace_all(&bytes, MARK.as_bytes())));
            if let Some(Ok(cleaned)) = cleaned {
                *file = cleaned.executable_if(file.executable);
            }
            found | holds_it
        })
    }

    fn string(&self, text: &mut String) -> bool {
        let is_found = self.text.is_match(text);
        if is_found {
            *text = self.text.replace_all(text, MARK).into_owned();
        }
        is_found
    }

    fn object(&self, object: &mut Object, kept: &[&str]) -> bool {
        let mut is_found = false;
        for (mut key, mut value) in std::mem::take(object) {
            is_found |= !kept.contains(&key.as_str()) && self.string(&mut key) | self.value(&mut value);
            object.insert(key, value);
        }
        is_found
    }

    fn value(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => self.string(text),
            Value::Number(number) if self.text.is_match(&number.to_string()) => {
                *value = MARK.into();
                true
            }
            Value::Array(items) => items.iter_mut().fold(false, |found, item| self.value(item) | found),
            Value::Object(members) => self.object(members, &[]),
            _ => false,
        }
    }
}
