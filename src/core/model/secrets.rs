//! Finds credentials in text before it is stored.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use super::contextual_secrets::{self, SecretMatch};
use super::{Object, typed_secrets};
use crate::error::{Code, Error, Result};
use crate::string_enum;

/// Patterns for credentials that can be recognised by their format alone. They do not match hashes, UUIDs or
/// prose about passwords.
const TOKEN_PATTERNS: [(&str, &str); 16] = [
    ("ai_memory_key", r"\baim_[0-9a-f]{16}_[0-9a-f]{64}"),
    ("capability_token", r"\bcap1:[\w-]{60,}"),
    (
        "private_key",
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|\s*(?:\\n)?[A-Za-z0-9+/=]{16}.*)",
    ),
    ("jwt", r"\beyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}"),
    ("aws_access_key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("github_token", r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})"),
    ("gitlab_token", r"\bglpat-[\w-]{20,}"),
    ("api_key", r"\b(?:sk-(?:ant|proj|svcacct|or)-[\w-]{20,}|(?:sk-|xai-|gsk_)[A-Za-z0-9]{20,})"),
    ("stripe_key", r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("slack_token", r"\bxox[abeprs]-[0-9][A-Za-z0-9-]{10,}"),
    ("slack_webhook", r"https://hooks\.slack\.com/services/T\w+/B\w+/\w{16,}"),
    ("google_api_key", r"\bAIza[\w-]{35}"),
    ("hugging_face_token", r"\bhf_[A-Za-z0-9]{30,}"),
    ("npm_token", r"\bnpm_[A-Za-z0-9]{36}"),
    ("pypi_token", r"\bpypi-AgE[\w-]{40,}"),
    ("bearer_token", r"\b[Bb]earer [A-Za-z._~+/-]*[0-9][\w.~+/-]{20,}=*"),
];

/// All token patterns in one regex, with a capture group for each. They are all ASCII, and a byte regex is
/// much quicker to compile.
static TOKEN_MATCHER: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<String> = TOKEN_PATTERNS.iter().map(|(_, shape)| format!("({shape})")).collect();
    RegexBuilder::new(&groups.join("|")).unicode(false).build().expect("the shapes are valid")
});

pub const REDACTION_PREFIX: &str = "[REDACTED:";

/// Returns the position and kind of each secret in `text`, in order, with overlapping matches merged. Stores,
/// hooks, importers and prompts all use this detector.
fn find(text: &str) -> Vec<SecretMatch> {
    let by_shape = TOKEN_MATCHER.captures_iter(text.as_bytes()).map(|found| {
        let group = found.iter().skip(1).position(|group| group.is_some());
        SecretMatch {
            range: found.get_match().range(),
            kind: TOKEN_PATTERNS[group.unwrap_or_default()].0,
            is_certain: true,
        }
    });
    let mut all = Vec::from_iter(by_shape.chain(contextual_secrets::find(text)));
    all.sort_by_key(|hit| hit.range.start);
    all.dedup_by(|next, last| {
        let overlaps = next.range.start < last.range.end;
        if overlaps {
            last.range.end = last.range.end.max(next.range.end);
            last.is_certain = last.is_certain || next.is_certain;
        }
        overlaps
    });
    all
}

/// Returns `text` with its secrets redacted, or `None` if it has none.
fn redacted(text: &str) -> Option<String> {
    redact_matches(text, find(text))
}

/// Removes only what would get a write rejected: control characters, and matches that are certainly secrets.
pub fn redact_certain(text: &str) -> String {
    let text = strip_control_chars(text);
    redact_matches(&text, find(&text).into_iter().filter(|hit| hit.is_certain)).unwrap_or(text)
}

pub fn strip_control_chars(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t'), "")
}

fn redact_matches(text: &str, hits: impl IntoIterator<Item = SecretMatch>) -> Option<String> {
    let mut cleaned = String::new();
    let mut from = 0;
    for SecretMatch { range, kind, .. } in hits {
        cleaned.extend([
            &text[from..text.floor_char_boundary(range.start).max(from)],
            REDACTION_PREFIX,
            kind,
            "]",
        ]);
        from = text.ceil_char_boundary(range.end);
    }
    (from > 0).then(|| cleaned + &text[from..])
}

/// Removes control characters and all suspected secrets. Use it for text that goes to another party, or that
/// no caller is there to correct.
pub fn sanitize(text: &str) -> String {
    let text = strip_control_chars(text);
    redacted(&text).unwrap_or(text)
}

/// Like [`sanitize`], and also removes what customers type into a chat.
pub fn sanitize_chat(text: &str) -> String {
    let text = sanitize(text);
    redact_matches(&text, typed_secrets::find(&text)).unwrap_or(text)
}

string_enum! {
    #[derive(Default)]
    ScreenMode { #[default] Refuse, Redact, Off }
}

/// Screens the fields of one write for secrets, and records whether it redacted any.
pub struct SecretScreen {
    mode: ScreenMode,
    pub redacted: bool,
}

impl SecretScreen {
    pub fn new(mode: ScreenMode) -> Self {
        Self { mode, redacted: false }
    }

    pub fn text(&mut self, field: &str, text: &mut String) -> Result<()> {
        match self.mode {
            ScreenMode::Off => {}
            ScreenMode::Refuse => {
                if let Some(SecretMatch { kind, range, .. }) = find(text).iter().find(|hit| hit.is_certain) {
                    let shape = kind.replace('_', " ");
                    let line = 1 + text.bytes().take(range.start).filter(|it| *it == b'\n').count();
                    let problem = format!(
                        "looks like it holds a secret ({shape}) in line {line}; remove it, or have the operator \
                         set AI_MEMORY_SECRET_SCREEN_MODE=redact"
                    );
                    return Err(Error::in_field(Code::SecretDetected, field, problem));
                }
            }
            ScreenMode::Redact => {
                if let Some(cleaned) = redacted(text) {
                    *text = cleaned;
                    self.redacted = true;
                }
            }
        }
        Ok(())
    }

    pub fn object(&mut self, field: &str, object: &mut Object) -> Result<()> {
        for (mut key, mut value) in std::mem::take(object) {
            self.text(field, &mut key)?;
            // Screen the key and value together, because a password is only recognised by the name before it.
            if let Value::String(text) = &mut value {
                let name = format!("{key}: \"");
                let mut member = format!("{name}{text}");
                self.text(field, &mut member)?;
                *text = member.strip_prefix(&name).unwrap_or(text).to_owned();
            }
            self.value(field, &mut value)?;
            object.insert(key, value);
        }
        Ok(())
    }

    /// Screens a whole input without modifying it. An error names the top-level member that has the secret.
    pub fn input(&mut self, input: &Object) -> Result<()> {
        // Any text is a user's id, even one that looks like a token.
        input.clone().into_iter().filter(|(field, _)| field != super::USER_ID).try_for_each(
            |(mut field, mut value)| {
                self.text("input", &mut field)?;
                self.value(&field, &mut value)
            },
        )
    }

    pub fn value(&mut self, field: &str, value: &mut Value) -> Result<()> {
        match value {
            Value::String(text) => self.text(field, text),
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.value(field, item)),
            Value::Object(members) => self.object(field, members),
            _ => Ok(()),
        }
    }
}
