//! Lists the passages of a conversation that could become notes, each worded to stand alone.

use std::sync::LazyLock;

use ai_memory_core::model::{NoteText, truncate_bytes};
use ai_memory_search::content_terms;
use regex::Regex;

use super::prose::{self, letters, pattern};
use super::{ConversationTurn, USER, causes, choices};

const MAX_STATEMENT_BYTES: usize = 600;
/// The fewest significant words that can say something out of context.
const MIN_TERMS: usize = 2;
/// A longer message is mostly pasted. Only its start and end are read, where its writer's own words are.
const MAX_WHOLE_MESSAGE_BYTES: usize = 1500;
/// How much of a note's start must be in a candidate for the two to be one.
const OVERLAP_BYTES: usize = 24;
const EDGE_BYTES: usize = 400;
/// How Claude Code begins the prompt that carries an approved plan, which the agent wrote.
const PLAN_PREFIX: &str = "Implement the following plan:";

/// Matches a sentence that means little without the one before it.
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:because|since|otherwise|so that|that way|which|instead|like|e\.g|i\.e|it|it's|its|they|they're|that's|that is|this is|this way)\b",
    )
});
/// Matches words of assent or address at the start of a statement, which a note does not need.
pub(super) static OPENER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:ok|okay|yes|yeah|yep|hmm+|oh|ah|well|also|and|but|so|btw|actually|great|cool|thanks)[\s,.!-]+|(?:no )*no[,.!]+\s*|/[\w:-]+\s+)+",
    )
});

/// Matches a question, which people often type without its mark.
static QUESTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\?\W*$|^(?:(?:then|wait)\W+)?(?:is|are|does|did|can|could|would|should|will|why|what|how|which|where|wouldn't|isn't|shouldn't|can't|do (?:we|you|i))\b",
    )
});
/// Matches a standing instruction that is put as a question.
static POLITE_RULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:can|could|would) (?:you|we)\b.*\b(?:always|never|stop|from now on|in (?:the )?future)\b")
});

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CandidateKind {
    /// A sentence of the user's, with those that depend on it.
    Statement,
    /// The user's pick from options that the agent listed.
    Choice,
    /// The user's answer to a question that the agent asked through a tool.
    Answer,
    /// The agent's explanation of a fault.
    Cause,
}

pub struct Candidate {
    pub kind: CandidateKind,
    /// The index of the turn that it comes from.
    pub turn: usize,
    /// The passage as it was said.
    pub said: String,
    pub text: NoteText,
    /// Whether it looks like the user's own typing, and not like pasted text.
    pub looks_typed: bool,
}

impl Candidate {
    pub(super) fn new(kind: CandidateKind, turn: usize, said: &str, text: NoteText) -> Self {
        Self { kind, turn, said: said.to_owned(), text, looks_typed: false }
    }

    /// Whether it has a form that is worth keeping whatever its subject. In labelled sessions, three quarters of the
    /// candidates of each such form were.
    pub(super) fn is_plainly_lasting(&self) -> bool {
        static RULE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(?:please |we |i )?(?:don'?t|do not|never|always|stop|prefer|avoid)\b|^we use\b|^let'?s\b.*\b(?:only|instead|rather than)\b",
            )
        });
        static OF_THE_MOMENT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\b(?:it|this|that|these|those|yet|now|them|anything|mind|worry|know|think|see|get|understand|have|need|want|like|care|remember)\b",
            )
        });
        static ROOT_CAUSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:the )?root cause(?: is| was|:)"));
        let text = &self.text.content;
        match self.kind {
            CandidateKind::Choice => true,
            CandidateKind::Cause => ROOT_CAUSE.is_match(text),
            CandidateKind::Statement => {
                self.looks_typed && RULE.is_match(text) && !OF_THE_MOMENT.is_match(text)
            }
            CandidateKind::Answer => false,
        }
    }

    /// Whether it says the same as a labelled note, which leaves out the label and may go on for longer.
    pub(super) fn overlaps(&self, note: &str) -> bool {
        let [own, note] = [&self.text.content, note].map(letters);
        let start_of = |text: &str| text[..text.floor_char_boundary(OVERLAP_BYTES)].to_owned();
        note.contains(&own) || own.contains(&start_of(&note))
    }
}

