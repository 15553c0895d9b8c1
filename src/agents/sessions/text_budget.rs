//! Builds a text within a token budget. Tokens are estimated, because a briefing cannot wait for a
//! tokeniser to load.

use ai_memory_core::model::{estimate_tokens, truncate_with_ellipsis};

/// A truncated section with fewer tokens than this is omitted, since it would be little more than its
/// heading.
const MIN_SECTION_TOKENS: usize = 12;

/// A text that is built up section by section, within limits on its tokens and bytes.
pub struct BudgetedText {
    pub text: String,
    tokens_left: usize,
    bytes_left: usize,
}

impl BudgetedText {
    pub fn new(tokens: usize, bytes: usize) -> Self {
        Self { text: String::new(), tokens_left: tokens, bytes_left: bytes }
    }

    /// Appends `text`, truncated so that it uses at most the fraction `share` of the remaining budget.
    pub fn add(&mut self, text: &str, share: f64) {
        let [tokens, bytes] = [self.tokens_left, self.bytes_left].map(|left| (left as f64 * share) as usize);
        let text = text.trim_end();
        let part = |bytes: usize| truncate_with_ellipsis(text, bytes) + "\n\n";
        let lengths = Vec::from_iter(0..=text.len().min(bytes.saturating_sub(2)));
        let fitting =
            lengths.partition_point(|length| estimate_tokens(&part(*length)) <= tokens).saturating_sub(1);
        let part = part(fitting);
        let cost = estimate_tokens(&part);
        if !text.is_empty() && (fitting == text.len() || cost >= MIN_SECTION_TOKENS) {
            self.tokens_left = self.tokens_left.saturating_sub(cost);
            self.bytes_left -= part.len();
            self.text += &part;
        }
    }

    /// Counts how many of `texts`, from the first on, fit in the fraction `share` of the remaining budget.
    pub fn count_fitting<'a>(&self, texts: impl Iterator<Item = &'a String>, share: f64) -> usize {
        let mut tokens = MIN_SECTION_TOKENS;
        let mut bytes = 4 * MIN_SECTION_TOKENS;
        let fits = |text: &&String| {
            tokens = tokens + estimate_tokens(text) + 2;
            bytes = bytes + text.len() + 3;
            tokens as f64 <= self.tokens_left as f64 * share && bytes as f64 <= self.bytes_left as f64 * share
        };
        texts.take_while(fits).count()
    }
}
