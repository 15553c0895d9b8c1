//! Computes the similarity of the visible memories to a query's embedding. If there are too many for an exact
//! scan, their sketches select a shortlist to compare.

use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Space, Vectors};

use super::searcher::{DocAddress, PartSearcher, Searcher};
use crate::index::view::Part;
use crate::weights::RankingWeights;
use crate::{Filter, QueryEmbedding, View};

/// Smooths the mean similarity toward 0, as if this many more memories had a similarity of 0. The mean of
/// only a few memories is unreliable.
const PRIOR_MEMORIES: f32 = 10.0;
/// Similarities are summed as fixed-point integers with this scale, so that the sum does not depend on the
/// order of the parts.
const FIXED_POINT_SCALE: f32 = 1e6;
/// A shortlist holds one in this many of a segment's documents, but at least `MIN_SHORTLIST`.
const SHORTLIST_DIVISOR: usize = 128;
const MIN_SHORTLIST: usize = 256;
/// When a shortlist is used, one in this many documents is also compared, to estimate the mean similarity.
const SAMPLE_STEP: usize = 256;

/// Builds any missing sketches that a scan will need, on a blocking thread, so that building them does not
/// stall a thread that serves requests.
pub async fn prepare_scan(
    view: &Arc<View>,
    filter: &Filter,
    embedding: Option<&QueryEmbedding>,
) -> Result<()> {
    const SKETCHED_IN_NO_TIME: usize = 2048;
    let Some(embedding) = embedding else { return Ok(()) };
    let needs_sketches = |part: &Part| {
        part.segment.docs.len() > SKETCHED_IN_NO_TIME
            && part.segment.columns.get(&embedding.space).is_some_and(|column| !column.is_sketched())
    };
    if !view.parts.iter().any(needs_sketches) || Scan::new(&Searcher::new(view, filter), embedding).is_exact {
        return Ok(());
    }
    let view = view.clone();
    let embedding = embedding.clone();
    let sketch_all = move || {
        for column in view.parts.iter().filter_map(|part| part.segment.columns.get(&embedding.space)) {
            column.sketches(&embedding.vector);
        }
    };
    Ok(tokio::task::spawn_blocking(sketch_all).await?)
}

/// Chooses between comparing every memory's vectors and comparing only a shortlist.
pub struct Scan<'a> {
    embedding: &'a QueryEmbedding,
    is_exact: bool,
}

impl<'a> Scan<'a> {
    pub fn new(searcher: &Searcher, embedding: &'a QueryEmbedding) -> Self {
        Self { embedding, is_exact: searcher.totals().docs <= embedding.max_exact_scan as u64 }
    }

    /// Returns the documents of a part to compare, or `None` if all its allowed documents are to be compared.
    pub fn shortlist(&self, part: &PartSearcher) -> Option<Vec<usize>> {
        let column = part.segment.columns.get(&self.embedding.space).filter(|_| !self.is_exact)?;
        let count = (part.segment.docs.len() / SHORTLIST_DIVISOR).max(MIN_SHORTLIST);
        column.nearest(&self.embedding.vector, count, |doc| part.allows(doc))
    }
}

pub struct Similarities<'a> {
    searcher: &'a Searcher<'a>,
    pub embedding: &'a QueryEmbedding,
    weights: &'a RankingWeights,
    /// The similarities, indexed by part and then by document. A document that was not compared has 0.
    pub measured: Vec<Vec<f32>>,
    /// For each part, the assumed upper bound on the similarity of a document that missed the shortlist. It
    /// is the shortlist's mean.
    pub estimates: Vec<f32>,
    count: usize,
    fixed_point_sum: i64,
}

impl<'a> Similarities<'a> {
    pub fn measure(
        searcher: &'a Searcher<'a>,
        embedding: &'a QueryEmbedding,
        weights: &'a RankingWeights,
    ) -> Self {
        let scan = Scan::new(searcher, embedding);
        let mut all = Self {
            searcher,
            embedding,
            weights,
            measured: Vec::new(),
            estimates: Vec::new(),
            count: 0,
            fixed_point_sum: 0,
        };
        for part in &searcher.parts {
            let mut measured = vec![0.0; part.segment.docs.len()];
            let mut estimate = 0.0;
            let vectors = part.segment.vectors(embedding.space);
            let mut compare = |doc: usize| {
                similarity(embedding, vectors(doc), weights).inspect(|similarity| measured[doc] = *similarity)
            };
            if let Some(docs) = scan.shortlist(part) {
                estimate = docs.iter().filter_map(|doc| compare(*doc)).sum::<f32>() / docs.len() as f32;
                let sample =
                    (0..part.segment.docs.len()).step_by(SAMPLE_STEP).filter(|doc| part.allows(*doc));
                for similarity in sample.filter_map(compare) {
                    all.add_sample(similarity, SAMPLE_STEP);
                }
            } else {
                for similarity in part.allowed_docs().filter_map(compare) {
                    all.add_sample(similarity, 1);
                }
            }
            all.measured.push(measured);
            all.estimates.push(estimate);
        }
        all
    }

    fn add_sample(&mut self, similarity: f32, times: usize) {
        self.count += times;
        self.fixed_point_sum += (similarity * FIXED_POINT_SCALE) as i64 * times as i64;
    }

    /// Whether any visible memory has been embedded.
    pub fn has_any(&self) -> bool {
        self.count > 0 || self.estimates.iter().any(|estimate| *estimate != 0.0)
    }

    pub fn smoothed_mean(&self) -> f32 {
        self.fixed_point_sum as f32 / FIXED_POINT_SCALE / (self.count as f32 + PRIOR_MEMORIES)
    }

    /// Returns a document's exact similarity, computing it if the document was not shortlisted. It is 0 for a
    /// memory that has not been embedded.
    pub fn get(&self, address: DocAddress) -> f32 {
        match self.measured[address.part][address.doc] {
            0.0 => {
                let vectors = self.searcher.segment(address).vectors(self.embedding.space);
                similarity(self.embedding, vectors(address.doc), self.weights).unwrap_or(0.0)
            }
            measured => measured,
        }
    }
}

/// Returns a memory's similarity, or `None` if it has not been embedded. That of a long memory comes from its
/// closest sentence and from its whole text.
fn similarity(embedding: &QueryEmbedding, vectors: &[u8], weights: &RankingWeights) -> Option<f32> {
    let mut products = embedding.vector.dot_products(vectors);
    let count = products.len();
    let whole = products.next()?;
    let Some(closest) = products.reduce(f32::max) else { return Some(whole) };
    let best = closest.max(whole);
    let discount = weights.whole_text * (best - whole) + weights.sentence_penalty * (count as f32).ln();
    Some(best - discount.min(weights.max_length_discount * best.abs()))
}

/// Returns the vector of a document's whole text, in the space of `embedding`.
pub fn vector_of(searcher: &Searcher, embedding: &QueryEmbedding, address: DocAddress) -> Option<Vectors> {
    let bytes =
        searcher.segment(address).vectors(embedding.space)(address.doc).get(..embedding.vector.stride())?;
    Some(Vectors { dimension: embedding.vector.dimension, bytes: bytes.to_vec() })
}

/// Returns the similarity of a vector to a document's whole text, or 0 if that has not been embedded.
pub fn similarity_to(searcher: &Searcher, space: Space, vector: &Vectors, address: DocAddress) -> f32 {
    vector.dot_products(searcher.segment(address).vectors(space)(address.doc)).next().unwrap_or(0.0)
}