pub fn in_conversation(turns: &[ConversationTurn]) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (index, turn) in turns.iter().enumerate().filter(|(_, turn)| !turn.is_context) {
        let previous = turns[..index].last().filter(|it| it.role != turn.role).map_or("", |it| &it.text);
        if turn.role != USER {
            candidates.extend(causes::in_reply(index, &turn.text, previous));
        } else if turn.is_answer {
            candidates.extend(choices::in_answers(index, &turn.text));
        } else if !turn.text.starts_with(PLAN_PREFIX) {
            for said in statements(&turn.text) {
                let choice = choices::in_statement(index, &said, previous);
                candidates.extend(choice.or_else(|| own_words(index, &said, &turn.text)));
            }
        }
    }
    candidates
}

fn own_words(turn: usize, said: &str, message: &str) -> Option<Candidate> {
    let content = prose::capitalise(&OPENER.replace(said, ""));
    let is_a_question = QUESTION.is_match(&content) && !POLITE_RULE.is_match(&content);
    if is_a_question
        || content.starts_with('"')
        || !stands_alone(&content)
        || said.len() > MAX_STATEMENT_BYTES
    {
        return None;
    }
    let candidate = Candidate::new(CandidateKind::Statement, turn, said, NoteText::from(content));
    Some(Candidate { looks_typed: prose::looks_typed(said, message), ..candidate })
}

/// Whether a text says something to a reader who has not seen the conversation. "Let's go with option 3" does
/// not, and nor does the blank of a form.
pub(super) fn stands_alone(text: &str) -> bool {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\[[^\]]*\]|<[^>]*>|\b(?:let's|lets|go|stick|please|wait)\b"));
    !choices::names_an_option(text) && content_terms(&REFERENCE.replace_all(text, "")).len() >= MIN_TERMS
}

/// Splits a user's message into statements: sentences, each joined with those after it that depend on it.
fn statements(message: &str) -> Vec<String> {
    let mut statements = Vec::<String>::new();
    for paragraph in prose::paragraphs(message) {
        let first = statements.len();
        for sentence in prose::sentences(&paragraph) {
            match statements[first..].last_mut() {
                Some(last)
                    if CONTINUATION.is_match(&sentence)
                        && last.len() + sentence.len() < MAX_STATEMENT_BYTES =>
                {
                    last.extend([" ", &sentence])
                }
                _ => statements.push(sentence),
            }
        }
    }
    if message.len() > MAX_WHOLE_MESSAGE_BYTES {
        let tail = &message[message.ceil_char_boundary(message.len() - EDGE_BYTES)..];
        let edges = [truncate_bytes(message, EDGE_BYTES), tail].map(letters);
        statements.retain(|statement| edges.iter().any(|edge| edge.contains(&letters(statement))));
    }
    statements
}

/// Puts the sentence before a statement in front of it, if the statement has a pronoun that may point there.
pub(super) fn with_antecedent(statement: &str, message: &str) -> String {
    static PRONOUN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:\S+\s+){0,6}?(?:it|them|(?:this|that|these|those)(?:\s*[,.!]|\s*$| (?:in|on|for|to|and|is|are|should)\b))(?:\W|$)",
        )
    });
    let own = letters(statement);
    let antecedent = prose::paragraphs(message).iter().find_map(|paragraph| {
        let sentences = statements(paragraph);
        let position = sentences.iter().position(|sentence| letters(sentence).contains(&own))?;
        Some(sentences[position.checked_sub(1)?].clone())
    });
    match antecedent.filter(|it| PRONOUN.is_match(statement) && it.len() <= MAX_STATEMENT_BYTES / 2) {
        Some(antecedent) => format!("{} {statement}", prose::capitalise(&OPENER.replace(&antecedent, ""))),
        None => statement.to_owned(),
    }
}
