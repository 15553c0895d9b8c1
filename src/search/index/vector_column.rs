//! A segment's vectors in one embedding space.

use std::sync::OnceLock;

use ai_memory_core::model::Vectors;
use borsh::{BorshDeserialize, BorshSerialize};

use super::lists::Lists;
use super::segment::{DocRole, DocValues};
use super::sketches::Sketches;

#[derive(BorshSerialize, BorshDeserialize)]
pub struct VectorColumn {
    vectors: Lists<u8>,
    /// The documents that should have vectors but have none yet.
    pub unembedded: Vec<u32>,
    /// The binary sketches of the vectors. They are built by the first query that needs them, so a small
    /// tenant never pays for them.
    #[borsh(skip)]
    sketches: OnceLock<Sketches>,
}

impl VectorColumn {
    pub fn new(mut vectors: Lists<u8>, doc_values: &[DocValues]) -> Self {
        vectors.shrink();
        let needs_embedding =
            |doc: &usize| doc_values[*doc].role == DocRole::Regular && vectors.get(*doc).is_empty();
        let unembedded = (0..doc_values.len()).filter(needs_embedding).map(|doc| doc as u32).collect();
        Self { vectors, unembedded, sketches: OnceLock::new() }
    }

    /// Returns a document's vectors, one for each passage, concatenated.
    pub fn vectors(&self, doc: usize) -> &[u8] {
        self.vectors.get(doc)
    }

    pub fn is_sketched(&self) -> bool {
        self.sketches.get().is_some()
    }

    pub fn sketches(&self, like: &Vectors) -> &Sketches {
        self.sketches.get_or_init(|| Sketches::build(self.vectors.items(), like))
    }

    /// Returns at least `count` allowed documents whose sketches are nearest to the query, in document order.
    /// Returns `None` if finding them would mean examining half of the vectors or more.
    pub fn nearest(
        &self,
        query: &Vectors,
        count: usize,
        allows: impl Fn(usize) -> bool,
    ) -> Option<Vec<usize>> {
        let distances = self.sketches(query).distances(query);
        let mut wanted = count + count / 4;
        while wanted < distances.len() / 2 {
            let passages = distances.nearest(wanted);
            let mut docs: Vec<usize> =
                passages.map(|passage| self.vectors.index_of(passage * query.stride())).collect();
            docs.dedup();
            docs.retain(|doc| allows(*doc));
            if docs.len() >= count {
                return Some(docs);
            }
            wanted *= 3;
        }
        None
    }

    pub fn bytes(&self) -> usize {
        self.vectors.bytes() + size_of_val(&*self.unembedded) + self.sketches.get().map_or(0, Sketches::bytes)
    }
}
