//! What makes a memory a page, how much its word counts, and how it fades.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Fields, Kind, Memory, Time};
use crate::words;

/// The last segment of the namespaces that hold sessions' records. Only a read that names one covers it.
pub const BACKSTAGE: &str = "/_sessions";
/// Begins the family of every record there, and then of those that say what happened.
pub const RECORD_FAMILIES: &str = "_sessions:";
pub const LOG_FAMILIES: &str = "_sessions:log:";
/// With its path, a page's family.
pub const PAGE_FAMILIES: &str = "_page:";

const SALIENCE_STEP: f64 = 0.25;
const LEAST_SALIENCE: f64 = 0.25;
const MOST_SALIENCE: f64 = 2.0;
const LEAST_AUTHORITY: f64 = 0.55;
const MOST_AUTHORITY: f64 = 1.5;
/// What was said or run is raw, and yields to whatever was made of it.
const AUTHORITY_OF_LOGS: f64 = 0.7;
const CEILINGS: [(&str, f64); 3] =
    [("historical", 0.8), ("superseded", 0.65), ("do-not-answer-from", LEAST_AUTHORITY)];

pub fn is_backstage(namespace: &str) -> bool {
    namespace.ends_with(BACKSTAGE)
}

words! {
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

    pub fn at(path: &str) -> Self {
        Self::FOLDERS
            .iter()
            .find(|(folder, _)| path.starts_with(folder))
            .map_or(Self::Fact, |(_, kind)| *kind)
    }

    /// With its `/`. Facts lie anywhere else.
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

    pub fn usual_tier(self) -> PageTier {
        match self {
            Self::Session => PageTier::Episodic,
            Self::Procedure | Self::Rule => PageTier::Procedural,
            Self::Report => PageTier::Working,
            _ => PageTier::Semantic,
        }
    }
}

words! {
    /// Only episodic pages fade.
    PageTier { Working, Episodic, Semantic, Procedural }
}

words! {
    #[schema(as = FeedbackSignal)]
    Signal { Helpful, NotHelpful, Stale, Wrong }
}

/// A memory's `metadata._page`. One that was only pinned or given feedback has it too, with no path.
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
    /// When its text last changed. Feedback and pins leave this alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_at: Option<Time>,
    /// The id of the session's record from which it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

impl Page {
    pub const KEY: &str = "_page";

    pub fn of(fields: &Fields) -> Self {
        fields.metadata.get(Self::KEY).and_then(|label| Self::deserialize(label).ok()).unwrap_or_default()
    }

    pub fn put_on(&self, fields: &mut Fields) {
        fields.metadata.insert(Self::KEY.to_owned(), json!(self));
        fields.metadata.extend(
            self.path.iter().map(|path| ("family".to_owned(), format!("{PAGE_FAMILIES}{path}").into())),
        );
    }

    pub fn kind(&self, fields: &Fields) -> PageKind {
        match (&self.path, fields.memory_kind) {
            (Some(path), _) => PageKind::at(path),
            (None, Kind::Decision) => PageKind::Decision,
            (None, Kind::Concept) => PageKind::Concept,
            (None, Kind::Instruction) => PageKind::Rule,
            (None, _) => PageKind::Fact,
        }
    }

    pub fn salience(&self) -> f64 {
        self.salience.unwrap_or(1.0).clamp(LEAST_SALIENCE, MOST_SALIENCE)
    }

    pub fn hear(&mut self, signal: Signal, reason: Option<String>) {
        let salience = match signal {
            Signal::Helpful => self.salience() + SALIENCE_STEP,
            Signal::NotHelpful => self.salience() - SALIENCE_STEP,
            Signal::Stale | Signal::Wrong => LEAST_SALIENCE,
        };
        self.salience = Some(salience.clamp(LEAST_SALIENCE, MOST_SALIENCE));
        // That it did not help is no word that it has become true again.
        if signal != Signal::NotHelpful || !self.is_doubted() {
            (self.signal, self.reason) = (Some(signal), reason);
        }
    }

    pub fn is_doubted(&self) -> bool {
        matches!(self.signal, Some(Signal::Stale | Signal::Wrong))
    }

    /// What a recall multiplies its relevance by.
    pub fn authority(&self, fields: &Fields) -> f64 {
        if is_backstage(&fields.namespace) {
            return AUTHORITY_OF_LOGS;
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
            Some(Signal::Stale) => CEILINGS[0].1,
            Some(Signal::Wrong) => LEAST_AUTHORITY,
            _ => MOST_AUTHORITY,
        };
        let ceiling =
            CEILINGS.iter().filter(|(tag, _)| has_tag(tag)).fold(by_feedback, |least, (_, it)| it.min(least));
        (1.0 + of_kind + of_tier + of_marks + 0.1 * (self.salience() - 1.0)).clamp(LEAST_AUTHORITY, ceiling)
    }

    /// `None` for one that does not fade.
    pub fn retention(&self, memory: &Memory, now: Time) -> Option<f64> {
        let written_at = self.written_at.unwrap_or(memory.fields().created_at.instant);
        let [age, idle] = [written_at, memory.usage.last_accessed_at.unwrap_or(written_at)]
            .map(|time| now.days_since(time).max(0.0));
        let reads = memory.usage.access_count as f64;
        (self.tier == Some(PageTier::Episodic) && !self.pinned)
            .then(|| self.salience() * (-0.02 * age).exp() + 0.6 * reads.ln_1p() * (-0.04 * idle).exp())
    }
}
