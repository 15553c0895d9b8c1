//! A text that must stay within a number of tokens, with no time to load a tokeniser.

use ai_memory_core::model::shortened;

/// Less is not worth a heading.
const LEAST_TOKENS: usize = 12;

/// Errs on the high side of cl100k, for prose, code, hashes and other scripts.
pub fn estimated_tokens(text: &str) -> usize {
    #[derive(Clone, Copy, PartialEq)]
    enum Run {
        Letters,
        Digits,
        Other,
    }
    let (mut tokens, mut run, mut length, mut previous) = (0, Run::Other, 0, '\n');
    for character in text.chars() {
        let (next, per_token) = match character {
            'a'..='z' | 'A'..='Z' => (Run::Letters, 4),
            '0'..='9' => (Run::Digits, 3),
            _ => (Run::Other, 1),
        };
        length = if next == run && !character.is_ascii_uppercase() { length + 1 } else { 0 };
        tokens += match character {
            ' ' => usize::from(previous == ' '),
            // A space joins the word after it, but no number.
            '0'..='9' if previous == ' ' => 2,
            _ if character.is_ascii() => usize::from(length % per_token == 0),
            _ => character.len_utf8() - 1,
        };
        (run, previous) = (next, character);
    }
    tokens
}

pub struct Budgeted {
    pub text: String,
    tokens_left: usize,
    bytes_left: usize,
}

impl Budgeted {
    pub fn new(tokens: usize, bytes: usize) -> Self {
        Self { text: String::new(), tokens_left: tokens, bytes_left: bytes }
    }

    /// Adds as much of it as this share of what is left holds.
    pub fn add(&mut self, text: &str, share: f64) {
        let [tokens, bytes] = [self.tokens_left, self.bytes_left].map(|left| (left as f64 * share) as usize);
        let text = text.trim_end();
        let part = |bytes: usize| shortened(text, bytes) + "\n\n";
        let lengths = Vec::from_iter(0..=text.len().min(bytes.saturating_sub(2)));
        let fitting =
            lengths.partition_point(|length| estimated_tokens(&part(*length)) <= tokens).saturating_sub(1);
        let part = part(fitting);
        let cost = estimated_tokens(&part);
        if !text.is_empty() && (fitting == text.len() || cost >= LEAST_TOKENS) {
            (self.tokens_left, self.bytes_left) =
                (self.tokens_left.saturating_sub(cost), self.bytes_left - part.len());
            self.text += &part;
        }
    }

    /// How many of these, from the first on, this share of what is left holds.
    pub fn room_for<'a>(&self, texts: impl Iterator<Item = &'a String>, share: f64) -> usize {
        let (mut tokens, mut bytes) = (LEAST_TOKENS, 4 * LEAST_TOKENS);
        let fits = |text: &&String| {
            (tokens, bytes) = (tokens + estimated_tokens(text) + 2, bytes + text.len() + 3);
            tokens as f64 <= self.tokens_left as f64 * share && bytes as f64 <= self.bytes_left as f64 * share
        };
        texts.take_while(fits).count()
    }
}
