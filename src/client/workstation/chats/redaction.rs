//! Redacts secrets, email addresses and internal host names from a chat before it is stored or sent to an
//! LLM.

use std::collections::BTreeMap;

use ai_memory_core::config::chats::{OptionalRule, Redact};
use ai_memory_core::model::secrets::{self, REDACTION_PREFIX};
use anyhow::{Context, Result};
use regex::{Captures, Regex};

/// The built-in rules, as names and patterns. If a group whose name starts with `not` takes part in a match,
/// the match is a file name or code, and is not redacted.
const DEFAULT_RULES: [(&str, &str); 5] = [
    ("api_key", r"\bsk-[A-Za-z_-]*[0-9][\w-]{18,}"),
    ("stripe_key", r"\bpk_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("slack_token", r"\bxox[abprs]-[A-Za-z0-9-]{10,}"),
    (
        "email",
        r"(?:(?<not>git)|[\p{Latin}0-9._%+-]+)@(?:(?<not_an_image>[23]x)|[\p{Latin}0-9-]+(?:\.[\p{Latin}0-9-]+)*)\.[A-Za-z]{2,}",
    ),
    (
        "internal_hostname",
        r"(?i)(?:(?<not_a_host>\.env|self|this|threading|(?:chrome|browser)\.storage|(?:com|org|net|io|javax?|jdk|sun)\.[a-z0-9.]+)|[a-z0-9][a-z0-9.-]*)\.(?:internal|corp|local|lan|intra)(?-u:\b)(?<not>\.(?:json|ya?ml|toml|md|[jt]s|py|php|xml|ini|conf)(?-u:\b)|\()?",
    ),
];
const AWS_SECRET_KEY: (&str, &str) = ("aws_secret_key", r"[A-Za-z0-9/+]{40}(?<not>[A-Za-z0-9/+=]+)?");

/// Applies the built-in and configured redaction rules, and counts their matches.
pub struct Redactor {
    /// The name, pattern and replacement of each rule. `None` means that redaction is off. Credentials are
    /// removed even then, since the store never accepts them.
    rules: Option<Vec<(String, Regex, String)>>,
    /// The number of redactions, by rule name.
    pub counts: BTreeMap<String, usize>,
}

impl Redactor {
    pub fn new(settings: &Redact, is_on: bool) -> Result<Self> {
        let optional =
            settings.enable_optional.contains(&OptionalRule::AwsSecretKey).then_some(AWS_SECRET_KEY);
        let built_in = DEFAULT_RULES.into_iter().chain(optional).map(|(name, pattern)| (name, pattern, None));
        let custom =
            settings.rules.iter().map(|it| (it.name.as_str(), it.pattern.as_str(), it.replacement.clone()));
        let compile = |(name, pattern, replacement): (&str, &str, Option<String>)| {
            let pattern =
                Regex::new(pattern).with_context(|| format!("the redaction rule `{name}` is not valid"))?;
            Ok((
                name.to_owned(),
                pattern,
                replacement.unwrap_or_else(|| format!("{REDACTION_PREFIX}{name}]")),
            ))
        };
        let rules = is_on.then(|| custom.chain(built_in).map(compile).collect::<Result<_>>()).transpose()?;
        Ok(Self { rules, counts: BTreeMap::new() })
    }

    /// Redacts a title without adding to `counts`, since a title repeats text that is counted elsewhere.
    pub fn redact_title(&mut self, title: &str) -> String {
        let counts = self.counts.clone();
        let clean = self.redact(title);
        self.counts = counts;
        clean
    }

    pub fn redact(&mut self, text: &str) -> String {
        let mut clean = secrets::sanitize(text);
        let mut known = Vec::from_iter(redaction_names(text));
        for name in redaction_names(&clean) {
            match known.iter().position(|it| *it == name) {
                Some(place) => _ = known.swap_remove(place),
                None => *self.counts.entry(name.to_owned()).or_default() += 1,
            }
        }
        for (name, pattern, replacement) in self.rules.iter().flatten() {
            let exceptions =
                Vec::from_iter(pattern.capture_names().flatten().filter(|it| it.starts_with("not")));
            let replace = |found: &Captures| {
                if found[0].is_empty() || exceptions.iter().any(|group| found.name(group).is_some()) {
                    return found[0].to_owned();
                }
                *self.counts.entry(name.clone()).or_default() += 1;
                replacement.clone()
            };
            clean = pattern.replace_all(&clean, replace).into_owned();
        }
        clean
    }
}

fn redaction_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(REDACTION_PREFIX).skip(1).filter_map(|rest| Some(rest.split_once(']')?.0))
}
