//! Scores each memory against a query on its own, by words (BM25), meaning (vector similarity) and date.

use super::bm25::{Bm25, WordScores};
use super::query::Conjunction;
use super::searcher::{DocAddress, Searcher, for_each_at_least};
use super::similarity::Similarities;
use crate::Query;
use crate::index::segment::{Posting, Segment, has_doc};
use crate::text::analyser::Word;

/// The score of the best match by meaning, on a scale where the best match by words scores 1.
const MEANING_WEIGHT: f32 = 1.2;
/// The lower weight of meaning when the best match is a conversation turn. A turn is a fragment, and its
/// vector lacks the context of the turns around it.
const MEANING_WEIGHT_OF_TURNS: f32 = 0.45;
const DATE_WEIGHT: f32 = 0.3;
/// A memory with a lower similarity than this does not match by meaning.
const MIN_SIMILARITY: f32 = 0.2;
/// The best match by meaning gets the full weight only if its similarity is at least this high.
const FULL_WEIGHT_SIMILARITY: f32 = 0.4;
/// When vectors are scored too, the best match by words gets the full weight only if it reaches this share of
/// the ideal BM25 score. The weight falls quadratically below that, since a paraphrase shares a word or two
/// by chance.
const FULL_WEIGHT_WORD_SHARE: f32 = 0.6;

/// A memory's own scores for a query, before any boosts from other memories.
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

/// Computes the [`Match`] of any document for one query.
pub struct Scorer<'a> {
    searcher: &'a Searcher<'a>,
    query: &'a Query,
    bm25: Bm25<'a>,
    /// The BM25 scores. Like `has_required`, this is indexed by part.
    words: Vec<WordScores>,
    has_required: Vec<Box<dyn Fn(usize) -> bool + 'a>>,
    similarities: Option<Similarities<'a>>,
    scale: Scale,
}

/// The factors that normalize word scores and similarities against the best match of each kind.
#[derive(Clone, Copy, Default)]
struct Scale {
    words: f32,
    mean_similarity: f32,
    meaning: f32,
}

impl Scale {
    fn scale_similarity(self, similarity: f32) -> f32 {
        (similarity - self.mean_similarity).max(0.0) * self.meaning
    }
}

impl<'a> Scorer<'a> {
    pub fn new(searcher: &'a Searcher<'a>, query: &'a Query) -> Self {
        let bm25 = Bm25::new(searcher, query);
        let mut words: Vec<WordScores> = (0..searcher.parts.len()).map(|part| bm25.scores(part)).collect();
        if query.matches_all {
            for scores in words.iter_mut() {
                scores.sums.fill(1.0);
            }
        }
        let has_required = searcher
            .parts
            .iter()
            .map(|part| Box::new(satisfies_any(part.segment, &query.required)) as _)
            .collect();
        let similarities = query.embedding.as_ref().map(|meaning| Similarities::measure(searcher, meaning));
        let unscaled =
            Self { searcher, query, bm25, words, has_required, similarities, scale: Scale::default() };
        Self { scale: unscaled.fit_scale(), ..unscaled }
    }

    fn fit_scale(&self) -> Scale {
        let (best_words, _) = self.max_among_matches(self.words.iter().map(|scores| &scores.sums));
        let similarities = self.similarities.as_ref().filter(|similarities| similarities.has_any());
        let clear_words =
            if similarities.is_some() { FULL_WEIGHT_WORD_SHARE * self.bm25.ideal_score() } else { 0.0 };
        let words = if best_words > 0.0 { best_words / best_words.max(clear_words).powi(2) } else { 0.0 };
        let Some(similarities) = similarities else { return Scale { words, ..Scale::default() } };

        let (best_meaning, is_a_turn) = self.max_among_matches(&similarities.measured);
        let mean_similarity = similarities.smoothed_mean().clamp(0.0, 0.75 * best_meaning);
        // The whole query uses one weight, so that the scores of turns and other memories stay comparable.
        let weight = if is_a_turn { MEANING_WEIGHT_OF_TURNS } else { MEANING_WEIGHT };
        Scale {
            words,
            mean_similarity,
            meaning: weight / (best_meaning.max(FULL_WEIGHT_SIMILARITY) - mean_similarity),
        }
    }

