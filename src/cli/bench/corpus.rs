//! Generates deterministic synthetic text, with word frequencies like those of a natural language.

use ai_memory_core::model::Tier;
use ai_memory_engine::write::draft::StoreRequest;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const NAMESPACE: &str = "bench";
const SYLLABLES: [&str; 16] =
    ["ba", "do", "fi", "gu", "ka", "lo", "mi", "nu", "pa", "ro", "si", "tu", "va", "wo", "xi", "zu"];
/// The range of word ranks, sampled by Zipf's law. The most common ranks are left out, because they would be
/// stop words.
const WORD_RANKS: std::ops::Range<f64> = 30.0..30_000.0;

pub struct Corpus {
    rng: StdRng,
    memories: usize,
}

impl Default for Corpus {
    fn default() -> Self {
        Self { rng: StdRng::seed_from_u64(1), memories: 0 }
    }
}

impl Corpus {
    pub fn words(&mut self, count: usize) -> String {
        let word = |_| {
            let rank = self.rng.random_range(WORD_RANKS.start.ln()..WORD_RANKS.end.ln()).exp() as usize;
            [0, 4, 8, 12].map(|shift| SYLLABLES[(rank >> shift) % SYLLABLES.len()]).concat()
        };
        (0..count).map(word).collect::<Vec<_>>().join(" ")
    }

    pub fn memory(&mut self) -> StoreRequest {
        self.memories += 1;
        let title = format!("{} {}", self.words(3), self.memories);
        StoreRequest {
            title: Some(title),
            content: self.words(40),
            namespace: Some(NAMESPACE.to_owned()),
            tier: Some(Tier::Long),
            ..StoreRequest::default()
        }
    }
}
