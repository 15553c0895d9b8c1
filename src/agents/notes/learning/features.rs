//! Describes a candidate to the classifier. Words are hashed, so the weights hold no text that they were fitted on.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ai_memory_core::model::{Vectors, digest, truncate_bytes};
use regex::Regex;
use serde::Serialize;

use super::candidates::{Candidate, CandidateKind};
use super::prose::pattern;
use super::{ConversationTurn, USER};

/// How many weights the words share.
const WORD_BUCKETS: u32 = 8192;
/// How much of the reply to a statement is read. "You're right" at its start marks a correction.
const REACTION_BYTES: usize = 48;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"`[^`]*`|https?://\S+|[\w@/.'-]*\w|[?!:]"));

/// Groups of words that play the same part. A few thousand examples are too few to learn each word by itself.
const WORD_GROUPS: [(&str, &str); 14] = [
    (
        "hedges",
        r"\b(?:maybe|may be|might|guess|seems?|suppose|perhaps|probably|wonder|not sure|consider|could|if)\b",
    ),
    (
        "reports",
        r"\b(?:(?:is|are|does|did|have|was)n'?t|still|i see|i get|seeing|show(?:s|ing)|error|fail\w*|broken|bug|wrong|was|were)\b",
    ),
    (
        "steers",
        r"\b(?:branch|commit|push|plan|planning|proceed|review|next|ready|phase|pr|first|now|yet|then|continue|research|check|analy[sz]e|look|investigate|verify)\b",
    ),
    (
        "generalises",
        r"\b(?:always|never|from now on|future|going forward|whenever|every|prefer\w*|convention|rule|remember|agents\.md|claude\.md|by default)\b",
    ),
    ("contrasts", r"\b(?:instead|rather than|no need|don'?t need|no longer|only|not just)\b|, not\b"),
    ("obliges", r"\b(?:should|must|shouldn'?t|needs? to|ha(?:s|ve) to)\b"),
    ("picks", r"\b(?:let'?s|go with|i like|i think we|i want|keep|stick|switch|rename|call it)\b"),
    ("points", r"^\W*(?:this|that|these|those|it)\b|\b(?:this|these|those|here|there|above)\W*$"),
    (
        "is about looks",
        r"\b(?:button|icon|colou?r|page|display\w*|font|padding|margin|header|label|click\w*|screenshot|sidebar|title|ui)\b",
    ),
    ("gives a reason", r"\b(?:because|since|so that|otherwise|that way)\b"),
    ("cites a line", r":\d+|\blines? \d+"),
    ("is about tests", r"\btests?\b"),
    ("names a root cause", r"root cause"),
    ("speaks of oneself", r"\b(?:i|my|let me)\b"),
];

static GROUP_PATTERNS: LazyLock<[(&str, Regex); 14]> =
    LazyLock::new(|| WORD_GROUPS.map(|(name, words)| (name, pattern(words))));

#[derive(Serialize)]
pub struct Features {
    /// Whose words the candidate holds: `user` or `agent`. Each has its own weights.
    pub speaker: &'static str,
    /// The buckets of the candidate's words and pairs of words.
    pub words: BTreeSet<u32>,
    /// The names of the facts that hold about its form and place.
    pub signs: Vec<String>,
    /// Its embedding, which is empty without a model.
    pub meaning: Vec<f32>,
}

pub fn of(candidate: &Candidate, turns: &[ConversationTurn], embedding: Option<&Vectors>) -> Features {
    let is_cause = candidate.kind == CandidateKind::Cause;
    let is_own_text = matches!(candidate.kind, CandidateKind::Statement | CandidateKind::Cause);
    let own_tokens = tokens(if is_own_text { &candidate.said } else { &candidate.text.content });
    let mut words = words_and_pairs(&own_tokens);
    let turn = &turns[candidate.turn];
    let before = turns[..candidate.turn].last().map_or("", |it| &it.text);
    let after = turns.get(candidate.turn + 1).filter(|it| it.role != USER).map_or("", |it| &it.text);
    let neighbour = if is_cause {
        truncate_bytes(before, 2 * REACTION_BYTES)
    } else {
        truncate_bytes(after, REACTION_BYTES)
    };
    words.extend(tokens(neighbour).iter().map(|token| bucket(&["neighbour", token])));

    let magnitude = |count: usize| count.max(1).ilog2();
    let mut signs = vec![
        format!("kind {}", <&str>::from(candidate.kind)),
        format!("tokens 2^{}", magnitude(own_tokens.len())),
        format!("message 4^{}", magnitude(turn.text.len()) / 2),
    ];
    let ending = &before[before.ceil_char_boundary(before.len().saturating_sub(200))..];
    let facts = [
        ("typed", candidate.looks_typed),
        ("first turn", turn.number == Some(1)),
        ("asks", candidate.said.trim_end().ends_with('?')),
        ("follows a question", ending.contains('?')),
        ("follows a message of the user's", turns[..candidate.turn].last().is_some_and(|it| it.role == USER)),
    ];
    signs.extend(facts.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.to_owned()));
    // The words of a question that the agent asked mean something else than the same words from the user.
    let whose = if candidate.kind == CandidateKind::Answer { "answer " } else { "" };
    let groups = GROUP_PATTERNS.iter().filter(|(_, words)| words.is_match(&candidate.text.content));
    signs.extend(groups.map(|(name, _)| format!("{whose}{name}")));
    Features {
        speaker: if is_cause { "agent" } else { "user" },
        words,
        signs,
        meaning: embedding.map_or_else(Vec::new, |it| it.coordinates(&it.bytes).collect()),
    }
}

/// Splits a text into lower-case words. Code, paths and numbers become their kinds, since they differ in every
/// project.
fn tokens(text: &str) -> Vec<String> {
    let token = |word: &str| match word {
        _ if word.starts_with("http") => "<url>".to_owned(),
        _ if word.contains('/') => "<path>".to_owned(),
        _ if word.contains(['`', '_', '.']) => "<code>".to_owned(),
        _ if word.contains(|c: char| c.is_ascii_digit()) => "<number>".to_owned(),
        _ => word.to_lowercase().replace('\'', ""),
    };
    TOKEN.find_iter(text).map(|word| token(word.as_str())).collect()
}

fn words_and_pairs(tokens: &[String]) -> BTreeSet<u32> {
    let previous = [""].into_iter().chain(tokens.iter().map(String::as_str));
    tokens
        .iter()
        .zip(previous)
        .flat_map(|(token, previous)| [bucket(&[token]), bucket(&[previous, token])])
        .collect()
}

fn bucket(parts: &[&str]) -> u32 {
    let hash = digest("ai-memory/note-feature/v1", &Vec::from_iter(parts.iter().map(|part| part.as_bytes())));
    u32::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index])) % WORD_BUCKETS
}