    /// Returns the highest of the given values among matching documents, and whether a conversation turn has
    /// that value.
    fn max_among_matches<'v>(&self, values_by_part: impl IntoIterator<Item = &'v Vec<f32>>) -> (f32, bool) {
        let mut best = (0.0, false);
        for_each_at_least(values_by_part, f32::MIN_POSITIVE, |address, value| {
            self.unscaled_score(address)?;
            best = (value, self.searcher.session(address).is_some() || best == (value, true));
            Some(value)
        });
        best
    }

    fn unscaled_score(&self, address @ DocAddress { part, doc }: DocAddress) -> Option<Match> {
        if !(self.searcher.parts[part].allows(doc) && self.has_required[part](doc)) {
            return None;
        }
        let words = self.words[part].sums[doc];
        let period = &self.query.period;
        let meaning = self.similarities.as_ref().map_or(0.0, |similarities| similarities.get(address));
        let date = period.closeness_of(self.searcher.doc_values(address));
        (words > 0.0 || meaning >= MIN_SIMILARITY || (date == 1.0 && period.is_short())).then(|| Match {
            words,
            meaning,
            date,
            is_in_title: self.words[part].are_in_title[doc],
        })
    }

    /// Returns a document's normalized scores, or `None` if it does not match or the filter excludes it.
    pub fn score(&self, address: DocAddress) -> Option<Match> {
        let Match { words, meaning, date, is_in_title } = self.unscaled_score(address)?;
        let words = words * self.scale.words;
        let meaning = self.scale.scale_similarity(meaning);
        Some(Match { words, meaning, date: date * DATE_WEIGHT, is_in_title })
            .filter(|found| found.strength() > 0.0)
    }

    pub fn strength(&self, address: DocAddress) -> f32 {
        self.score(address).map_or(0.0, |found| found.strength())
    }

    /// Returns, for each document of a part, `relevance_of` applied to the best match that the document could
    /// be. This reads no doc values, so it is much faster than [`Self::score`]. For a document that missed
    /// the vector shortlist, the similarity is an estimate.
    pub fn upper_bounds(&self, part: usize, relevance_of: impl Fn(Match) -> f32) -> Vec<f32> {
        let scale = self.scale;
        let WordScores { sums, are_in_title } = &self.words[part];
        let days = self.searcher.parts[part].segment.days.iter().copied();
        let date = DATE_WEIGHT * self.query.period.closeness_upper_bound(days);
        let upper_bound = move |(sum, is_in_title): (&f32, &bool), meaning: f32| {
            relevance_of(Match { words: sum * scale.words, meaning, date, is_in_title: *is_in_title })
        };
        let words = sums.iter().zip(are_in_title);
        let Some(similarities) = &self.similarities else {
            return words.map(move |words| upper_bound(words, 0.0)).collect();
        };
        let estimate = similarities.estimates[part];
        let with_meaning = move |(words, measured): ((&f32, _), &f32)| {
            let similarity = if (*measured == 0.0) & (*words.0 > 0.0) { estimate } else { *measured };
            upper_bound(words, scale.scale_similarity(similarity))
        };
        words.zip(&similarities.measured[part]).map(with_meaning).collect()
    }

    /// Returns each query term's contribution to a document's [`Match::words`].
    pub fn term_scores(&self, address: DocAddress) -> Vec<f32> {
        self.bm25.term_scores(address).into_iter().map(|score| score * self.scale.words).collect()
    }
}

/// Returns a test of whether a document contains all of `words`. A compound matches either as one term or
/// through all of its parts.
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

/// Returns a test of whether a document satisfies any of the `required` conjunctions. If there are none,
/// every document passes.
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
