//! Detects that a newer memory replaces an older one, although no link says so.
//!
//! The result is a hint. It reorders and marks hits, and never hides or changes a memory. The index picks a few
//! candidates for each hit, and a classifier judges each pair from the two texts.

pub(crate) mod cues;
mod pairs;
mod signs;
mod statement;

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::Memory;

pub use pairs::Pair;
use pairs::PairFinder;
pub use signs::{ChangeClassifier, ChangeSigns};

use crate::ranking::searcher::{DocAddress, Searcher};
use crate::weights::{ByMeans, Weights};
use crate::{Filter, Hit, LoadedHit, Query, QueryEmbedding, View, put_successors_first, rank};

/// A replacement that joins the hits is checked in its turn, since the fact may have changed again.
const ROUNDS: usize = 2;
/// Only this many hits are checked, which is all that a recall returns.
const MAX_CHECKED_HITS: usize = 50;
/// How many of the closest memories, by words and by meaning, a new memory is compared with.
pub const MAX_COMPARED_WHEN_STORED: usize = 6;

/// How a pair of memories was judged.
pub struct Verdict {
    pub older_id: String,
    pub newer_id: String,
    pub signs: ChangeSigns,
    pub has_meaning: bool,
    pub probability: f32,
    pub replaces: bool,
}

impl Verdict {
    fn on(pair: &Pair, newer: &Memory, classifiers: &ByMeans<ChangeClassifier>, is_flagged: bool) -> Self {
        let signs = pair.signs(newer.fields());
        let classifier = classifiers.choose(pair.has_meaning);
        let probability = classifier.probability(signs, is_flagged);
        Self {
            older_id: pair.older_id.clone(),
            newer_id: pair.newer_id.clone(),
            signs,
            has_meaning: pair.has_meaning,
            probability,
            replaces: probability >= classifier.threshold,
        }
    }
}

/// The candidates of a ranking, among which replacements are sought.
pub struct Pool(pub(crate) Vec<DocAddress>);

/// One recall, whose hits are to be checked.
#[derive(Clone, Copy)]
pub struct Recall<'a> {
    pub view: &'a View,
    pub query: &'a Query,
    pub filter: &'a Filter,
    pub pool: &'a Pool,
}

