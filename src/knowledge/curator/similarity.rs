//! Finds memories that share many words, using MinHash to avoid comparing every pair.
//!
//! Two texts with Jaccard similarity J have the same minimum hash with probability J. Each round therefore
//! sorts the texts by a few minimum hashes, which puts similar texts next to each other, and compares only
//! neighbours.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use ai_memory_search::content_terms;

const ROUNDS: usize = 32;
const HASHES_PER_KEY: usize = 4;
const WINDOW: usize = 3;
pub const MAX_NEIGHBOURS: usize = 11;
/// Two texts whose word overlap is below this fraction are considered unrelated.
const MIN_OVERLAP: f32 = 0.3;
const NEGATIONS: [&str; 7] = ["no", "not", "never", "none", "nor", "cannot", "without"];

/// Sets of mutually exclusive words. Two texts that use different words from one set disagree, however
/// similar they are otherwise.
const ANTONYMS: [&[&str]; 22] = [
    &["before", "after"],
    &["on", "off"],
    &["true", "false"],
    &["always", "sometimes"],
    &["above", "below"],
    &["over", "under"],
    &["more", "less", "fewer"],
    &["min", "max"],
    &["minimum", "maximum"],
    &["first", "last"],
    &["allow", "deny", "forbid", "block", "reject"],
    &["enable", "disable"],
    &["include", "exclude"],
    &["increase", "decrease"],
    &["start", "stop"],
    &["open", "close"],
    &["public", "private"],
    &["required", "optional"],
    &["add", "remove"],
    &["pass", "fail"],
    &["read", "write"],
    &["up", "down"],
];
/// Prefixes that turn a word into its opposite.
const NEGATING_PREFIXES: [&str; 7] = ["un", "non", "dis", "de", "in", "im", "a"];
/// Two texts that differ only in one run of at most this many words are treated as stating different
/// alternatives.
const MAX_SWAPPED_WORDS: usize = 2;
const ARTICLES: [&str; 3] = ["a", "an", "the"];

