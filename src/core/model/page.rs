//! Pages: memories with a path, a ranking weight (authority) and a retention score that decays.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Fields, Kind, Memory, Time};
use crate::string_enum;

/// The last segment of the namespaces that hold session records. A read covers such a namespace only if it
/// names it.
pub const SESSION_NAMESPACE_SUFFIX: &str = "/_sessions";
/// The prefix of the family of every session record. [`LOG_FAMILY_PREFIX`] is that of the records that log
/// what happened.
pub const RECORD_FAMILY_PREFIX: &str = "_sessions:";
pub const LOG_FAMILY_PREFIX: &str = "_sessions:log:";
/// A page's family is this prefix followed by its path.
pub const PAGE_FAMILY_PREFIX: &str = "_page:";

const SALIENCE_STEP: f64 = 0.25;
const MIN_SALIENCE: f64 = 0.25;
const MAX_SALIENCE: f64 = 2.0;
const MIN_AUTHORITY: f64 = 0.55;
const MAX_AUTHORITY: f64 = 1.5;
/// The authority of session records. They are raw logs, so they rank below what is derived from them.
const SESSION_LOG_AUTHORITY: f64 = 0.7;
const AUTHORITY_CAPS: [(&str, f64); 3] =
    [("historical", 0.8), ("superseded", 0.65), ("do-not-answer-from", MIN_AUTHORITY)];

pub fn is_session_namespace(namespace: &str) -> bool {
    namespace.ends_with(SESSION_NAMESPACE_SUFFIX)
}

string_enum! {
    PageKind { Fact, Session, Concept, Decision, Gotcha, Procedure, Note, Rule, Slot, Report }
}

impl PageKind {
    const FOLDERS: [(&str, Self); 9] = [
        ("sessions/", Self::Session),
        ("concepts/", Self::Concept),
        ("decisions/", Self::Decision),
        ("gotchas/", Self::Gotcha),
        ("procedures/", Self::Procedure),
        ("notes/", Self::Note),
        ("_rules/", Self::Rule),
        ("_slots/", Self::Slot),
        ("_lint/", Self::Report),
    ];

    pub fn from_path(path: &str) -> Self {
        Self::FOLDERS
            .iter()
            .find(|(folder, _)| path.starts_with(folder))
            .map_or(Self::Fact, |(_, kind)| *kind)
    }

    /// Returns the folder for this kind of page, with a trailing `/`. It is empty for facts, which are all
    /// pages outside the other folders.
    pub fn folder(self) -> &'static str {
        Self::FOLDERS.iter().find(|(_, kind)| *kind == self).map_or("", |(folder, _)| folder)
    }

    pub fn as_memory_kind(self) -> Kind {
        match self {
            Self::Session => Kind::Conversation,
            Self::Concept => Kind::Concept,
            Self::Decision => Kind::Decision,
            Self::Procedure | Self::Rule => Kind::Instruction,
            _ => Kind::Observation,
        }
    }

    pub fn default_tier(self) -> PageTier {
        match self {
            Self::Session => PageTier::Episodic,
            Self::Procedure | Self::Rule => PageTier::Procedural,
            Self::Report => PageTier::Working,
            _ => PageTier::Semantic,
        }
    }
}

string_enum! {
    /// A page's tier. Only `episodic` pages fade.
    PageTier { Working, Episodic, Semantic, Procedural }
}

string_enum! {
    #[schema(as = FeedbackSignal)]
    Signal { Helpful, NotHelpful, Stale, Wrong }
}

/// The contents of a memory's `metadata._page`. A memory that was only pinned or given feedback has it too,
/// without a path.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Page {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<PageTier>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub salience: Option<f64>,
    /// The last feedback on this text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<Signal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<String>,
    /// When the text last changed. Feedback and pinning do not update it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_at: Option<Time>,
    /// The id of the session record from which the page was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

impl Page {
    pub const KEY: &str = "_page";

    pub fn from_fields(fields: &Fields) -> Self {
        fields.metadata.get(Self::KEY).and_then(|label| Self::deserialize(label).ok()).unwrap_or_default()
    }

