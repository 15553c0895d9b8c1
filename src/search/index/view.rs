//! A tenant's index as of one journal entry. Queries share a view, and each update creates a new one.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ai_memory_core::model::Time;
use ai_memory_store::journal::Cursor;

use super::segment::{MAX_BYTES, MAX_DOCS, Segment};
use crate::{Indexable, Language};

/// The number and total length of the live documents in one visibility group.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub docs: u64,
    pub length: u64,
    pub title_length: u64,
}

/// Marks the documents of a segment that have been replaced or removed since it was built.
#[derive(Clone)]
pub struct DeletionMask {
    dead: Vec<u64>,
    dead_count: usize,
    pub group_totals: Vec<Totals>,
}

impl DeletionMask {
    pub fn is_live(&self, doc: usize) -> bool {
        self.dead[doc / 64] & (1 << (doc % 64)) == 0
    }

    pub fn is_empty(&self) -> bool {
        self.dead_count == 0
    }
}

/// A segment together with its deletion mask.
#[derive(Clone)]
pub struct Part {
    pub segment: Arc<Segment>,
    pub mask: Arc<DeletionMask>,
    /// The name of the segment's file in the snapshot. A part without a file belongs to the unsaved tail.
    pub file: Option<String>,
    /// Whether the segment still contains the terms of an erased memory, and so must be rewritten for the
    /// next snapshot.
    pub holds_erased: bool,
}

impl Part {
    pub fn new(segment: impl Into<Arc<Segment>>) -> Self {
        let segment = segment.into();
        let mut group_totals = vec![Totals::default(); segment.groups.len()];
        for doc in &segment.docs {
            group_totals[doc.group as usize].docs += 1;
            group_totals[doc.group as usize].length += u64::from(doc.length);
            group_totals[doc.group as usize].title_length += u64::from(doc.title_length);
        }
        let mask =
            DeletionMask { dead: vec![0; segment.docs.len().div_ceil(64)], dead_count: 0, group_totals };
        Self { segment, mask: Arc::new(mask), file: None, holds_erased: false }
    }

    pub fn mark_deleted(&mut self, doc: usize) {
        if self.mask.is_live(doc) {
            let mask = Arc::make_mut(&mut self.mask);
            let hidden = self.segment.docs[doc];
            mask.dead[doc / 64] |= 1 << (doc % 64);
            mask.dead_count += 1;
            mask.group_totals[hidden.group as usize].docs -= 1;
            mask.group_totals[hidden.group as usize].length -= u64::from(hidden.length);
            mask.group_totals[hidden.group as usize].title_length -= u64::from(hidden.title_length);
        }
    }

    fn live_count(&self) -> usize {
        self.segment.docs.len() - self.mask.dead_count
    }

    fn merged(parts: &[Self]) -> Self {
        Self::new(Segment::merged(parts.iter().map(|part| (&*part.segment, |doc| part.mask.is_live(doc)))))
    }
}

/// The parts of a tenant's index, and the journal position that they reflect.
#[derive(Clone, Default)]
pub struct View {
    pub parts: Vec<Part>,
    pub cursor: Cursor,
    /// The journal cursor of the snapshot from which the saved parts came.
    pub saved_at: Option<Cursor>,
    /// The number of rows that have changed since the last snapshot was saved.
    pub tail_length: usize,
}

impl View {
    /// Builds a temporary index over rows that are not in a tenant's index.
    pub fn from_rows(rows: &[Indexable]) -> Self {
        Self { parts: vec![Part::new(Segment::build(rows))], ..Self::default() }
    }

    /// Marks the segments that contain this memory for rewriting, so that the next snapshot keeps nothing of
    /// its earlier states.
    pub fn mark_purged(&mut self, id: &str) {
        for part in &mut self.parts {
            part.holds_erased |= part.segment.doc_with_id(id).is_some();
        }
    }

    /// Replaces the documents of the `changed` ids with the rows in `current`. A changed id that is not in
    /// `current` has been erased.
    pub fn apply(&mut self, changed: &[String], current: &[Indexable]) {
        let remaining: HashSet<&str> = current.iter().map(|row| row.memory.id.as_str()).collect();
        for id in changed {
            let is_erased = !remaining.contains(id.as_str());
            for part in &mut self.parts {
                if let Some(doc) = part.segment.doc_with_id(id) {
                    part.mark_deleted(doc);
                    part.holds_erased |= is_erased;
                }
            }
        }
        self.tail_length += changed.len().max(current.len());
        if !current.is_empty() {
            self.parts.push(Part::new(Segment::build(current)));
            self.merge_from(
                self.parts.iter().rposition(|part| part.file.is_some()).map_or(0, |saved| saved + 1),
            );
        }
    }

    /// Returns the view as it was at `time`. Documents that changed later are hidden, and the earlier states
    /// in `past` are added.
    pub fn as_of(&self, time: Time, past: &[Indexable]) -> Self {
        let mut view = self.clone();
        for part in &mut view.parts {
            let segment = part.segment.clone();
            let later = (0..segment.docs.len()).filter(|doc| segment.doc_values[*doc].updated_at > time);
            let replaced = past.iter().filter_map(|row| segment.doc_with_id(&row.memory.id));
            for doc in later.chain(replaced) {
                part.mark_deleted(doc);
            }
        }
        view.parts.push(Part::new(Segment::build(past)));
        view
    }

    /// Prepares the view for a snapshot. Merges the tail with the saved parts, and rewrites segments that
    /// hold erased memories or are more than a third deleted.
    pub fn compact(&mut self) {
        self.parts.retain(|part| part.live_count() > 0);
        self.merge_from(0);
        for part in &mut self.parts {
            if part.holds_erased || part.mask.dead_count * 3 > part.segment.docs.len() {
                *part = Part::merged(std::slice::from_ref(part));
            }
        }
    }

    /// Merges each part from index `first` on into its predecessor, unless the predecessor is at least twice
    /// its size. This keeps both the number of parts and the number of times that a row is copied
    /// logarithmic.
    fn merge_from(&mut self, first: usize) {
        let mut groups: Vec<(Vec<Part>, usize)> = Vec::new();
        for part in self.parts.split_off(first) {
            let mut size = part.live_count();
            let mut group = vec![part];
            while let Some((mut earlier, earlier_size)) = groups.pop_if(|(earlier, earlier_size)| {
                *earlier_size < 2 * size
                    && *earlier_size + size <= MAX_DOCS
                    && bytes_of(earlier) + bytes_of(&group) <= MAX_BYTES
            }) {
                earlier.append(&mut group);
                group = earlier;
                size += earlier_size;
            }
            groups.push((group, size));
        }
        for (mut group, _) in groups {
            self.parts.push(if group.len() == 1 { group.remove(0) } else { Part::merged(&group) });
        }
    }

    /// The languages of the memories, other than English.
    pub fn languages(&self) -> BTreeSet<Language> {
        self.parts.iter().flat_map(|part| &part.segment.languages).copied().collect()
    }

    pub fn bytes(&self) -> usize {
        bytes_of(&self.parts)
    }
}

fn bytes_of(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.segment.bytes()).sum()
}
