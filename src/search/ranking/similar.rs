//! Which memories resemble a given one, and which have no vectors to tell by.

use ai_memory_core::model::Space;

use super::reach::{Place, Reach};
use super::similarity::Scan;
use crate::index::view::View;
use crate::text::analyser;
use crate::{Filter, Meaning};

/// A memory's id, and how similar it is from 0 to 1.
pub type Resemblance = (String, f32);

/// The most similar as wholes, and how many were compared.
pub fn by_meaning(
    view: &View,
    filter: &Filter,
    meaning: &Meaning,
    limit: usize,
) -> (Vec<Resemblance>, usize) {
    let reach = Reach::new(view, filter);
    let (scan, mut compared) = (Scan::new(&reach, meaning), Vec::new());
    for (number, part) in reach.parts.iter().enumerate() {
        let vectors = part.segment.vectors(meaning.space);
        let docs = scan.shortlist(part).unwrap_or_else(|| part.admitted().collect());
        compared.extend(docs.into_iter().filter_map(|doc| {
            let similarity = meaning.vector.products(vectors(doc)).next()?;
            Some((Place { part: number, doc }, similarity.clamp(0.0, 1.0)))
        }));
    }
    let count = compared.len();
    (best(&reach, compared, limit), count)
}

/// Those whose titles share at least `least` of the two titles' terms.
pub fn by_title(view: &View, filter: &Filter, title: &str, least: f32, limit: usize) -> Vec<Resemblance> {
    let (reach, terms) = (Reach::new(view, filter), analyser::substance(title));
    let mut similar = Vec::new();
    for (number, part) in reach.parts.iter().enumerate() {
        let mut shared = vec![0u16; part.segment.docs.len()];
        let postings = terms.iter().flat_map(|term| part.segment.postings(term));
        postings.filter(|posting| posting.is_in_title()).for_each(|posting| shared[posting.doc()] += 1);
        for (doc, shared) in shared.into_iter().enumerate().filter(|(_, shared)| *shared > 0) {
            let overlap = jaccard(shared.into(), terms.len(), part.segment.traits[doc].title_terms.into());
            if overlap >= least && part.admits(doc) {
                similar.push((Place { part: number, doc }, overlap));
            }
        }
    }
    best(&reach, similar, limit)
}

/// The share of their terms that two texts have in common.
pub fn overlap(left: &str, right: &str) -> f32 {
    let (left, right) = (analyser::substance(left), analyser::substance(right));
    jaccard(left.intersection(&right).count(), left.len(), right.len())
}

/// The ids of the first `limit` that have no vectors in this space, and how many there are.
pub fn unembedded(
    view: &View,
    filter: &Filter,
    (space, ceiling): (Space, ai_memory_core::model::Classification),
    limit: usize,
) -> (Vec<String>, usize) {
    let reach = Reach::new(view, filter);
    let mut bare = reach.parts.iter().flat_map(|part| {
        let may_be_read = move |doc: usize| {
            part.segment.shelves[part.segment.docs[doc].shelf as usize].audience.classification <= ceiling
        };
        let docs = part
            .segment
            .unembedded(space)
            .into_iter()
            .filter(move |doc| part.admits(*doc) && may_be_read(*doc));
        docs.map(|doc| part.segment.id(doc))
    });
    let ids: Vec<String> = bare.by_ref().take(limit).map(Into::into).collect();
    let count = ids.len() + bare.count();
    (ids, count)
}

fn jaccard(shared: usize, left: usize, right: usize) -> f32 {
    shared as f32 / (left + right).saturating_sub(shared).max(shared).max(1) as f32
}

fn best(reach: &Reach, mut scored: Vec<(Place, f32)>, limit: usize) -> Vec<Resemblance> {
    let closest_first = |a: &(Place, f32), b: &(Place, f32)| {
        b.1.total_cmp(&a.1).then_with(|| reach.id(a.0).cmp(reach.id(b.0)))
    };
    if limit < scored.len() {
        scored.select_nth_unstable_by(limit, closest_first);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(closest_first);
    scored.into_iter().map(|(place, similarity)| (reach.id(place).to_owned(), similarity)).collect()
}
