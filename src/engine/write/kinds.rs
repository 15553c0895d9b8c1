//! Infers a memory's kind from its wording, if the writer gave none and the namespace's policy enables this.

use std::sync::LazyLock;

use ai_memory_core::model::{ClassifyMode, Fields, Kind, truncate_bytes};
use ai_memory_store::auth::Caller;
use regex::RegexSet;

const PROVENANCE: &str = "kind_provenance";
const READ_BYTES: usize = 2000;
/// The kinds that can be inferred, each with its pattern. The first match wins. None of these kinds changes
/// how a memory is treated.
const KIND_PATTERNS: [(Kind, &str); 6] = [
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
    RegexSet::new(KIND_PATTERNS.map(|(_, cue)| format!("(?i-u){cue}"))).expect("the patterns are valid")
});

/// Whether the memory still has the default kind, which neither its writer nor a classifier chose.
pub fn is_unclassified(fields: &Fields) -> bool {
    fields.memory_kind == Kind::Observation && fields.metadata_text(PROVENANCE) == Some("channel_derived")
}

/// Sets an inferred kind, and records the classifier's name as its `provenance`. A kind that only a writer
/// may declare is ignored.
pub fn set_inferred(fields: &mut Fields, kind: Kind, provenance: &str) {
    if KIND_PATTERNS.iter().any(|(known, _)| *known == kind) {
        fields.memory_kind = kind;
        fields.metadata.insert(PROVENANCE.to_owned(), provenance.into());
    }
}

pub(crate) fn classify(caller: &Caller, fields: &mut Fields) {
    if is_unclassified(fields)
        && caller.acl.standards.features(&fields.namespace).auto_classify_kind != ClassifyMode::Off
    {
        let text = format!("{}\n{}", fields.title, truncate_bytes(&fields.content, READ_BYTES));
        if let Some(first) = PATTERNS.matches(&text).iter().next() {
            set_inferred(fields, KIND_PATTERNS[first].0, "regex");
        }
    }
}
