//! The index as one query sees it. Every way of finding a memory goes through here, so none can
//! find what the filter keeps out.

use crate::Filter;
use crate::index::segment::{Posting, Segment, Traits};
use crate::index::view::{Mask, Totals, View};

/// A document among a query's parts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub part: usize,
    pub doc: usize,
}

/// Visits each place whose value reaches the floor, which a visit may raise by what it returns.
pub fn each_reaching<'a>(
    values_by_part: impl IntoIterator<Item = &'a Vec<f32>>,
    mut floor: f32,
    mut visit: impl FnMut(Place, f32) -> Option<f32>,
) {
    const BLOCK: usize = 32;
    for (part, values) in values_by_part.into_iter().enumerate() {
        for (number, block) in values.chunks(BLOCK).enumerate() {
            // Unlike `any`, this compiles to vector instructions.
            if !block.iter().fold(false, |reaches, value| reaches | (*value >= floor)) {
                continue;
            }
            for (doc, value) in (number * BLOCK..).zip(block) {
                if *value >= floor {
                    floor = visit(Place { part, doc }, *value).unwrap_or(floor);
                }
            }
        }
    }
}

pub struct Reach<'a> {
    /// Those that have anything within bounds.
    pub parts: Vec<ReachedPart<'a>>,
    pub filter: &'a Filter,
}

pub struct ReachedPart<'a> {
    pub segment: &'a Segment,
    mask: &'a Mask,
    shelf_weights: Vec<f32>,
    are_all_open: bool,
    /// The shelves whose claims to authority and priority do not count. Empty if there are none.
    lacks_standing: Vec<bool>,
    sieve: Box<dyn Fn(usize) -> bool + 'a>,
}

impl<'a> Reach<'a> {
    pub fn new(view: &'a View, filter: &'a Filter) -> Self {
        let parts = view.parts.iter().filter_map(|part| {
            let shelf_weights: Vec<f32> =
                part.segment.shelves.iter().map(|shelf| filter.weight(shelf)).collect();
            let open = shelf_weights.iter().filter(|weight| **weight > 0.0).count();
            (open > 0).then(|| ReachedPart {
                segment: &part.segment,
                mask: &part.mask,
                are_all_open: open == shelf_weights.len(),
                shelf_weights,
                lacks_standing: Vec::new(),
                sieve: Box::new(filter.sieve(&part.segment)),
            })
        });
        let mut reach = Self { parts: parts.collect(), filter };
        reach.weigh_standing();
        reach
    }

    /// Where no project's memories are within reach, all writers stand alike.
    fn weigh_standing(&mut self) {
        let Some(authority) = &self.filter.viewer.authority else { return };
        let asked = self.filter.namespace.as_deref().or(self.filter.project.as_deref());
        let has_a_projects = |part: &ReachedPart| {
            let mut shelves = part.segment.shelves.iter().zip(&part.shelf_weights).zip(&part.mask.shelves);
            shelves.any(|((shelf, weight), live)| {
                *weight > 0.0 && live.docs > 0 && authority.is_a_projects(&shelf.audience, asked)
            })
        };
        if self.parts.iter().any(has_a_projects) {
            for part in &mut self.parts {
                part.lacks_standing = part
                    .segment
                    .shelves
                    .iter()
                    .map(|shelf| !authority.has_standing(&shelf.audience, asked))
                    .collect();
            }
        }
    }

    /// Whether what its writer claims for it counts.
    pub fn has_standing(&self, place: Place) -> bool {
        let part = &self.parts[place.part];
        part.lacks_standing.is_empty() || !part.lacks_standing[part.segment.docs[place.doc].shelf as usize]
    }

    pub fn segment(&self, place: Place) -> &'a Segment {
        self.parts[place.part].segment
    }

    pub fn traits(&self, place: Place) -> &'a Traits {
        &self.segment(place).traits[place.doc]
    }

    pub fn id(&self, place: Place) -> &'a str {
        self.segment(place).id(place.doc)
    }

    pub fn session(&self, place: Place) -> Option<&'a str> {
        Some(self.segment(place).sessions.get(place.doc)).filter(|session| !session.is_empty())
    }

    pub fn weight(&self, place: Place) -> f32 {
        self.parts[place.part].weight(place.doc)
    }

    /// The memory with this id, if the query may return it.
    pub fn find(&self, id: &str) -> Option<Place> {
        self.parts.iter().enumerate().find_map(|(number, part)| {
            let doc = part.segment.doc_with_id(id).filter(|doc| part.admits(*doc))?;
            Some(Place { part: number, doc })
        })
    }

    /// The documents on the open shelves.
    pub fn totals(&self) -> Totals {
        let shelves = self.parts.iter().flat_map(|part| part.mask.shelves.iter().zip(&part.shelf_weights));
        shelves.filter(|(_, weight)| **weight > 0.0).fold(Totals::default(), |sum, (shelf, _)| Totals {
            docs: sum.docs + shelf.docs,
            length: sum.length + shelf.length,
        })
    }
}

impl ReachedPart<'_> {
    /// 0 for a document that is replaced or out of bounds.
    fn weight(&self, doc: usize) -> f32 {
        if self.mask.is_live(doc) { self.shelf_weights[self.segment.docs[doc].shelf as usize] } else { 0.0 }
    }

    fn is_open(&self, doc: usize) -> bool {
        if self.are_all_open { self.mask.is_live(doc) } else { self.weight(doc) > 0.0 }
    }

    /// Whether the query may return this document.
    pub fn admits(&self, doc: usize) -> bool {
        self.is_open(doc) && (self.sieve)(doc)
    }

    pub fn admitted(&self) -> impl Iterator<Item = usize> {
        (0..self.segment.docs.len()).filter(|doc| self.admits(*doc))
    }

    /// How many of these documents are on the open shelves.
    pub fn count(&self, postings: &[Posting]) -> usize {
        if self.are_all_open && self.mask.is_empty() {
            postings.len()
        } else {
            postings.iter().filter(|posting| self.is_open(posting.doc())).count()
        }
    }
}
