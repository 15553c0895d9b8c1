//! From a set of revisions to a memory. Sites that hold the same set show the same memory.

use std::collections::{HashMap, HashSet};

use super::ancestry::Ancestry;
use super::merge::{Merged, merge};
use super::{Audience, Memory, Revision, Rivals, SYSTEM, State, Usage};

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
    Ancestry::of(history, texts, &versions).map(|ancestry| ancestry.bases()).unwrap_or_default()
}

/// Makes a memory of its revisions. Where sites edited it at the same time, the edits are merged by field.
pub fn settle(id: &str, history: &[Outline], texts: &Texts, usage: Usage) -> Option<Memory> {
    let (versions, mut others) = ranked_leaves(history, texts);
    let &revision = versions.last()?;
    others.retain(|other| *other != revision);

    let Merged { state, has_conflict } = match Ancestry::of(history, texts, &versions) {
        Some(ancestry) => merge(&ancestry, texts, history.len()),
        None => Merged { state: texts[revision].state.clone(), has_conflict: false },
    };
    // An edit of a memory with a conflict leaves that conflict open.
    let is_open = has_conflict || others.iter().chain([&revision]).any(|id| !texts[*id].rivals.is_empty());
    let rivals = rivals_of(&others, texts).filter(|_| is_open);
    let merged = if is_open { Vec::new() } else { others.into_iter().cloned().collect() };

    let (id, updated_at, revision) = (id.to_owned(), texts[revision].date(), revision.clone());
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
