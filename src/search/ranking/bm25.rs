//! BM25 over the memories that are visible to a query.
//!
//! The statistics count only those memories. A score therefore reveals nothing about hidden memories, and a
//! word that is common in one namespace is still rare in another.

use super::query::Query;
use super::searcher::{DocAddress, Searcher};
use crate::index::segment::{Posting, find_posting};

/// The BM25 parameters. They are below the usual 1.2 and 0.75 because memories are short, so term frequency
/// and length say less.
const K1: f32 = 0.9;
const B: f32 = 0.3;
/// In a query with pasted text, the pasted terms together weigh about as much as this many terms of the
/// question.
const PASTED_TERMS: f32 = 8.0;

pub struct Bm25<'a> {
    searcher: &'a Searcher<'a>,
    /// The postings of each query term, indexed by part and then by term.
    postings: Vec<Vec<&'a [Posting]>>,
    idfs: Vec<f32>,
    length_norm: f32,
}

/// The BM25 results for every document of a part, including documents that the filter excludes.
pub struct WordScores {
    pub sums: Vec<f32>,
    pub are_in_title: Vec<bool>,
}

impl<'a> Bm25<'a> {
    pub fn new(searcher: &'a Searcher<'a>, Query { terms, gist_terms, .. }: &Query) -> Self {
        let totals = searcher.totals();
        let postings: Vec<Vec<&[Posting]>> = searcher
            .parts
            .iter()
            .map(|part| terms.iter().map(|term| part.segment.postings(term)).collect())
            .collect();
        let idf = |term: usize| {
            let counts =
                searcher.parts.iter().zip(&postings).map(|(part, postings)| part.doc_freq(postings[term]));
            let doc_freq = counts.sum::<usize>() as f32;
            (1.0 + (totals.docs as f32 - doc_freq + 0.5) / (doc_freq + 0.5)).ln()
        };
        let pasted_weight =
            if gist_terms.is_empty() { 1.0 } else { (PASTED_TERMS / terms.len() as f32).min(1.0) };
        let weight =
            |term: usize| if gist_terms.binary_search(&terms[term]).is_ok() { 1.0 } else { pasted_weight };
        let idfs = (0..terms.len()).map(|term| weight(term) * idf(term)).collect();
        Self {
            searcher,
            postings,
            idfs,
            length_norm: K1 * B * totals.docs as f32 / totals.length.max(1) as f32,
        }
    }

    /// Returns the score of a memory of average length that contains every query term once.
    pub fn ideal_score(&self) -> f32 {
        self.idfs.iter().sum()
    }

    pub fn scores(&self, part: usize) -> WordScores {
        let docs = &self.searcher.parts[part].segment.docs;
        let mut sums = vec![0.0; docs.len()];
        let mut are_in_title = vec![false; docs.len()];
        for (postings, &idf) in self.postings[part].iter().zip(&self.idfs) {
            for posting in *postings {
                sums[posting.doc()] += idf * self.saturation(*posting, docs[posting.doc()].length);
                are_in_title[posting.doc()] |= posting.is_in_title();
            }
        }
        WordScores { sums, are_in_title }
    }

    /// Returns each query term's contribution to one document's score.
    pub fn term_scores(&self, address: DocAddress) -> Vec<f32> {
        let length = self.searcher.segment(address).docs[address.doc].length;
        let score = |(postings, idf): (&&[Posting], &f32)| {
            find_posting(postings, address.doc).map_or(0.0, |posting| idf * self.saturation(posting, length))
        };
        self.postings[address.part].iter().zip(&self.idfs).map(score).collect()
    }

    fn saturation(&self, posting: Posting, length: u32) -> f32 {
        let count = f32::from(posting.count());
        count * (K1 + 1.0) / (count + K1 * (1.0 - B) + self.length_norm * length as f32)
    }
}
