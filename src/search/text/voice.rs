//! Who speaks in a turn of a conversation, and whether about themself.

use ai_memory_core::model::{Fields, metadata, truncate_bytes};

use super::{analyser, language};

const SAMPLE_BYTES: usize = 1200;
const FIRST_PERSON: [&str; 5] = ["i", "me", "my", "mine", "myself"];
const SECOND_PERSON: [&str; 4] = ["you", "your", "yours", "yourself"];

/// Returns the key of a term as a speaker's name. It is never 0, which stands for no speaker.
pub fn speaker_key(term: &str) -> u32 {
    (super::hash(term) as u32).max(1)
}

/// Returns the key of a turn's speaker, or 0 if it is unknown. A text that begins with `Name: ` says more than a
/// role does. Without a speaker or a role in the metadata, a title that is not just the start of the text is taken to begin with the speaker.
pub fn speaker_of(fields: &Fields) -> u32 {
    let is_a_name =
        |word: &&str| word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic);
    let in_text =
        truncate_bytes(&fields.content, 32).split_once(": ").map(|(start, _)| start).filter(is_a_name);
    let by_role = metadata::ROLE.text(&fields.metadata).map(|role| in_text.unwrap_or(role));
    let named = metadata::SPEAKER.text(&fields.metadata).or(by_role);
    let label = named.or_else(|| Some(&*fields.title).filter(|title| !fields.content.starts_with(title)));
    let words = analyser::tokenize(label.unwrap_or_default());
    words.first().and_then(|word| word.parts.first()).map_or(0, |term| speaker_key(&term.text))
}

/// Returns how much an English text speaks of its writer rather than to its reader, from 0 to 1.
pub fn self_reference(text: &str) -> f32 {
    let words = Vec::from_iter(language::words(truncate_bytes(text, SAMPLE_BYTES)));
    let count = |pronouns: &[&str]| {
        words.iter().filter(|word| pronouns.iter().any(|it| it.eq_ignore_ascii_case(word))).count() as f32
    };
    let own = count(&FIRST_PERSON);
    own / (own + count(&SECOND_PERSON) + 1.0)
}
