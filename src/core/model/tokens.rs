//! Token counts. `count_tokens` is exact, but its first call in a process loads a tokeniser, which takes longer
//! than a whole hook may. `estimate_tokens` is for the paths that cannot wait for that.

/// Counts tokens with OpenAI's `cl100k_base` encoding, which is close enough for other models.
pub fn count_tokens(text: &str) -> usize {
    tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len()
}

/// Estimates a text's token count. It errs on the high side of the cl100k tokeniser, for prose, code, hashes
/// and non-Latin scripts.
pub fn estimate_tokens(text: &str) -> usize {
    #[derive(Clone, Copy, PartialEq)]
    enum Run {
        Letters,
        Digits,
        Other,
    }
    let mut tokens = 0;
    let mut run = Run::Other;
    let mut length = 0;
    let mut previous = '\n';
    for character in text.chars() {
        let (next, per_token) = match character {
            'a'..='z' | 'A'..='Z' => (Run::Letters, 4),
            '0'..='9' => (Run::Digits, 3),
            _ => (Run::Other, 1),
        };
        length = if next == run && !character.is_ascii_uppercase() { length + 1 } else { 0 };
        tokens += match character {
            ' ' => usize::from(previous == ' '),
            // The tokeniser merges a space into the word that follows it, but not into a number.
            '0'..='9' if previous == ' ' => 2,
            _ if character.is_ascii() => usize::from(length % per_token == 0),
            _ => character.len_utf8() - 1,
        };
        run = next;
        previous = character;
    }
    tokens
}

/// Returns the start of `text` followed by `…`, in at most `max_tokens` tokens.
pub fn truncate_tokens(text: &str, max_tokens: usize) -> String {
    let lengths = Vec::from_iter(text.char_indices().map(|(at, _)| at));
    let start = |length: usize| format!("{}…", text[..length].trim_end());
    let fitting = lengths.partition_point(|length| count_tokens(&start(*length)) <= max_tokens);
    fitting.checked_sub(1).map_or_else(String::new, |last| start(lengths[last]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A budget that is kept by the estimate must hold for the real tokeniser too.
    #[test]
    fn the_estimate_is_never_below_the_count() {
        let texts = [
            "We deploy on Tuesdays, after the nightly build has passed.",
            "fn main() { let total: i64 = rows.iter().map(|row| row.cents).sum(); }",
            "commit 3fa9c1e07b52d4c6e9a317f2d8c4b6e10aa04f77",
            "価格は整数のセントで保存します。",
            "Цены хранятся в целых центах 🚀",
        ];
        for text in texts {
            assert!((count_tokens(text)..=3 * count_tokens(text)).contains(&estimate_tokens(text)), "{text}");
        }
    }
}
