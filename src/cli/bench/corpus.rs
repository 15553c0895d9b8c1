//! Invented text, the same in every run, whose words are as unevenly common as a language's.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "bench";
const SYLLABLES: [&str; 16] =
    ["ba", "do", "fi", "gu", "ka", "lo", "mi", "nu", "pa", "ro", "si", "tu", "va", "wo", "xi", "zu"];
/// By Zipf's law, but without the commonest few, which would be stop words.
const RANKS: std::ops::Range<f64> = 30.0..30_000.0;

pub struct Corpus {
    dice: StdRng,
    memories: usize,
}

impl Default for Corpus {
    fn default() -> Self {
        Self { dice: StdRng::seed_from_u64(1), memories: 0 }
    }
}

impl Corpus {
    pub fn words(&mut self, count: usize) -> String {
        let word = |_| {
            let rank = self.dice.random_range(RANKS.start.ln()..RANKS.end.ln()).exp() as usize;
            [0, 4, 8, 12].map(|shift| SYLLABLES[(rank >> shift) % SYLLABLES.len()]).concat()
        };
        (0..count).map(word).collect::<Vec<_>>().join(" ")
    }

    pub fn memory(&mut self) -> Value {
        self.memories += 1;
        let title = format!("{} {}", self.words(3), self.memories);
        json!({ "title": title, "content": self.words(40), "namespace": NAMESPACE, "tier": "long" })
    }
}
