//! Finds credentials in text before it is stored.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use super::Object;
use super::placed_secrets::{self, Hit};
use crate::error::{Code, Error, Result};
use crate::words;

/// Shapes that are credentials by their form alone. Talk of passwords, hashes and UUIDs passes.
const SHAPES: [(&str, &str); 16] = [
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

/// One group per shape. Every shape is ASCII, and a byte matcher is much quicker to build.
static ANY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<String> = SHAPES.iter().map(|(_, shape)| format!("({shape})")).collect();
    RegexBuilder::new(&groups.join("|")).unicode(false).build().expect("the shapes are valid")
});

pub const MARK: &str = "[REDACTED:";

/// The one detector, for stores, hooks, importers and prompts alike: where each secret is, and its sort, in order.
fn find(text: &str) -> Vec<Hit> {
    let by_shape = ANY_SHAPE.captures_iter(text.as_bytes()).map(|found| {
        let group = found.iter().skip(1).position(|group| group.is_some());
        Hit { range: found.get_match().range(), sort: SHAPES[group.unwrap_or_default()].0, is_sure: true }
    });
    let mut all = Vec::from_iter(by_shape.chain(placed_secrets::find(text)));
    all.sort_by_key(|hit| hit.range.start);
    all.dedup_by(|next, last| {
        let overlaps = next.range.start < last.range.end;
        if overlaps {
            (last.range.end, last.is_sure) =
                (last.range.end.max(next.range.end), last.is_sure || next.is_sure);
        }
        overlaps
    });
    all
}

/// `None` if it holds no secret.
fn redacted(text: &str) -> Option<String> {
    without(text, find(text))
}

/// With no more taken out than a write is refused for.
pub fn as_it_may_be_stored(text: &str) -> String {
    let text = without_controls(text);
    without(&text, find(&text).into_iter().filter(|hit| hit.is_sure)).unwrap_or(text)
}

fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t'), "")
}

fn without(text: &str, hits: impl IntoIterator<Item = Hit>) -> Option<String> {
    let (mut cleaned, mut from) = (String::new(), 0);
    for Hit { range, sort, .. } in hits {
        cleaned.extend([&text[from..text.floor_char_boundary(range.start).max(from)], MARK, sort, "]"]);
        from = text.ceil_char_boundary(range.end);
    }
    (from > 0).then(|| cleaned + &text[from..])
}

/// For a text that no caller is there to correct, or that goes to another party: without secrets or control characters.
pub fn cleaned(text: &str) -> String {
    let text = without_controls(text);
    redacted(&text).unwrap_or(text)
}

words! {
    #[derive(Default)]
    ScreenMode { #[default] Refuse, Redact, Off }
}

/// Screens the fields of one write, and remembers whether it changed any.
pub struct Screen {
    mode: ScreenMode,
    pub redacted: bool,
}

impl Screen {
    pub fn new(mode: ScreenMode) -> Self {
        Self { mode, redacted: false }
    }

    pub fn text(&mut self, field: &str, text: &mut String) -> Result<()> {
        match self.mode {
            ScreenMode::Off => {}
            ScreenMode::Refuse => {
                if let Some(Hit { sort, range, .. }) = find(text).iter().find(|hit| hit.is_sure) {
                    let (shape, line) = (
                        sort.replace('_', " "),
                        1 + text.bytes().take(range.start).filter(|it| *it == b'\n').count(),
                    );
                    let problem = format!(
                        "looks like it holds a secret ({shape}) in line {line}; remove it, or have the operator \
                         set AI_MEMORY_SECRET_SCREEN_MODE=redact"
                    );
                    return Err(Error::in_field(Code::SecretDetected, field, problem));
                }
            }
            ScreenMode::Redact => {
                if let Some(cleaned) = redacted(text) {
                    (*text, self.redacted) = (cleaned, true);
                }
            }
        }
        Ok(())
    }

    pub fn object(&mut self, field: &str, object: &mut Object) -> Result<()> {
        for (mut key, mut value) in std::mem::take(object) {
            self.text(field, &mut key)?;
            // A password is known by its name.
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

    /// A whole input, each of whose members is a field.
    pub fn input(&mut self, input: &Object) -> Result<()> {
        input.clone().into_iter().try_for_each(|(mut field, mut value)| {
            self.text("input", &mut field)?;
            self.value(&field, &mut value)
        })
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
