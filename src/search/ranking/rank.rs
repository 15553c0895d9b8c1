//! The steps of a ranking: select the best matches, add the memories related to them, and order the result.

use std::collections::{HashMap, HashSet};

use super::formula::{Formula, MATCH_POINTS, Scored};
use super::hit::{Explanation, Hit, put_successors_first};
use super::neighbours::{self, Boosts, raise_to};
use super::relevance::{EvidenceGatherer, Relevance};
use super::searcher::{DocAddress, Searcher};
use super::{references, repeats, same_title, seeds};
use crate::index::view::View;
use crate::replacement::Pool;
use crate::text::names;
use crate::{Filter, Query};

/// How many of the best matches boost related memories. This exceeds the limit of any recall, so a shorter
/// result list is a prefix of a longer one.
const SEED_COUNT: usize = 64;
/// How many of the best hits have their references followed.
const LEADING_HITS: usize = 4;
const MAX_SUCCESSORS: usize = 256;
/// The most copies that are named on the hit that stands for them.
const MAX_LISTED_COPIES: usize = 16;

/// The result of a query.
pub struct Ranking {
    pub hits: Vec<Hit>,
    /// The best candidates, whether or not they are among the hits.
    pub pool: Pool,
}

/// Returns the `limit` best memories for a query, best first. A recall gets one more for each of them that has
/// the feedback `stale` or `wrong`, since the search for replacements then moves those down.
pub fn rank(view: &View, query: &Query, filter: &Filter, limit: usize) -> Ranking {
    let searcher = Searcher::new(view, filter);
    let formula = Formula::new(&searcher, query);
    let seeds = seeds::best_matches(&formula, limit.max(SEED_COUNT));
    let boosts = if query.is_recall {
        boost_related(&formula, &seeds)
    } else {
        seeds.into_iter().map(|address| (address, Boosts::default())).collect()
    };
    let mut ranking = score_all(&formula, &boosts);
    let best = ranking.first().map_or(1.0, |best| best.parts.total().max(f32::MIN_POSITIVE));
    for scored in &mut ranking {
        *scored = with_standing(&formula, *scored, best);
    }
    formula.sort(&mut ranking);
    let mut copies = HashMap::new();
    if query.is_recall {
        repeats::discount_turns(&searcher, formula.weights, &mut ranking);
        formula.sort(&mut ranking);
        copies = repeats::fold_copies(&searcher, &formula.scorer, &mut ranking);
    }
    let pool = Pool(ranking.iter().take(SEED_COUNT).map(|scored| scored.address).collect());
    let is_flagged = |it: &&Scored| query.is_recall && searcher.doc_values(it.address).is_stale_or_wrong;
    let limit = limit.saturating_add(ranking.iter().take(limit).filter(is_flagged).count());
    Ranking { hits: into_hits(&formula, ranking, copies, limit), pool }
}

/// Returns the boosts of the seeds, and of the memories that are related to them or that the query names.
fn boost_related(formula: &Formula, seeds: &[DocAddress]) -> HashMap<DocAddress, Boosts> {
    let Formula { searcher, query, weights, scorer, .. } = formula;
    let mut boosts = neighbours::compute_boosts(searcher, scorer, weights, seeds);
    for (address, certainty) in references::memories_about(searcher, weights, &query.names) {
        if scorer.score(address).is_some() {
            raise_to(&mut boosts.entry(address).or_default().is_named, certainty);
        }
    }

    let mut leaders = score_all(formula, &boosts);
    let mut texts = HashSet::new();
    leaders
        .retain(|it| texts.len() < LEADING_HITS && texts.insert(searcher.doc_values(it.address).text_hash));
    let best = leaders.first().map_or(0.0, |best| best.parts.total());
    let in_query = [&query.names[..], &names::words_as_names(&query.gist)].concat();
    for Scored { address, parts } in &leaders {
        let share = weights.named_by_hit * (parts.total() / best).powf(weights.named_by_hit_power);
        for (other, certainty) in references::referred_to_by(searcher, weights, *address, &in_query) {
            raise_to(&mut boosts.entry(other).or_default().entities, share * certainty * best);
        }
    }
    boosts
}