    pub fn write_to(&self, fields: &mut Fields) {
        fields.metadata.insert(Self::KEY.to_owned(), json!(self));
        fields.metadata.extend(
            self.path.iter().map(|path| ("family".to_owned(), format!("{PAGE_FAMILY_PREFIX}{path}").into())),
        );
    }

    pub fn kind(&self, fields: &Fields) -> PageKind {
        match (&self.path, fields.memory_kind) {
            (Some(path), _) => PageKind::from_path(path),
            (None, Kind::Decision) => PageKind::Decision,
            (None, Kind::Concept) => PageKind::Concept,
            (None, Kind::Instruction) => PageKind::Rule,
            (None, _) => PageKind::Fact,
        }
    }

    pub fn salience(&self) -> f64 {
        self.salience.unwrap_or(1.0).clamp(MIN_SALIENCE, MAX_SALIENCE)
    }

    pub fn apply_feedback(&mut self, signal: Signal, reason: Option<String>) {
        let salience = match signal {
            Signal::Helpful => self.salience() + SALIENCE_STEP,
            Signal::NotHelpful => self.salience() - SALIENCE_STEP,
            Signal::Stale | Signal::Wrong => MIN_SALIENCE,
        };
        self.salience = Some(salience.clamp(MIN_SALIENCE, MAX_SALIENCE));
        // `not_helpful` must not clear an earlier `stale` or `wrong`, since it does not say that the page is
        // true again.
        if signal != Signal::NotHelpful || !self.is_stale_or_wrong() {
            self.signal = Some(signal);
            self.reason = reason;
        }
    }

    /// The latest feedback, if it is `stale` or `wrong`.
    pub fn complaint(&self) -> Option<Signal> {
        self.signal.filter(|_| self.is_stale_or_wrong())
    }

    pub fn is_stale_or_wrong(&self) -> bool {
        matches!(self.signal, Some(Signal::Stale | Signal::Wrong))
    }

    /// Returns the factor by which a recall multiplies the memory's relevance.
    pub fn authority(&self, fields: &Fields) -> f64 {
        if is_session_namespace(&fields.namespace) {
            return SESSION_LOG_AUTHORITY;
        }
        let of_kind = match self.kind(fields) {
            PageKind::Rule | PageKind::Decision => 0.15,
            PageKind::Procedure | PageKind::Gotcha => 0.12,
            PageKind::Concept => 0.07,
            PageKind::Session => -0.15,
            PageKind::Report => -0.45,
            PageKind::Fact | PageKind::Note | PageKind::Slot => 0.0,
        };
        let of_tier = match self.tier {
            Some(PageTier::Semantic | PageTier::Procedural) => 0.1,
            Some(PageTier::Episodic) => -0.08,
            _ => 0.0,
        };
        let has_tag = |tag: &str| fields.tags.iter().any(|own| own == tag);
        let of_marks = 0.08 * f64::from(self.pinned) + 0.2 * f64::from(has_tag("canonical"));
        let by_feedback = match self.signal {
            Some(Signal::Stale) => AUTHORITY_CAPS[0].1,
            Some(Signal::Wrong) => MIN_AUTHORITY,
            _ => MAX_AUTHORITY,
        };
        let upper_bound = AUTHORITY_CAPS
            .iter()
            .filter(|(tag, _)| has_tag(tag))
            .fold(by_feedback, |least, (_, it)| it.min(least));
        (1.0 + of_kind + of_tier + of_marks + 0.1 * (self.salience() - 1.0)).clamp(MIN_AUTHORITY, upper_bound)
    }

    /// Returns the page's retention score, which decays with age and rises with reads. It is `None` unless
    /// the page is episodic and unpinned.
    pub fn retention(&self, memory: &Memory, now: Time) -> Option<f64> {
        let written_at = self.written_at.unwrap_or(memory.fields().created_at.instant);
        let [age, idle] = [written_at, memory.usage.last_accessed_at.unwrap_or(written_at)]
            .map(|time| now.days_since(time).max(0.0));
        let reads = memory.usage.access_count as f64;
        (self.tier == Some(PageTier::Episodic) && !self.pinned)
            .then(|| self.salience() * (-0.02 * age).exp() + 0.6 * reads.ln_1p() * (-0.04 * idle).exp())
    }
}
