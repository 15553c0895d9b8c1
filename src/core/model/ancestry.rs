//! Finds the latest common ancestors of concurrent revisions, which are their merge bases.
//!
//! If two sites each edit a merge of the same two revisions, both revisions are bases. The bases are then
//! merged against their own bases, as in git's recursive strategy.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{RevisionNode, RevisionsById};

/// The most versions for which merge bases are computed, since every pair is compared. With more, any
/// difference counts as a conflict.
const MAX_VERSIONS: usize = 16;
/// The budget for recursive merges of bases within one merge. A base beyond the budget counts as unknown.
const MAX_NESTED: usize = 32;

type Parents<'a> = HashMap<&'a String, &'a Vec<String>>;

/// The revisions to merge, and recursively the merge bases of each pair of them.
pub(super) struct Ancestry<'a> {
    pub versions: Vec<&'a String>,
    /// The merge bases of each pair of versions, keyed by their indexes in `versions`, the lower first.
    common: HashMap<(usize, usize), Ancestry<'a>>,
}

impl<'a> Ancestry<'a> {
    /// Computes the merge bases of `leaves`, or returns `None` if there are fewer than two. `texts` must
    /// contain the leaves.
    pub fn from_leaves(
        history: &'a [RevisionNode],
        texts: &'a RevisionsById,
        leaves: &[&'a String],
    ) -> Option<Self> {
        if leaves.len() < 2 {
            return None;
        }
        let parents = Parents::from_iter(history.iter().map(|outline| (&outline.id, &outline.parents)));
        // A leaf already includes its rivals' edits, so they count as its ancestors although they are not its
        // parents.
        let with_rivals = |leaf: &'a String| texts[leaf].rivals.iter().chain([leaf]).collect();
        Some(Self::build(&parents, leaves.to_vec(), &with_rivals, MAX_NESTED))
    }

    fn build(
        parents: &Parents<'a>,
        versions: Vec<&'a String>,
        tips_of: &dyn Fn(&'a String) -> Vec<&'a String>,
        budget: usize,
    ) -> Self {
        let mut common = HashMap::new();
        if budget == 0 || !(2..=MAX_VERSIONS).contains(&versions.len()) {
            return Self { versions, common };
        }
        let lines = Vec::from_iter(versions.iter().map(|id| ancestors(parents, tips_of(id))));
        let pairs =
            Vec::from_iter((0..versions.len()).flat_map(|high| (0..high).map(move |low| (low, high))));
        for &(low, high) in &pairs {
            let shared = &lines[low] & &lines[high];
            let earlier =
                HashSet::from_iter(shared.iter().filter_map(|id| parents.get(id)).copied().flatten());
            let latest = Vec::from_iter(BTreeSet::from_iter(shared.difference(&earlier).copied()));
            if !latest.is_empty() {
                let bases = Self::build(parents, latest, &|id| vec![id], (budget - 1) / pairs.len());
                common.insert((low, high), bases);
            }
        }
        Self { versions, common }
    }

    /// Returns the latest common ancestors of the versions at these two indexes.
    pub fn common_ancestors(&self, one: usize, other: usize) -> Option<&Self> {
        self.common.get(&(one.min(other), one.max(other)))
    }

    /// Returns the ids of all merge bases, including the bases of bases.
    pub fn bases(&self) -> Vec<String> {
        let with_theirs =
            |bases: &Self| [bases.versions.iter().copied().cloned().collect(), bases.bases()].concat();
        Vec::from_iter(BTreeSet::from_iter(self.common.values().flat_map(with_theirs)))
    }
}

/// Returns the given revisions and all of their ancestors.
fn ancestors<'a>(parents: &Parents<'a>, mut pending: Vec<&'a String>) -> HashSet<&'a String> {
    let mut reached = HashSet::new();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(parents.get(id).copied().into_iter().flatten());
        }
    }
    reached
}
