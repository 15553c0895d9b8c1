//! Finds what is worth keeping in a conversation, without an LLM.
//!
//! [`candidates`] lists what was said that could stand alone, and a classifier picks from those. Notes that the
//! user labelled, and commands that failed and what then worked, are found by rules.

pub mod candidates;
mod causes;
pub mod choices;
mod classifier;
pub mod features;
pub mod fixes;
mod labels;
mod prose;
pub(crate) mod repeats;

use ai_memory_core::model::{NoteText, NoteType, Time, one_line};
use ai_memory_engine::embedding::TenantEmbedder;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use candidates::{Candidate, CandidateKind};
use classifier::CLASSIFIER;
use fixes::CommandRun;

pub const USER: &str = "user";
const MAX_TITLE_BYTES: usize = 120;
/// The most notes that are inferred from one message of the user's. An agent's reply yields one at most.
const MAX_NOTES_PER_MESSAGE: usize = 4;

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
pub struct ConversationTurn {
    /// The speaker: `user` or `assistant`.
    pub role: String,
    pub text: String,
    /// When the turn took place.
    pub at: Option<Time>,
    /// The turn's number in its conversation, which the notes from it cite.
    pub number: Option<u64>,
    /// Whether the user answered the agent's questions. Each line is then `QUESTION → ANSWER`.
    #[serde(default)]
    pub is_answer: bool,
    /// Whether the turn is a reply that was read before, and is sent again only to explain the next turn.
    #[serde(default)]
    pub is_context: bool,
}

/// Something worth keeping, before it becomes a note.
pub struct Finding {
    pub r#type: NoteType,
    pub title: String,
    pub text: NoteText,
    pub at: Option<Time>,
    pub turn: Option<u64>,
    /// Whether nobody said that it should be kept.
    pub is_inferred: bool,
    /// Whether the user typed all of its words. Pasted text, and the agent's words, are not typed.
    pub is_typed: bool,
}

/// Returns what the turns and commands hold that will matter later. `embedder` may be any model, but only the
/// one that the classifier was fitted with is used.
pub async fn find(
    turns: &[ConversationTurn],
    commands: &[CommandRun],
    embedder: Option<&TenantEmbedder<'_>>,
) -> Vec<Finding> {
    let mut findings = Vec::from_iter(turns.iter().filter(|turn| turn.role == USER).flat_map(labels::find));
    let mut candidates = candidates::in_conversation(turns);
    candidates.retain(|candidate| !findings.iter().any(|it| candidate.overlaps(&it.text.content)));

    let texts = Vec::from_iter(candidates.iter().map(|it| vec![it.text.content.clone()]));
    let embeddings = match embedder.filter(|it| it.model_name() == CLASSIFIER.model && !texts.is_empty()) {
        Some(embedder) => embedder.embed_in_background(&texts).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let judge = |(index, candidate): (usize, Candidate)| {
        let features = features::of(&candidate, turns, embeddings.get(index).and_then(Option::as_ref));
        let probability =
            if candidate.is_plainly_lasting() { 1.0 } else { CLASSIFIER.probability_if_kept(&features)? };
        Some((probability, candidate.turn, into_finding(candidate, CLASSIFIER.is_decision(&features), turns)))
    };
    let mut kept = Vec::from_iter(candidates.into_iter().enumerate().filter_map(judge));
    kept.sort_by(|left, right| left.1.cmp(&right.1).then(right.0.total_cmp(&left.0)));
    let mut counts = vec![0; turns.len()];
    for (_, turn, finding) in kept {
        counts[turn] += 1;
        let limit = if turns[turn].role == USER { MAX_NOTES_PER_MESSAGE } else { 1 };
        findings.extend((counts[turn] <= limit).then_some(finding));
    }
    findings.extend(fixes::find(commands));
    findings
}

fn into_finding(candidate: Candidate, is_decision: bool, turns: &[ConversationTurn]) -> Finding {
    let turn = &turns[candidate.turn];
    let mut text = candidate.text;
    if candidate.kind == CandidateKind::Statement {
        text.content = candidates::with_antecedent(&text.content, &turn.text);
    }
    Finding {
        r#type: match candidate.kind {
            CandidateKind::Cause => NoteType::Issue,
            CandidateKind::Statement if !is_decision => NoteType::Convention,
            _ => NoteType::Decision,
        },
        title: title_from(&text.content),
        is_typed: candidate.looks_typed && prose::is_typed(&text.content, &turn.text),
        text,
        at: turn.at,
        turn: turn.number,
        is_inferred: true,
    }
}

/// Makes a title from the start of a text, and never cuts it within a word.
fn title_from(text: &str) -> String {
    let title = one_line(text.trim().trim_end_matches(['.', '。', '!']), MAX_TITLE_BYTES);
    match title.rsplit_once(' ') {
        Some((words, _)) if title.ends_with('…') && words.len() > MAX_TITLE_BYTES / 2 => {
            format!("{words}…")
        }
        _ => title,
    }
}
