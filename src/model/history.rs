//! From a set of revisions to a memory. Sites that hold the same set show the same memory.

use std::collections::{HashMap, HashSet};

use super::merge::{Merged, merge};
use super::{Audience, Memory, Revision, Rivals, SYSTEM, State, Usage};

/// Merging compares every pair of versions. Among more than this, any difference counts as a conflict.
const MAX_MERGED: usize = 16;

/// Revisions by their ids.
pub type Texts = HashMap<String, Revision>;

/// A revision's place in its history, which stays known when its text is gone.
#[derive(Clone, Debug)]
pub struct Outline {
    pub id: String,
    pub parents: Vec<String>,
    pub has_text: bool,
}

/// The ids of the revisions that have their text, and that no other has replaced.
pub fn leaves(history: &[Outline]) -> Vec<&String> {
    let replaced: HashSet<&String> = history.iter().flat_map(|outline| &outline.parents).collect();
    let is_leaf = |outline: &&Outline| outline.has_text && !replaced.contains(&outline.id);
    history.iter().filter(is_leaf).map(|outline| &outline.id).collect()
}

/// The revisions besides the leaves that [`settle`] needs. `texts` must have the leaves.
pub fn merge_bases(history: &[Outline], texts: &Texts) -> Vec<String> {
    let (versions, _) = ranked_leaves(history, texts);
    common_ancestors(history, texts, &versions).into_values().cloned().collect()
}

/// Makes a memory of its revisions. Where sites edited it at the same time, the edits are merged by field.
pub fn settle(id: &str, history: &[Outline], texts: &Texts, usage: Usage) -> Option<Memory> {
    let (versions, mut others) = ranked_leaves(history, texts);
    let &revision = versions.last()?;
    others.retain(|other| *other != revision);

    let state_of = |id: &String| Some(texts.get(id)?.state.clone());
    let Merged { state, has_conflict } = if versions.len() == 1 {
        Merged { state: state_of(revision)?, has_conflict: false }
    } else {
        let ancestors = common_ancestors(history, texts, &versions).into_iter();
        merge(
            versions.iter().filter_map(|id| state_of(id)).collect(),
            ancestors.filter_map(|(pair, id)| Some((pair, state_of(id)?))).collect(),
        )
    };
    // An edit of a memory with a conflict leaves that conflict open.
    let is_open = has_conflict || others.iter().chain([&revision]).any(|id| !texts[*id].rivals.is_empty());
    let rivals = rivals_of(&others, texts).filter(|_| is_open);
    let merged = if is_open { Vec::new() } else { others.into_iter().cloned().collect() };

    let (id, updated_at, revision) = (id.to_owned(), texts[revision].stamp, revision.clone());
    let mut memory = Memory { id, revision, updated_at, state, usage: Usage::default(), rivals, merged };
    memory.absorb(usage);
    Some(memory)
}

/// The leaves whose states are to be merged, and then all leaves. Both end with the latest, though a caller's
/// beats any that was made in the background. A leaf that another names as its rival is in that one already.
fn ranked_leaves<'a>(history: &'a [Outline], texts: &Texts) -> (Vec<&'a String>, Vec<&'a String>) {
    let mut all = leaves(history);
    all.retain(|id| texts.contains_key(*id));
    all.sort_by_key(|id| (texts[*id].principal != SYSTEM, texts[*id].stamp, *id));
    let included = HashSet::<&String>::from_iter(all.iter().flat_map(|id| &texts[*id].rivals));
    (all.iter().copied().filter(|id| !included.contains(id)).collect(), all)
}

/// By the places of two versions, the lower first, the id of their latest common ancestor.
fn common_ancestors<'a>(
    history: &'a [Outline],
    texts: &'a Texts,
    versions: &[&'a String],
) -> HashMap<(usize, usize), &'a String> {
    let mut found = HashMap::new();
    if !(2..=MAX_MERGED).contains(&versions.len()) {
        return found;
    }
    let parents = HashMap::<&String, &Vec<String>>::from_iter(history.iter().map(|it| (&it.id, &it.parents)));
    let parents_of = |id: &String| parents.get(id).copied().into_iter().flatten();
    let ancestry = |leaf: &&'a String| {
        let (mut reached, mut pending) = (HashSet::new(), Vec::from_iter(&texts[*leaf].rivals));
        pending.push(leaf);
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(parents_of(id));
            }
        }
        reached
    };
    let ancestries = Vec::from_iter(versions.iter().map(ancestry));
    for (high, low) in (0..versions.len()).flat_map(|high| (0..high).map(move |low| (high, low))) {
        let common = &ancestries[low] & &ancestries[high];
        let earlier = HashSet::from_iter(common.iter().flat_map(|id| parents_of(id)));
        found.extend(common.difference(&earlier).max().map(|id| ((low, high), *id)));
    }
    found
}

fn rivals_of(ids: &[&String], texts: &Texts) -> Option<Box<Rivals>> {
    let states = || ids.iter().map(|id| &texts[*id].state);
    let readers = states().map(Audience::stated_in).reduce(|readers, more| readers.within(&more))?;
    let may_write = |grantee: &&String| states().all(|rival| rival.lets_write(grantee));
    let writers = readers.grantees.iter().filter(may_write).cloned().collect();
    Some(Box::new(Rivals { revisions: ids.iter().copied().cloned().collect(), readers, writers }))
}

/// Whether a signature among these revisions bears out what `signed_by` says.
pub fn is_vouched_for<'a>(state: &State, mut history: impl Iterator<Item = &'a Revision>) -> bool {
    state.signed_by.is_none() || history.any(|revision| revision.vouches_for(state))
}