impl Recall<'_> {
    /// Marks each hit that a newer memory seems to replace, and puts that memory before it unless the question
    /// is about the past. `load` loads memories that are not among the hits. The list may grow.
    pub async fn put_replacements_first<F: Future<Output = Result<Vec<LoadedHit>>>>(
        self,
        found: &mut Vec<LoadedHit>,
        load: impl Fn(Vec<Hit>) -> F,
    ) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::new();
        let mut checked = 0;
        for _ in 0..ROUNDS {
            let (pairs, missing) = self.pairs(found, checked);
            checked = found.len();
            let mut others = if missing.is_empty() { Vec::new() } else { load(missing).await? };
            for pair in pairs {
                let position =
                    |hits: &[LoadedHit], id: &String| hits.iter().position(|it| it.memory.id == *id);
                let newer = found.iter().chain(&others).find(|it| it.memory.id == pair.newer_id);
                let Some((newer, older)) = newer.zip(position(found, &pair.older_id)) else { continue };
                // The parts of one document were written together, however alike they are.
                let [one, other] = [newer, &found[older]].map(|it| it.memory.fields());
                if one.is_part_of_a_document() && one.source_uri == other.source_uri {
                    continue;
                }
                let is_flagged = found[older].hit.is_stale_or_wrong;
                let verdict = Verdict::on(&pair, &newer.memory, &self.query.weights.replaces_hit, is_flagged);
                if verdict.replaces {
                    found[older].hit.possibly_outdated_by.push(pair.newer_id.clone());
                    if !self.query.is_about_the_past {
                        found.extend(others.extract_if(.., |it| it.memory.id == pair.newer_id));
                    }
                    if let Some(newer) = position(found, &pair.newer_id) {
                        self.pass_on_relevance(found, [older, newer], verdict.probability);
                    }
                }
                verdicts.push(verdict);
            }
        }
        self.reorder(found);
        Ok(verdicts)
    }

    /// Returns the pairs for the hits from `first` on, newest candidate first, and the candidates to load.
    fn pairs(&self, found: &[LoadedHit], first: usize) -> (Vec<Pair>, Vec<Hit>) {
        let searcher = &Searcher::new(self.view, self.filter);
        let finder = PairFinder {
            searcher,
            question: Some(self.query),
            embedding: self.query.embedding.as_ref(),
            pool: &self.pool.0,
        };
        let mut pairs = Vec::from_iter(
            found[first..].iter().take(MAX_CHECKED_HITS).flat_map(|it| finder.pairs_for(&it.memory)),
        );
        pairs.sort_by_key(|pair| {
            let doc_values = searcher.doc_values(pair.newer);
            std::cmp::Reverse((doc_values.stated_at, doc_values.updated_at))
        });
        let mut known = HashSet::<&str>::from_iter(found.iter().map(|it| it.memory.id.as_str()));
        let missing = pairs.iter().filter(|pair| known.insert(&pair.newer_id));
        let missing = missing.map(|pair| Hit::unscored(searcher, self.query, pair.newer)).collect();
        (pairs, missing)
    }

    /// Passes relevance from the older memory of a pair to the newer, or back if the question is about the past.
    fn pass_on_relevance(&self, found: &mut [LoadedHit], [older, newer]: [usize; 2], probability: f32) {
        let [from, to] = if self.query.is_about_the_past { [newer, older] } else { [older, newer] };
        let relevance = found[from].hit.relevance.map(|it| it.passed_on(probability));
        found[to].hit.inherit(relevance);
    }

    fn reorder(&self, found: &mut Vec<LoadedHit>) {
        if self.query.is_about_the_past {
            for older in 0..found.len().min(MAX_CHECKED_HITS) {
                if let Some(newer) =
                    found.iter().position(|it| found[older].hit.superseded_by.contains(&it.hit.id))
                {
                    self.pass_on_relevance(found, [older, newer], 1.0);
                }
            }
            return;
        }
        // What replaced a memory with the feedback `stale` or `wrong` may be unknown, so every sound hit goes first.
        let is_sound = |hit: &&Hit| {
            !(hit.is_weak() || hit.is_stale_or_wrong || hit.is_a_copy) && hit.superseded_by.is_empty()
        };
        let sound = Vec::from_iter(found.iter().map(|it| &it.hit).filter(is_sound).map(|hit| hit.id.clone()));
        for LoadedHit { hit, .. } in found.iter_mut() {
            hit.ranks_after.extend(hit.possibly_outdated_by.iter().cloned());
            hit.ranks_after.extend(sound.iter().filter(|_| hit.is_stale_or_wrong).cloned());
        }
        *found = put_successors_first(std::mem::take(found), |found| &mut found.hit);
    }
}

/// Returns the ids of the memories that share the most with a new one's words.
pub fn closest_by_words(view: &View, filter: &Filter, new: &Memory) -> Vec<String> {
    let fields = new.fields();
    let opening = ai_memory_core::model::truncate_bytes(&fields.content, 1000);
    let query = Query::any_word(&format!("{}\n{opening}", fields.title));
    rank(view, &query, filter, MAX_COMPARED_WHEN_STORED + 1).hits.into_iter().map(|hit| hit.id).collect()
}

/// Judges whether a memory that was just stored replaces each of the memories closest to it, likeliest first.
pub fn judge_stored(
    view: &View,
    filter: &Filter,
    (new, embedding): (&Memory, Option<&QueryEmbedding>),
    closest: &[Memory],
    weights: &Weights,
) -> Vec<Verdict> {
    let searcher = &Searcher::new(view, filter);
    let pool = &Vec::from_iter(closest.iter().chain([new]).filter_map(|memory| searcher.find(&memory.id)));
    let finder = PairFinder { searcher, question: None, embedding, pool };
    let pairs =
        closest.iter().flat_map(|older| finder.pairs_for(older)).filter(|pair| pair.newer_id == new.id);
    let mut verdicts =
        Vec::from_iter(pairs.map(|pair| Verdict::on(&pair, new, &weights.replaces_stored, false)));
    verdicts.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    verdicts
}
