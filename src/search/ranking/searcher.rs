//! The index as seen through one query's filter. Every lookup of a memory goes through [`Searcher`], so none
//! can return a memory that the filter excludes.

use crate::Filter;
use crate::index::segment::{DocValues, Posting, Segment};
use crate::index::view::{DeletionMask, Totals, View};

/// Identifies a document by its part's index in [`Searcher::parts`] and its number in that part's segment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DocAddress {
    pub part: usize,
    pub doc: usize,
}

/// Calls `visit` for each document whose value is at least `threshold`. `visit` may return a higher threshold
/// for the remaining documents.
pub fn for_each_at_least<'a>(
    values_by_part: impl IntoIterator<Item = &'a Vec<f32>>,
    mut threshold: f32,
    mut visit: impl FnMut(DocAddress, f32) -> Option<f32>,
) {
    const BLOCK: usize = 32;
    for (part, values) in values_by_part.into_iter().enumerate() {
        for (number, block) in values.chunks(BLOCK).enumerate() {
            // Unlike `any`, a `fold` does not short-circuit, so the compiler can vectorize it.
            if !block.iter().fold(false, |reaches, value| reaches | (*value >= threshold)) {
                continue;
            }
            for (doc, value) in (number * BLOCK..).zip(block) {
                if *value >= threshold {
                    threshold = visit(DocAddress { part, doc }, *value).unwrap_or(threshold);
                }
            }
        }
    }
}

/// A view of the index with one query's filter applied.
pub struct Searcher<'a> {
    /// The parts that have at least one visibility group that the filter allows.
    pub parts: Vec<PartSearcher<'a>>,
    pub filter: &'a Filter,
}

/// One part of the index with a query's filter applied.
pub struct PartSearcher<'a> {
    pub segment: &'a Segment,
    mask: &'a DeletionMask,
    group_weights: Vec<f32>,
    are_all_visible: bool,
    /// For each visibility group, whether its writer is untrusted, so that the authority and priority that it
    /// claims are capped. Empty if all writers are treated alike.
    is_group_untrusted: Vec<bool>,
    doc_predicate: Box<dyn Fn(usize) -> bool + 'a>,
}

impl<'a> Searcher<'a> {
    pub fn new(view: &'a View, filter: &'a Filter) -> Self {
        let parts = view.parts.iter().filter_map(|part| {
            let group_weights: Vec<f32> =
                part.segment.groups.iter().map(|group| filter.weight(group)).collect();
            let visible = group_weights.iter().filter(|weight| **weight > 0.0).count();
            (visible > 0).then(|| PartSearcher {
                segment: &part.segment,
                mask: &part.mask,
                are_all_visible: visible == group_weights.len(),
                group_weights,
                is_group_untrusted: Vec::new(),
                doc_predicate: Box::new(filter.doc_predicate(&part.segment)),
            })
        });
        let mut searcher = Self { parts: parts.collect(), filter };
        searcher.mark_untrusted_groups();
        searcher
    }

    /// Marks the visibility groups whose writers are untrusted. This applies only if the query can see a
    /// project's memories; otherwise all writers are treated alike.
    fn mark_untrusted_groups(&mut self) {
        let Some(authority) = &self.filter.viewer.authority else { return };
        let asked = self.filter.namespace.as_deref().or(self.filter.project.as_deref());
        let has_project_memories = |part: &PartSearcher| {
            let mut groups = part.segment.groups.iter().zip(&part.group_weights).zip(&part.mask.group_totals);
            groups.any(|((group, weight), live)| {
                *weight > 0.0
                    && live.docs > 0
                    && authority.is_shared_in_relevant_project(&group.audience, asked)
            })
        };
        if self.parts.iter().any(has_project_memories) {
            for part in &mut self.parts {
                part.is_group_untrusted = part
                    .segment
                    .groups
                    .iter()
                    .map(|group| !authority.is_trusted(&group.audience, asked))
                    .collect();
            }
        }
    }

    /// Whether the authority and priority that a document's writer claims for it count in the ranking.
    pub fn is_trusted(&self, address: DocAddress) -> bool {
        let part = &self.parts[address.part];
        part.is_group_untrusted.is_empty()
            || !part.is_group_untrusted[part.segment.docs[address.doc].group as usize]
    }

    /// Whether one memory may be put before another as its replacement. An untrusted writer cannot outdate a
    /// project's memories.
    pub fn may_replace(&self, newer: DocAddress, older: DocAddress) -> bool {
        self.is_trusted(newer) || !self.is_trusted(older)
    }

    pub fn segment(&self, address: DocAddress) -> &'a Segment {
        self.parts[address.part].segment
    }

    pub fn doc_values(&self, address: DocAddress) -> &'a DocValues {
        &self.segment(address).doc_values[address.doc]
    }

    pub fn id(&self, address: DocAddress) -> &'a str {
        self.segment(address).id(address.doc)
    }

    pub fn session(&self, address: DocAddress) -> Option<&'a str> {
        Some(self.segment(address).sessions.get(address.doc)).filter(|session| !session.is_empty())
    }

    pub fn namespace(&self, address: DocAddress) -> &'a str {
        let segment = self.segment(address);
        &segment.groups[segment.docs[address.doc].group as usize].audience.namespace
    }

    pub fn weight(&self, address: DocAddress) -> f32 {
        self.parts[address.part].weight(address.doc)
    }

    /// Finds the document of the memory with this id, if the query may return it.
    pub fn find(&self, id: &str) -> Option<DocAddress> {
        self.parts.iter().enumerate().find_map(|(number, part)| {
            let doc = part.segment.doc_with_id(id).filter(|doc| part.allows(*doc))?;
            Some(DocAddress { part: number, doc })
        })
    }

    /// Returns the number and total length of the live documents in the visible groups.
    pub fn totals(&self) -> Totals {
        let groups =
            self.parts.iter().flat_map(|part| part.mask.group_totals.iter().zip(&part.group_weights));
        groups.filter(|(_, weight)| **weight > 0.0).fold(Totals::default(), |sum, (group, _)| Totals {
            docs: sum.docs + group.docs,
            length: sum.length + group.length,
            title_length: sum.title_length + group.title_length,
        })
    }
}

impl PartSearcher<'_> {
    /// Returns the weight of a document's visibility group, or 0 if the document is deleted or its group is
    /// excluded.
    fn weight(&self, doc: usize) -> f32 {
        if self.mask.is_live(doc) { self.group_weights[self.segment.docs[doc].group as usize] } else { 0.0 }
    }

    fn is_visible(&self, doc: usize) -> bool {
        if self.are_all_visible { self.mask.is_live(doc) } else { self.weight(doc) > 0.0 }
    }

    /// Whether the query may return this document.
    pub fn allows(&self, doc: usize) -> bool {
        self.is_visible(doc) && (self.doc_predicate)(doc)
    }

    pub fn allowed_docs(&self) -> impl Iterator<Item = usize> {
        (0..self.segment.docs.len()).filter(|doc| self.allows(*doc))
    }

    /// Counts the postings whose documents are live and in a visible group.
    pub fn doc_freq(&self, postings: &[Posting]) -> usize {
        if self.are_all_visible && self.mask.is_empty() {
            postings.len()
        } else {
            postings.iter().filter(|posting| self.is_visible(posting.doc())).count()
        }
    }
}
