//! Whether an English question asks for a time or an amount, and whether a text gives one.

use std::sync::LazyLock;

use ai_memory_core::model::truncate_bytes;
use borsh::{BorshDeserialize, BorshSerialize};
use regex::Regex;

use super::any_of;

/// How much of a memory is searched for a time or an amount.
const SAMPLE_BYTES: usize = 1200;

#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub struct AnswerTypes {
    pub time: bool,
    pub amount: bool,
}

impl AnswerTypes {
    pub const ALL: Self = Self { time: true, amount: true };

    pub fn asked_by(question: &str) -> Self {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            any_of(
                "^when|when (?:did|was|is|does|do|will|are)|(?:what|which) (?:time|day|date|month|year)|how long",
            )
        });
        static AMOUNT: LazyLock<Regex> =
            LazyLock::new(|| any_of("how (?:much|many|long|often|old|large|big|far)"));
        Self { time: TIME.is_match(question), amount: AMOUNT.is_match(question) }
    }

    pub fn given_by(text: &str) -> Self {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            any_of(
                "yesterday|today|tonight|tomorrow|ago|recently|(?:last|next|this|past|every) (?:night|week|weekend|month|year|\
                 summer|winter|spring|fall|autumn|morning)|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|january|february|\
                 march|april|june|july|august|september|october|november|december|(?:19|20)\\d\\d|\\d\\d?:\\d\\d|\
                 \\w+ (?:minutes|hours|days|weeks|months|years)",
            )
        });
        static AMOUNT: LazyLock<Regex> =
            LazyLock::new(|| any_of(r"\d+\w*|two|three|four|five|six|seven|eight|nine|ten|twice|once"));
        let text = truncate_bytes(text, SAMPLE_BYTES);
        Self { time: TIME.is_match(text), amount: AMOUNT.is_match(text) }
    }
}
