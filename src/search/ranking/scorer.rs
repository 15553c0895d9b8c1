//! Scores each memory against a query on its own, by words (BM25), meaning (vector similarity) and date.

use super::bm25::Bm25;
use super::boolean::Alternative;
use super::searcher::{DocAddress, Searcher, for_each_at_least};
use super::similarity::Similarities;
use crate::Query;
use crate::weights::RankingWeights;

/// A memory's own scores for a query, before any boosts from other memories.
#[derive(Clone, Copy, Default)]
pub struct Match {
    pub words: f32,
    pub meaning: f32,
    pub date: f32,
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
    weights: &'a RankingWeights,
    pub bm25: Bm25<'a>,
    /// The BM25 scores, indexed by part and then by document.
    words: Vec<Vec<f32>>,
    /// For each part, the alternatives of a boolean query.
    required: Vec<Vec<Alternative<'a>>>,
    pub similarities: Option<Similarities<'a>>,
    scale: Scale,
}

/// The factors that normalize word scores and similarities against the best match of each kind.
#[derive(Clone, Copy, Default)]
struct Scale {
    words: f32,
    mean_similarity: f32,
    meaning: f32,
    trusts_meaning: bool,
}

impl Scale {
    fn scale_similarity(self, similarity: f32) -> f32 {
        (similarity - self.mean_similarity).max(0.0) * self.meaning
    }
}

impl<'a> Scorer<'a> {
    pub fn new(searcher: &'a Searcher<'a>, query: &'a Query) -> Self {
        let weights = &query.weights.ranking;
        let bm25 = Bm25::new(searcher, query);
        let parts = 0..searcher.parts.len();
        let mut words: Vec<Vec<f32>> = parts.clone().map(|part| bm25.scores(part)).collect();
        if query.matches_all {
            for scores in words.iter_mut() {
                scores.fill(1.0);
            }
        }
        let alternatives = |part: usize| {
            let postings_of = |term: &String| match query.terms.binary_search(term) {
                Ok(scored) => bm25.terms[scored].by_part[part].clone(),
                Err(_) => searcher.parts[part].segment.postings(term).into(),
            };
            query.required.iter().map(|it| Alternative::new(it, postings_of)).collect()
        };
        let required = parts.map(alternatives).collect();
        let similarities = query.embedding.as_ref().map(|it| Similarities::measure(searcher, it, weights));
        let unscaled =
            Self { searcher, query, weights, bm25, words, required, similarities, scale: Scale::default() };
        Self { scale: unscaled.fit_scale(), ..unscaled }
    }

    fn fit_scale(&self) -> Scale {
        let weights = self.weights;
        let (best_words, best_by_words) = self.max_among_matches(&self.words);
        let words = if best_words > 0.0 { 1.0 / best_words } else { 0.0 };
        let Some(similarities) = self.similarities.as_ref().filter(|it| it.has_any()) else {
            return Scale { words, ..Scale::default() };
        };
        // A few words may not show their language, but the memory that they match best does.
        let language = self.query.language.or_else(|| self.searcher.doc_values(best_by_words?).language);
        let trusts_meaning = language.is_none_or(|it| !similarities.embedding.unread_languages.contains(&it));
        let clarity =
            best_words / (weights.clear_word_share * self.bm25.ideal_score()).max(f32::MIN_POSITIVE);
        let (best_meaning, _) = self.max_among_matches(&similarities.measured);
        let mean_similarity = similarities.smoothed_mean().clamp(0.0, 0.75 * best_meaning);
        let meaning = weights.meaning / (best_meaning.max(weights.clear_similarity) - mean_similarity);
        if trusts_meaning {
            let words = words * clarity.min(1.0).powf(weights.unclear_word_power);
            Scale { words, mean_similarity, meaning, trusts_meaning }
        } else {
            Scale { words, mean_similarity, meaning: meaning * weights.meaning_when_unread, trusts_meaning }
        }
    }

    /// Whether there are vectors to compare, in a language that the model reads.
    pub fn trusts_meaning(&self) -> bool {
        self.scale.trusts_meaning
    }

    /// Returns the highest of the given values among matching documents, and the document that has it.
    fn max_among_matches(&self, values_by_part: &[Vec<f32>]) -> (f32, Option<DocAddress>) {
        let mut best = (0.0, None);
        for_each_at_least(values_by_part, f32::MIN_POSITIVE, |address, value| {
            self.unscaled_score(address)?;
            // Ties go by language, so that the result does not depend on the order of the documents.
            let language = |address| self.searcher.doc_values(address).language;
            if value > best.0 || best.1.is_some_and(|other| language(address) < language(other)) {
                best = (value, Some(address));
            }
            Some(value)
        });
        best
    }

    fn unscaled_score(&self, address @ DocAddress { part, doc }: DocAddress) -> Option<Match> {
        let required = &self.required[part];
        let has_required = || required.is_empty() || required.iter().any(|it| it.holds_for(doc));
        if !(self.searcher.parts[part].allows(doc) && has_required()) {
            return None;
        }
        let words = self.words[part][doc];
        let period = &self.query.period;
        let meaning = self.similarities.as_ref().map_or(0.0, |similarities| similarities.get(address));
        let date = period.closeness_of(self.searcher.doc_values(address));
        (words > 0.0 || meaning >= self.weights.min_similarity || (date == 1.0 && period.is_short()))
            .then_some(Match { words, meaning, date })
    }

    fn scaled(&self, Match { words, meaning, date }: Match) -> Match {
        Match {
            words: words * self.scale.words,
            meaning: self.scale.scale_similarity(meaning),
            date: date * self.weights.date,
        }
    }

    /// Returns a document's normalized scores, or `None` if it does not match or the filter excludes it.
    pub fn score(&self, address: DocAddress) -> Option<Match> {
        let mut found = self.scaled(self.unscaled_score(address)?);
        if self.searcher.session(address).is_some() {
            let words = f32::from(self.searcher.segment(address).docs[address.doc].length.max(1));
            found.meaning *=
                self.weights.meaning_of_turns.min(1.0) * words / (words + self.weights.short_turn_words);
        }
        Some(found).filter(|found| found.strength() > 0.0)
    }

    pub fn strength(&self, address: DocAddress) -> f32 {
        self.score(address).map_or(0.0, |found| found.strength())
    }

    /// Returns an upper bound on the strength of each document of a part, times `factor`. This reads no doc
    /// values, so it is much faster than [`Self::score`]. For a document that missed the vector shortlist, the
    /// similarity is an estimate.
    pub fn upper_bounds(&self, part: usize, factor: f32) -> Vec<f32> {
        let date =
            self.query.period.closeness_upper_bound(self.searcher.parts[part].segment.days.iter().copied());
        let upper_bound =
            |words: f32, meaning: f32| factor * self.scaled(Match { words, meaning, date }).strength();
        let Some(similarities) = &self.similarities else {
            return self.words[part].iter().map(|words| upper_bound(*words, 0.0)).collect();
        };
        let estimate = similarities.estimates[part];
        let with_meaning = |(words, measured): (&f32, &f32)| {
            upper_bound(*words, if (*measured == 0.0) & (*words > 0.0) { estimate } else { *measured })
        };
        self.words[part].iter().zip(&similarities.measured[part]).map(with_meaning).collect()
    }

    /// Returns each query term's contribution to a document's [`Match::words`].
    pub fn term_scores(&self, address: DocAddress) -> Vec<f32> {
        self.bm25.term_scores(address).into_iter().map(|score| score * self.scale.words).collect()
    }
}