/// Hashes a word's stem. Stop words are hashed too, because they include meaningful words such as `before`
/// and `off`.
fn stem_hash(word: &str) -> u32 {
    hash_of(content_terms(word).into_iter().reduce(|whole, part| whole + &part).as_deref().unwrap_or(word))
        as u32
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Returns the terms' hashes, sorted and without duplicates.
fn hash_terms(terms: BTreeSet<String>) -> Vec<u32> {
    BTreeSet::from_iter(terms.iter().map(|term| hash_of(term) as u32)).into_iter().collect()
}

/// The hashed words of a text, for measuring overlap with other texts and detecting disagreement.
pub struct TextSketch {
    /// Only sketches with the same group are compared with each other.
    group: u64,
    terms: Vec<u32>,
    /// The hashed terms of the text's numbers and capitalised words.
    names_and_numbers: Vec<u32>,
    negations: usize,
    /// The hashed stems of the text's words, in order and without articles.
    words: Vec<u32>,
    /// The hashed stems that remain when a negating prefix is stripped from the text's words.
    negated: Vec<u32>,
}

impl TextSketch {
    pub fn new(group: u64, text: &str) -> Self {
        let mut names_and_numbers = BTreeSet::new();
        let mut negations = 0;
        let mut words = Vec::new();
        let mut negated = Vec::new();
        for word in text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())) {
            let plain = word.to_lowercase().replace('’', "'");
            negations += usize::from(NEGATIONS.contains(&&*plain) || plain.ends_with("n't"));
            words.extend((!plain.is_empty() && !ARTICLES.contains(&&*plain)).then(|| stem_hash(&plain)));
            let bare = NEGATING_PREFIXES.iter().filter_map(|prefix| plain.strip_prefix(prefix));
            negated.extend(bare.filter(|rest| rest.len() > 3).map(stem_hash));
            if word.contains(char::is_numeric) {
                names_and_numbers.insert(plain);
            } else if word.starts_with(char::is_uppercase) {
                names_and_numbers.extend(content_terms(word));
            }
        }
        let terms = content_terms(text).into_iter().chain(names_and_numbers.iter().cloned()).collect();
        Self {
            group,
            terms: hash_terms(terms),
            names_and_numbers: hash_terms(names_and_numbers),
            negations,
            words,
            negated,
        }
    }

    fn has_term(&self, term: &u32) -> bool {
        self.terms.binary_search(term).is_ok()
    }

    /// The Jaccard similarity of the two texts' terms.
    pub fn overlap(&self, other: &Self) -> f32 {
        let shared = self.terms.iter().filter(|term| other.has_term(term)).count();
        shared as f32 / (self.terms.len() + other.terms.len() - shared).max(1) as f32
    }

    /// Whether two similar texts appear to disagree: one negates the other, or has a different word, number
    /// or name in the same place.
    pub fn disagrees_with(&self, other: &Self) -> bool {
        let adds_to =
            |one: &Self, other: &Self| !one.names_and_numbers.iter().all(|term| other.has_term(term));
        self.negations != other.negations
            || (adds_to(self, other) && adds_to(other, self))
            || self.has_antonym_of(other)
            || other.has_antonym_of(self)
            || self.swaps_words_of(other)
    }

    fn has_antonym_of(&self, other: &Self) -> bool {
        static SETS: std::sync::LazyLock<[Vec<u32>; ANTONYMS.len()]> =
            std::sync::LazyLock::new(|| ANTONYMS.map(|set| set.iter().map(|word| stem_hash(word)).collect()));
        let only_in =
            |one: &Self, not: &Self, word: &u32| one.words.contains(word) && !not.words.contains(word);
        self.negated.iter().any(|word| only_in(other, self, word))
            || SETS.iter().any(|set| {
                set.iter().any(|word| only_in(self, other, word))
                    && set.iter().any(|word| only_in(other, self, word))
            })
    }

    /// Whether the texts differ only by a short substitution (`primary` for `replica`) or by two words (`app
    /// before db` for `db before app`).
    fn swaps_words_of(&self, other: &Self) -> bool {
        let own = &self.words;
        let theirs = &other.words;
        let start = own.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        let end =
            own[start..].iter().rev().zip(theirs[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let own = &own[start..own.len() - end];
        let theirs = &theirs[start..theirs.len() - end];
        let are_few = |words: &[u32]| (1..=MAX_SWAPPED_WORDS).contains(&words.len());
        let differences = own.iter().zip(theirs).filter(|(a, b)| a != b).count();
        (are_few(own) && are_few(theirs)) || (own.len() == theirs.len() && differences == 2)
    }

    fn min_hashes(&self) -> [u32; ROUNDS] {
        let minima =
            |round| self.terms.iter().map(|term| mix_bits(u64::from(*term) << 8 | round as u64)).min();
        std::array::from_fn(|round| minima(round).unwrap_or(0))
    }
}

/// Mixes the bits of a hash with the finaliser of SplitMix64.
fn mix_bits(mut bits: u64) -> u32 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits >> 32) as u32
}

/// For each sketch, returns the indices of the most similar sketches with their overlap, most similar first.
pub fn find_neighbours(sketches: &[&TextSketch]) -> Vec<Vec<(usize, f32)>> {
    let minima = Vec::from_iter(sketches.iter().map(|sketch| sketch.min_hashes()));
    let mut found = vec![Vec::<(usize, f32)>::new(); sketches.len()];
    let mut order = Vec::from_iter(0..sketches.len());
    for round in 0..ROUNDS {
        let key = |index: usize| -> [u32; HASHES_PER_KEY] {
            std::array::from_fn(|next| minima[index][(round + next) % ROUNDS])
        };
        order.sort_by_cached_key(|index| (sketches[*index].group, key(*index)));
        for (rank, &a) in order.iter().enumerate() {
            let is_in_its_bucket = |b: &&usize| {
                sketches[**b].group == sketches[a].group && minima[**b][round] == minima[a][round]
            };
            for &b in order[rank + 1..].iter().take(WINDOW).take_while(is_in_its_bucket) {
                if found[a].iter().all(|(known, _)| *known != b) {
                    let overlap = sketches[a].overlap(sketches[b]);
                    insert_neighbour(&mut found[a], b, overlap);
                    insert_neighbour(&mut found[b], a, overlap);
                }
            }
        }
    }
    found
}

fn insert_neighbour(neighbours: &mut Vec<(usize, f32)>, other: usize, overlap: f32) {
    if overlap >= MIN_OVERLAP && neighbours.iter().all(|(known, _)| *known != other) {
        neighbours.insert(neighbours.partition_point(|(_, closer)| *closer >= overlap), (other, overlap));
        neighbours.truncate(MAX_NEIGHBOURS);
    }
}
