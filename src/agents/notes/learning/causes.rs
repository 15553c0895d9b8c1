//! Finds the sentences in which an agent may be explaining the cause of a fault.

use std::sync::LazyLock;

use ai_memory_core::model::{NoteText, one_line};
use regex::Regex;

use super::candidates::{Candidate, CandidateKind, stands_alone};
use super::prose::{self, pattern};

const MAX_EXPLANATION_BYTES: usize = 600;
/// A shorter sentence, such as "Root cause:" or "Found the problem.", only announces the explanation.
const MIN_WORDS: usize = 8;
const MAX_SYMPTOM_BYTES: usize = 160;

static CUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"root cause|because|caused|causing|culprit|turns out|turned out|due to|that's why|which is why",
        r"|\bthe (?:real |actual |underlying )?(?:issue|problem|bug|reason)\b|^(?:bug|cause|problem|issue)\s*:",
    ))
});
static CONSEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:so|but|this|that|it|when|since|as a result|the fix|fix|fixed)\b"));

/// Returns the possible explanations in a reply. `prompt` is the user's message before it, which usually has the
/// symptom.
pub fn in_reply(turn: usize, reply: &str, prompt: &str) -> Vec<Candidate> {
    let sentences = Vec::from_iter(prose::paragraphs(reply).iter().flat_map(|it| prose::sentences(it)));
    let symptom = Some(one_line(prompt, MAX_SYMPTOM_BYTES)).filter(|text| stands_alone(text));
    let mut candidates = Vec::new();
    for (index, sentence) in sentences.iter().enumerate().filter(|(_, it)| CUE.is_match(it)) {
        let mut said = sentence.clone();
        for next in sentences[index + 1..].iter().take(2) {
            let is_unfinished = said.split_whitespace().count() < MIN_WORDS || said.ends_with(':');
            if !(is_unfinished || CONSEQUENCE.is_match(next))
                || said.len() + next.len() > MAX_EXPLANATION_BYTES
            {
                break;
            }
            said.extend([if said.ends_with(char::is_alphanumeric) { ": " } else { " " }, next]);
        }
        if said.split_whitespace().count() >= MIN_WORDS && said.len() <= MAX_EXPLANATION_BYTES {
            let context = symptom.as_ref().map(|symptom| format!("Asked: {symptom}"));
            let text = NoteText { context, ..NoteText::from(said.clone()) };
            candidates.push(Candidate::new(CandidateKind::Cause, turn, &said, text));
        }
    }
    candidates
}
