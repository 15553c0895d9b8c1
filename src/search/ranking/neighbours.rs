//! Boosts the memories that are related to the best matches by session, link or entity. An answer often lacks
//! the words of its question, which appear in the preceding turn or in a linked memory.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::scorer::Scorer;
use super::searcher::{DocAddress, Searcher};
use crate::index::segment::{Edge, Posting};
use crate::weights::RankingWeights;

const MAX_TURN_DISTANCE: usize = 2;
/// A match boosts at most this many linked memories, and this many memories about its entity. The newest are
/// chosen.
const MAX_RELATED: usize = 16;

/// The score that a memory gains from related matches, by kind of relation.
#[derive(Clone, Copy, Default)]
pub struct Boosts {
    pub session: f32,
    pub links: f32,
    pub entities: f32,
    /// How surely the query names this memory's subject, from 0 to 1.
    pub is_named: f32,
}

/// Returns the boosts of the `seeds` (the best matches) and of every memory related to them.
pub fn compute_boosts(
    searcher: &Searcher,
    scorer: &Scorer,
    weights: &RankingWeights,
    seeds: &[DocAddress],
) -> HashMap<DocAddress, Boosts> {
    let mut boosts: HashMap<DocAddress, Boosts> =
        seeds.iter().map(|address| (*address, Boosts::default())).collect();
    let mut best_in_session: HashMap<&str, f32> = HashMap::new();
    for &seed in seeds {
        let segment = searcher.segment(seed);
        let strength = scorer.strength(seed);
        let in_session = searcher.session(seed);
        let share =
            |share: f32| share * strength * if in_session.is_some() { 1.0 } else { weights.without_session };
        for (address, _) in linked_docs(searcher, seed).take(MAX_RELATED) {
            raise_to(&mut boosts.entry(address).or_default().links, share(weights.link));
        }
        for address in
            newest_about_entity(searcher, segment.entities.get(seed.doc)).filter(|address| *address != seed)
        {
            raise_to(&mut boosts.entry(address).or_default().entities, share(weights.entity));
        }
        if let Some(session) = in_session {
            raise_to(best_in_session.entry(session).or_default(), strength);
            let (turns, middle) = turns_around(searcher, session, seed);
            let terms: Vec<Vec<f32>> = turns.iter().map(|address| scorer.term_scores(*address)).collect();
            for at in
                middle.saturating_sub(MAX_TURN_DISTANCE)..turns.len().min(middle + MAX_TURN_DISTANCE + 1)
            {
                boosts.entry(turns[at]).or_default().session =
                    boost_from_turns(searcher, scorer, weights, &turns, &terms, at);
            }
        }
    }
    for (address, boosts) in &mut boosts {
        let best = searcher.session(*address).and_then(|session| best_in_session.get(session));
        boosts.session += weights.from_session * best.unwrap_or(&0.0);
    }
    boosts
}

pub fn raise_to(value: &mut f32, to: f32) {
    *value = value.max(to);
}

pub fn turn_before(searcher: &Searcher, turn: DocAddress) -> Option<DocAddress> {
    let (turns, middle) = turns_around(searcher, searcher.session(turn)?, turn);
    Some(turns[middle.checked_sub(1)?])
}

/// Returns the turns whose words count towards a turn's: the turn itself and its neighbours.
pub fn with_neighbours(searcher: &Searcher, address: DocAddress) -> Vec<DocAddress> {
    let Some(session) = searcher.session(address) else { return vec![address] };
    let (turns, middle) = turns_around(searcher, session, address);
    turns[middle.saturating_sub(1)..turns.len().min(middle + 2)].to_vec()
}

/// Returns the memories that supersede the given one, newest link first.
pub fn successors(searcher: &Searcher, address: DocAddress) -> Vec<DocAddress> {
    let superseding = linked_docs(searcher, address).filter(|(_, edge)| edge.other_supersedes);
    superseding.map(|(address, _)| address).take(MAX_RELATED).collect()
}

