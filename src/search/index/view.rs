//! A tenant's index as of one journal entry. Queries share it; changes make a new one.

use std::collections::HashSet;
use std::sync::Arc;

use ai_memory_core::model::Time;
use ai_memory_store::journal::Cursor;

use super::segment::{MAX_BYTES, MAX_DOCS, Segment};
use crate::Indexable;

/// The live documents of one shelf.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub docs: u64,
    pub length: u64,
}

/// Which of a segment's documents have been replaced or removed since it was made.
#[derive(Clone)]
pub struct Mask {
    dead: Vec<u64>,
    dead_count: usize,
    pub shelves: Vec<Totals>,
}

impl Mask {
    pub fn is_live(&self, doc: usize) -> bool {
        self.dead[doc / 64] & (1 << (doc % 64)) == 0
    }

    pub fn is_empty(&self) -> bool {
        self.dead_count == 0
    }
}

#[derive(Clone)]
pub struct Part {
    pub segment: Arc<Segment>,
    pub mask: Arc<Mask>,
    /// Its file in the snapshot. A part without one belongs to the tail.
    pub file: Option<String>,
    /// Whether the segment still has the words of an erased memory.
    pub holds_erased: bool,
}

impl Part {
    pub fn new(segment: impl Into<Arc<Segment>>) -> Self {
        let segment = segment.into();
        let mut shelves = vec![Totals::default(); segment.shelves.len()];
        for doc in &segment.docs {
            shelves[doc.shelf as usize].docs += 1;
            shelves[doc.shelf as usize].length += u64::from(doc.length);
        }
        let mask = Mask { dead: vec![0; segment.docs.len().div_ceil(64)], dead_count: 0, shelves };
        Self { segment, mask: Arc::new(mask), file: None, holds_erased: false }
    }

    pub fn hide(&mut self, doc: usize) {
        if self.mask.is_live(doc) {
            let (mask, hidden) = (Arc::make_mut(&mut self.mask), self.segment.docs[doc]);
            mask.dead[doc / 64] |= 1 << (doc % 64);
            mask.dead_count += 1;
            mask.shelves[hidden.shelf as usize].docs -= 1;
            mask.shelves[hidden.shelf as usize].length -= u64::from(hidden.length);
        }
    }

    fn live_count(&self) -> usize {
        self.segment.docs.len() - self.mask.dead_count
    }

    fn merged(parts: &[Self]) -> Self {
        Self::new(Segment::merged(parts.iter().map(|part| (&*part.segment, |doc| part.mask.is_live(doc)))))
    }
}

#[derive(Clone, Default)]
pub struct View {
    pub parts: Vec<Part>,
    pub cursor: Cursor,
    /// The cursor of the snapshot that the saved parts came from.
    pub saved_at: Option<Cursor>,
    /// The rows that have changed since then.
    pub tail_length: usize,
}

impl View {
    /// An index of its own, for texts that are in none.
    pub fn of(rows: &[Indexable]) -> Self {
        Self { parts: vec![Part::new(Segment::of(rows))], ..Self::default() }
    }

    /// Sees to it that the next snapshot keeps nothing of the earlier states of this memory.
    pub fn forget_past_of(&mut self, id: &str) {
        for part in &mut self.parts {
            part.holds_erased |= part.segment.doc_with_id(id).is_some();
        }
    }

    /// Brings the `changed` ids up to date. Those that are not among `current` have been erased.
    pub fn apply(&mut self, changed: &[String], current: &[Indexable]) {
        let remaining: HashSet<&str> = current.iter().map(|row| row.memory.id.as_str()).collect();
        for id in changed {
            let is_erased = !remaining.contains(id.as_str());
            for part in &mut self.parts {
                if let Some(doc) = part.segment.doc_with_id(id) {
                    part.hide(doc);
                    part.holds_erased |= is_erased;
                }
            }
        }
        self.tail_length += changed.len().max(current.len());
        if !current.is_empty() {
            self.parts.push(Part::new(Segment::of(current)));
            self.merge_from(
                self.parts.iter().rposition(|part| part.file.is_some()).map_or(0, |saved| saved + 1),
            );
        }
    }

    /// This view without what changed after `time`, and with the states that `past` had then.
    pub fn rewound(&self, time: Time, past: &[Indexable]) -> Self {
        let mut view = self.clone();
        for part in &mut view.parts {
            let segment = part.segment.clone();
            let later = (0..segment.docs.len()).filter(|doc| segment.traits[*doc].updated_at > time);
            let replaced = past.iter().filter_map(|row| segment.doc_with_id(&row.memory.id));
            later.chain(replaced).for_each(|doc| part.hide(doc));
        }
        view.parts.push(Part::new(Segment::of(past)));
        view
    }

    /// Prepares a snapshot: merges across the old cut, and drops erased and mostly replaced rows.
    pub fn compact(&mut self) {
        self.parts.retain(|part| part.live_count() > 0);
        self.merge_from(0);
        for part in &mut self.parts {
            if part.holds_erased || part.mask.dead_count * 3 > part.segment.docs.len() {
                *part = Part::merged(std::slice::from_ref(part));
            }
        }
    }

    /// Merges each part into the one before unless that is twice its size, which keeps the number
    /// of parts, and the number of times that a row is copied, logarithmic.
    fn merge_from(&mut self, first: usize) {
        let mut groups: Vec<(Vec<Part>, usize)> = Vec::new();
        for part in self.parts.split_off(first) {
            let (mut size, mut group) = (part.live_count(), vec![part]);
            while let Some((mut earlier, earlier_size)) = groups.pop_if(|(earlier, earlier_size)| {
                *earlier_size < 2 * size
                    && *earlier_size + size <= MAX_DOCS
                    && bytes_of(earlier) + bytes_of(&group) <= MAX_BYTES
            }) {
                earlier.append(&mut group);
                (group, size) = (earlier, earlier_size + size);
            }
            groups.push((group, size));
        }
        for (mut group, _) in groups {
            self.parts.push(if group.len() == 1 { group.remove(0) } else { Part::merged(&group) });
        }
    }

    pub fn bytes(&self) -> usize {
        bytes_of(&self.parts)
    }
}

fn bytes_of(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.segment.bytes()).sum()
}
