//! The final score: relevance, and five factors of a memory's standing.

use super::relevance::{Match, Reach, matches};
use super::segment::Traits;
use super::view::View;
use super::{Filter, Query};
use crate::model::{Tier, Time};

/// The best match earns this many points, against at most [`MAX_STANDING`]. So a popular memory
/// wins a near tie, but cannot pass an ordinary one that is a quarter more relevant.
const RELEVANCE_POINTS: f64 = 50.0;
const MAX_STANDING: f64 = 16.0;

pub struct Hit {
    pub id: String,
    /// From 0 to 1.
    pub score: f64,
}

/// The best `limit` memories, best first.
pub fn rank(view: &View, query: &Query, filter: &Filter, limit: usize) -> Vec<Hit> {
    let reaches = Reach::of(view, filter);
    let mut matches = matches(&reaches, query, filter);
    let best = matches.iter().map(|found| found.relevance).fold(0.0, f32::max);
    drop_hopeless(&mut matches, best, limit);

    let scored = matches.iter().map(|found| {
        let (segment, doc) = (&reaches[found.reach as usize].part.segment, found.doc as usize);
        let traits = &segment.traits[doc];
        let points =
            RELEVANCE_POINTS * f64::from(found.relevance / best) + standing(traits, query, filter.now);
        (points, traits.updated_at, segment, doc)
    });
    let mut scored: Vec<_> = scored.collect();
    let best_first =
        |a: &(f64, Time, _, usize), b: &(f64, Time, _, usize)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1));
    if limit < scored.len() {
        scored.select_nth_unstable_by(limit, best_first);
        scored.truncate(limit);
    }
    scored.sort_unstable_by(best_first);
    let hit = |(points, _, segment, doc): (f64, _, &std::sync::Arc<super::segment::Segment>, _)| Hit {
        id: segment.id(doc).to_owned(),
        score: points / (RELEVANCE_POINTS + MAX_STANDING),
    };
    scored.into_iter().map(hit).collect()
}

/// Drops the matches that no standing could lift among the best `limit`.
fn drop_hopeless(matches: &mut Vec<Match>, best: f32, limit: usize) {
    if limit < matches.len() {
        let (_, first_out, _) =
            matches.select_nth_unstable_by(limit, |a, b| b.relevance.total_cmp(&a.relevance));
        let floor = first_out.relevance - best * (MAX_STANDING / RELEVANCE_POINTS) as f32;
        matches.retain(|found| found.relevance >= floor);
    }
}

fn standing(traits: &Traits, query: &Query, now: Time) -> f64 {
    let is_recall = query.required.is_empty();
    let tier = match traits.tier {
        Tier::Long if is_recall => 3.0,
        Tier::Mid if is_recall => 1.0,
        _ => 0.0,
    };
    let recency = 1.0 / (1.0 + 0.1 * now.days_since(traits.updated_at).max(0.0));
    0.5 * f64::from(traits.priority)
        + 0.1 * f64::from(traits.accesses.min(50))
        + 2.0 * traits.confidence
        + tier
        + recency
}