fn linked_docs<'a>(
    searcher: &'a Searcher,
    address: DocAddress,
) -> impl Iterator<Item = (DocAddress, &'a Edge)> {
    let edges = searcher.segment(address).edges.get(address.doc).iter().rev();
    let is_known = |edge: &&Edge| searcher.filter.as_of.is_none_or(|time| edge.created_at <= time);
    let now = searcher.filter.now;
    let is_valid = move |edge: &&Edge| {
        edge.valid_from.is_none_or(|start| start <= now) && edge.valid_until.is_none_or(|end| end > now)
    };
    edges.filter(is_known).filter(is_valid).filter_map(|edge| Some((searcher.find(&edge.other_id)?, edge)))
}

pub fn allowed_addresses<'a>(
    searcher: &'a Searcher,
    part: usize,
    postings: impl Iterator<Item = &'a Posting>,
) -> impl Iterator<Item = DocAddress> {
    let docs = postings.map(|posting| posting.doc()).filter(move |doc| searcher.parts[part].allows(*doc));
    docs.map(move |doc| DocAddress { part, doc })
}

fn newest_about_entity(searcher: &Searcher, entity: &str) -> impl Iterator<Item = DocAddress> + use<> {
    let mut addresses = Vec::new();
    for (number, part) in searcher.parts.iter().enumerate().filter(|_| !entity.is_empty()) {
        addresses.extend(
            allowed_addresses(searcher, number, part.segment.postings(entity).iter().rev()).take(MAX_RELATED),
        );
    }
    addresses.sort_unstable_by_key(|address| Reverse(searcher.doc_values(*address).time_order_key()));
    addresses.into_iter().take(MAX_RELATED)
}

/// Returns the session's turns around `turn` in time order, and the index of `turn` among them. The window is
/// wide enough to include the neighbours of its neighbours.
fn turns_around(searcher: &Searcher, session: &str, turn: DocAddress) -> (Vec<DocAddress>, usize) {
    const SPAN: usize = 2 * MAX_TURN_DISTANCE;
    let moment = |address: &DocAddress| searcher.doc_values(*address).time_order_key();
    let mut before = Vec::new();
    let mut onward = Vec::new();
    for (number, part) in searcher.parts.iter().enumerate() {
        let postings = part.segment.postings(session);
        let cut = postings.partition_point(|posting| {
            part.segment.doc_values[posting.doc()].time_order_key() < moment(&turn)
        });
        before.extend(allowed_addresses(searcher, number, postings[..cut].iter().rev()).take(SPAN));
        onward.extend(allowed_addresses(searcher, number, postings[cut..].iter()).take(SPAN + 1));
    }
    before.sort_unstable_by_key(moment);
    onward.sort_unstable_by_key(moment);
    let mut turns = before.split_off(before.len().saturating_sub(SPAN));
    let middle = turns.len();
    turns.extend(onward.into_iter().take(SPAN + 1));
    (turns, middle)
}

fn boost_from_turns(
    searcher: &Searcher,
    scorer: &Scorer,
    weights: &RankingWeights,
    turns: &[DocAddress],
    terms: &[Vec<f32>],
    at: usize,
) -> f32 {
    let mut boost = 0.0;
    let mut completed = vec![0.0; terms[at].len()];
    let shares = [
        (-2, weights.from_second_last_turn, weights.words_from_second_last_turn),
        (-1, weights.from_last_turn, weights.words_from_last_turn),
        (1, weights.from_next_turn, weights.words_from_next_turn),
        (2, weights.from_second_next_turn, weights.words_from_second_next_turn),
    ];
    for (offset, share, word_share) in shares {
        let Some(other) = at.checked_add_signed(offset).filter(|other| *other < turns.len()) else {
            continue;
        };
        let asks = offset == -1 && searcher.doc_values(turns[other]).ends_with_question;
        boost += (share + if asks { weights.from_question } else { 0.0 }) * scorer.strength(turns[other]);
        for ((completed, theirs), own) in completed.iter_mut().zip(&terms[other]).zip(&terms[at]) {
            if *own == 0.0 {
                raise_to(completed, word_share * theirs);
            }
        }
    }
    boost + completed.iter().sum::<f32>()
}
