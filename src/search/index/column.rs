//! A segment's vectors in one space.

use std::sync::OnceLock;

use ai_memory_core::model::Vectors;
use borsh::{BorshDeserialize, BorshSerialize};

use super::lists::Lists;
use super::segment::{Stage, Traits};
use super::sketches::Sketches;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Column {
    vectors: Lists<u8>,
    /// The documents that have none yet, and should.
    pub due: Vec<u32>,
    /// Made by the first query that wants them, so that a small tenant never pays for them.
    #[borsh(skip)]
    sketches: OnceLock<Sketches>,
}

impl Column {
    pub fn new(mut vectors: Lists<u8>, traits: &[Traits]) -> Self {
        vectors.shrink();
        let is_due = |doc: &usize| traits[*doc].stage == Stage::Front && vectors.get(*doc).is_empty();
        let due = (0..traits.len()).filter(is_due).map(|doc| doc as u32).collect();
        Self { vectors, due, sketches: OnceLock::new() }
    }

    /// One for each of the document's passages, end to end.
    pub fn vectors(&self, doc: usize) -> &[u8] {
        self.vectors.get(doc)
    }

    pub fn is_sketched(&self) -> bool {
        self.sketches.get().is_some()
    }

    pub fn sketches(&self, like: &Vectors) -> &Sketches {
        self.sketches.get_or_init(|| Sketches::of(self.vectors.items(), like))
    }

    /// At least `count` of the admitted documents, those with the nearest sketches, in order.
    /// `None` if that would take most of them.
    pub fn nearest(
        &self,
        query: &Vectors,
        count: usize,
        admits: impl Fn(usize) -> bool,
    ) -> Option<Vec<usize>> {
        let distances = self.sketches(query).distances(query);
        let mut wanted = count + count / 4;
        while wanted < distances.len() / 2 {
            let passages = distances.nearest(wanted);
            let mut docs: Vec<usize> =
                passages.map(|passage| self.vectors.index_of(passage * query.stride())).collect();
            docs.dedup();
            docs.retain(|doc| admits(*doc));
            if docs.len() >= count {
                return Some(docs);
            }
            wanted *= 3;
        }
        None
    }

    pub fn bytes(&self) -> usize {
        self.vectors.bytes() + size_of_val(&*self.due) + self.sketches.get().map_or(0, Sketches::bytes)
    }
}
