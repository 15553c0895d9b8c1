//! Computes a memory from its set of revisions. The result depends only on that set, so sites that hold the
//! same revisions show the same memory.

use std::collections::{HashMap, HashSet};

use super::ancestry::Ancestry;
use super::merge::{Merged, merge};
use super::{Audience, Memory, Revision, Rivals, SYSTEM, State, Usage};

/// Decoded revisions, keyed by revision id.
pub type RevisionsById = HashMap<String, Revision>;

/// A revision's node in the history graph. It remains after the revision's text is erased.
#[derive(Clone, Debug)]
pub struct RevisionNode {
    pub id: String,
    pub parents: Vec<String>,
    pub has_text: bool,
}

/// Returns the ids of the revisions that still have their text and are no other revision's parent.
pub fn leaves(history: &[RevisionNode]) -> Vec<&String> {
    let replaced: HashSet<&String> = history.iter().flat_map(|outline| &outline.parents).collect();
    let is_leaf = |outline: &&RevisionNode| outline.has_text && !replaced.contains(&outline.id);
    history.iter().filter(is_leaf).map(|outline| &outline.id).collect()
}

/// Returns the revisions other than the leaves that [`resolve_memory`] needs. `texts` must contain the
/// leaves.
pub fn merge_bases(history: &[RevisionNode], texts: &RevisionsById) -> Vec<String> {
    let (versions, _) = ranked_leaves(history, texts);
    Ancestry::from_leaves(history, texts, &versions).map(|ancestry| ancestry.bases()).unwrap_or_default()
}

/// Computes a memory from its revisions, merging concurrent edits field by field. Returns `None` if no leaf
/// has its text.
pub fn resolve_memory(
    id: &str,
    history: &[RevisionNode],
    texts: &RevisionsById,
    usage: Usage,
) -> Option<Memory> {
    let (versions, mut others) = ranked_leaves(history, texts);
    let &revision = versions.last()?;
    others.retain(|other| *other != revision);

    let Merged { state, has_conflict } = match Ancestry::from_leaves(history, texts, &versions) {
        Some(ancestry) => merge(&ancestry, texts, history.len()),
        None => Merged { state: texts[revision].state.clone(), has_conflict: false },
    };
    // Editing a memory that has a conflict does not resolve the conflict.
    let is_open = has_conflict || others.iter().chain([&revision]).any(|id| !texts[*id].rivals.is_empty());
    let rivals = collect_rivals(&others, texts).filter(|_| is_open);
    let merged = if is_open { Vec::new() } else { others.into_iter().cloned().collect() };

    let id = id.to_owned();
    let updated_at = texts[revision].date();
    let revision = revision.clone();
    let mut memory = Memory { id, revision, updated_at, state, usage: Usage::default(), rivals, merged };
    memory.apply_usage(usage);
    Some(memory)
}

/// Returns the leaves to merge, and all leaves. Both lists end with the latest, but a caller's revision ranks
/// above any that the system made.
///
/// A leaf that another names as its rival is left out of the first list, because the other already includes
/// its edits.
fn ranked_leaves<'a>(
    history: &'a [RevisionNode],
    texts: &RevisionsById,
) -> (Vec<&'a String>, Vec<&'a String>) {
    let mut all = leaves(history);
    all.retain(|id| texts.contains_key(*id));
    all.sort_by_key(|id| (texts[*id].principal != SYSTEM, texts[*id].stamp, *id));
    let included = HashSet::<&String>::from_iter(all.iter().flat_map(|id| &texts[*id].rivals));
    (all.iter().copied().filter(|id| !included.contains(id)).collect(), all)
}

fn collect_rivals(ids: &[&String], texts: &RevisionsById) -> Option<Box<Rivals>> {
    let states = || ids.iter().map(|id| &texts[*id].state);
    let readers = states().map(Audience::from_state).reduce(|readers, more| readers.intersect(&more))?;
    let may_write = |grantee: &&String| states().all(|rival| rival.grants_write_to(grantee));
    let writers = readers.grantees.iter().filter(may_write).cloned().collect();
    Some(Box::new(Rivals { revisions: ids.iter().copied().cloned().collect(), readers, writers }))
}

/// Whether the state's `signed_by` is unset, or is backed by a signature in one of these revisions.
pub fn has_signature_for<'a>(state: &State, mut history: impl Iterator<Item = &'a Revision>) -> bool {
    state.signed_by.is_none() || history.any(|revision| revision.signature_covers(state))
}
