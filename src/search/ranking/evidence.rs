//! What each memory has to offer a query by itself: its words, its meaning and its date.

use super::bm25::{Bm25, WordScores};
use super::query::Conjunction;
use super::reach::{Place, Reach, each_reaching};
use super::similarity::Similarities;
use crate::Query;
use crate::index::segment::{Posting, Segment, has_doc};
use crate::text::analyser::Word;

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

#[derive(Clone, Copy)]
pub struct Match {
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
    reach: &'a Reach<'a>,
    query: &'a Query,
    bm25: Bm25<'a>,
    /// By part, like the next.
    words: Vec<WordScores>,
    has_required: Vec<Box<dyn Fn(usize) -> bool + 'a>>,
    similarities: Option<Similarities<'a>>,
    scale: Scale,
}

/// Weighs words and similarities against the best of their kind.
#[derive(Clone, Copy, Default)]
struct Scale {
    words: f32,
    usual_similarity: f32,
    meaning: f32,
}

impl Scale {
    fn of_similarity(self, similarity: f32) -> f32 {
        (similarity - self.usual_similarity).max(0.0) * self.meaning
    }
}

impl<'a> Evidence<'a> {
    pub fn gather(reach: &'a Reach<'a>, query: &'a Query) -> Self {
        let bm25 = Bm25::new(reach, query);
        let mut words: Vec<WordScores> = (0..reach.parts.len()).map(|part| bm25.scores(part)).collect();
        if query.matches_all {
            words.iter_mut().for_each(|scores| scores.sums.fill(1.0));
        }
        let has_required = reach
            .parts
            .iter()
            .map(|part| Box::new(satisfies_any(part.segment, &query.required)) as _)
            .collect();
        let similarities = query.meaning.as_ref().map(|meaning| Similarities::measure(reach, meaning));
        let unscaled =
            Self { reach, query, bm25, words, has_required, similarities, scale: Scale::default() };
        Self { scale: unscaled.fitting_scale(), ..unscaled }
    }

    fn fitting_scale(&self) -> Scale {
        let (best_words, _) = self.best(self.words.iter().map(|scores| &scores.sums));
        let similarities = self.similarities.as_ref().filter(|similarities| similarities.are_any());
        let clear_words = if similarities.is_some() { CLEAR_SHARE_OF_WORDS * self.bm25.ideal() } else { 0.0 };
        let words = if best_words > 0.0 { best_words / best_words.max(clear_words).powi(2) } else { 0.0 };
        let Some(similarities) = similarities else { return Scale { words, ..Scale::default() } };

        let (best_meaning, is_a_turn) = self.best(&similarities.measured);
        let usual_similarity = similarities.usual().clamp(0.0, 0.75 * best_meaning);
        // One weight for the whole query, so that turns and notes stay comparable.
        let weight = if is_a_turn { MEANING_WEIGHT_OF_TURNS } else { MEANING_WEIGHT };
        Scale {
            words,
            usual_similarity,
            meaning: weight / (best_meaning.max(CLEAR_MEANING) - usual_similarity),
        }
    }

    /// The highest of these values that a match has, and whether a turn of a session has it.
    fn best<'v>(&self, values_by_part: impl IntoIterator<Item = &'v Vec<f32>>) -> (f32, bool) {
        let mut best = (0.0, false);
        each_reaching(values_by_part, f32::MIN_POSITIVE, |place, value| {
            self.unscaled(place)?;
            best = (value, self.reach.session(place).is_some() || best == (value, true));
            Some(value)
        });
        best
    }

    fn unscaled(&self, place @ Place { part, doc }: Place) -> Option<Match> {
        if !(self.reach.parts[part].admits(doc) && self.has_required[part](doc)) {
            return None;
        }
        let (words, period) = (self.words[part].sums[doc], &self.query.period);
        let meaning = self.similarities.as_ref().map_or(0.0, |similarities| similarities.of(place));
        let date = period.closeness_of(self.reach.traits(place));
        (words > 0.0 || meaning >= MEANING_FLOOR || (date == 1.0 && period.is_short())).then(|| Match {
            words,
            meaning,
            date,
            is_in_title: self.words[part].are_in_title[doc],
        })
    }

    /// `None` if it does not match, or the filter keeps it out.
    pub fn of(&self, place: Place) -> Option<Match> {
        let Match { words, meaning, date, is_in_title } = self.unscaled(place)?;
        let (words, meaning) = (words * self.scale.words, self.scale.of_similarity(meaning));
        Some(Match { words, meaning, date: date * DATE_WEIGHT, is_in_title })
            .filter(|found| found.strength() > 0.0)
    }

    pub fn strength(&self, place: Place) -> f32 {
        self.of(place).map_or(0.0, |found| found.strength())
    }

    /// For each document of a part, `worth` of the best match that it could be. It reads no traits,
    /// and so takes a fraction of the time that [`Self::of`] would. Off a shortlist, its meaning is a guess.
    pub fn ceilings(&self, part: usize, worth: impl Fn(Match) -> f32) -> Vec<f32> {
        let (scale, WordScores { sums, are_in_title }) = (self.scale, &self.words[part]);
        let days = self.reach.parts[part].segment.days.iter().copied();
        let date = DATE_WEIGHT * self.query.period.closeness_at_most(days);
        let ceiling = move |(sum, is_in_title): (&f32, &bool), meaning: f32| {
            worth(Match { words: sum * scale.words, meaning, date, is_in_title: *is_in_title })
        };
        let words = sums.iter().zip(are_in_title);
        let Some(similarities) = &self.similarities else {
            return words.map(move |words| ceiling(words, 0.0)).collect();
        };
        let presumed = similarities.presumed[part];
        let with_meaning = move |(words, measured): ((&f32, _), &f32)| {
            let similarity = if (*measured == 0.0) & (*words.0 > 0.0) { presumed } else { *measured };
            ceiling(words, scale.of_similarity(similarity))
        };
        words.zip(&similarities.measured[part]).map(with_meaning).collect()
    }

    /// What each of the query's terms adds to a memory's `words`.
    pub fn by_term(&self, place: Place) -> Vec<f32> {
        self.bm25.by_term(place).into_iter().map(|score| score * self.scale.words).collect()
    }
}

/// A document has a compound if it has it whole, or has all its parts.
fn has_all<'a>(segment: &'a Segment, words: &[Word]) -> impl Fn(usize) -> bool + use<'a> {
    let postings_of = |word: &Word| -> (&[Posting], Vec<&[Posting]>) {
        let whole = word.whole.as_ref().map_or(&[][..], |whole| segment.postings(&whole.text));
        (whole, word.parts.iter().map(|part| segment.postings(&part.text)).collect())
    };
    let words: Vec<_> = words.iter().map(postings_of).collect();
    move |doc| {
        words.iter().all(|(whole, parts)| has_doc(whole, doc) || parts.iter().all(|part| has_doc(part, doc)))
    }
}

/// With no conjunctions, every document passes.
fn satisfies_any<'a>(segment: &'a Segment, required: &[Conjunction]) -> impl Fn(usize) -> bool + 'a {
    let tests_of = |Conjunction { present, absent }: &Conjunction| {
        (has_all(segment, present), Vec::from_iter(absent.iter().map(|words| has_all(segment, words))))
    };
    let tests = Vec::from_iter(required.iter().map(tests_of));
    move |doc| {
        tests.is_empty()
            || tests.iter().any(|(present, absent)| present(doc) && !absent.iter().any(|has| has(doc)))
    }
}
