//! The latest common ancestors of concurrent revisions, which are the bases of their merge.
//!
//! Two sites that each edit a merge of the same two revisions have both as bases. Those are merged in turn,
//! against bases of their own, as in git's recursive strategy.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Outline, Texts};

/// Merging compares every pair of versions. Among more than this, any difference counts as a conflict.
const MAX_VERSIONS: usize = 16;
/// How many merges of bases one merge may need. A base beyond that counts as unknown.
const MAX_NESTED: usize = 32;

type Parents<'a> = HashMap<&'a String, &'a Vec<String>>;

pub(super) struct Ancestry<'a> {
    pub versions: Vec<&'a String>,
    /// By the places of two versions, the lower first.
    common: HashMap<(usize, usize), Ancestry<'a>>,
}

impl<'a> Ancestry<'a> {
    /// `None` if there is nothing to merge. `texts` must have the leaves.
    pub fn of(history: &'a [Outline], texts: &'a Texts, leaves: &[&'a String]) -> Option<Self> {
        if leaves.len() < 2 {
            return None;
        }
        let parents = Parents::from_iter(history.iter().map(|outline| (&outline.id, &outline.parents)));
        // A leaf has its rivals' edits in it, though they are not its parents.
        let with_rivals = |leaf: &'a String| texts[leaf].rivals.iter().chain([leaf]).collect();
        Some(Self::trace(&parents, leaves.to_vec(), &with_rivals, MAX_NESTED))
    }

    fn trace(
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
                let bases = Self::trace(parents, latest, &|id| vec![id], (budget - 1) / pairs.len());
                common.insert((low, high), bases);
            }
        }
        Self { versions, common }
    }

    /// The latest common ancestors of the versions in these two places.
    pub fn common_to(&self, one: usize, other: usize) -> Option<&Self> {
        self.common.get(&(one.min(other), one.max(other)))
    }

    /// The ids of all bases, and of theirs.
    pub fn bases(&self) -> Vec<String> {
        let with_theirs =
            |bases: &Self| [bases.versions.iter().copied().cloned().collect(), bases.bases()].concat();
        Vec::from_iter(BTreeSet::from_iter(self.common.values().flat_map(with_theirs)))
    }
}

/// These revisions, and all from which they descend.
fn ancestors<'a>(parents: &Parents<'a>, mut pending: Vec<&'a String>) -> HashSet<&'a String> {
    let mut reached = HashSet::new();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(parents.get(id).copied().into_iter().flatten());
        }
    }
    reached
}
