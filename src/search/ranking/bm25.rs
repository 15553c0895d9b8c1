//! BM25 over the memories that a query can reach.
//!
//! Its statistics count those memories alone. A score therefore reveals nothing of hidden rows,
//! and a word that fills one namespace is still rare in another.

use super::query::Query;
use super::reach::{Place, Reach};
use crate::index::segment::{Posting, posting_of};

/// Memories are short, so repeats and length say less than they do in the usual 1.2 and 0.75.
const K1: f32 = 0.9;
const B: f32 = 0.3;
/// In a long query, all that was pasted weighs about as much as so many words of the question.
const PASTED_TERMS: f32 = 8.0;

pub struct Bm25<'a> {
    reach: &'a Reach<'a>,
    /// For each part, each term's postings.
    postings: Vec<Vec<&'a [Posting]>>,
    rarities: Vec<f32>,
    length_cost: f32,
}

/// For every document of a part, whether or not it is within bounds.
pub struct WordScores {
    pub sums: Vec<f32>,
    pub are_in_title: Vec<bool>,
}

impl<'a> Bm25<'a> {
    pub fn new(reach: &'a Reach<'a>, Query { terms, emphasised, .. }: &Query) -> Self {
        let totals = reach.totals();
        let postings: Vec<Vec<&[Posting]>> = reach
            .parts
            .iter()
            .map(|part| terms.iter().map(|term| part.segment.postings(term)).collect())
            .collect();
        let rarity = |term: usize| {
            let counts = reach.parts.iter().zip(&postings).map(|(part, postings)| part.count(postings[term]));
            let having = counts.sum::<usize>() as f32;
            (1.0 + (totals.docs as f32 - having + 0.5) / (having + 0.5)).ln()
        };
        let pasted_weight =
            if emphasised.is_empty() { 1.0 } else { (PASTED_TERMS / terms.len() as f32).min(1.0) };
        let weight =
            |term: usize| if emphasised.binary_search(&terms[term]).is_ok() { 1.0 } else { pasted_weight };
        let rarities = (0..terms.len()).map(|term| weight(term) * rarity(term)).collect();
        Self {
            reach,
            postings,
            rarities,
            length_cost: K1 * B * totals.docs as f32 / totals.length.max(1) as f32,
        }
    }

    /// What a memory of ordinary length would score with every term once.
    pub fn ideal(&self) -> f32 {
        self.rarities.iter().sum()
    }

    pub fn scores(&self, part: usize) -> WordScores {
        let docs = &self.reach.parts[part].segment.docs;
        let (mut sums, mut are_in_title) = (vec![0.0; docs.len()], vec![false; docs.len()]);
        for (postings, &rarity) in self.postings[part].iter().zip(&self.rarities) {
            for posting in *postings {
                sums[posting.doc()] += rarity * self.saturation(*posting, docs[posting.doc()].length);
                are_in_title[posting.doc()] |= posting.is_in_title();
            }
        }
        WordScores { sums, are_in_title }
    }

    /// What each term adds to one document's score.
    pub fn by_term(&self, place: Place) -> Vec<f32> {
        let length = self.reach.segment(place).docs[place.doc].length;
        let score = |(postings, rarity): (&&[Posting], &f32)| {
            posting_of(postings, place.doc).map_or(0.0, |posting| rarity * self.saturation(posting, length))
        };
        self.postings[place.part].iter().zip(&self.rarities).map(score).collect()
    }

    fn saturation(&self, posting: Posting, length: u32) -> f32 {
        let count = f32::from(posting.count());
        count * (K1 + 1.0) / (count + K1 * (1.0 - B) + self.length_cost * length as f32)
    }
}
