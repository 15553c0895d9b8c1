//! Tells a memory's kind from its wording, where its writer gave none and the policy asks for that.

use std::sync::LazyLock;

use ai_memory_core::model::{ClassifyMode, Fields, Kind, cut};
use ai_memory_store::auth::Caller;
use regex::RegexSet;

const PROVENANCE: &str = "kind_provenance";
const READ_BYTES: usize = 2000;
/// The first that fits wins. None of these kinds changes how a memory is treated.
const CUES: [(Kind, &str); 6] = [
    (
        Kind::Decision,
        r"\b(?:decided|decision|agreed (?:to|on|that)|we (?:chose|opted|settled on|will use))\b",
    ),
    (Kind::Instruction, r"(?:^|[.!\n]\s*)(?:always|never|do not|don't|make sure|remember to)\b"),
    (
        Kind::Event,
        r"\b(?:yesterday|last (?:night|week)|happened|occurred|went down|(?:on|at) \d{4}-\d\d-\d\d|at \d\d?:\d\d)",
    ),
    (Kind::Concept, r"\b(?:is defined as|refers to|stands for|is a (?:kind|type|form) of)\b"),
    (Kind::Relation, r"\b(?:depends on|is part of|belongs to|is owned by|reports to)\b"),
    (Kind::Claim, r"\b(?:according to|claims? that|(?:we|i) (?:believe|think|suspect)|reportedly)\b"),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(CUES.map(|(_, cue)| format!("(?i-u){cue}"))).expect("the patterns are valid")
});

pub fn is_open(fields: &Fields) -> bool {
    fields.memory_kind == Kind::Observation && fields.metadata_text(PROVENANCE) == Some("channel_derived")
}

/// `by` says what told it. A kind that only a writer may declare is passed over.
pub fn set(fields: &mut Fields, kind: Kind, by: &str) {
    if CUES.iter().any(|(known, _)| *known == kind) {
        fields.memory_kind = kind;
        fields.metadata.insert(PROVENANCE.to_owned(), by.into());
    }
}

pub(crate) fn classify(caller: &Caller, fields: &mut Fields) {
    if is_open(fields)
        && caller.roster.standards.features(&fields.namespace).auto_classify_kind != ClassifyMode::Off
    {
        let text = format!("{}\n{}", fields.title, cut(&fields.content, READ_BYTES));
        if let Some(first) = PATTERNS.matches(&text).iter().next() {
            set(fields, CUES[first].0, "regex");
        }
    }
}
