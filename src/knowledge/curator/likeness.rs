//! Finds the memories that share many words, without comparing every pair.
//!
//! Texts that share a fraction J of their words have the same least hash with probability J. So each round
//! sorts the texts by a few least hashes, which puts like ones side by side, and compares only neighbours.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use ai_memory_search::substance;

const ROUNDS: usize = 32;
const HASHES_PER_KEY: usize = 4;
const WINDOW: usize = 3;
pub const MAX_NEIGHBOURS: usize = 11;
/// Below this share of words, two texts are taken to be about different things.
const RELATED: f32 = 0.3;
const NEGATIONS: [&str; 7] = ["no", "not", "never", "none", "nor", "cannot", "without"];

/// Rival words. Texts that each have another of one set say different things, however alike they are otherwise.
const OPPOSITES: [&[&str]; 22] = [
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
/// Each turns a word into its opposite.
const NEGATING_PREFIXES: [&str; 7] = ["un", "non", "dis", "de", "in", "im", "a"];
/// Texts that are the same but for so many words in one place state a choice between those.
const MAX_SWAPPED_WORDS: usize = 2;
const ARTICLES: [&str; 3] = ["a", "an", "the"];

/// A word as it is compared. Stop words count, since `before` and `off` are among them.
fn stem_hash(word: &str) -> u32 {
    hash_of(substance(word).into_iter().reduce(|whole, part| whole + &part).as_deref().unwrap_or(word)) as u32
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Sorted.
fn hashed(terms: BTreeSet<String>) -> Vec<u32> {
    BTreeSet::from_iter(terms.iter().map(|term| hash_of(term) as u32)).into_iter().collect()
}

pub struct Sketch {
    /// Only those of one group are compared.
    group: u64,
    terms: Vec<u32>,
    /// The terms of its numbers and names.
    particulars: Vec<u32>,
    negations: usize,
    /// Its words in order, without articles.
    words: Vec<u32>,
    /// What its words would be without a negating prefix.
    negated: Vec<u32>,
}

impl Sketch {
    pub fn of(group: u64, text: &str) -> Self {
        let (mut particulars, mut negations) = (BTreeSet::new(), 0);
        let (mut words, mut negated) = (Vec::new(), Vec::new());
        for word in text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())) {
            let plain = word.to_lowercase().replace('’', "'");
            negations += usize::from(NEGATIONS.contains(&&*plain) || plain.ends_with("n't"));
            words.extend((!plain.is_empty() && !ARTICLES.contains(&&*plain)).then(|| stem_hash(&plain)));
            let bare = NEGATING_PREFIXES.iter().filter_map(|prefix| plain.strip_prefix(prefix));
            negated.extend(bare.filter(|rest| rest.len() > 3).map(stem_hash));
            if word.contains(char::is_numeric) {
                particulars.insert(plain);
            } else if word.starts_with(char::is_uppercase) {
                particulars.extend(substance(word));
            }
        }
        let terms = substance(text).into_iter().chain(particulars.iter().cloned()).collect();
        Self { group, terms: hashed(terms), particulars: hashed(particulars), negations, words, negated }
    }

    fn has(&self, term: &u32) -> bool {
        self.terms.binary_search(term).is_ok()
    }

    pub fn overlap(&self, other: &Self) -> f32 {
        let shared = self.terms.iter().filter(|term| other.has(term)).count();
        shared as f32 / (self.terms.len() + other.terms.len() - shared).max(1) as f32
    }

    /// Whether one has a word, number or name in the place of the other's, or denies what the other says.
    pub fn disagrees_with(&self, other: &Self) -> bool {
        let adds_to = |one: &Self, other: &Self| !one.particulars.iter().all(|term| other.has(term));
        self.negations != other.negations
            || (adds_to(self, other) && adds_to(other, self))
            || self.has_an_opposite_of(other)
            || other.has_an_opposite_of(self)
            || self.swaps_words_of(other)
    }

    fn has_an_opposite_of(&self, other: &Self) -> bool {
        static SETS: std::sync::LazyLock<[Vec<u32>; OPPOSITES.len()]> = std::sync::LazyLock::new(|| {
            OPPOSITES.map(|set| set.iter().map(|word| stem_hash(word)).collect())
        });
        let only_in =
            |one: &Self, not: &Self, word: &u32| one.words.contains(word) && !not.words.contains(word);
        self.negated.iter().any(|word| only_in(other, self, word))
            || SETS.iter().any(|set| {
                set.iter().any(|word| only_in(self, other, word))
                    && set.iter().any(|word| only_in(other, self, word))
            })
    }

    /// As `primary` for `replica`, or `app before db` for `db before app`.
    fn swaps_words_of(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.words, &other.words);
        let start = own.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        let end =
            own[start..].iter().rev().zip(theirs[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let (own, theirs) = (&own[start..own.len() - end], &theirs[start..theirs.len() - end]);
        let are_few = |words: &[u32]| (1..=MAX_SWAPPED_WORDS).contains(&words.len());
        let differences = own.iter().zip(theirs).filter(|(a, b)| a != b).count();
        (are_few(own) && are_few(theirs)) || (own.len() == theirs.len() && differences == 2)
    }

    fn least_hashes(&self) -> [u32; ROUNDS] {
        let least =
            |round| self.terms.iter().map(|term| scrambled(u64::from(*term) << 8 | round as u64)).min();
        std::array::from_fn(|round| least(round).unwrap_or(0))
    }
}

/// The last step of SplitMix64.
fn scrambled(mut bits: u64) -> u32 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits >> 32) as u32
}

/// For each, the places of those most like it and their overlap, the closest first.
pub fn neighbours(sketches: &[&Sketch]) -> Vec<Vec<(usize, f32)>> {
    let least = Vec::from_iter(sketches.iter().map(|sketch| sketch.least_hashes()));
    let (mut found, mut order) =
        (vec![Vec::<(usize, f32)>::new(); sketches.len()], Vec::from_iter(0..sketches.len()));
    for round in 0..ROUNDS {
        let key = |place: usize| -> [u32; HASHES_PER_KEY] {
            std::array::from_fn(|next| least[place][(round + next) % ROUNDS])
        };
        order.sort_by_cached_key(|place| (sketches[*place].group, key(*place)));
        for (rank, &a) in order.iter().enumerate() {
            let is_in_its_bucket =
                |b: &&usize| sketches[**b].group == sketches[a].group && least[**b][round] == least[a][round];
            for &b in order[rank + 1..].iter().take(WINDOW).take_while(is_in_its_bucket) {
                if found[a].iter().all(|(known, _)| *known != b) {
                    let overlap = sketches[a].overlap(sketches[b]);
                    note(&mut found[a], b, overlap);
                    note(&mut found[b], a, overlap);
                }
            }
        }
    }
    found
}

fn note(neighbours: &mut Vec<(usize, f32)>, other: usize, overlap: f32) {
    if overlap >= RELATED && neighbours.iter().all(|(known, _)| *known != other) {
        neighbours.insert(neighbours.partition_point(|(_, closer)| *closer >= overlap), (other, overlap));
        neighbours.truncate(MAX_NEIGHBOURS);
    }
}
