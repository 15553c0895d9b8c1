//! How similar the memories in reach are to a meaning. Where they are too many to compare one by
//! one, their sketches say which to compare.

use std::sync::Arc;

use ai_memory_core::error::Result;

use super::reach::{Place, Reach, ReachedPart};
use crate::index::view::Part;
use crate::{Filter, Meaning, View};

/// Each passage is another chance of a lucky match.
const COST_OF_PASSAGES: f32 = 0.01;
/// A few memories say little about the usual similarity, so it is pulled toward 0 as by so many more.
const PRIOR_MEMORIES: f32 = 10.0;
/// Similarities are summed as integers, so that the order of the parts cannot change the sum.
const UNITS: f32 = 1e6;
/// A shortlist has one in so many of a segment's memories, and no fewer than the next.
const SHORTLISTED: usize = 128;
const MIN_SHORTLIST: usize = 256;
/// Beside a shortlist, one memory in so many is compared, to learn the usual similarity.
const SAMPLED: usize = 256;

/// Makes any sketches that a scan would want, and that would hold up a thread which serves requests.
pub async fn prepare_scan(view: &Arc<View>, filter: &Filter, meaning: Option<&Meaning>) -> Result<()> {
    const SKETCHED_IN_NO_TIME: usize = 2048;
    let Some(meaning) = meaning else { return Ok(()) };
    let is_due = |part: &Part| {
        part.segment.docs.len() > SKETCHED_IN_NO_TIME
            && part.segment.columns.get(&meaning.space).is_some_and(|column| !column.is_sketched())
    };
    if !view.parts.iter().any(is_due) || Scan::new(&Reach::new(view, filter), meaning).is_exact {
        return Ok(());
    }
    let (view, meaning) = (view.clone(), meaning.clone());
    let sketch_all = move || {
        for column in view.parts.iter().filter_map(|part| part.segment.columns.get(&meaning.space)) {
            column.sketches(&meaning.vector);
        }
    };
    Ok(tokio::task::spawn_blocking(sketch_all).await?)
}

/// Chooses which memories to compare.
pub struct Scan<'a> {
    meaning: &'a Meaning,
    is_exact: bool,
}

impl<'a> Scan<'a> {
    pub fn new(reach: &Reach, meaning: &'a Meaning) -> Self {
        Self { meaning, is_exact: reach.totals().docs <= meaning.max_exact_scan as u64 }
    }

    /// `None` if all that the part admits are to be compared.
    pub fn shortlist(&self, part: &ReachedPart) -> Option<Vec<usize>> {
        let column = part.segment.columns.get(&self.meaning.space).filter(|_| !self.is_exact)?;
        let count = (part.segment.docs.len() / SHORTLISTED).max(MIN_SHORTLIST);
        column.nearest(&self.meaning.vector, count, |doc| part.admits(doc))
    }
}

pub struct Similarities<'a> {
    reach: &'a Reach<'a>,
    meaning: &'a Meaning,
    /// By part and document. It is 0 for one that was not compared.
    pub measured: Vec<Vec<f32>>,
    /// By part, what one that missed the shortlist is taken to reach at most: the shortlist's mean.
    pub presumed: Vec<f32>,
    count: usize,
    units: i64,
}

impl<'a> Similarities<'a> {
    pub fn measure(reach: &'a Reach<'a>, meaning: &'a Meaning) -> Self {
        let scan = Scan::new(reach, meaning);
        let mut all = Self { reach, meaning, measured: Vec::new(), presumed: Vec::new(), count: 0, units: 0 };
        for part in &reach.parts {
            let (mut measured, mut presumed) = (vec![0.0; part.segment.docs.len()], 0.0);
            let vectors = part.segment.vectors(meaning.space);
            let mut compare = |doc: usize| {
                similarity(meaning, vectors(doc)).inspect(|similarity| measured[doc] = *similarity)
            };
            if let Some(docs) = scan.shortlist(part) {
                presumed = docs.iter().filter_map(|doc| compare(*doc)).sum::<f32>() / docs.len() as f32;
                let sample = (0..part.segment.docs.len()).step_by(SAMPLED).filter(|doc| part.admits(*doc));
                sample.filter_map(compare).for_each(|similarity| all.tally(similarity, SAMPLED));
            } else {
                part.admitted().filter_map(compare).for_each(|similarity| all.tally(similarity, 1));
            }
            all.measured.push(measured);
            all.presumed.push(presumed);
        }
        all
    }

    fn tally(&mut self, similarity: f32, times: usize) {
        self.count += times;
        self.units += (similarity * UNITS) as i64 * times as i64;
    }

    /// Whether any memory in reach has been embedded.
    pub fn are_any(&self) -> bool {
        self.count > 0 || self.presumed.iter().any(|presumed| *presumed != 0.0)
    }

    pub fn usual(&self) -> f32 {
        self.units as f32 / UNITS / (self.count as f32 + PRIOR_MEMORIES)
    }

    /// Exact, whether or not it was shortlisted. It is 0 for a memory that has not been embedded.
    pub fn of(&self, place: Place) -> f32 {
        match self.measured[place.part][place.doc] {
            0.0 => {
                let vectors = self.reach.segment(place).vectors(self.meaning.space);
                similarity(self.meaning, vectors(place.doc)).unwrap_or(0.0)
            }
            measured => measured,
        }
    }
}

/// That of the closest passage, or `None` if the memory has not been embedded.
fn similarity(meaning: &Meaning, vectors: &[u8]) -> Option<f32> {
    let products = meaning.vector.products(vectors);
    let count = products.len();
    let best = products.reduce(f32::max)?;
    Some(if count == 1 { best } else { best - COST_OF_PASSAGES * (count as f32).ln() })
}