fn score_all(formula: &Formula, boosts: &HashMap<DocAddress, Boosts>) -> Vec<Scored> {
    let score = |(&address, &boosts)| Scored { address, parts: formula.parts(address, boosts) };
    let mut ranking = Vec::from_iter(boosts.iter().map(score));
    formula.sort(&mut ranking);
    ranking
}

/// Scales a score to the best one and adds the standing, so that the total is between 0 and 1.
fn with_standing(formula: &Formula, Scored { address, parts }: Scored, best: f32) -> Scored {
    let all_points = MATCH_POINTS + formula.max_standing();
    let scaled = parts.map(|part| part / best * MATCH_POINTS / all_points);
    Scored { address, parts: Explanation { standing: formula.standing(address) / all_points, ..scaled } }
}

/// Cuts the ranking to `limit`, with each memory's successors before it, even those that do not match.
fn into_hits(
    formula: &Formula,
    mut ranking: Vec<Scored>,
    copies: HashMap<DocAddress, Vec<DocAddress>>,
    limit: usize,
) -> Vec<Hit> {
    let Formula { searcher, query, scorer, .. } = formula;
    let best_few = &ranking[..ranking.len().min(SEED_COUNT)];
    let gatherer = query.is_recall.then(|| EvidenceGatherer::new(formula, best_few));
    let mut same_title = same_title::find_newer(searcher, scorer, best_few.iter().map(|it| it.address));
    let runners_up = ranking.split_off(limit.min(ranking.len()));
    let ids = |addresses: &[DocAddress]| addresses.iter().map(|it| searcher.id(*it).to_owned()).collect();

    let all_copies = HashSet::<&DocAddress>::from_iter(copies.values().flatten());
    let mut included: HashSet<DocAddress> = ranking.iter().map(|scored| scored.address).collect();
    let mut hits = Vec::new();
    let most = ranking.len() + MAX_SUCCESSORS;
    while let Some(&Scored { address, parts }) = ranking.get(hits.len()) {
        let may_go_first = |other: &DocAddress| searcher.may_replace(*other, address);
        let mut successors =
            if query.is_recall { neighbours::successors(searcher, address) } else { Vec::new() };
        successors.retain(may_go_first);
        // A link may say that the older memory supersedes the newer one with its title. The link then takes
        // precedence.
        let mut newer = same_title.remove(&address).unwrap_or_default();
        newer.retain(|newer| {
            let is_a_copy = searcher.doc_values(*newer).text_hash == searcher.doc_values(address).text_hash;
            may_go_first(newer) && !is_a_copy && !neighbours::successors(searcher, *newer).contains(&address)
        });
        let ahead = if query.is_about_the_past { Vec::new() } else { [&successors[..], &newer].concat() };
        for &successor in &ahead {
            if ranking.len() < most && included.insert(successor) {
                let unmatched = || {
                    with_standing(formula, Scored { address: successor, parts: Explanation::default() }, 1.0)
                };
                ranking.push(
                    runners_up.iter().find(|it| it.address == successor).copied().unwrap_or_else(unmatched),
                );
            }
        }
        let of_title = parts.words * scorer.bm25.title_share(address);
        hits.push(Hit {
            parts: Explanation { words: parts.words - of_title, title: parts.title + of_title, ..parts },
            relevance: gatherer
                .as_ref()
                .map(|it| Relevance::new(formula, it.evidence(Scored { address, parts }))),
            superseded_by: ids(&successors),
            ranks_after: ids(&ahead),
            copies: ids(copies.get(&address).map_or(&[], |all| &all[..all.len().min(MAX_LISTED_COPIES)])),
            is_a_copy: all_copies.contains(&address),
            ..Hit::unscored(searcher, query, address)
        });
    }
    let mut hits = put_successors_first(hits, |hit| hit);
    for older in (0..hits.len()).rev() {
        let (ahead, [hit, ..]) = hits.split_at_mut(older) else { continue };
        for id in &hit.superseded_by {
            if let Some(successor) = ahead.iter_mut().find(|it| it.id == *id) {
                successor.inherit(hit.relevance);
            }
        }
    }
    hits.truncate(limit);
    hits
}
