//! What the best matches lend to the memories around them. An answer often lacks the words of its
//! question, which are in the turn before it, or in a memory that is linked to it.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::evidence::Evidence;
use super::reach::{Place, Reach};
use crate::index::segment::{Posting, Tie};

/// For a neighbour so many places away: the share of its strength that it lends, and the share of
/// its score for a word that the memory lacks.
const TURNS: [(isize, f32, f32); 4] = [(-2, 0.075, 0.3), (-1, 0.1, 0.525), (1, 0.15, 0.3), (2, 0.075, 0.225)];
const FARTHEST: usize = 2;
/// What a question lends to its answer, beyond that.
const QUESTION_SHARE: f32 = 0.25;
/// What the best match in a session lends to the others that are found there.
const SESSION_SHARE: f32 = 0.4;
/// A memory outside any session borrows nothing, so its own evidence counts this much more.
pub const ALONE_FACTOR: f32 = 1.55;
const LINK_SHARE: f32 = 0.3;
const ENTITY_SHARE: f32 = 0.2;
/// A match lends to so many of its links, and of its entity's memories: the newest.
const MAX_RELATED: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Loans {
    pub session: f32,
    pub links: f32,
    pub entities: f32,
}

/// The `lenders`, and every memory that they lend to.
pub fn lend(reach: &Reach, evidence: &Evidence, lenders: &[Place]) -> HashMap<Place, Loans> {
    let mut loans: HashMap<Place, Loans> = lenders.iter().map(|place| (*place, Loans::default())).collect();
    let mut best_in_session: HashMap<&str, f32> = HashMap::new();
    for &lender in lenders {
        let (segment, strength) = (reach.segment(lender), evidence.strength(lender));
        let in_session = reach.session(lender);
        let share = |share: f32| share * strength * if in_session.is_some() { 1.0 } else { ALONE_FACTOR };
        for (place, _) in linked(reach, lender).take(MAX_RELATED) {
            raise(&mut loans.entry(place).or_default().links, share(LINK_SHARE));
        }
        for place in newest_with(reach, segment.entities.get(lender.doc)).filter(|place| *place != lender) {
            raise(&mut loans.entry(place).or_default().entities, share(ENTITY_SHARE));
        }
        if let Some(session) = in_session {
            raise(best_in_session.entry(session).or_default(), strength);
            let (line, middle) = turns_around(reach, session, lender);
            let terms: Vec<Vec<f32>> = line.iter().map(|place| evidence.by_term(*place)).collect();
            for at in middle.saturating_sub(FARTHEST)..line.len().min(middle + FARTHEST + 1) {
                loans.entry(line[at]).or_default().session = from_turns(reach, evidence, &line, &terms, at);
            }
        }
    }
    for (place, loans) in &mut loans {
        let best = reach.session(*place).and_then(|session| best_in_session.get(session));
        loans.session += SESSION_SHARE * best.unwrap_or(&0.0);
    }
    loans
}

fn raise(value: &mut f32, to: f32) {
    *value = value.max(to);
}

pub fn turn_before(reach: &Reach, turn: Place) -> Option<Place> {
    let (line, middle) = turns_around(reach, reach.session(turn)?, turn);
    Some(line[middle.checked_sub(1)?])
}

/// The memories that supersede this one, newest link first.
pub fn successors(reach: &Reach, place: Place) -> Vec<Place> {
    let superseding = linked(reach, place).filter(|(_, tie)| tie.other_supersedes);
    superseding.map(|(place, _)| place).take(MAX_RELATED).collect()
}

fn linked<'a>(reach: &'a Reach, place: Place) -> impl Iterator<Item = (Place, &'a Tie)> {
    let ties = reach.segment(place).ties.get(place.doc).iter().rev();
    let is_known = |tie: &&Tie| reach.filter.as_of.is_none_or(|time| tie.since <= time);
    let now = reach.filter.now;
    let holds = move |tie: &&Tie| {
        tie.valid_from.is_none_or(|start| start <= now) && tie.valid_until.is_none_or(|end| end > now)
    };
    ties.filter(is_known).filter(holds).filter_map(|tie| Some((reach.find(&tie.other_id)?, tie)))
}

fn admitted<'a>(
    reach: &'a Reach,
    part: usize,
    postings: impl Iterator<Item = &'a Posting>,
) -> impl Iterator<Item = Place> {
    let docs = postings.map(|posting| posting.doc()).filter(move |doc| reach.parts[part].admits(*doc));
    docs.map(move |doc| Place { part, doc })
}

fn newest_with(reach: &Reach, entity: &str) -> impl Iterator<Item = Place> + use<> {
    let mut places = Vec::new();
    for (number, part) in reach.parts.iter().enumerate().filter(|_| !entity.is_empty()) {
        places.extend(admitted(reach, number, part.segment.postings(entity).iter().rev()).take(MAX_RELATED));
    }
    places.sort_unstable_by_key(|place| Reverse(reach.traits(*place).moment()));
    places.into_iter().take(MAX_RELATED)
}

/// Enough of a session, in order, to know the neighbours of this turn's neighbours, and where in
/// that this turn is.
fn turns_around(reach: &Reach, session: &str, turn: Place) -> (Vec<Place>, usize) {
    const SPAN: usize = 2 * FARTHEST;
    let moment = |place: &Place| reach.traits(*place).moment();
    let (mut before, mut onward) = (Vec::new(), Vec::new());
    for (number, part) in reach.parts.iter().enumerate() {
        let postings = part.segment.postings(session);
        let cut =
            postings.partition_point(|posting| part.segment.traits[posting.doc()].moment() < moment(&turn));
        before.extend(admitted(reach, number, postings[..cut].iter().rev()).take(SPAN));
        onward.extend(admitted(reach, number, postings[cut..].iter()).take(SPAN + 1));
    }
    before.sort_unstable_by_key(moment);
    onward.sort_unstable_by_key(moment);
    let mut line = before.split_off(before.len().saturating_sub(SPAN));
    let middle = line.len();
    line.extend(onward.into_iter().take(SPAN + 1));
    (line, middle)
}

fn from_turns(reach: &Reach, evidence: &Evidence, line: &[Place], terms: &[Vec<f32>], at: usize) -> f32 {
    let (mut lent, mut completed) = (0.0, vec![0.0; terms[at].len()]);
    for (offset, share, word_share) in TURNS {
        let Some(other) = at.checked_add_signed(offset).filter(|other| *other < line.len()) else { continue };
        let asks = offset == -1 && reach.traits(line[other]).ends_with_question;
        lent += (share + if asks { QUESTION_SHARE } else { 0.0 }) * evidence.strength(line[other]);
        for ((completed, theirs), own) in completed.iter_mut().zip(&terms[other]).zip(&terms[at]) {
            if *own == 0.0 {
                raise(completed, word_share * theirs);
            }
        }
    }
    lent + completed.iter().sum::<f32>()
}
