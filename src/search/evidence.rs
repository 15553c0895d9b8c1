//! What each memory has to offer a query by itself: its words, its meaning and its date.

use super::analyser::Word;
use super::bm25::Bm25;
use super::reach::{Place, Reach};
use super::segment::{Posting, Segment, has_doc};
use super::{Meaning, Query};

/// The best match by words earns 1, and the others are weighed against that.
const MEANING_WEIGHT: f32 = 1.2;
/// A turn of a session is a fragment, and its vector misses what the turns around it say.
const MEANING_WEIGHT_OF_TURNS: f32 = 0.45;
const DATE_WEIGHT: f32 = 0.3;
/// Less similar than this, a memory does not match by meaning.
const MEANING_FLOOR: f32 = 0.2;
/// The best match by meaning earns all of its weight only if it is this similar.
const CLEAR_MEANING: f32 = 0.4;
/// Beside meaning, the best match by words earns all of its weight only with this share of the
/// query. With half of that it earns a quarter: a paraphrase shares a word or two by chance.
const CLEAR_SHARE_OF_WORDS: f32 = 0.6;
/// Each passage is another chance of a lucky match.
const COST_OF_PASSAGES: f32 = 0.01;
/// A few memories say little about the usual similarity, so it is pulled toward 0 as by so many more.
const PRIOR_MEMORIES: f32 = 10.0;
/// Similarities are summed as integers, so that the order of the parts cannot change the sum.
const UNITS: f32 = 1e6;

#[derive(Clone, Copy)]
pub struct Match {
    pub place: Place,
    pub words: f32,
    pub meaning: f32,
    pub date: f32,
    pub is_in_title: bool,
}

impl Match {
    pub fn strength(&self) -> f32 {
        self.words + self.meaning + self.date
    }
}

pub struct Evidence<'a> {
    /// Those that pass the filter, in the order of their places.
    pub matches: Vec<Match>,
    bm25: Bm25<'a>,
    word_scale: f32,
}

impl<'a> Evidence<'a> {
    pub fn gather(reach: &'a Reach<'a>, query: &Query) -> Self {
        let bm25 = Bm25::new(reach, &query.terms);
        let looks_at_all = query.matches_all || query.meaning.is_some() || query.period.is_short();
        let (mut matches, mut compared, mut similarity_units) = (Vec::new(), 0, 0);
        for (number, part) in reach.parts.iter().enumerate() {
            let has_required = has_all(part.segment, &query.required);
            let vectors =
                query.meaning.as_ref().map(|meaning| (meaning, part.segment.vectors(meaning.space)));
            for (doc, score) in bm25.scores(number).into_iter().enumerate() {
                if !((looks_at_all || score.sum > 0.0) && part.admits(doc) && has_required(doc)) {
                    continue;
                }
                let similarity = vectors.as_ref().and_then(|(meaning, of)| similarity(meaning, of(doc)));
                if let Some(similarity) = similarity {
                    compared += 1;
                    similarity_units += (similarity * UNITS) as i64;
                }
                let words = if query.matches_all { 1.0 } else { score.sum };
                let (meaning, date) =
                    (similarity.unwrap_or(0.0), query.period.closeness(&part.segment.traits[doc]));
                if words > 0.0 || meaning >= MEANING_FLOOR || (date == 1.0 && query.period.is_short()) {
                    let place = Place { part: number, doc };
                    matches.push(Match { place, words, meaning, date, is_in_title: score.is_in_title });
                }
            }
        }

        let best = |of: fn(&Match) -> f32| matches.iter().map(of).fold(0.0, f32::max);
        let (best_words, best_meaning) = (best(|found| found.words), best(|found| found.meaning));
        let clear_words = if compared > 0 { CLEAR_SHARE_OF_WORDS * bm25.ideal() } else { 0.0 };
        let word_scale =
            if best_words > 0.0 { best_words / best_words.max(clear_words).powi(2) } else { 0.0 };
        let usual = similarity_units as f32 / UNITS / (compared as f32 + PRIOR_MEMORIES);
        let usual = usual.clamp(0.0, 0.75 * best_meaning);
        // One weight for the whole query, so that turns and notes stay comparable.
        let is_turn_closest =
            matches.iter().any(|found| found.meaning == best_meaning && reach.session(found.place).is_some());
        let meaning_weight = if is_turn_closest { MEANING_WEIGHT_OF_TURNS } else { MEANING_WEIGHT };
        let meaning_scale = meaning_weight / (best_meaning.max(CLEAR_MEANING) - usual);
        matches.retain_mut(|found| {
            found.words *= word_scale;
            found.meaning = (found.meaning - usual).max(0.0) * meaning_scale;
            found.date *= DATE_WEIGHT;
            found.strength() > 0.0
        });
        Self { matches, bm25, word_scale }
    }

    pub fn of(&self, place: Place) -> Option<&Match> {
        self.matches.binary_search_by_key(&place, |found| found.place).ok().map(|index| &self.matches[index])
    }

    pub fn strength(&self, place: Place) -> f32 {
        self.of(place).map_or(0.0, Match::strength)
    }

    /// What each of the query's terms adds to a memory's `words`.
    pub fn by_term(&self, place: Place) -> Vec<f32> {
        self.bm25.by_term(place).into_iter().map(|score| score * self.word_scale).collect()
    }
}

/// That of the closest passage, or `None` if the memory has not been embedded.
fn similarity(meaning: &Meaning, vectors: &[u8]) -> Option<f32> {
    let products = meaning.vector.products(vectors);
    let count = products.len();
    let best = products.reduce(f32::max)?;
    Some(if count == 1 { best } else { best - COST_OF_PASSAGES * (count as f32).ln() })
}

/// A document has a compound if it has it whole, or has all its parts.
fn has_all<'a>(segment: &'a Segment, words: &[Word]) -> impl Fn(usize) -> bool + 'a {
    let postings_of = |word: &Word| -> (&[Posting], Vec<&[Posting]>) {
        let whole = word.whole.as_ref().map_or(&[][..], |whole| segment.postings(&whole.text));
        (whole, word.parts.iter().map(|part| segment.postings(&part.text)).collect())
    };
    let words: Vec<_> = words.iter().map(postings_of).collect();
    move |doc| {
        words.iter().all(|(whole, parts)| has_doc(whole, doc) || parts.iter().all(|part| has_doc(part, doc)))
    }
}
