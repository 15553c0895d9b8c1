//! BM25 over the memories that a query can reach.
//!
//! Its statistics count those memories alone. A score therefore reveals nothing of hidden rows,
//! and a word that fills one namespace is still rare in another.

use super::analyser::Word;
use super::segment::{Posting, Segment, has_doc};
use super::view::{Part, View};
use super::{Filter, Query};

/// Memories are short, so repeats and length say less than they do in the usual 1.2 and 0.75.
const K1: f32 = 0.9;
const B: f32 = 0.3;

/// A part of the index as one query sees it.
pub struct Reach<'a> {
    pub part: &'a Part,
    shelf_weights: Vec<f32>,
    is_whole: bool,
}

impl<'a> Reach<'a> {
    /// The parts that have anything within bounds.
    pub fn of(view: &'a View, filter: &Filter) -> Vec<Self> {
        let reach = |part: &'a Part| {
            let shelf_weights: Vec<f32> =
                part.segment.shelves.iter().map(|shelf| filter.weight(shelf)).collect();
            let open = shelf_weights.iter().filter(|weight| **weight > 0.0).count();
            (open > 0).then_some(Self {
                part,
                is_whole: open == shelf_weights.len() && part.mask.is_empty(),
                shelf_weights,
            })
        };
        view.parts.iter().filter_map(reach).collect()
    }

    /// 0 for a document that is replaced or out of bounds.
    pub fn weight(&self, doc: usize) -> f32 {
        if self.part.mask.is_live(doc) {
            self.shelf_weights[self.part.segment.docs[doc].shelf as usize]
        } else {
            0.0
        }
    }

    fn count(&self, postings: &[Posting]) -> usize {
        if self.is_whole {
            postings.len()
        } else {
            postings.iter().filter(|posting| self.weight(posting.doc()) > 0.0).count()
        }
    }
}

/// A document that answers the query and passes the filter.
#[derive(Clone, Copy)]
pub struct Match {
    /// An index into the query's reaches.
    pub reach: u32,
    pub doc: u32,
    pub relevance: f32,
}

pub fn matches(reaches: &[Reach], query: &Query, filter: &Filter) -> Vec<Match> {
    let (mut docs, mut length) = (0, 0);
    for reach in reaches {
        for (totals, _) in
            reach.part.mask.shelves.iter().zip(&reach.shelf_weights).filter(|(_, weight)| **weight > 0.0)
        {
            docs += totals.docs;
            length += totals.length;
        }
    }
    let length_cost = K1 * B * docs as f32 / length.max(1) as f32;
    let rarity = |term: &String| {
        let having =
            reaches.iter().map(|reach| reach.count(reach.part.segment.postings(term))).sum::<usize>() as f32;
        (1.0 + (docs as f32 - having + 0.5) / (having + 0.5)).ln()
    };
    let rarities: Vec<f32> = query.terms.iter().map(rarity).collect();

    let mut matches = Vec::new();
    for (number, reach) in reaches.iter().enumerate() {
        let segment = &*reach.part.segment;
        let mut scores = vec![f32::from(query.matches_all); segment.docs.len()];
        let mut touched: Vec<usize> =
            if query.matches_all { (0..scores.len()).collect() } else { Vec::new() };
        for (term, rarity) in query.terms.iter().zip(&rarities) {
            for posting in segment.postings(term) {
                let (doc, count) = (posting.doc(), f32::from(posting.count()));
                if scores[doc] == 0.0 {
                    touched.push(doc);
                }
                let saturation = count + K1 * (1.0 - B) + length_cost * segment.docs[doc].length as f32;
                scores[doc] += rarity * count * (K1 + 1.0) / saturation;
            }
        }
        let (passes, has_required) = (filter.sieve(segment), has_all(segment, &query.required));
        for doc in touched {
            let relevance = scores[doc] * reach.weight(doc);
            if relevance > 0.0 && has_required(doc) && passes(doc) {
                matches.push(Match { reach: number as u32, doc: doc as u32, relevance });
            }
        }
    }
    matches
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
