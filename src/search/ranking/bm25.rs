//! BM25F, with a title and a text as its fields, over the memories that are visible to a query.
//!
//! The statistics count only those memories. A score therefore reveals nothing about hidden memories, and a
//! word that is common in one namespace is still rare in another.

use super::query::Query;
use super::searcher::{DocAddress, Searcher};
use super::terms::{self, TermPostings};
use crate::index::segment::{Doc, Posting, find_posting};

pub struct Bm25<'a> {
    searcher: &'a Searcher<'a>,
    pub terms: Vec<TermPostings<'a>>,
    /// The weight of each term: its inverse document frequency, discounted if it was pasted.
    pub idfs: Vec<f32>,
    k1: f32,
    typo_weight: f32,
    text: Field,
    title: Field,
}

/// The length normalisation of one field: an occurrence counts `1 / (base + per_word * length)`.
struct Field {
    base: f32,
    per_word: f32,
}

impl Field {
    fn new(weight: f32, b: f32, mean_length: f32, length_offset: f32) -> Self {
        let per_word = b / (mean_length + length_offset).max(1.0) / weight;
        Self { base: (1.0 - b) / weight + per_word * length_offset, per_word }
    }

    fn occurrence(&self, length: u16) -> f32 {
        1.0 / (self.base + self.per_word * f32::from(length.max(1)))
    }
}

pub fn idf(docs: u64, doc_freq: usize) -> f32 {
    (1.0 + (docs as f32 - doc_freq as f32 + 0.5) / (doc_freq as f32 + 0.5)).ln()
}

impl<'a> Bm25<'a> {
    pub fn new(searcher: &'a Searcher<'a>, query: &Query) -> Self {
        let weights = &query.weights.ranking;
        let totals = searcher.totals();
        let terms = terms::look_up(searcher, query);
        let pasted_weight = (weights.pasted_words / terms.len() as f32).min(1.0);
        let weighted_idf = |(term, postings): (&String, &TermPostings)| {
            let is_pasted = !query.gist_terms.is_empty() && query.gist_terms.binary_search(term).is_err();
            idf(totals.docs, postings.doc_freq) * if is_pasted { pasted_weight } else { 1.0 }
        };
        let mean = |total: u64| total as f32 / totals.docs.max(1) as f32;
        Self {
            searcher,
            idfs: query.terms.iter().zip(&terms).map(weighted_idf).collect(),
            terms,
            k1: weights.k1,
            typo_weight: weights.typo,
            text: Field::new(1.0, weights.b, mean(totals.length), weights.length_offset),
            title: Field::new(weights.title, weights.title_b, mean(totals.title_length), 0.0),
        }
    }

    /// Returns the score of a memory of average length that contains every query term once.
    pub fn ideal_score(&self) -> f32 {
        self.idfs.iter().sum()
    }

    /// Returns the score of every document of a part, including those that the filter excludes.
    pub fn scores(&self, part: usize) -> Vec<f32> {
        let docs = &self.searcher.parts[part].segment.docs;
        let mut sums = vec![0.0; docs.len()];
        for (term, postings) in self.terms.iter().enumerate() {
            let weight = self.match_weight(term);
            for posting in postings.by_part[part].iter() {
                sums[posting.doc()] +=
                    weight * self.saturation(self.frequencies(*posting, docs[posting.doc()]));
            }
        }
        sums
    }

    /// Returns each query term's contribution to one document's score.
    pub fn term_scores(&self, address: DocAddress) -> Vec<f32> {
        let score = |(term, frequencies)| self.match_weight(term) * self.saturation(frequencies);
        self.frequencies_in(address).enumerate().map(score).collect()
    }

    /// Returns the share of a document's score that it would lose without its title.
    pub fn title_share(&self, address: DocAddress) -> f32 {
        let mut whole = f32::MIN_POSITIVE;
        let mut of_title = 0.0;
        for (term, [text, title]) in self.frequencies_in(address).enumerate() {
            whole += self.match_weight(term) * self.saturation([text, title]);
            of_title +=
                self.match_weight(term) * (self.saturation([text, title]) - self.saturation([text, 0.0]));
        }
        of_title / whole
    }

    /// Returns what a match of the term is worth, which is less than its idf if it had to be corrected.
    pub fn match_weight(&self, term: usize) -> f32 {
        self.idfs[term] * if self.terms[term].is_corrected { self.typo_weight } else { 1.0 }
    }

    fn frequencies_in(&self, address: DocAddress) -> impl Iterator<Item = [f32; 2]> {
        let doc = self.searcher.segment(address).docs[address.doc];
        self.terms.iter().map(move |postings| {
            find_posting(&postings.by_part[address.part], address.doc)
                .map_or([0.0; 2], |posting| self.frequencies(posting, doc))
        })
    }

    /// Returns a term's normalised frequency in the text and in the title.
    fn frequencies(&self, posting: Posting, doc: Doc) -> [f32; 2] {
        let in_text = posting.count() - u8::from(posting.is_in_title());
        let in_title = if posting.is_in_title() { self.title.occurrence(doc.title_length) } else { 0.0 };
        [f32::from(in_text) * self.text.occurrence(doc.length), in_title]
    }

    fn saturation(&self, [text, title]: [f32; 2]) -> f32 {
        (text + title) * (self.k1 + 1.0) / (text + title + self.k1)
    }
}
